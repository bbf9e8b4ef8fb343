//! The process table where there is no `/proc`, read from `ps`.

use std::{
    process::{Command, Stdio},
    time::Instant,
};

use rustix::process::{self, Pid};

use super::{super::marks, Entry};

pub(in super::super) struct Detail {
    marks: String,
}

impl Detail {
    pub(super) fn marks(&self) -> String {
        self.marks.clone()
    }

    /// `ps` does not show a process's pipes.
    pub(super) fn outputs(&self) -> impl Iterator<Item = u64> {
        std::iter::empty()
    }
}

pub(in super::super) fn all() -> Vec<Entry<Detail>> {
    let mut ps = Command::new("/bin/ps");
    ps.args(["-axEww", "-o", "pid=,ppid=,pgid=,stat=,command="]).env_clear().stdin(Stdio::null());
    let listing = ps.output().map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing).lines().filter_map(entry).collect()
}

pub(in super::super) fn since(_root: Pid, _started_at: Instant) -> Vec<Entry<Detail>> {
    all()
}

/// Running `ps` after every program would cost more than most programs do.
pub(in super::super) fn may_have_survivors(root: Pid) -> bool {
    process::test_kill_process_group(root).is_ok()
}

/// The process group stands for the session, which `ps` does not show.
fn entry(line: &str) -> Option<Entry<Detail>> {
    let mut words = line.split_whitespace();
    let mut id = || Pid::from_raw(words.next()?.parse::<u32>().ok()?.try_into().ok()?);
    let pid = id()?;
    let parent = id();
    let session = id()?;
    let is_zombie = words.next()?.starts_with('Z');
    if is_zombie {
        return None;
    }
    let marks = marks::find_in(words.rev()).unwrap_or_default().to_owned();
    Some(Entry { pid, parent, session, started: 0, detail: Detail { marks } })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_gives_ids_and_marks_unless_the_process_is_dead() {
        let found = entry("  71   1  70 Ss   sleep 9 HOME=/h RITUALS_MARKS=a,b TERM=x").unwrap();
        assert_eq!([found.pid, found.session].map(Pid::as_raw_pid), [71, 70]);
        assert_eq!(found.detail.marks(), "a,b");
        assert!(entry("72 1 70 Z+ (sleep)").is_none());
    }
}
