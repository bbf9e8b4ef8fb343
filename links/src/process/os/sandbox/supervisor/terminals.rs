//! Opens the pseudo-terminals that a program has made itself.
//!
//! `/dev/pts` is closed, since the user's terminals are there too. But whoever holds a terminal's
//! master end already controls it, and so may have the other end.

use std::{ffi::c_int, fs, io, os::fd::OwnedFd, path::Path};

use rustix::process::{PidfdGetfdFlags, pidfd_getfd};

use super::{
    super::super::{launch::system_calls::open_terminal, marks::LimitMark},
    Outcome,
    caller::{Caller, open_process},
};

const PASSED_FLAGS: c_int = libc::O_ACCMODE | libc::O_NONBLOCK;

pub(super) fn number_of(path: &Path) -> Option<u32> {
    path.to_str()?.strip_prefix("/dev/pts/")?.parse().ok()
}

pub(super) fn open_peer(caller: &Caller, master: c_int, flags: c_int) -> io::Result<Outcome> {
    Ok(Outcome::File(open_terminal(caller.descriptor(master)?, flags & PASSED_FLAGS)?, flags))
}

pub(super) fn open_by_number(caller: &Caller, number: u32, flags: c_int) -> io::Result<Outcome> {
    // A child often closes the master before it opens the other end, and its parent keeps it.
    let own = caller.status("Tgid")?;
    for process in [own, caller.status("PPid")?] {
        let handle = open_process(process)?;
        let is_confined = LimitMark::of(process).is_some_and(|it| Some(it) == LimitMark::of(own));
        if process != own && !is_confined {
            continue;
        }
        if let Some(master) = master_in(process, &handle, number) {
            caller.check_waiting()?;
            return Ok(Outcome::File(open_terminal(master, flags & PASSED_FLAGS)?, flags));
        }
    }
    Ok(Outcome::LetThrough)
}

fn master_in(process: i32, handle: &OwnedFd, number: u32) -> Option<OwnedFd> {
    let wanted = format!("tty-index:\t{number}");
    let mut descriptors = fs::read_dir(format!("/proc/{process}/fdinfo")).ok()?.flatten();
    let master = descriptors.find(|entry| {
        fs::read_to_string(entry.path()).is_ok_and(|info| info.lines().any(|line| line == wanted))
    })?;
    let master = master.file_name().to_str()?.parse().ok()?;
    pidfd_getfd(handle, master, PidfdGetfdFlags::empty()).ok()
}
