//! One change on its way to being a commit. Every loop has its own, so none inherits another's
//! attempts, narrowed command or conversation.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Item, Job, Means, Misformat, Work};
use crate::{
    coding::Reply,
    pool::Checkout,
    prompt::Evidence,
    scm::{CommitId, Merge, NewCommit, TreeId},
    text::count,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub work: Work,
    /// The merge of the base that this change concludes.
    pub merge: Option<Merge>,
    /// The job that this change is to turn green.
    pub job: Option<Job>,
    /// The threads that this change answers.
    pub items: Vec<Item>,
    pub tree: TreeId,
    /// What to go back to when the guard refuses `tree`.
    pub vetted: TreeId,
    /// The conflicted files that are still to be resolved.
    pub unresolved: Vec<String>,
    /// The latest red run.
    pub red: Option<Red>,
    /// Why the last attempt was undone.
    pub refused: Vec<String>,
    /// The guard's objections that the operator has overruled.
    pub accepted: Vec<String>,
    /// What the agent said last.
    pub last_word: String,
    /// All agent calls so far.
    pub calls: u32,
    /// Those that count against the bound.
    pub attempts: u32,
    /// The base has been asked whether it has the failure too.
    pub diagnosed: bool,
    /// A red tree has been run a second time, in case the failure was a flaky test's.
    pub retried: bool,
    /// The hooks have changed the tree and failed, since the agent last worked.
    pub hooks_went_round: bool,
    /// The gate has changed the tree, since the agent last worked.
    pub gate_went_round: bool,
    /// What has made some of it in an agent's place.
    pub means: Vec<Means>,
    /// The formatter has had its turn, since the agent last worked.
    pub formatted: bool,
    /// The failure that each repair began with.
    pub faced: Vec<Symptom>,
    /// Another cast would pay for the same attempts, and get no further.
    pub hopeless: bool,
    /// As the project's hooks left it.
    pub message: Option<String>,
}

impl Draft {
    fn new(work: Work) -> Self {
        Self {
            tree: work.tree.clone(),
            vetted: work.tree.clone(),
            work,
            merge: None,
            job: None,
            items: Vec::new(),
            unresolved: Vec::new(),
            red: None,
            refused: Vec::new(),
            accepted: Vec::new(),
            last_word: String::new(),
            calls: 0,
            attempts: 0,
            diagnosed: false,
            retried: false,
            hooks_went_round: false,
            gate_went_round: false,
            means: Vec::new(),
            formatted: false,
            faced: Vec::new(),
            hopeless: false,
            message: None,
        }
    }

    pub fn for_job(work: Work, job: Job) -> Self {
        Self { job: Some(job), ..Self::new(work) }
    }

    pub fn for_answers(work: Work, items: Vec<Item>) -> Self {
        Self { items, ..Self::new(work) }
    }

    pub fn for_merge(work: Work, merge: Merge) -> Self {
        Self::new(work).merging(merge)
    }

    /// Starts over from `merge`.
    #[must_use]
    pub fn merging(self, merge: Merge) -> Self {
        Self {
            tree: merge.tree.clone(),
            vetted: merge.tree.clone(),
            unresolved: merge.conflicts.clone(),
            merge: Some(merge),
            ..self
        }
    }

    pub fn checkout(&self) -> Checkout {
        let merging = self.parents().into_iter().nth(1);
        Checkout { tree: self.tree.clone(), merging, ..self.work.checkout() }
    }

    pub fn parents(&self) -> Vec<CommitId> {
        let base = self.merge.as_ref().map(|_| self.work.plan.pull.base_head.clone());
        [self.work.tip.clone()].into_iter().chain(base).collect()
    }

    /// The tree before any agent, hook or gate touched it.
    pub fn start(&self) -> &TreeId {
        self.merge.as_ref().map_or(&self.work.tree, |merge| &merge.tree)
    }

    pub fn is_worked_on(&self) -> bool {
        self.tree != *self.start()
    }

    pub fn had_conflicts(&self) -> bool {
        self.merge.as_ref().is_some_and(|merge| !merge.conflicts.is_empty())
    }

    /// Resolving conflicts and repairing each have their own bound.
    fn attempts_at_repair(&self) -> u32 {
        if self.had_conflicts() && self.red.is_none() { 0 } else { self.attempts }
    }

    /// The guard has passed the tree.
    #[must_use]
    pub fn vet(self) -> Self {
        Self { attempts: self.attempts_at_repair(), vetted: self.tree.clone(), ..self }
    }

    /// One of the project's hooks has refused the tree, which the guard has yet to see.
    #[must_use]
    pub fn refused_by_hook(self, red: Red) -> Self {
        let red = Some(Red { fault: Fault::Hook, ..red });
        Self { attempts: self.attempts_at_repair(), red, ..self }
    }

    /// The work itself has failed, and not the set-up. That is worth remembering if it was paid for.
    #[must_use]
    pub fn beaten(self) -> Self {
        Self { hopeless: self.calls > 0, ..self }
    }

    /// Goes back to the last tree that the guard passed, conflicts and all.
    #[must_use]
    pub fn undo(mut self, refused: Vec<String>) -> Self {
        let reopened = self.merge.as_ref().filter(|merge| merge.tree == self.vetted);
        let unresolved = reopened.map(|merge| merge.conflicts.clone()).unwrap_or_default();
        self.means.retain(|means| reopened.is_none() && *means != Means::Formatter);
        Self { tree: self.vetted.clone(), unresolved, refused, ..self }
    }

    pub fn commit(&self, message: String, draft: bool) -> NewCommit {
        NewCommit { tree: self.tree.clone(), parents: self.parents(), message, draft }
    }

