//! Tells the servers that a confined program has started from the other servers on this machine.

use std::{
    collections::{HashMap, HashSet},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::socket_table::bound_sockets;

/// The kernel can take milliseconds to list its sockets, which is too slow for every connection.
const TRUST_OWN_SERVER_FOR: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in super::super) enum Protocol {
    Tcp,
    Udp,
}

/// Who would get what is sent to an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in super::super) enum Listener {
    Nobody,
    Own,
    Other,
}

#[derive(Default)]
pub(in super::super) struct OwnSockets(Mutex<Known>);

#[derive(Default)]
struct Known {
    inodes: HashSet<u64>,
    seen_own: HashMap<(Protocol, SocketAddr), Instant>,
}

impl OwnSockets {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(in super::super) fn add(&self, inode: u64) {
        self.known().inodes.insert(inode);
    }

    /// `to` must be an address of this machine. If the sockets cannot be listed, it is another's.
    pub(in super::super) fn listener(&self, protocol: Protocol, to: SocketAddr) -> Listener {
        let seen = self.known().seen_own.get(&(protocol, to)).copied();
        if seen.is_some_and(|seen| seen.elapsed() < TRUST_OWN_SERVER_FOR) {
            return Listener::Own;
        }
        let Ok(sockets) = bound_sockets(protocol) else { return Listener::Other };
        let listener = self.owner(receivers(&sockets, to).into_iter());
        if listener == Listener::Own {
            self.known().seen_own.insert((protocol, to), Instant::now());
        }
        listener
    }

    /// The same for a Unix socket with an abstract name.
    pub(in super::super) fn abstract_listener(&self, name: &[u8]) -> Listener {
        let Ok(table) = std::fs::read("/proc/net/unix") else { return Listener::Other };
        // The table shows each NUL as `@`, and cannot show a line break.
        if name.contains(&b'\n') {
            return Listener::Other;
        }
        let shown = name.iter().map(|byte| if *byte == 0 { b'@' } else { *byte });
        let ending: Vec<_> = b" @".iter().copied().chain(shown).collect();
        let lines = table.split(|byte| *byte == b'\n').filter(|line| line.ends_with(&ending));
        let inodes = lines.filter_map(|line| {
            let line = String::from_utf8_lossy(line);
            let fields: Vec<_> = line.split_ascii_whitespace().collect();
            let &[_, _, _, _, kind, state, inode, ..] = fields.as_slice() else { return None };
            // An accepted connection has its listener's name.
            let is_datagram = kind == "0002";
            let is_unconnected = state == "01";
            if is_datagram || is_unconnected { inode.parse().ok() } else { None }
        });
        self.owner(inodes)
    }

    fn owner(&self, inodes: impl Iterator<Item = u64>) -> Listener {
        let known = self.known();
        let owner =
            |inode| if known.inodes.contains(&inode) { Listener::Own } else { Listener::Other };
        inodes.map(owner).max().unwrap_or(Listener::Nobody)
    }
}

/// The inodes of the sockets that may get what is sent to `to`.
fn receivers(sockets: &[(SocketAddr, u64)], to: SocketAddr) -> Vec<u64> {
    let host = match to.ip().to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        host => host,
    };
    // A socket on `::` may take IPv4 too. A more exact socket hides no other, since an option can
    // make the kernel pass it over.
    let takes = |bound: IpAddr| match bound.to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => host.is_ipv4(),
        bound => bound == host || bound.is_unspecified(),
    };
    let found = sockets.iter().filter(|(bound, _)| bound.port() == to.port() && takes(bound.ip()));
    found.map(|(_, inode)| *inode).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_socket_on_another_address_or_port_receives_nothing() {
        let sockets = [("127.0.0.2:80", 1), ("0.0.0.0:81", 2), ("[::]:82", 3), ("127.0.0.1:80", 4)];
        let sockets = sockets.map(|(address, inode)| (address.parse().unwrap(), inode));
        let receivers = |to: &str| receivers(&sockets, to.parse().unwrap());
        assert_eq!(receivers("127.0.0.2:80"), [1]);
        assert_eq!(receivers("[::ffff:127.0.0.1]:80"), [4]);
        assert_eq!(receivers("127.0.0.9:81"), [2]);
        assert_eq!(receivers("127.0.0.1:82"), [3]);
        assert!(receivers("[::1]:81").is_empty() && receivers("127.0.0.1:83").is_empty());
    }
}
