//! Sends the messages that may name a destination: those of `sendto`, `sendmsg` and `sendmmsg`.

use std::{
    ffi::c_int,
    fs::File,
    io::{self, IoSlice},
    mem::offset_of,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::FileExt,
    },
};

use libc::{cmsghdr, iovec, mmsghdr, msghdr};
use rustix::io::Errno;
use socket2::{MsgHdr, Socket, Type};

use super::{
    Outcome,
    caller::Caller,
    filter::{Messages, Span},
    sockets::{MAX_ADDRESS_BYTES, Route, Sockets},
};

/// So much is copied at a time. No datagram is this long.
const MAX_DATA_BYTES: u64 = 4 << 20;
const MAX_CONTROL_BYTES: usize = 64 << 10;

/// `sendmmsg` may send fewer messages than it is given.
const MAX_MESSAGES: u32 = 16;

const WORD_BYTES: usize = size_of::<u64>();

#[derive(Default)]
struct Message {
    route: Option<Route>,
    data: Vec<u8>,
    /// What did not fit in `data`.
    rest: Vec<Span>,
    control: Vec<u8>,
    /// Our copies of the descriptors that `control` passes.
    descriptors: Vec<OwnedFd>,
}

pub(super) fn send(
    sockets: &mut Sockets,
    caller: &Caller,
    socket: c_int,
    messages: Messages,
    flags: c_int,
) -> io::Result<Outcome> {
    // The first would connect, and the second would keep using our copy of the data.
    if flags & (libc::MSG_FASTOPEN | libc::MSG_ZEROCOPY) != 0 {
        return Err(Errno::OPNOTSUPP.into());
    }
    // The threads are counted first: with one, nothing can replace the socket from here on.
    let is_only_thread = caller.status("Threads")? == 1;
    let socket = Socket::from(caller.descriptor(socket)?);
    let is_datagram = !matches!(socket.r#type()?, Type::STREAM | Type::SEQPACKET);
    // A connection ignores the address. The receiver also sees the true sender this way, which
    // Chromium needs when it starts.
    if is_only_thread && !is_datagram {
        return Ok(Outcome::LetThrough);
    }

    let mut reader = Reader { sockets, caller, socket: &socket, is_datagram };
    let memory = caller.memory()?.try_clone()?;
    let mut several = None;
    let messages = match messages {
        Messages::Plain { data, address } => vec![reader.message(address, &[data])?],
        Messages::One { header } => vec![reader.with_header(header)?],
        Messages::Several { headers, count } => {
            several = Some(headers);
            reader.several(headers, count)?
        }
    };
    let may_wait = flags & libc::MSG_DONTWAIT == 0 && !socket.nonblocking()?;
    let flags = flags | libc::MSG_NOSIGNAL | if may_wait { 0 } else { libc::MSG_DONTWAIT };
    let send = move || match (several, messages.as_slice()) {
        (None, [message]) => Ok(message.send(&socket, flags, &memory)? as i64),
        (None, _) => Ok(0),
        (Some(headers), _) => send_several(&socket, &messages, flags, &memory, headers),
    };
    if may_wait { Ok(Outcome::Blocking(Box::new(send))) } else { send().map(Outcome::Value) }
}

/// Returns the number of messages sent, and notes each one's length in the caller's memory.
fn send_several(
    socket: &Socket,
    messages: &[Message],
    flags: c_int,
    memory: &File,
    headers: u64,
) -> io::Result<i64> {
    let mut sent = 0;
    for message in messages {
        let length = match message.send(socket, flags, memory) {
            Ok(length) => length,
            Err(error) if sent == 0 => return Err(error),
            Err(_) => break,
        };
        let place = nth_header(headers, sent) + offset_of!(mmsghdr, msg_len) as u64;
        memory.write_all_at(&(length as u32).to_ne_bytes(), place)?;
        sent += 1;
        if (length as u64) < message.length() {
            break;
        }
    }
    Ok(sent.into())
}

fn nth_header(headers: u64, index: u32) -> u64 {
    headers.wrapping_add(u64::from(index) * size_of::<mmsghdr>() as u64)
}

impl Message {
    fn length(&self) -> u64 {
        let lengths = self.rest.iter().map(|part| part.length);
        lengths.fold(self.data.len() as u64, u64::saturating_add)
    }

    /// As in the kernel, an error after the first byte only ends the sending.
    fn send(&self, socket: &Socket, flags: c_int, memory: &File) -> io::Result<usize> {
        let mut sent = self.send_start(socket, flags)?;
        if sent < self.data.len() {
            return Ok(sent);
        }
        for part in &self.rest {
            for offset in (0..part.length).step_by(MAX_DATA_BYTES as usize) {
                let mut data = vec![0; (part.length - offset).min(MAX_DATA_BYTES) as usize];
                let read = memory.read_exact_at(&mut data, part.start.wrapping_add(offset));
                let taken = read.and_then(|()| socket.send_with_flags(&data, flags)).unwrap_or(0);
                sent += taken;
                if taken < data.len() {
                    return Ok(sent);
                }
            }
        }
        Ok(sent)
    }

    fn send_start(&self, socket: &Socket, flags: c_int) -> io::Result<usize> {
        let data = [IoSlice::new(&self.data)];
        let mut header = MsgHdr::new().with_buffers(&data);
        if !self.control.is_empty() {
            header = header.with_control(&self.control);
        }
        if let Some(route) = &self.route {
            header = header.with_addr(&route.address);
        }
        socket.sendmsg(&header, flags)
    }
}

/// A `msghdr` in the caller's memory.
pub(super) struct Header {
    pub address: Span,
    pub parts: Vec<Span>,
    control: Span,
}

impl Header {
    pub(super) fn read(caller: &Caller, start: u64) -> io::Result<Self> {
        let size = size_of::<msghdr>();
        let header = caller.read(Span { start, length: size as u64 }, size)?;
        let field = |offset| word(&header, offset);
        let address = Span {
            start: field(offset_of!(msghdr, msg_name)),
            length: int(&header, offset_of!(msghdr, msg_namelen)) as u64,
        };
        let list = Span {
            start: field(offset_of!(msghdr, msg_iov)),
            length: field(offset_of!(msghdr, msg_iovlen)).saturating_mul(size_of::<iovec>() as u64),
        };
        let list = caller.read(list, libc::UIO_MAXIOV as usize * size_of::<iovec>())?;
        let part = |entry| Span { start: word(entry, 0), length: word(entry, WORD_BYTES) };
        let parts: Vec<_> = list.chunks_exact(size_of::<iovec>()).map(part).collect();
        let control = Span {
            start: field(offset_of!(msghdr, msg_control)),
            length: field(offset_of!(msghdr, msg_controllen)),
        };
        Ok(Self { address, parts, control })
    }
}

struct Reader<'a> {
    sockets: &'a mut Sockets,
    caller: &'a Caller,
    socket: &'a Socket,
    is_datagram: bool,
}

