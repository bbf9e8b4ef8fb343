//! Takes programs that know of no proxy to the hosts that they may reach.
//!
//! Their DNS queries are answered here and go no further. An allowed name gets a made-up address,
//! and a connection to that address is given a tunnel to the host.

use std::{
    collections::HashMap,
    io,
    net::{IpAddr, Ipv4Addr, UdpSocket},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use super::{Destination, HTTPS_PORT, Network, proxy, upstream::Traffic};

/// 198.18.0.0/15 is reserved for benchmarks, so no host has such an address.
const MADE_UP_PREFIX: [u8; 2] = [198, 19];

const HEADER_BYTES: usize = 12;
const TYPE_A: [u8; 2] = [0, 1];
const NO_SUCH_NAME: u8 = 3;

#[derive(Default)]
pub(super) struct Names(Mutex<State>);

#[derive(Default)]
struct State {
    server_port: Option<u16>,
    /// A name's index is the end of its made-up address.
    names: Vec<String>,
    tunnel_ports: HashMap<Destination, u16>,
}

impl Names {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn address_for(&self, name: &str) -> Option<Ipv4Addr> {
        let names = &mut self.state().names;
        let index = names.iter().position(|known| known == name).unwrap_or(names.len());
        let [high, low] = u16::try_from(index + 1).ok()?.to_be_bytes();
        if index == names.len() {
            names.push(name.to_owned());
        }
        Some(Ipv4Addr::new(MADE_UP_PREFIX[0], MADE_UP_PREFIX[1], high, low))
    }
}

impl Network {
    /// The loopback port of the name server, which starts at the first query.
    pub(in super::super) fn name_server(self: &Arc<Self>) -> io::Result<u16> {
        let mut state = self.names.state();
        if let Some(port) = state.server_port {
            return Ok(port);
        }
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.set_nonblocking(true)?;
        let port = socket.local_addr()?.port();
        self.spawn(self.clone().serve_names(socket));
        Ok(*state.server_port.insert(port))
    }

    async fn serve_names(self: Arc<Self>, socket: UdpSocket) -> io::Result<()> {
        let socket = tokio::net::UdpSocket::from_std(socket)?;
        let mut query = [0; 512];
        loop {
            let (length, program) = socket.recv_from(&mut query).await?;
            if let Some(reply) = reply_to(&query[..length], |name| self.look_up(name)) {
                // The program asks again if the reply is lost.
                let _ = socket.send_to(&reply, program).await;
            }
        }
    }

    fn look_up(&self, name: &str) -> Option<Ipv4Addr> {
        let destination = Destination::new(name, HTTPS_PORT)?;
        if destination.is_this_machine() {
            return Some(Ipv4Addr::LOCALHOST);
        }
        if self.policy.allows_name(&destination.name) {
            return self.names.address_for(&destination.name);
        }
        // Tests use such names to see a look-up fail, and the rest are reverse look-ups.
        let is_no_host = [".invalid", ".arpa"].iter().any(|it| destination.name.ends_with(it));
        // A resolver also tries a name with each of its search domains behind it.
        let mut beginnings =
            destination.name.match_indices('.').map(|(at, _)| &destination.name[..at]);
        let extends_allowed_name = beginnings.any(|name| self.policy.allows_name(name));
        if !is_no_host && !extends_allowed_name {
            self.refusals.record(destination);
        }
        None
    }

    /// The host that a made-up address stands for.
    pub(in super::super) fn named_by(&self, address: IpAddr, port: u16) -> Option<Destination> {
        let IpAddr::V4(address) = address.to_canonical() else { return None };
        let [first, second, high, low] = address.octets();
        if [first, second] != MADE_UP_PREFIX {
            return None;
        }
        let index = usize::from(u16::from_be_bytes([high, low])).checked_sub(1)?;
        Some(Destination { name: self.names.state().names.get(index)?.clone(), port })
    }

    /// The loopback port whose connections lead to `destination`, which must be allowed.
    pub(in super::super) fn tunnel_to(
        self: &Arc<Self>,
        destination: Destination,
    ) -> io::Result<u16> {
        let mut state = self.names.state();
        if let Some(port) = state.tunnel_ports.get(&destination) {
            return Ok(*port);
        }
        let (listener, port) = crate::http_server::listen()?;
        state.tunnel_ports.insert(destination.clone(), port);
        let network = self.clone();
        self.spawn(crate::http_server::accept_all(listener, move |program| {
            let network = network.clone();
            let destination = destination.clone();
            async move {
                let Network { upstream, policy, .. } = &*network;
                match upstream.connect(&destination, Traffic::Opaque, policy).await {
                    Ok((host, _)) => proxy::relay(program, host).await,
                    Err(error) => tracing::debug!("no tunnel to {destination}: {error}"),
                }
            }
        }));
        Ok(port)
    }
}

/// The reply to a query with one question, in the format of RFC 1035, section 4.
fn reply_to(query: &[u8], look_up: impl FnOnce(&str) -> Option<Ipv4Addr>) -> Option<Vec<u8>> {
    let mut labels = Vec::new();
    let mut at = HEADER_BYTES;
    loop {
        let length = usize::from(*query.get(at)?);
        at += 1;
        if length == 0 {
            break;
        }
        labels.push(str::from_utf8(query.get(at..at + length)?).ok()?);
        at += length;
    }
    // The type and the class end the question.
    let question = query.get(HEADER_BYTES..at + 4)?;
    let address = look_up(&labels.join("."));
    let status = if address.is_some() { 0 } else { NO_SUCH_NAME };
    let answer = if query[at..at + 2] == TYPE_A { address } else { None };

    let mut reply = query[..2].to_vec();
    // It is a reply, for which recursion was asked and is available.
    reply.extend([0x81, 0x80 | status]);
    // The numbers of questions, answers and other records.
    reply.extend([0, 1, 0, u8::from(answer.is_some()), 0, 0, 0, 0]);
    reply.extend(question);
    if let Some(address) = answer {
        // The question's name, type A, class IN, a life of a minute, and four bytes of data.
        reply.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4]);
        reply.extend(address.octets());
    }
    Some(reply)
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] =
        b"id\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x04shop\x04test\x00\x00\x01\x00\x01";

    #[test]
    fn a_known_name_gets_its_address_and_another_does_not_exist() {
        let known = reply_to(QUERY, |name| {
            assert_eq!(name, "shop.test");
            Some(Ipv4Addr::new(198, 19, 0, 1))
        });
        let known = known.unwrap();
        assert!(
            known.starts_with(b"id\x81\x80\x00\x01\x00\x01") && known.ends_with(&[198, 19, 0, 1])
        );
        assert!(reply_to(QUERY, |_| None).unwrap().starts_with(b"id\x81\x83\x00\x01\x00\x00"));
    }

    #[test]
    fn a_query_that_is_cut_short_gets_no_reply() {
        for length in 0..QUERY.len() {
            assert_eq!(reply_to(&QUERY[..length], |_| None), None, "{length}");
        }
    }
}
