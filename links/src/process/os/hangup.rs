//! Whether our parent, such as `nohup`, told us to ignore SIGHUP.
#![expect(unsafe_code, reason = "no safe interface reads a signal's disposition")]

use std::{mem::MaybeUninit, ptr};

/// Meaningful only before a handler is installed.
pub fn ignores_hangups() -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action, the call only fills in `action`, for which zeroes are valid too.
    unsafe {
        libc::sigaction(libc::SIGHUP, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