impl Reader<'_> {
    fn message(&mut self, address: Span, parts: &[Span]) -> io::Result<Message> {
        let mut message = Message::default();
        if self.is_datagram && address.start != 0 && address.length != 0 {
            let address = self.caller.read(address, MAX_ADDRESS_BYTES)?;
            message.route = Some(self.sockets.route(self.caller, self.socket, &address)?);
        }
        for part in parts {
            let room = MAX_DATA_BYTES - message.data.len() as u64;
            if part.length > room && self.socket.r#type()? != Type::STREAM {
                return Err(Errno::MSGSIZE.into());
            }
            if part.length > room {
                let start = part.start.wrapping_add(room);
                message.rest.push(Span { start, length: part.length - room });
            }
            let part = Span { length: part.length.min(room), ..*part };
            message.data.extend(self.caller.read(part, MAX_DATA_BYTES as usize)?);
        }
        Ok(message)
    }

    fn with_header(&mut self, start: u64) -> io::Result<Message> {
        let Header { address, parts, control } = Header::read(self.caller, start)?;
        let mut message = self.message(address, &parts)?;
        message.control = self.caller.read(control, MAX_CONTROL_BYTES)?;
        self.translate_control(&mut message)?;
        Ok(message)
    }

    /// An error counts only for the first message, as in the kernel.
    fn several(&mut self, headers: u64, count: u32) -> io::Result<Vec<Message>> {
        let mut messages = Vec::new();
        for index in 0..count.min(MAX_MESSAGES) {
            match self.with_header(nth_header(headers, index)) {
                Ok(message) => messages.push(message),
                Err(error) if index == 0 => return Err(error),
                Err(_) => break,
            }
        }
        Ok(messages)
    }

    /// The kernel would take the caller's descriptor numbers for ours, and pass our own files. So
    /// this walks the list exactly as the kernel does, and replaces each number.
    fn translate_control(&self, message: &mut Message) -> io::Result<()> {
        let header_bytes = size_of::<cmsghdr>();
        let mut at = 0;
        while at + header_bytes <= message.control.len() {
            let item = &mut message.control[at..];
            let length = word(item, 0) as usize;
            let level = int(item, offset_of!(cmsghdr, cmsg_level));
            let kind = int(item, offset_of!(cmsghdr, cmsg_type));
            let data = item.get_mut(header_bytes..length).ok_or(Errno::INVAL)?;
            match (level, kind) {
                (libc::SOL_SOCKET, libc::SCM_RIGHTS) => {
                    for number in data.chunks_exact_mut(size_of::<c_int>()) {
                        let copy = self.caller.descriptor(int(number, 0))?;
                        number.copy_from_slice(&copy.as_raw_fd().to_ne_bytes());
                        message.descriptors.push(copy);
                    }
                }
                // The kernel accepts only the id of the process that sends.
                (libc::SOL_SOCKET, libc::SCM_CREDENTIALS) => {
                    let id = data.get_mut(..size_of::<u32>()).ok_or(Errno::INVAL)?;
                    id.copy_from_slice(&std::process::id().to_ne_bytes());
                }
                (libc::IPPROTO_IPV6, libc::IPV6_RTHDR | libc::IPV6_2292RTHDR) => {
                    return Err(Errno::PERM.into());
                }
                _ => {}
            }
            at += length.next_multiple_of(WORD_BYTES);
        }
        Ok(())
    }
}

fn word(bytes: &[u8], at: usize) -> u64 {
    bytes[at..].first_chunk().map_or(0, |word| u64::from_ne_bytes(*word))
}

pub(super) fn int(bytes: &[u8], at: usize) -> c_int {
    bytes[at..].first_chunk().map_or(0, |int| c_int::from_ne_bytes(*int))
}
