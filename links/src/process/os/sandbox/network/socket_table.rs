//! Asks the kernel which sockets of this machine wait for a connection or a datagram.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    net::{IpAddr, SocketAddr},
};

use socket2::{Domain, Socket, Type};

use super::Protocol;

/// `TCP_LISTEN`, as /proc/net/tcp shows it. Such sockets come first there.
const LISTENING: &str = "0A";

// The rest is from sock_diag(7).
const LISTENING_STATES: u32 = 1 << 10;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const HEADER_BYTES: usize = 16;
const SOCKET_ID_BYTES: usize = 48;
/// The kernel sends no longer datagram.
const REPLY_BYTES: usize = 32 * 1024;

/// Each socket's address and inode.
type Table = Vec<(SocketAddr, u64)>;

/// A suite may start a server for each test. Netlink lists those in microseconds, where /proc takes
/// milliseconds, but it needs a module that a kernel may lack.
pub(super) fn bound_sockets(protocol: Protocol) -> io::Result<Table> {
    match protocol {
        Protocol::Tcp => listeners_by_netlink().or_else(|_| from_proc(protocol)),
        Protocol::Udp => from_proc(protocol),
    }
}

fn listeners_by_netlink() -> io::Result<Table> {
    let sock_diag = Some(libc::NETLINK_SOCK_DIAG.into());
    let mut netlink = Socket::new(Domain::from(libc::AF_NETLINK), Type::DGRAM, sock_diag)?;
    let mut table = Table::new();
    let mut reply = vec![0; REPLY_BYTES];
    for family in [libc::AF_INET, libc::AF_INET6] {
        netlink.send(&request_for_listeners(family as u8))?;
        let mut is_done = false;
        while !is_done {
            let length = netlink.read(&mut reply)?;
            is_done = read_reply(&reply[..length], &mut table).ok_or(io::ErrorKind::InvalidData)?;
        }
    }
    Ok(table)
}

/// An `nlmsghdr` and an `inet_diag_req_v2`.
fn request_for_listeners(family: u8) -> Vec<u8> {
    let mut body = vec![family, libc::IPPROTO_TCP as u8, 0, 0];
    body.extend(LISTENING_STATES.to_ne_bytes());
    body.extend([0; SOCKET_ID_BYTES]);

    let mut request = Vec::from(((HEADER_BYTES + body.len()) as u32).to_ne_bytes());
    request.extend(SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    request.extend(((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes());
    request.resize(HEADER_BYTES, 0);
    request.extend(body);
    request
}

/// Adds the sockets in one datagram, and says whether it was the last. `None` if it is an error.
fn read_reply(mut messages: &[u8], table: &mut Table) -> Option<bool> {
    while !messages.is_empty() {
        let length = u32::from_ne_bytes(field(messages, 0)?) as usize;
        let kind = u16::from_ne_bytes(field(messages, 4)?);
        let body = messages.get(HEADER_BYTES..length)?;
        if kind != SOCK_DIAG_BY_FAMILY {
            let error = i32::from_ne_bytes(field(body, 0)?);
            return (i32::from(kind) == libc::NLMSG_DONE && error == 0).then_some(true);
        }
        table.push(read_socket(body)?);
        messages = messages.get(length.next_multiple_of(4)..)?;
    }
    Some(false)
}

/// Reads an `inet_diag_msg`.
fn read_socket(body: &[u8]) -> Option<(SocketAddr, u64)> {
    let [family] = field(body, 0)?;
    let port = u16::from_be_bytes(field(body, 4)?);
    let host = match i32::from(family) {
        libc::AF_INET => IpAddr::from(field::<4>(body, 8)?),
        _ => IpAddr::from(field::<16>(body, 8)?),
    };
    let inode = u32::from_ne_bytes(field(body, 68)?);
    Some((SocketAddr::new(host, port), inode.into()))
}

fn field<const BYTES: usize>(bytes: &[u8], offset: usize) -> Option<[u8; BYTES]> {
    bytes.get(offset..)?.first_chunk().copied()
}

fn from_proc(protocol: Protocol) -> io::Result<Table> {
    let [ipv4, ipv6] = match protocol {
        Protocol::Tcp => ["/proc/net/tcp", "/proc/net/tcp6"],
        Protocol::Udp => ["/proc/net/udp", "/proc/net/udp6"],
    };
    let mut tables = vec![File::open(ipv4)?];
    match File::open(ipv6) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        opened => tables.push(opened?),
    }
    let mut sockets = Vec::new();
    for table in tables {
        for line in BufReader::new(table).lines().skip(1) {
            let line = line?;
            let (address, state, inode) = parse_row(&line).ok_or(io::ErrorKind::InvalidData)?;
            if protocol == Protocol::Tcp && state != LISTENING {
                break;
            }
            sockets.push((address, inode));
        }
    }
    Ok(sockets)
}

/// An address is shown as 32-bit words in this machine's byte order.
fn parse_row(line: &str) -> Option<(SocketAddr, &str, u64)> {
    let fields: Vec<_> = line.split_ascii_whitespace().collect();
    let (host, port) = fields.get(1)?.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..host.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(host.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let host = match <[u8; 4]>::try_from(bytes.as_slice()) {
        Ok(ipv4) => IpAddr::from(ipv4),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?),
    };
    let address = SocketAddr::new(host, u16::from_str_radix(port, 16).ok()?);
    Some((address, fields.get(3)?, fields.get(9)?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn netlink_and_proc_both_list_every_listener() {
        // These are more than one datagram has room for.
        let listeners: Vec<_> =
            (0..300).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let tables = [listeners_by_netlink().unwrap(), from_proc(Protocol::Tcp).unwrap()];
        for listener in &listeners {
            let row = (listener.local_addr().unwrap(), rustix::fs::fstat(listener).unwrap().st_ino);
            assert!(tables.iter().all(|table| table.contains(&row)), "{row:?}");
        }
    }
}
