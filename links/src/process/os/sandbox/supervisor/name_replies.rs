//! Hands over our name server's replies as if they came from the server that was asked.
//!
//! The resolvers of musl and c-ares drop a reply from any other address. Nothing here is a check,
//! so every other call is let through.

use std::{
    ffi::c_int,
    io,
    mem::offset_of,
    os::{fd::AsFd, unix::fs::FileExt},
};

use libc::msghdr;
use rustix::fs::fstat;
use socket2::Socket;

use super::{
    super::super::launch::system_calls::receive_at_once,
    Outcome,
    caller::Caller,
    filter::{Buffers, Span},
    messages::{Header, int},
    sockets::Sockets,
};

const MAX_REPLY_BYTES: usize = 1024;

pub(super) fn receive(
    sockets: &Sockets,
    caller: &Caller,
    socket: c_int,
    buffers: Buffers,
    flags: c_int,
) -> io::Result<Outcome> {
    let is_plain_receive = flags & !libc::MSG_DONTWAIT == 0;
    if sockets.asked_name_servers.is_empty() || !is_plain_receive {
        return Ok(Outcome::LetThrough);
    }
    let Ok(socket) = caller.descriptor(socket).map(Socket::from) else {
        return Ok(Outcome::LetThrough);
    };
    let Some(server) = sockets.asked_name_servers.get(&fstat(&socket)?.st_ino) else {
        return Ok(Outcome::LetThrough);
    };
    let mut reply = [0; MAX_REPLY_BYTES];
    let length = match receive_at_once(socket.as_fd(), &mut reply) {
        Ok(length) => length,
        Err(error) if flags == 0 && !socket.nonblocking()? && is_not_ready(&error) => {
            return Ok(Outcome::LetThrough);
        }
        Err(error) => return Err(error),
    };

    let memory = caller.memory()?;
    let (parts, address, address_length) = match buffers {
        Buffers::Plain { data, address, address_length } => {
            let size = size_of::<c_int>();
            let room = caller.read(Span { start: address_length, length: size as u64 }, size)?;
            (vec![data], Span { start: address, length: int(&room, 0) as u64 }, address_length)
        }
        Buffers::Header(start) => {
            let field = |offset: usize| start.wrapping_add(offset as u64);
            let Header { address, parts, .. } = Header::read(caller, start)?;
            memory
                .write_all_at(&0_usize.to_ne_bytes(), field(offset_of!(msghdr, msg_controllen)))?;
            memory.write_all_at(&0_i32.to_ne_bytes(), field(offset_of!(msghdr, msg_flags)))?;
            (parts, address, field(offset_of!(msghdr, msg_namelen)))
        }
    };
    if address.start != 0 {
        fill(caller, &[address], server)?;
        memory.write_all_at(&(server.len() as u32).to_ne_bytes(), address_length)?;
    }
    Ok(Outcome::Value(fill(caller, &parts, &reply[..length])? as i64))
}

fn is_not_ready(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::WouldBlock
}

/// Writes as much of `bytes` as the parts hold, and says how much that was.
fn fill(caller: &Caller, parts: &[Span], bytes: &[u8]) -> io::Result<usize> {
    let mut written = 0;
    for part in parts {
        let length = (bytes.len() - written).min(part.length as usize);
        caller.memory()?.write_all_at(&bytes[written..written + length], part.start)?;
        written += length;
    }
    Ok(written)
}
