//! Starts a program that enters the sandbox between `clone` and `exec`.
//!
//! `posix_spawn` has no such step. Spawning from a restricted thread would do, but the program
//! would share its sandbox with that thread, and so could read our memory through it.

use std::{
    ffi::{c_char, c_int, c_long, c_void},
    io,
    mem::MaybeUninit,
    os::fd::{AsRawFd, BorrowedFd},
    ptr,
};

use rustix::{
    process::{Pid, Resource, Rlimit, WaitOptions, set_child_subreaper, setrlimit, waitpid},
    thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs},
};

use super::{
    super::marks::LimitMark,
    DEFAULT_SIGNALS, Launch, Pipes, pointers,
    system_calls::{Filter, Listener},
};

const STACK_BYTES: usize = 64 * 1024;

/// Root keeps this capability, to work in a checkout that another user owns. Landlock still limits
/// it. Other capabilities would let root read any process's environment.
const KEPT_CAPABILITY: CapabilitySet = CapabilitySet::DAC_OVERRIDE;

pub(in super::super) struct Restrictions<'a> {
    /// Landlock's rules.
    pub ruleset: BorrowedFd<'a>,
    pub filter: &'a Filter,
    pub mark: LimitMark,
    /// Yama lets the supervisor look only into our descendants, which an orphan would cease to be.
    pub adopts_orphans: bool,
}

struct Child<'a> {
    launch: &'a Launch,
    args: Vec<*mut c_char>,
    env: Vec<*mut c_char>,
    streams: [c_int; 3],
    restrictions: Restrictions<'a>,
    listener: Option<Listener>,
    error: Option<io::Error>,
}

impl Launch {
    pub(in super::super) fn restricted(
        &self,
        restrictions: Restrictions,
    ) -> io::Result<(Pid, Pipes, Option<Listener>)> {
        let (parent_ends, child_ends) = Pipes::open()?;
        let mut child = Child {
            launch: self,
            args: pointers(&self.args),
            env: pointers(&self.env),
            streams: child_ends.each_ref().map(AsRawFd::as_raw_fd),
            restrictions,
            listener: None,
            error: None,
        };
        let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / size_of::<u128>());
        let mut all = MaybeUninit::uninit();
        let mut before = MaybeUninit::uninit();
        // SAFETY: the child shares our memory, and this thread sleeps until it has called `exec` or
        // exited, so it alone uses `child` and `stack`. None of our handlers can run in it.
        let pid = unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
            let flags = libc::CLONE_VM | libc::CLONE_FILES | libc::CLONE_VFORK | libc::SIGCHLD;
            let top = stack.as_mut_ptr_range().end.cast();
            let pid = check(libc::clone(child_main, top, flags, (&raw mut child).cast()));
            libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
            pid?
        };
        let pid = Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidData)?;
        match child.error {
            None => Ok((pid, parent_ends, child.listener)),
            Some(error) => {
                waitpid(Some(pid), WaitOptions::empty())?;
                Err(error)
            }
        }
    }
}

extern "C" fn child_main(child: *mut c_void) -> c_int {
    // SAFETY: `restricted` passes its `Child`, and leaves it alone until we are gone.
    let child = unsafe { &mut *child.cast::<Child>() };
    child.error = child.exec().err();
    127
}

impl Child<'_> {
    /// Returns only if it fails. It may not allocate, lock or panic: our other threads run on.
    fn exec(&mut self) -> io::Result<()> {
        set_no_new_privs(true)?;
        let kept = capabilities(None)?.permitted & KEPT_CAPABILITY;
        let inheritable = CapabilitySet::empty();
        set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable })?;
        let Restrictions { ruleset, filter, mark: LimitMark(mark), adopts_orphans } =
            self.restrictions;
        // This fails inside another sandbox of ours, whose mark then stays.
        let _ = setrlimit(Resource::Locks, Rlimit { current: Some(mark), maximum: Some(mark) });
        if adopts_orphans {
            set_child_subreaper(Some(Pid::INIT))?;
        }
        // The child still shares our descriptors, so the listener becomes ours.
        self.listener = filter.install()?;

        // SAFETY: system calls on descriptors, strings and pointer lists that outlive them. All
        // zeroes is a valid `sigaction`, and an empty set of signals.
        unsafe {
            check(libc::setsid())?;
            check(libc::chdir(self.launch.cwd.as_ptr()))?;
            // From here on the child has its own descriptors. It keeps none but its streams, since
            // one that we inherited would bypass the rules.
            let first: c_long = 3;
            let last = c_long::from(c_int::MAX);
            let on_exec = (libc::CLOSE_RANGE_UNSHARE | libc::CLOSE_RANGE_CLOEXEC) as c_long;
            check(libc::syscall(libc::SYS_close_range, first, last, on_exec))?;
            for (number, stream) in (0..).zip(self.streams) {
                check(libc::dup2(stream, number))?;
            }
            let ruleset = c_long::from(ruleset.as_raw_fd());
            let no_flags: c_long = 0;
            check(libc::syscall(libc::SYS_landlock_restrict_self, ruleset, no_flags))?;

            let default: libc::sigaction = std::mem::zeroed();
            for signal in 1..libc::SIGSYS {
                let mut now = default;
                libc::sigaction(signal, ptr::null(), &raw mut now);
                let handled = ![libc::SIG_DFL, libc::SIG_IGN].contains(&now.sa_sigaction);
                if handled || DEFAULT_SIGNALS.contains(&signal) {
                    libc::sigaction(signal, &raw const default, ptr::null_mut());
                }
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &raw const default.sa_mask, ptr::null_mut());
            let args = self.args.as_ptr().cast();
            let env = self.env.as_ptr().cast();
            check(libc::execve(self.launch.program.as_ptr(), args, env)).map(drop)
        }
    }
}

pub(super) fn check<T: PartialEq + From<i8>>(returned: T) -> io::Result<T> {
    if returned == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(returned) }
}
