//! Keeps a model's API key outside the sandbox.
//!
//! The agent gets the address of a proxy on loopback, and a key that only this proxy accepts and
//! that ends with the call. The proxy puts the real key in its place, and counts what is spent.

mod forward;
mod meter;
mod prices;
mod upstream;
mod usage;

use std::sync::Arc;

use pacts::{
    failure::{Doing, Result},
    process::{Confinement, HostPattern, Spawn},
};
use tokio::task::JoinHandle;

use self::forward::Forwarder;
pub(super) use self::{
    meter::{Meter, MeteredHost},
    upstream::{Api, KeyHelper, Upstream},
};
use crate::http_server;

/// Serves until it is dropped.
pub(super) struct KeyProxy {
    port: u16,
    /// The key that the agent gets.
    pub key: String,
    no_proxy: String,
    server: JoinHandle<()>,
}

impl KeyProxy {
    pub fn start(upstream: Upstream, meter: &Arc<Meter>) -> Result<Self> {
        let (listener, port) =
            http_server::listen().doing(|| "listen on loopback for the agent".to_owned())?;
        let key = format!("rituals-call-{}", uuid::Uuid::new_v4().simple());
        let users = upstream.no_proxy.iter().map(String::as_str);
        let no_proxy = users.chain(["127.0.0.1"]).collect::<Vec<_>>().join(",");
        let forwarder = Arc::new(Forwarder::new(upstream, key.clone(), meter.clone()));
        let answer = move |request| forwarder.clone().answer(request);
        let server = tokio::spawn(http_server::serve(listener, answer));
        Ok(Self { port, key, no_proxy, server })
    }

    /// Takes the place of the provider's base address.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Lets the program reach the proxy, and not by way of the user's own.
    pub fn admit(&self, mut spawn: Spawn) -> Spawn {
        if let Confinement::Confined(permissions) = &mut spawn.confinement {
            permissions.hosts.push(HostPattern::local(self.port));
        }
        spawn.env("NO_PROXY", &self.no_proxy).env("no_proxy", &self.no_proxy)
    }
}

impl Drop for KeyProxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}
