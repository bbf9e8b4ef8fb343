//! What one confined program, with its descendants, may reach, and the servers that take it there.
//!
//! Other machines are reached only through these servers, which run outside the sandbox: a name
//! server that leads to tunnels, and an HTTP proxy.

mod hosts_file;
#[cfg(target_os = "linux")]
mod listeners;
mod mirrors;
#[cfg(target_os = "linux")]
mod names;
mod policy;
mod proxy;
mod refusal;
#[cfg(target_os = "linux")]
mod socket_table;
mod upstream;
mod variables;

use std::{
    fmt, io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use pacts::process::HostPattern;
use tokio::{runtime::Handle, sync::watch};

#[cfg(target_os = "linux")]
pub(super) use self::{
    listeners::{Listener, OwnSockets, Protocol},
    policy::is_link_local_or_metadata,
};
pub(super) use self::{
    mirrors::ToolSettings,
    policy::Policy,
    refusal::{RefusalLog, Refusals},
    upstream::Upstream,
};
use super::super::Environment;

const HTTPS_PORT: u16 = 443;

/// A host and a port. The name is in the form that [`HostPattern::name`] has.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Destination {
    name: String,
    port: u16,
}

impl Destination {
    fn new(host: &str, port: u16) -> Option<Self> {
        let host = HostPattern::parse(&format!("{host}:{port}")).ok()?;
        if host.name().starts_with('*') {
            return None;
        }
        Some(Self { name: host.name().to_owned(), port })
    }

    fn address(&self) -> Option<IpAddr> {
        self.name.parse().ok()
    }

    fn is_this_machine(&self) -> bool {
        HostPattern::parse(&self.to_string()).is_ok_and(|host| host.is_this_machine())
    }
}

impl From<SocketAddr> for Destination {
    fn from(address: SocketAddr) -> Self {
        Self { name: address.ip().to_canonical().to_string(), port: address.port() }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}

pub(super) struct Network {
    pub(super) policy: Policy,
    pub(super) refusals: Refusals,
    #[cfg(target_os = "linux")]
    pub(super) own_sockets: OwnSockets,
    #[cfg(target_os = "linux")]
    names: names::Names,
    upstream: Arc<Upstream>,
    runtime: Handle,
    closed: watch::Receiver<()>,
}

/// Dropping it stops the servers and their connections.
pub(in super::super) struct OpenNetwork {
    pub(super) network: Arc<Network>,
    _open: watch::Sender<()>,
}

impl Network {
    /// Also starts the HTTP proxy, and names it in `env`.
    pub(super) fn with_named_proxy(
        mut policy: Policy,
        upstream: Arc<Upstream>,
        refusals: Refusals,
        env: &mut Environment,
    ) -> io::Result<OpenNetwork> {
        let (listener, port) = crate::http_server::listen()?;
        policy.grant(HostPattern::local(port));
        variables::name_proxy(env, port, upstream.is_in_tool_settings());
        let open = Self::open(policy, upstream, refusals);
        open.network.spawn(proxy::serve(open.network.clone(), listener));
        Ok(open)
    }

    pub(super) fn open(policy: Policy, upstream: Arc<Upstream>, refusals: Refusals) -> OpenNetwork {
        let (open, closed) = watch::channel(());
        let network = Arc::new(Self {
            policy,
            refusals,
            #[cfg(target_os = "linux")]
            own_sockets: OwnSockets::default(),
            #[cfg(target_os = "linux")]
            names: names::Names::default(),
            upstream,
            runtime: Handle::current(),
            closed,
        });
        OpenNetwork { network, _open: open }
    }

    /// Notes a refused address, under its name if `/etc/hosts` gives it one.
    #[cfg(target_os = "linux")]
    pub(super) fn refuse_address(&self, address: SocketAddr) {
        let name = self.upstream.hosts_file.name_of(address.ip());
        let named = name.and_then(|name| Destination::new(name, address.port()));
        self.refusals.record(named.unwrap_or(address.into()));
    }

    /// Runs `task` until it ends or the network is closed.
    fn spawn(&self, task: impl Future<Output: Send> + Send + 'static) {
        let mut closed = self.closed.clone();
        self.runtime.spawn(async move {
            tokio::select! {
                _ = closed.changed() => {}
                _ = task => {}
            }
        });
    }
}
