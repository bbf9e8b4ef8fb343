//! Makes, on behalf of a confined program, the system calls that Landlock cannot judge.
//!
//! A seccomp filter stops the caller and hands us its call. Another of its threads can change the
//! call's memory and descriptors at any time. So we check a copy, and make the call ourselves. A
//! call is let through only where it is harmless whatever has changed.

mod caller;
mod filter;
mod messages;
mod modes;
mod name_replies;
mod shared_memory;
mod sockets;
mod terminals;

use std::{
    io::{self, PipeReader, PipeWriter},
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    thread::{self, JoinHandle},
};

use rustix::{
    io::Errno,
    process::{PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open},
    thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs},
};

use self::{caller::Caller, filter::Call, shared_memory::SharedMemory, sockets::Sockets};
pub(super) use self::{filter::filter, shared_memory::private_folder};
use super::{
    super::launch::system_calls::{Filter, Listener},
    SandboxInstance,
    network::Network,
};

/// Root's other capabilities must not serve a confined program's calls.
const KEPT_CAPABILITIES: CapabilitySet =
    CapabilitySet::DAC_OVERRIDE.union(CapabilitySet::SYS_PTRACE);

/// Why calls cannot be supervised on this machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Obstacle {
    /// A process can have one listener, and WSL2 or a sandbox around us has taken it.
    NoListener,
    NoAccessToPrograms,
}

/// Yama's `ptrace_scope`: with 1 we may look only into our descendants, and with more into nothing.
pub(super) fn ptrace_scope() -> u8 {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
    scope.ok().and_then(|text| text.trim().parse().ok()).unwrap_or(0)
}

pub(super) fn obstacle() -> Option<Obstacle> {
    // A filter cannot be removed, so it is tried in a thread of its own.
    let try_listener = || {
        set_no_new_privs(true)?;
        Filter { steps: vec![filter::ALLOW], has_listener: true }.install()
    };
    let tried = thread::Builder::new().spawn(try_listener).map(JoinHandle::join);
    if !matches!(tried, Ok(Ok(Ok(_)))) {
        return Some(Obstacle::NoListener);
    }
    let can_take_descriptors = pidfd_open(getpid(), PidfdFlags::empty()).and_then(|own| {
        pidfd_getfd(&own, std::os::fd::AsRawFd::as_raw_fd(&own), PidfdGetfdFlags::empty())
    });
    let may_trace = match ptrace_scope() {
        0 | 1 => true,
        2 => capabilities(None).is_ok_and(|it| it.effective.contains(CapabilitySet::SYS_PTRACE)),
        _ => false,
    };
    if can_take_descriptors.is_ok() && may_trace {
        None
    } else {
        Some(Obstacle::NoAccessToPrograms)
    }
}

enum Outcome {
    /// The kernel makes the call as it stands, under Landlock's rules.
    LetThrough,
    Value(i64),
    /// A file for the caller, and the flags with which it asked for one.
    File(OwnedFd, libc::c_int),
    /// A call that may wait for another of the program's calls, and so gets a thread.
    Blocking(Box<dyn FnOnce() -> io::Result<i64> + Send>),
}

/// Dropping it stops the supervisor. After that the supervised calls fail.
pub(super) struct Supervision {
    stop: Option<PipeWriter>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Supervision {
    fn drop(&mut self) {
        self.stop = None;
        // The thread has files to remove, which it must do before this process exits.
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

struct Supervisor {
    listener: Arc<Listener>,
    instance: Arc<SandboxInstance>,
    sockets: Sockets,
    shared_memory: SharedMemory,
}

pub(super) fn start(
    listener: Listener,
    instance: Arc<SandboxInstance>,
    network: Arc<Network>,
) -> io::Result<Supervision> {
    let (stopped, stop) = io::pipe()?;
    let mut supervisor = Supervisor {
        listener: Arc::new(listener),
        sockets: Sockets::new(network, instance.clone()),
        shared_memory: SharedMemory::new(instance.clone()),
        instance,
    };
    let thread = thread::Builder::new().name("supervisor".into()).spawn(move || {
        if let Err(error) = supervisor.run(&stopped) {
            tracing::warn!("the sandbox's supervisor has stopped: {error}");
        }
    })?;
    Ok(Supervision { stop: Some(stop), thread: Some(thread) })
}

impl Supervisor {
    fn run(&mut self, stopped: &PipeReader) -> io::Result<()> {
        let kept = capabilities(None)?.permitted & KEPT_CAPABILITIES;
        let inheritable = CapabilitySet::empty();
        set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable })?;
        self.listener.prefer_same_core();
        loop {
            match self.listener.wait(stopped.as_fd()) {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            }
            // This fails if a signal has taken the caller away meanwhile.
            let Ok(notification) = self.listener.receive() else { continue };
            let caller = Caller::new(self.listener.clone(), &notification);
            let outcome = match Call::decode(&notification.data) {
                Some(call) => self.handle(&caller, call),
                None => Err(Errno::NOSYS.into()),
            };
            reply(&self.listener, notification.id, outcome);
        }
    }

    fn handle(&mut self, caller: &Caller, call: Call) -> io::Result<Outcome> {
        match call {
            Call::Bind { socket } => self.sockets.note_own(caller, socket),
            Call::Connect { socket, address } => self.sockets.connect(caller, socket, address),
            Call::Send { socket, messages, flags } => {
                messages::send(&mut self.sockets, caller, socket, messages, flags)
            }
            Call::Receive { socket, buffers, flags } => {
                name_replies::receive(&self.sockets, caller, socket, buffers, flags)
            }
            Call::ChangeMode { file, mode } => modes::change(&self.instance, caller, file, mode),
            Call::OpenTerminal { master, flags } => terminals::open_peer(caller, master, flags),
            Call::Open { path, flags, mode } => {
                // If the path cannot be read, Landlock alone decides.
                let Ok(path) = caller.path(path) else { return Ok(Outcome::LetThrough) };
                match terminals::number_behind(caller, &path) {
                    Some(number) => terminals::open_by_number(caller, number, flags),
                    None => self.shared_memory.open(&path, flags, mode),
                }
            }
            Call::Link { from, to } => match (caller.path(from), caller.path(to)) {
                (Ok(from), Ok(to)) => self.shared_memory.link(&from, &to),
                _ => Ok(Outcome::LetThrough),
            },
            Call::Unlink { path } => match caller.path(path) {
                Ok(path) => self.shared_memory.unlink(&path),
                Err(_) => Ok(Outcome::LetThrough),
            },
            Call::GetSegment => self.shared_memory.note_creator(caller),
            Call::UseSegment { id } => self.shared_memory.use_segment(id),
        }
    }
}

/// A reply is lost only if the caller has died.
fn reply(listener: &Arc<Listener>, id: u64, outcome: io::Result<Outcome>) {
    let mut response = libc::seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
    match outcome {
        Ok(Outcome::LetThrough) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        Ok(Outcome::Value(value)) => response.val = value,
        Ok(Outcome::File(file, flags)) => {
            let flags = (flags & libc::O_CLOEXEC) as u32;
            if let Err(error) = listener.reply_with(id, file.as_fd(), flags) {
                reply(listener, id, Err(error));
            }
            return;
        }
        Ok(Outcome::Blocking(call)) => {
            let shared = listener.clone();
            let work = move || reply(&shared, id, call().map(Outcome::Value));
            if let Err(error) = thread::Builder::new().spawn(work) {
                reply(listener, id, Err(error));
            }
            return;
        }
        Err(error) => response.error = -error.raw_os_error().unwrap_or(libc::EINVAL),
    }
    let _ = listener.reply(response);
}
