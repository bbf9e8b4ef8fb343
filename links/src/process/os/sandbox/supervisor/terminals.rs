//! Opens the pseudo-terminals that a program has made itself.
//!
//! `/dev/pts` is closed, since the user's terminals are there too. But whoever holds a terminal's
//! master end already controls it, and so may have the other end.

use std::{ffi::c_int, fs, io, os::fd::OwnedFd, path::Path};

use rustix::{
    fs::OFlags,
    process::{PidfdGetfdFlags, pidfd_getfd},
};

use super::{
    super::super::{launch::system_calls::open_terminal, marks::LimitMark},
    Outcome,
    caller::{Caller, open_process, status_of},
};

const PASSED_FLAGS: c_int = libc::O_ACCMODE | libc::O_NONBLOCK;

pub(super) fn number_of(path: &Path) -> Option<u32> {
    path.to_str()?.strip_prefix("/dev/pts/")?.parse().ok()
}

/// Also follows the names that a program has for its own descriptors, such as `/dev/stderr`.
pub(super) fn number_behind(caller: &Caller, path: &Path) -> Option<u32> {
    let name = match path.to_str()? {
        "/dev/stdin" => "/dev/fd/0",
        "/dev/stdout" => "/dev/fd/1",
        "/dev/stderr" => "/dev/fd/2",
        name if name.starts_with("/dev/fd/") || name.starts_with("/proc/self/fd/") => name,
        _ => return number_of(path),
    };
    let file = caller.locate(libc::AT_FDCWD, name.as_ref(), OFlags::empty()).ok()?;
    number_of(&file.real_path().ok()?)
}

pub(super) fn open_peer(caller: &Caller, master: c_int, flags: c_int) -> io::Result<Outcome> {
    Ok(Outcome::File(open_terminal(caller.descriptor(master)?, flags & PASSED_FLAGS)?, flags))
}

pub(super) fn open_by_number(caller: &Caller, number: u32, flags: c_int) -> io::Result<Outcome> {
    let Some(master) = own_master(caller, number)? else { return Ok(Outcome::LetThrough) };
    Ok(Outcome::File(open_terminal(master, flags & PASSED_FLAGS)?, flags))
}

/// The terminal's master end, if the caller or one of its confined ancestors holds it. A child
/// often closes the master before it opens the other end, and its parent keeps it.
pub(super) fn own_master(caller: &Caller, number: u32) -> io::Result<Option<OwnedFd>> {
    let mut process = caller.status("Tgid")?;
    let Some(mark) = LimitMark::of(process) else { return Ok(None) };
    loop {
        let handle = open_process(process)?;
        if LimitMark::of(process) != Some(mark) {
            return Ok(None);
        }
        if let Some(master) = master_in(process, &handle, number) {
            caller.check_waiting()?;
            return Ok(Some(master));
        }
        process = status_of(process, "PPid")?;
    }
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
