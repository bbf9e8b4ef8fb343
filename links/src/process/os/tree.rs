//! Finding and ending all that descends from a program.

use std::{
    collections::{HashMap, HashSet},
    io,
    time::{Duration, Instant},
};

use pacts::process::Exit;
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

use super::{
    marks::{self, SpawnMarks},
    sandbox::Services,
    table::{self, Entry},
};

/// The time between SIGTERM and SIGKILL.
const TERM_GRACE: Duration = Duration::from_secs(3);

/// After this long, a process that survives KILL is another user's or stuck in the kernel.
const KILL_TIMEOUT: Duration = Duration::from_secs(8);

/// What becomes of a program's daemons when it exits by itself.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Daemons {
    Stay,
    End,
}

/// The root is reaped last, so that no other process can get its id, which is also the session's id.
pub(super) struct Tree {
    root: Pid,
    started_at: Instant,
    marks: SpawnMarks,
    outputs: [Option<u64>; 2],
    daemons: Daemons,
    reaped: bool,
    /// They serve the program until all of it has ended.
    _services: Option<Services>,
}

impl Tree {
    pub(super) fn new(
        root: Pid,
        marks: SpawnMarks,
        outputs: [Option<u64>; 2],
        daemons: Daemons,
        services: Option<Services>,
    ) -> Self {
        let started_at = Instant::now();
        Self { root, started_at, marks, outputs, daemons, reaped: false, _services: services }
    }

    pub(super) fn exit(&self) -> io::Result<Option<Exit>> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = process::waitid(WaitId::Pid(self.root), options)?;
        Ok(status.and_then(|status| {
            status.exit_status().map(Exit::Code).or(status.terminating_signal().map(Exit::Signal))
        }))
    }

    /// Ends the root and all its descendants.
    pub(super) async fn end(&self) {
        end_all(|| self.candidates(), |entry| self.claims(entry)).await;
    }

    /// Ends what the root left when it exited.
    pub(super) async fn end_leftovers(&self) {
        if !table::may_have_survivors(self.root) {
            return;
        }
        match self.daemons {
            Daemons::End => self.end().await,
            // A daemon leaves the session, or at least lets go of standard output.
            Daemons::Stay => {
                let is_job = |entry: &Entry| {
                    entry.session == self.root && entry.writes_to(&self.outputs[..1])
                };
                end_all(|| self.candidates(), is_job).await;
            }
        }
    }

    pub(super) fn reap(&mut self) -> io::Result<Exit> {
        // After an error, the id is no longer ours to signal.
        let exit = self.exit().inspect_err(|_| self.reaped = true)?;
        let exit = exit.ok_or_else(|| io::Error::other("it outlived SIGKILL"))?;
        self.reaped = true;
        process::waitpid(Some(self.root), WaitOptions::NOHANG)?;
        Ok(exit)
    }

    fn candidates(&self) -> Vec<Entry> {
        table::since(self.root, self.started_at)
    }

    fn claims(&self, entry: &Entry) -> bool {
        entry.session == self.root
            || entry.limit_mark() == Some(self.marks.limit)
            || marks::has(&entry.marks(), &self.marks.own)
            || entry.writes_to(&self.outputs)
    }
}

/// The runtime is shutting down, so the processes are killed at once.
impl Drop for Tree {
    fn drop(&mut self) {
        if !self.reaped {
            for entry in with_descendants(self.candidates(), |entry| self.claims(entry)) {
                send(entry.pid, Signal::KILL);
            }
            let _ = process::kill_process_group(self.root, Signal::KILL);
        }
    }
}

/// Ends every process whose marks match, except this one and its ancestors. Returns the survivors.
pub(super) async fn end_marked(is_marked: impl Fn(&Entry) -> bool) -> Vec<Pid> {
    let others = || {
        let mut all: HashMap<_, _> = table::all().into_iter().map(|it| (it.pid, it)).collect();
        let mut next = Some(process::getpid());
        while let Some(ancestor) = next.and_then(|pid| all.remove(&pid)) {
            next = ancestor.parent;
        }
        all.into_values().collect()
    };
    end_all(others, is_marked).await
}

async fn end_all(list: impl Fn() -> Vec<Entry>, claims: impl Fn(&Entry) -> bool) -> Vec<Pid> {
    let began = Instant::now();
    let mut pause = Duration::from_millis(1);
    // Remembered, since the death of its parent may cut a process's only tie to the rest.
    let mut known = HashSet::new();
    let mut terminated = HashSet::new();
    loop {
        let alive =
            with_descendants(list(), |entry| known.contains(&entry.identity()) || claims(entry));
        let pids: HashSet<_> = alive.iter().map(|entry| entry.pid).collect();
        if alive.is_empty() || began.elapsed() > KILL_TIMEOUT {
            return pids.into_iter().collect();
        }
        let first_round = known.is_empty();
        for entry in alive {
            // A child that is started after SIGTERM is probably part of its parent's clean-up.
            let cleaning = !first_round && entry.parent.is_some_and(|it| pids.contains(&it));
            known.insert(entry.identity());
            if began.elapsed() > TERM_GRACE {
                send(entry.pid, Signal::KILL);
            } else if !cleaning && terminated.insert(entry.identity()) {
                send(entry.pid, Signal::TERM);
                send(entry.pid, Signal::CONT);
            }
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

/// The claimed processes, with their children and the sessions that they lead. Parents come
/// first, so that none of them sees a child die and goes on to its next command.
fn with_descendants(entries: Vec<Entry>, claims: impl Fn(&Entry) -> bool) -> Vec<Entry> {
    let (mut members, mut others): (Vec<_>, Vec<_>) = entries.into_iter().partition(claims);
    loop {
        let pids: HashSet<_> = members.iter().map(|entry| entry.pid).collect();
        let related = |entry: &mut Entry| {
            pids.contains(&entry.session) || entry.parent.is_some_and(|it| pids.contains(&it))
        };
        let before = members.len();
        members.extend(others.extract_if(.., related));
        if members.len() == before {
            members.sort_by_key(|entry| (entry.started, entry.pid.as_raw_nonzero()));
            return members;
        }
    }
}

fn send(pid: Pid, signal: Signal) {
    // The process may be gone by now. The next listing shows whether it is.
    let _ = process::kill_process(pid, signal);
}
