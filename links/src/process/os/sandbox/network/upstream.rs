//! The way from our proxy to a host: direct, or through the user's own proxy.

use std::{
    collections::HashMap,
    error::Error,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use hyper::{Uri, header::HeaderValue};
use hyper_util::client::{
    legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    proxy::matcher::{Intercept, Matcher},
};
use tokio::{
    net::{TcpStream, lookup_host},
    sync::OnceCell,
};
use tower_service::Service;

use super::{super::user::User, Destination, Policy, ToolSettings, hosts_file::HostsFile};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

/// How long one address of a host is tried alone, before the next is tried too.
const NEXT_ADDRESS_AFTER: Duration = Duration::from_millis(250);

const LOOK_UP_LIFETIME: Duration = Duration::from_secs(30);

type Addresses = Arc<OnceCell<Vec<SocketAddr>>>;

pub(in super::super) struct Upstream {
    users_proxy: Matcher,
    is_in_variables: bool,
    is_in_tool_settings: bool,
    pub(super) hosts_file: HostsFile,
    look_ups: Mutex<HashMap<Destination, (Instant, Addresses)>>,
}

/// What will be sent over a connection.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Traffic {
    PlainHttp,
    Opaque,
}

pub(super) enum Peer {
    Host,
    /// It takes a plain request with its whole address, and with this login.
    HttpProxy(Option<HeaderValue>),
}

impl Upstream {
    pub(in super::super) fn new(user: &User, tools: &ToolSettings) -> Self {
        let variable = |name: &str| {
            let values = [user.variable(name), user.variable(&name.to_uppercase())];
            values.into_iter().flatten().find(|value| !value.is_empty())
        };
        let for_all = variable("all_proxy").or(tools.proxy.as_deref());
        let users_proxy = Matcher::builder()
            .all(for_all.unwrap_or_default())
            .http(variable("http_proxy").unwrap_or_default())
            .https(variable("https_proxy").unwrap_or_default())
            .no(variable("no_proxy").unwrap_or_default());
        Self {
            users_proxy: users_proxy.build_lossy(),
            is_in_variables: ["all_proxy", "http_proxy", "https_proxy"]
                .iter()
                .any(|name| variable(name).is_some()),
            is_in_tool_settings: tools.proxy.is_some(),
            hosts_file: HostsFile::read(),
            look_ups: Mutex::default(),
        }
    }

    /// Whether programs would pass our name server by, for the user's proxy or for `/etc/hosts`.
    pub(in super::super) fn needs_named_proxy(&self, policy: &Policy) -> bool {
        self.is_in_variables
            || self.is_in_tool_settings
            || policy.patterns().any(|host| !host.is_this_machine() && self.hosts_file.lists(host))
    }

    pub(super) fn is_in_tool_settings(&self) -> bool {
        self.is_in_tool_settings
    }

    /// Installers open dozens of connections at once, and name servers drop such a burst of queries.
    async fn look_up(&self, destination: &Destination) -> io::Result<Vec<SocketAddr>> {
        let addresses = {
            let mut known = self.look_ups.lock().unwrap_or_else(PoisonError::into_inner);
            known.retain(|_, (made, _)| made.elapsed() < LOOK_UP_LIFETIME);
            known.entry(destination.clone()).or_insert((Instant::now(), Arc::default())).1.clone()
        };
        let ask = || async {
            Ok(lookup_host((destination.name.as_str(), destination.port)).await?.collect())
        };
        addresses.get_or_try_init(ask).await.cloned()
    }

    /// `destination` must be one that is allowed.
    pub(super) async fn connect(
        &self,
        destination: &Destination,
        traffic: Traffic,
        policy: &Policy,
    ) -> io::Result<(TcpStream, Peer)> {
        let is_http = traffic == Traffic::PlainHttp || destination.port == 80;
        let scheme = if is_http { "http" } else { "https" };
        let uri: Uri = format!("{scheme}://{destination}").parse().map_err(io::Error::other)?;
        let connecting = async {
            match self.users_proxy.intercept(&uri) {
                Some(proxy) if !destination.is_this_machine() => {
                    through(&proxy, uri, traffic).await.map_err(|error| {
                        io::Error::other(format!("your own proxy failed: {}", causes(&*error)))
                    })
                }
                _ => {
                    let addresses = self.look_up(destination).await?;
                    Ok((direct(destination, addresses, policy).await?, Peer::Host))
                }
            }
        };
        let (stream, peer) = tokio::time::timeout(CONNECT_TIMEOUT, connecting).await??;
        stream.set_nodelay(true)?;
        Ok((stream, peer))
    }
}

fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

async fn through(
    proxy: &Intercept,
    to: Uri,
    traffic: Traffic,
) -> Result<(TcpStream, Peer), Box<dyn Error + Send + Sync>> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    let address = proxy.uri().clone();
    match proxy.uri().scheme_str().unwrap_or("http") {
        "http" if traffic == Traffic::PlainHttp => {
            let stream = connector.call(address).await?;
            Ok((stream.into_inner(), Peer::HttpProxy(proxy.basic_auth().cloned())))
        }
        "http" => {
            let mut tunnel = Tunnel::new(address, connector);
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            Ok((tunnel.call(to).await?.into_inner(), Peer::Host))
        }
        "socks5" | "socks5h" => {
            let mut socks = SocksV5::new(address, connector);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.to_owned(), password.to_owned());
            }
            Ok((socks.call(to).await?.into_inner(), Peer::Host))
        }
        other => {
            Err(format!("its address starts with {other}://, not http:// or socks5://").into())
        }
    }
}

/// The addresses are looked up once and then checked, so a name cannot change in between.
async fn direct(
    destination: &Destination,
    mut addresses: Vec<SocketAddr>,
    policy: &Policy,
) -> io::Result<TcpStream> {
    if !destination.is_this_machine() {
        addresses.retain(|address| policy.may_resolve_to(destination, address.ip()));
    }
    // The families alternate, since one of them may be silently dropped.
    let is_preferred = |address: &SocketAddr| address.is_ipv4() == addresses[0].is_ipv4();
    let (preferred, others): (Vec<_>, Vec<_>) = addresses.iter().copied().partition(is_preferred);
    let turns = (0..).step_by(2).zip(preferred).chain((1..).step_by(2).zip(others));
    let mut turns: Vec<(u32, SocketAddr)> = turns.collect();
    turns.sort();

    let mut waiting = turns.into_iter().map(|(_, address)| address);
    let mut attempts = FuturesUnordered::new();
    let mut last_error = io::Error::other("its name leads only to addresses that are closed");
    loop {
        attempts.extend(waiting.next().map(TcpStream::connect));
        match tokio::time::timeout(NEXT_ADDRESS_AFTER, attempts.next()).await {
            Ok(Some(Ok(stream))) => return Ok(stream),
            Ok(Some(Err(error))) => last_error = error,
            Ok(None) => return Err(last_error),
            Err(_still_trying) => {}
        }
    }
}
