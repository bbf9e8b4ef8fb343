//! The system calls of the sandbox's supervisor that have no safe wrapper. See seccomp_unotify(2).

use std::{
    ffi::{c_int, c_long, c_ulong},
    io,
    os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
};

use libc::{seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp, sock_filter};
use socket2::{SockAddr, SockAddrStorage};

use super::restricted::check;

/// Once we have taken a call, only a fatal signal interrupts it. Otherwise it would be made twice.
const LISTENER_FLAGS: c_ulong =
    libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`: the caller and the supervisor take turns on one core.
const SYNC_WAKE_UP: c_ulong = 1;

/// A seccomp program.
pub(in super::super) struct Filter {
    pub steps: Vec<sock_filter>,
    pub has_listener: bool,
}

impl Filter {
    /// Puts this thread under the filter for good. It does not allocate.
    pub(in super::super) fn install(&self) -> io::Result<Option<Listener>> {
        let program = libc::sock_fprog {
            len: self.steps.len() as u16,
            filter: self.steps.as_ptr().cast_mut(),
        };
        let flags = if self.has_listener { LISTENER_FLAGS } else { 0 };
        let mode = c_long::from(libc::SECCOMP_SET_MODE_FILTER);
        // SAFETY: the kernel only reads the program, which outlives the call. With the flag for a
        // listener, the result is a new descriptor.
        unsafe {
            let result = check(libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program))?;
            if !self.has_listener {
                return Ok(None);
            }
            Ok(Some(Listener(OwnedFd::from_raw_fd(result as c_int))))
        }
    }
}

/// Gets the calls that a filter hands to the supervisor.
pub(in super::super) struct Listener(OwnedFd);

impl Listener {
    /// Waits for a call. Returns false once `stop` is readable or closed, or no program is left.
    pub(in super::super) fn wait(&self, stop: BorrowedFd) -> io::Result<bool> {
        let watch = |fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        let mut watched = [watch(self.0.as_raw_fd()), watch(stop.as_raw_fd())];
        // SAFETY: the pointer and the length describe `watched`.
        check(unsafe { libc::poll(watched.as_mut_ptr(), 2, -1) })?;
        Ok(watched[0].revents & libc::POLLHUP == 0 && watched[1].revents == 0)
    }

    /// Only speed depends on it, and Linux has it since 6.6.
    pub(in super::super) fn prefer_same_core(&self) {
        // SAFETY: this request takes a number, and no pointer.
        unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP)
        };
    }

    pub(in super::super) fn receive(&self) -> io::Result<seccomp_notif> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut call = seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: this request takes a `seccomp_notif`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call)? };
        Ok(call)
    }

    /// Fails if the caller has died, in which case its id may by now be another process's.
    pub(in super::super) fn check_waiting(&self, mut id: u64) -> io::Result<()> {
        // SAFETY: this request takes a `u64`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id) }
    }

    pub(in super::super) fn reply(&self, mut reply: seccomp_notif_resp) -> io::Result<()> {
        // SAFETY: this request takes a `seccomp_notif_resp`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut reply) }
    }

    /// Makes a copy of `file` the result of the call.
    pub(in super::super) fn reply_with(
        &self,
        id: u64,
        file: BorrowedFd,
        flags: u32,
    ) -> io::Result<()> {
        let mut reply = seccomp_notif_addfd {
            id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: flags,
        };
        // SAFETY: this request takes a `seccomp_notif_addfd`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut reply) }
    }

    /// # Safety
    /// `T` must be the type that `request` takes a pointer to.
    unsafe fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> io::Result<()> {
        // SAFETY: the caller vouches for the type.
        check(unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw mut *argument) }).map(drop)
    }
}

/// Opens the other end of a pseudo-terminal, without making it our controlling terminal.
pub(in super::super) fn open_terminal(master: impl AsFd, flags: c_int) -> io::Result<OwnedFd> {
    let flags = flags | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: this request takes a number, and its result is a new descriptor.
    unsafe {
        let opened = check(libc::ioctl(master.as_fd().as_raw_fd(), libc::TIOCGPTPEER, flags))?;
        Ok(OwnedFd::from_raw_fd(opened))
    }
}

/// Takes a message that has arrived. It never waits, whatever mode the socket is in.
pub(in super::super) fn receive_at_once(socket: BorrowedFd, room: &mut [u8]) -> io::Result<usize> {
    let start = room.as_mut_ptr().cast();
    // SAFETY: the pointer and the length describe `room`.
    let length = unsafe { libc::recv(socket.as_raw_fd(), start, room.len(), libc::MSG_DONTWAIT) };
    check(length).map(isize::cast_unsigned)
}

/// A socket address of any family, from its bytes.
pub(in super::super) fn socket_address(bytes: &[u8]) -> io::Result<SockAddr> {
    let mut storage = SockAddrStorage::zeroed();
    // SAFETY: the storage is plain bytes of this size, and the length is within it.
    unsafe {
        let room = storage.view_as::<[u8; size_of::<libc::sockaddr_storage>()]>();
        room.get_mut(..bytes.len()).ok_or(rustix::io::Errno::INVAL)?.copy_from_slice(bytes);
        Ok(SockAddr::new(storage, bytes.len() as libc::socklen_t))
    }
}
