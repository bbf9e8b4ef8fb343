//! The machine's living processes.

#[cfg(target_os = "linux")]
mod procfs;
#[cfg(any(not(target_os = "linux"), test))]
#[cfg_attr(target_os = "linux", expect(dead_code, reason = "built here only to be tested"))]
mod ps;

use rustix::process::Pid;

#[cfg(target_os = "linux")]
use self::procfs as system;
#[cfg(not(target_os = "linux"))]
use self::ps as system;
pub(super) use self::system::{all, may_have_survivors, since};
use super::marks::LimitMark;

pub(super) struct Entry<Detail = system::Detail> {
    pub(super) pid: Pid,
    pub(super) parent: Option<Pid>,
    pub(super) session: Pid,
    /// The start time, in the system's own unit. Zero if the system does not report it.
    pub(super) started: u64,
    detail: Detail,
}

impl Entry {
    /// Distinguishes a process from a later one with the same id.
    pub(super) fn identity(&self) -> (Pid, u64) {
        (self.pid, self.started)
    }

    pub(super) fn marks(&self) -> String {
        self.detail.marks()
    }

    pub(super) fn limit_mark(&self) -> Option<LimitMark> {
        LimitMark::of(self.pid.as_raw_pid())
    }

    /// Whether its standard output or standard error is one of these pipes.
    pub(super) fn writes_to(&self, pipes: &[Option<u64>]) -> bool {
        self.detail.outputs().any(|pipe| pipes.contains(&Some(pipe)))
    }
}
