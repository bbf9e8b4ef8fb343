//! Decides where a confined program's sockets may lead, and connects them.

use std::{
    collections::HashMap,
    ffi::{OsStr, c_int},
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    os::unix::ffi::OsStrExt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use rustix::{
    fs::{OFlags, fstat},
    io::Errno,
};
use socket2::{Domain, SockAddr, Socket, Type};

use super::{
    super::{
        super::launch::system_calls::socket_address,
        SandboxInstance,
        network::{Destination, Listener, Network, Protocol, is_link_local_or_metadata},
        rules::Right,
    },
    Outcome,
    caller::{Caller, Located},
    filter::Span,
};

pub(super) const MAX_ADDRESS_BYTES: usize = size_of::<libc::sockaddr_storage>();
const FAMILY_BYTES: usize = size_of::<libc::sa_family_t>();
const DNS_PORT: u16 = 53;

/// A file's times come from a clock that lags by up to this much.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(10);

/// A checked address.
pub(super) struct Route {
    pub address: SockAddr,
    /// The socket file that `address` refers to.
    _file: Option<Located>,
}

impl From<SockAddr> for Route {
    fn from(address: SockAddr) -> Self {
        Self { address, _file: None }
    }
}

pub(super) struct Sockets {
    network: Arc<Network>,
    instance: Arc<SandboxInstance>,
    first_unix_bind: Option<SystemTime>,
    /// For each socket whose query went to our name server, the address that it asked for.
    pub(super) asked_name_servers: HashMap<u64, Vec<u8>>,
}

impl Sockets {
    pub(super) fn new(network: Arc<Network>, instance: Arc<SandboxInstance>) -> Self {
        Self { network, instance, first_unix_bind: None, asked_name_servers: HashMap::new() }
    }

    /// Binding is harmless, and only tells us which sockets are the program's own.
    pub(super) fn note_own(&mut self, caller: &Caller, socket: c_int) -> io::Result<Outcome> {
        let socket = Socket::from(caller.descriptor(socket)?);
        self.network.own_sockets.add(fstat(&socket)?.st_ino);
        if socket.domain()? == Domain::UNIX {
            self.first_unix_bind.get_or_insert_with(SystemTime::now);
        }
        Ok(Outcome::LetThrough)
    }

    pub(super) fn connect(
        &mut self,
        caller: &Caller,
        socket: c_int,
        address: Span,
    ) -> io::Result<Outcome> {
        let socket = Socket::from(caller.descriptor(socket)?);
        let address = caller.read(address, MAX_ADDRESS_BYTES)?;
        let disconnects = address.starts_with(&(libc::AF_UNSPEC as u16).to_ne_bytes());
        let route = if disconnects {
            socket_address(&[0; size_of::<libc::sockaddr>()])?.into()
        } else {
            self.route(caller, &socket, &address)?
        };
        let may_wait = !socket.nonblocking()? && socket.r#type()? != Type::DGRAM;
        let connect = move || {
            // All of the route moves here, so that its file stays held.
            let route = route;
            socket.connect(&route.address).map(|()| 0)
        };
        if may_wait {
            Ok(Outcome::Blocking(Box::new(connect)))
        } else {
            connect().map(Outcome::Value)
        }
    }

    /// Where `socket` may go when it asks for `address`.
    pub(super) fn route(
        &mut self,
        caller: &Caller,
        socket: &Socket,
        address: &[u8],
    ) -> io::Result<Route> {
        let parsed = socket_address(address)?;
        match socket.domain()? {
            Domain::UNIX if parsed.is_unix() && address.len() > FAMILY_BYTES => {
                self.route_unix(caller, &address[FAMILY_BYTES..], parsed)
            }
            Domain::UNIX => Err(Errno::INVAL.into()),
            Domain::IPV4 | Domain::IPV6 => {
                let is_stream = socket.r#type()? == Type::STREAM;
                let protocol = if is_stream { Protocol::Tcp } else { Protocol::Udp };
                let asked = parsed.as_socket().ok_or(Errno::AFNOSUPPORT)?;
                let mut routed = self.route_ip(protocol, asked)?;
                if protocol == Protocol::Udp {
                    let inode = fstat(socket)?.st_ino;
                    // It is bound by this call, and the program's own server will reply to it.
                    self.network.own_sockets.add(inode);
                    if routed.port() == asked.port() {
                        self.asked_name_servers.remove(&inode);
                    } else {
                        self.asked_name_servers.insert(inode, address.to_vec());
                    }
                }
                if let (true, IpAddr::V4(ipv4)) = (asked.is_ipv6(), routed.ip()) {
                    routed.set_ip(ipv4.to_ipv6_mapped().into());
                }
                Ok(SockAddr::from(routed).into())
            }
            // With no capabilities, such a socket reaches only the kernel.
            domain if domain == Domain::from(libc::AF_NETLINK) => Ok(parsed.into()),
            _ => Err(Errno::ACCESS.into()),
        }
    }

    fn route_ip(&self, protocol: Protocol, asked: SocketAddr) -> io::Result<SocketAddr> {
        let network = &self.network;
        let on_loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        // The kernel would choose the socket's own address for these.
        let host = match asked.ip().to_canonical() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            host => host,
        };
        let to = SocketAddr::new(host, asked.port());

        if let Some(named) = network.named_by(host, to.port()) {
            if protocol == Protocol::Udp {
                return Err(Errno::NETUNREACH.into());
            }
            if !network.policy.allows(&named) {
                network.refusals.record(named);
                return Err(Errno::ACCESS.into());
            }
            return network.tunnel_to(named).map(on_loopback);
        }
        if network.policy.allows(&to.into()) {
            return Ok(to);
        }
        if (protocol, to.port()) == (Protocol::Udp, DNS_PORT) {
            return network.name_server().map(on_loopback);
        }
        if !is_this_machine(host) {
            // Many programs connect a UDP socket only to learn their own address.
            if protocol == Protocol::Tcp {
                network.refuse_address(to);
            }
            return Err(Errno::NETUNREACH.into());
        }
        let local = Destination::from(on_loopback(to.port()));
        if network.policy.allows(&local) {
            return Ok(to);
        }
        match (network.own_sockets.listener(protocol, to), protocol) {
            (Listener::Own, _) | (Listener::Nobody, Protocol::Udp) => Ok(to),
            (Listener::Nobody, Protocol::Tcp) => Err(Errno::CONNREFUSED.into()),
            (Listener::Other, _) => {
                network.refusals.record(local);
                Err(Errno::ACCESS.into())
            }
        }
    }

    fn route_unix(&self, caller: &Caller, name: &[u8], asked: SockAddr) -> io::Result<Route> {
        if let [0, name @ ..] = name {
            return match self.network.own_sockets.abstract_listener(name) {
                Listener::Own => Ok(asked.into()),
                Listener::Nobody => Err(Errno::CONNREFUSED.into()),
                Listener::Other => Err(Errno::ACCESS.into()),
            };
        }
        let path = name.split(|byte| *byte == 0).next().unwrap_or_default();
        let path = OsStr::from_bytes(path).as_ref();
        let file = caller.locate(libc::AT_FDCWD, path, OFlags::empty())?;
        let real = file.real_path()?;
        let rules = &self.instance.rules;
        if !rules.allow(&real, Right::Connect) {
            if !rules.allow(&real, Right::Write) {
                self.network.refusals.record_socket(real);
                return Err(Errno::ACCESS.into());
            }
            if !self.is_new(&file)? {
                // On this error, servers remove a socket that an earlier run has left.
                return Err(Errno::CONNREFUSED.into());
            }
        }
        Ok(Route { address: SockAddr::unix(file.pinned_path())?, _file: Some(file) })
    }

    /// The kernel does not say whose a socket file is. One in a writable folder counts as the
    /// program's own if it was made after the program began to bind such sockets.
    fn is_new(&self, file: &Located) -> io::Result<bool> {
        let Some(since) = self.first_unix_bind else { return Ok(false) };
        let metadata = file.pinned_path().metadata()?;
        Ok(metadata.created().or_else(|_| metadata.modified())? + FILE_CLOCK_LAG >= since)
    }
}

/// Connecting a UDP socket sends nothing. Its source is the destination only on this machine.
fn is_this_machine(host: IpAddr) -> bool {
    if host.is_loopback() {
        return true;
    }
    if is_link_local_or_metadata(host) {
        return false;
    }
    let any: IpAddr =
        if host.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let source = UdpSocket::bind((any, 0)).and_then(|socket| {
        socket.connect((host, 1))?;
        socket.local_addr()
    });
    source.is_ok_and(|source| source.ip() == host)
}