    /// The work with this draft in it, as the commit `tip`.
    pub fn land(self, tip: CommitId) -> Work {
        let base = &self.work.plan.pull.base;
        let resolvers = self.with_what(|means| means != Means::Formatter);
        let formatter = self.with_what(|means| means == Means::Formatter);
        let merged = self.merge.as_ref().map(|merge| match merge.conflicts.len() {
            0 => format!("merged {base}"),
            files => format!("merged {base}, resolving {}{resolvers}", count(files, "file")),
        });
        let repaired = match &self.job {
            Some(job) if job.covering => Some("added tests".to_owned()),
            Some(job) if self.is_worked_on() => Some(format!("repaired {}{formatter}", job.name())),
            Some(job) => Some(format!("that cured {}", job.name())),
            None => self.red.as_ref().map(|_| format!("repaired the gate{formatter}")),
        };
        let accepted = (!self.accepted.is_empty())
            .then(|| format!("you accepted {}", count(self.accepted.len(), "finding")));
        let by_agent = self.is_by_agent();
        let mut work = Work { tip, tree: self.tree, ..self.work };
        work.by_agent |= by_agent;
        work.progress.landed = self.items;
        work.repaired |= self.job.is_none() && self.red.is_some();
        work.done.extend(merged.into_iter().chain(repaired).chain(accepted));
        work
    }

    /// Where the draft is kept if it does not land, under `refs/rituals/`.
    pub fn kept_ref(&self) -> String {
        self.work.kept_ref(&self.tree)
    }

    /// There is nothing to commit.
    pub fn is_empty(&self) -> bool {
        self.merge.is_none() && self.tree == self.work.tree
    }

    pub fn is_spent(&self) -> bool {
        self.attempts >= self.work.options.bound
    }

    pub fn is_covering(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.covering)
    }

    /// Takes in what an agent call left, and says whether that changed anything.
    pub fn take(&mut self, reply: Reply) -> bool {
        self.calls += 1;
        (self.hooks_went_round, self.gate_went_round, self.formatted) = (false, false, false);
        self.refused.clear();
        self.last_word = reply.text;
        self.update(reply.tree)
    }

    /// Takes in the tree that a call left, and says whether it is another.
    pub fn update(&mut self, tree: Option<TreeId>) -> bool {
        tree.filter(|tree| *tree != self.tree).map(|tree| self.tree = tree).is_some()
    }

    /// The key of this loop's one conversation.
    pub fn conversation(&self) -> String {
        let subject = match (&self.job, &self.items[..]) {
            (Some(job), _) => job.name(),
            (None, []) => "merge".to_owned(),
            (None, _) => format!("answers {}", self.work.progress.rounds),
        };
        format!("{} {subject}", self.work.tip.short())
    }
}

/// A run that was not green.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Red {
    pub command: String,
    pub fault: Fault,
    /// What an agent is shown.
    pub evidence: Evidence,
    /// The few lines that a person is shown.
    pub gist: String,
    pub symptom: Symptom,
    /// A quicker command that the output shows to have failed.
    pub narrow: Option<String>,
    pub misformat: Option<Misformat>,
}

impl Red {
    /// What to say when `base`, the same command's run on the base, accounts for this failure.
    pub fn inherited_from(&self, base: &Self) -> Option<String> {
        if base.symptom.is_less_than(&self.symptom) {
            let own = "the branch has failures of its own too, which wait for a green base";
            return Some(format!("{}\n{own}", base.inherited()));
        }
        let ours = || Self { fault: base.fault, ..self.clone() }.inherited();
        base.symptom.overlaps(&self.symptom).then(ours)
    }

    /// What to say of a failure that is not the branch's doing.
    pub fn inherited(&self) -> String {
        let Self { command, gist, .. } = self;
        match self.fault {
            Fault::CouldNotRun => format!(
                "set-up: `{command}` cannot run in a fresh worktree:\n{gist}\ninstall what is \
                 missing, or set `prepare` under [circle] in .vekna.toml"
            ),
            Fault::Denied => format!("set-up: `{command}` cannot run in the sandbox:\n{gist}"),
            _ => format!("inherited: `{command}` fails on the base too:\n{gist}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Failed,
    /// A program or a module is missing, so the checks did not get to run.
    CouldNotRun,
    /// The sandbox keeps something from the command.
    Denied,
    /// Changed lines that no test runs.
    Uncovered,
    /// One of the project's git hooks refused the commit.
    Hook,
}

/// What a failure looks like with times, counts and scratch paths left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symptom(pub BTreeSet<String>);

impl Symptom {
    /// One holds all of the other, so that curing either means curing something of both.
    pub fn overlaps(&self, other: &Self) -> bool {
        self == other || self.is_less_than(other) || other.is_less_than(self)
    }

    /// A silent failure is a part of no other.
    pub fn is_less_than(&self, other: &Self) -> bool {
        (1..other.0.len()).contains(&self.0.len()) && self.0.is_subset(&other.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    /// Find out whether the base has the failure too.
    Diagnose(Red),
    Format(Misformat),
    Repair,
    StandDown(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogReading {
    Evidence(Evidence),
    /// The runner, a secret or the network failed, as this line shows.
    CiBroke(String),
    Unavailable,
}

impl LogReading {
    pub fn evidence(self) -> Option<Evidence> {
        match self {
            Self::Evidence(evidence) => Some(evidence),
            Self::CiBroke(_) | Self::Unavailable => None,
        }
    }

    /// Why these logs give an agent nothing to work on.
    pub fn dead_end(readings: &[Self]) -> Option<String> {
        let mut why = "its log is unavailable".to_owned();
        for reading in readings {
            match reading {
                Self::Evidence(_) => return None,
                Self::CiBroke(line) => why = format!("CI's own set-up failed:\n  {line}"),
                Self::Unavailable => {}
            }
        }
        Some(why)
    }
}
