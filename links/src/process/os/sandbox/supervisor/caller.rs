//! The thread whose call we are making: its memory, its descriptors and its view of paths.

use std::{
    cell::OnceCell,
    ffi::{OsString, c_int},
    fs::{self, File},
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{ffi::OsStringExt, fs::FileExt},
    },
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::{
    fs::{Mode, OFlags, open},
    io::Errno,
    process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open},
};

use super::{super::super::launch::system_calls::Listener, filter::Span};

/// Most paths are shorter than this.
const FIRST_READ_BYTES: usize = 256;

/// The caller may die and its id be reused. So whatever is opened by that id is used only if the
/// call is still waiting afterwards.
pub(super) struct Caller {
    listener: Arc<Listener>,
    call: u64,
    thread: u32,
    memory: OnceCell<File>,
    process: OnceCell<OwnedFd>,
}

impl Caller {
    pub(super) fn new(listener: Arc<Listener>, call: &libc::seccomp_notif) -> Self {
        let memory = OnceCell::new();
        let process = OnceCell::new();
        Self { listener, call: call.id, thread: call.pid, memory, process }
    }

    pub(super) fn check_waiting(&self) -> io::Result<()> {
        self.listener.check_waiting(self.call)
    }

    pub(super) fn memory(&self) -> io::Result<&File> {
        if let Some(memory) = self.memory.get() {
            return Ok(memory);
        }
        let path = format!("/proc/{}/mem", self.thread);
        let memory = File::options().read(true).write(true).open(path)?;
        self.check_waiting()?;
        Ok(self.memory.get_or_init(|| memory))
    }

    pub(super) fn read(&self, span: Span, max_bytes: usize) -> io::Result<Vec<u8>> {
        if span.length > max_bytes as u64 {
            return Err(Errno::INVAL.into());
        }
        let mut bytes = vec![0; span.length as usize];
        self.memory()?.read_exact_at(&mut bytes, span.start).map_err(|_| Errno::FAULT)?;
        Ok(bytes)
    }

    pub(super) fn path(&self, start: u64) -> io::Result<PathBuf> {
        for length in [FIRST_READ_BYTES, libc::PATH_MAX as usize] {
            let mut bytes = vec![0; length];
            let read = self.memory()?.read_at(&mut bytes, start).map_err(|_| Errno::FAULT)?;
            if let Some(end) = bytes[..read].iter().position(|byte| *byte == 0) {
                bytes.truncate(end);
                return Ok(OsString::from_vec(bytes).into());
            }
        }
        Err(Errno::NAMETOOLONG.into())
    }

    /// A number from the thread's status, such as `Tgid` or `Threads`.
    pub(super) fn status(&self, field: &str) -> io::Result<i32> {
        status_of(self.thread as i32, field)
    }

    /// A copy of one of the caller's descriptors.
    pub(super) fn descriptor(&self, number: c_int) -> io::Result<OwnedFd> {
        let process = match self.process.get() {
            Some(process) => process,
            None => {
                // Only a process's first thread can be opened.
                let process = open_process(self.thread as i32)
                    .or_else(|_| open_process(self.status("Tgid")?))?;
                self.check_waiting()?;
                self.process.get_or_init(|| process)
            }
        };
        Ok(pidfd_getfd(process, number, PidfdGetfdFlags::empty())?)
    }

    /// Finds the file that the caller means by `path`, without opening it for any use.
    pub(super) fn locate(&self, folder: c_int, path: &Path, flags: OFlags) -> io::Result<Located> {
        let own = PathBuf::from(format!("/proc/{}", self.thread));
        let in_own_proc = ["/proc/self", "/proc/thread-self"];
        let in_own_proc = in_own_proc.iter().find_map(|link| path.strip_prefix(link).ok());
        let full = if let Some(rest) = in_own_proc {
            own.join(rest)
        } else if let Ok(rest) = path.strip_prefix("/dev/fd") {
            own.join("fd").join(rest)
        } else {
            let start = match folder {
                libc::AT_FDCWD => own.join("cwd"),
                number => own.join(format!("fd/{number}")),
            };
            if path.as_os_str().is_empty() { start } else { start.join(path) }
        };
        let file = open(full, flags | OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        self.check_waiting()?;
        Ok(Located(file))
    }
}

pub(super) fn status_of(thread: i32, field: &str) -> io::Result<i32> {
    let status = fs::read(format!("/proc/{thread}/status"))?;
    let status = String::from_utf8_lossy(&status);
    // The kernel escapes a line break in the program's name, so that cannot forge a field.
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    Ok(value.and_then(|value| value.trim().parse().ok()).ok_or(Errno::SRCH)?)
}

pub(super) fn open_process(id: i32) -> io::Result<OwnedFd> {
    Ok(pidfd_open(Pid::from_raw(id).ok_or(Errno::SRCH)?, PidfdFlags::empty())?)
}

/// A file, which stays the same one whatever happens to the names that led to it.
pub(super) struct Located(pub(super) OwnedFd);

impl Located {
    /// A path that leads to just this file, while it is held.
    pub(super) fn pinned_path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }

    /// Where it is, with no links on the way.
    pub(super) fn real_path(&self) -> io::Result<PathBuf> {
        fs::read_link(self.pinned_path())
    }
}
