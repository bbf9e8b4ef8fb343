//! `posix_spawn` into a new session.
//!
//! The standard library starts a session only by way of `fork`, whose cost grows with our memory.
//! This module and its children hold all the sandbox's `unsafe` code.
#![expect(unsafe_code, reason = "no safe interface offers POSIX_SPAWN_SETSID or seccomp")]

#[cfg(target_os = "linux")]
mod restricted;
#[cfg(target_os = "linux")]
pub(super) mod system_calls;

use std::{
    ffi::{CString, OsStr, c_char, c_int, c_short},
    io,
    mem::MaybeUninit,
    os::fd::AsRawFd,
    path::Path,
    ptr,
};

use pacts::process::Spawn;
use rustix::process::Pid;

#[cfg(target_os = "linux")]
pub(super) use self::restricted::Restrictions;
use super::{Environment, pipe::Pipes};

#[cfg(target_os = "linux")]
const NEW_SESSION: c_short = libc::POSIX_SPAWN_SETSID;
/// `POSIX_SPAWN_SETSID`, and `POSIX_SPAWN_CLOEXEC_DEFAULT`, since pipes are not made atomically.
#[cfg(target_os = "macos")]
const NEW_SESSION: c_short = 0x0400 | 0x4000;

const RESET_SIGNALS: c_short =
    (libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETSIGMASK) as c_short;

/// Rust ignores SIGPIPE, and whoever started us may ignore the others.
const DEFAULT_SIGNALS: [c_int; 5] =
    [libc::SIGPIPE, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

/// A [`Spawn`], converted to C strings.
pub(super) struct Launch {
    program: CString,
    cwd: CString,
    args: Vec<CString>,
    env: Vec<CString>,
}

impl Launch {
    pub(super) fn new(program: &Path, spawn: &Spawn, env: &Environment) -> io::Result<Self> {
        let args = [&spawn.program].into_iter().chain(&spawn.args).map(|arg| c_string(arg));
        let env = env.iter().map(|(name, value)| c_string(&[&**name, value].join(OsStr::new("="))));
        Ok(Self {
            program: c_string(program.as_os_str())?,
            cwd: c_string(spawn.cwd.as_os_str())?,
            args: args.collect::<io::Result<_>>()?,
            env: env.collect::<io::Result<_>>()?,
        })
    }

    /// Runs `wrapper` instead, with its options and then the program as arguments.
    #[cfg(any(target_os = "macos", test))]
    pub(super) fn through(
        mut self,
        wrapper: &OsStr,
        options: &[std::ffi::OsString],
    ) -> io::Result<Self> {
        let words = [wrapper].into_iter().chain(options.iter().map(AsRef::as_ref)).map(c_string);
        let mut words = words.collect::<io::Result<Vec<_>>>()?;
        words.push(std::mem::replace(&mut self.program, c_string(wrapper)?));
        self.args.splice(..1, words);
        Ok(self)
    }

    pub(super) fn start(&self) -> io::Result<(Pid, Pipes)> {
        let Self { program, cwd, args, env } = self;
        let (parent_ends, child_ends) = Pipes::open()?;

        let mut actions = MaybeUninit::uninit();
        let mut attributes = MaybeUninit::uninit();
        let mut signals = MaybeUninit::uninit();
        let mut pid = 0;
        // SAFETY: each C object is initialised before any other use, stays where it is, and is
        // destroyed once, by its guard. Every string and pointer list outlives the call that reads
        // it.
        unsafe {
            let actions = actions.as_mut_ptr();
            let attributes = attributes.as_mut_ptr();
            check(libc::posix_spawn_file_actions_init(actions))?;
            let _actions = DestroyOnDrop(actions, libc::posix_spawn_file_actions_destroy);
            for (number, end) in (0..).zip(&child_ends) {
                check(libc::posix_spawn_file_actions_adddup2(actions, end.as_raw_fd(), number))?;
            }
            check(libc::posix_spawn_file_actions_addchdir_np(actions, cwd.as_ptr()))?;

            check(libc::posix_spawnattr_init(attributes))?;
            let _attributes = DestroyOnDrop(attributes, libc::posix_spawnattr_destroy);
            check(libc::posix_spawnattr_setflags(attributes, NEW_SESSION | RESET_SIGNALS))?;
            libc::sigemptyset(signals.as_mut_ptr());
            check(libc::posix_spawnattr_setsigmask(attributes, signals.as_ptr()))?;
            for signal in DEFAULT_SIGNALS {
                libc::sigaddset(signals.as_mut_ptr(), signal);
            }
            check(libc::posix_spawnattr_setsigdefault(attributes, signals.as_ptr()))?;

            let args = pointers(args);
            let env = pointers(env);
            check(libc::posix_spawn(
                &raw mut pid,
                program.as_ptr(),
                actions,
                attributes,
                args.as_ptr(),
                env.as_ptr(),
            ))?;
        }
        Ok((Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidData)?, parent_ends))
    }
}

struct DestroyOnDrop<T>(*mut T, unsafe extern "C" fn(*mut T) -> c_int);

impl<T> Drop for DestroyOnDrop<T> {
    fn drop(&mut self) {
        // SAFETY: a guard pairs an initialised object, which outlives it, with its destructor.
        unsafe { self.1(self.0) };
    }
}

fn c_string(text: &OsStr) -> io::Result<CString> {
    CString::new(text.as_encoded_bytes())
        .map_err(|_| io::Error::other("an argument or a variable holds a NUL byte"))
}

fn pointers(strings: &[CString]) -> Vec<*mut c_char> {
    strings.iter().map(|text| text.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
}

fn check(code: c_int) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
}
