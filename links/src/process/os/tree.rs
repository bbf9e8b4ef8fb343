//! Finding and ending all that descends from a program.

use std::{
    collections::{HashMap, HashSet},
    io,
    time::{Duration, Instant},
};

use pacts::process::Exit;
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

use super::{
    marks,
    table::{self, Entry},
};

/// Between TERM and KILL.
const GRACE: Duration = Duration::from_secs(3);

/// After this long, a process that survives KILL is another user's or stuck in the kernel.
const PATIENCE: Duration = Duration::from_secs(8);

/// What becomes of a program's daemons when it exits by itself.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Daemons {
    Stay,
    End,
}

/// The root is reaped last, so that no stranger can get its id, which is also its session's.
pub(super) struct Tree {
    root: Pid,
    born: Instant,
    mark: String,
    outputs: [Option<u64>; 2],
    daemons: Daemons,
    reaped: bool,
}

impl Tree {
    pub(super) fn new(
        root: Pid,
        mark: String,
        outputs: [Option<u64>; 2],
        daemons: Daemons,
    ) -> Self {
        Self { root, born: Instant::now(), mark, outputs, daemons, reaped: false }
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
    pub(super) async fn clear(&self) {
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
        table::since(self.root, self.born)
    }

    fn claims(&self, entry: &Entry) -> bool {
        entry.session == self.root
            || marks::has(&entry.marks(), &self.mark)
            || entry.writes_to(&self.outputs)
    }
}

/// The runtime is shutting down, so there is no time for grace.
impl Drop for Tree {
    fn drop(&mut self) {
        if !self.reaped {
            for entry in family(self.candidates(), |entry| self.claims(entry)) {
                send(entry.pid, Signal::KILL);
            }
            let _ = process::kill_process_group(self.root, Signal::KILL);
        }
    }
}

/// Ends every process whose marks fit, but never us or an ancestor. Gives those that survive.
pub(super) async fn end_marked(fit: impl Fn(&str) -> bool) -> Vec<Pid> {
    let others = || {
        let mut all: HashMap<_, _> = table::all().into_iter().map(|it| (it.pid, it)).collect();
        let mut next = Some(process::getpid());
        while let Some(ancestor) = next.and_then(|pid| all.remove(&pid)) {
            next = ancestor.parent;
        }
        all.into_values().collect()
    };
    end_all(others, |entry| fit(&entry.marks())).await
}

async fn end_all(list: impl Fn() -> Vec<Entry>, claims: impl Fn(&Entry) -> bool) -> Vec<Pid> {
    let began = Instant::now();
    let mut pause = Duration::from_millis(1);
    // Remembered, since the death of its parent may cut a process's only tie to the rest.
    let mut known = HashSet::new();
    let mut warned = HashSet::new();
    loop {
        let alive = family(list(), |entry| known.contains(&entry.identity()) || claims(entry));
        let pids: HashSet<_> = alive.iter().map(|entry| entry.pid).collect();
        if alive.is_empty() || began.elapsed() > PATIENCE {
            return pids.into_iter().collect();
        }
        let first_round = known.is_empty();
        for entry in alive {
            // What a process starts after TERM is its way of cleaning up.
            let cleaning = !first_round && entry.parent.is_some_and(|it| pids.contains(&it));
            known.insert(entry.identity());
            if began.elapsed() > GRACE {
                send(entry.pid, Signal::KILL);
            } else if !cleaning && warned.insert(entry.identity()) {
                send(entry.pid, Signal::TERM);
                send(entry.pid, Signal::CONT);
            }
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

/// Those that are claimed, with their children and the sessions that they lead. Parents come
/// first, so that none of them sees a child die and goes on to its next command.
fn family(entries: Vec<Entry>, claims: impl Fn(&Entry) -> bool) -> Vec<Entry> {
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
    // It may be gone by now; the next listing tells.
    let _ = process::kill_process(pid, signal);
}
