//! One merge, repair or round of answers on its way to being a commit.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

use super::{Job, JobName, Rebase, StopReason, ThreadItem, Work};
use crate::{
    agent::SavedConversation,
    failure::Failure,
    forge::Rerun,
    land::{GateFailure, Misformat, Objection, ObjectionKey, Rewrite, Symptom},
    pool::Checkout,
    prompt::Evidence,
    scm::{CommitId, Merge, TreeId},
    test_results::{TestName, TestResults},
};

/// Each change has its own history, so none inherits another's attempts or conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub work: Work,
    pub goal: Goal,
    /// What is merged in place of the base's head, so that the merge has the right ancestor.
    pub stand_in: Option<CommitId>,
    /// The rebase that this is a part of. The tip of `work` is then the commit in hand, or after
    /// the last one the rebased branch.
    pub rebase: Option<Box<Rebase>>,
    /// The files as they are now.
    pub tree: TreeId,
    /// The last tree that the guard let through. An undo goes back to it.
    pub guarded_tree: TreeId,
    /// The conflicts that `tree` still has.
    pub conflicts: Vec<Conflict>,
    /// A digest of each conflict that the merge began with.
    pub conflict_digests: Vec<String>,
    /// The merge as it first reached the gate and failed. What follows it is a repair.
    pub resolved_tree: Option<TreeId>,
    /// Edits that the agent itself has taken back since.
    pub withdrawn_tree: Option<TreeId>,
    /// What gates and hooks have changed in the files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewrites: Vec<Rewrite>,
    /// The project's hooks have accepted a message for this change.
    pub has_passing_message: bool,
    pub conversation: Option<SavedConversation>,
    /// What has happened so far, oldest first. The next move is chosen from it.
    pub history: Vec<HistoryEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// Conclude this merge of the base, with the branch or with one commit of a rebase.
    Merge(Merge),
    /// Get a branch through the gate, now that all its commits are rebased.
    Rebased,
    /// Turn a job green. The base is merged in too if that removes a part of the failure.
    Job { job: Job, merged_base: Option<Merge> },
    /// Make the fixes that these threads ask for, and write the replies.
    Answers(Vec<ThreadItem>),
}

impl Change {
    pub fn new(work: Work, goal: Goal) -> Self {
        let tree = match &goal {
            Goal::Merge(merge) => merge.tree.clone(),
            Goal::Rebased | Goal::Job { .. } | Goal::Answers(_) => work.tree.clone(),
        };
        Self {
            work,
            goal,
            stand_in: None,
            rebase: None,
            guarded_tree: tree.clone(),
            tree,
            conflicts: Vec::new(),
            conflict_digests: Vec::new(),
            resolved_tree: None,
            withdrawn_tree: None,
            rewrites: Vec::new(),
            has_passing_message: false,
            conversation: None,
            history: Vec::new(),
        }
    }

    pub fn for_job(work: Work, job: Job) -> Self {
        Self::new(work, Goal::Job { job, merged_base: None })
    }

    pub fn merge(&self) -> Option<&Merge> {
        match &self.goal {
            Goal::Merge(merge) => Some(merge),
            Goal::Job { merged_base, .. } => merged_base.as_ref(),
            Goal::Rebased | Goal::Answers(_) => None,
        }
    }

    pub fn job(&self) -> Option<&Job> {
        match &self.goal {
            Goal::Job { job, .. } => Some(job),
            Goal::Merge(_) | Goal::Rebased | Goal::Answers(_) => None,
        }
    }

    pub fn threads(&self) -> &[ThreadItem] {
        match &self.goal {
            Goal::Answers(items) => items,
            Goal::Merge(_) | Goal::Rebased | Goal::Job { .. } => &[],
        }
    }

    /// The tree before any agent, tool, hook or gate touched it.
    pub fn start_tree(&self) -> &TreeId {
        match self.merge() {
            Some(merge) => &merge.tree,
            None => &self.work.tree,
        }
    }

    /// The commit that the change's merge brings in.
    pub fn base_side(&self) -> &CommitId {
        self.stand_in.as_ref().unwrap_or(self.work.target().base_head())
    }

    pub fn checkout(&self) -> Checkout {
        let merging = self.merge().map(|_| self.base_side().clone());
        Checkout { tree: self.tree.clone(), merging, ..self.work.checkout() }
    }

    /// Takes the files that a gate has left.
    pub fn take_rewritten(&mut self, after: TreeId) {
        if after != self.tree {
            let before = std::mem::replace(&mut self.tree, after.clone());
            self.rewrites.push(Rewrite { before, after });
        }
    }

    /// The change, after a step on it has failed.
    #[must_use]
    pub fn after_error(mut self, activity: Activity, failure: Failure) -> Self {
        self.history.push(HistoryEntry::Error(activity, failure));
        self
    }

    pub fn repair_subject(&self) -> RepairSubject {
        match &self.goal {
            Goal::Merge(_) => RepairSubject::Merge,
            Goal::Rebased => RepairSubject::Rebase,
            Goal::Job { job, .. } => RepairSubject::Job(job.name()),
            Goal::Answers(_) => RepairSubject::ReviewFix,
        }
    }
}

/// A file of a merge that is not resolved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    pub path: String,
    /// How many marked conflicts it has. A binary or a deleted file has none.
    pub hunks: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HistoryEntry {
    /// The job's command was run, to see the failure here.
    Reproduced {
        failure: Option<GateFailure>,
        /// The command rewrote files, as one that formats does.
        changed_files: bool,
    },
    /// The job's command passes, and there is nothing left to repair.
    AlreadyGreen,
    /// A command that had failed only once was run again, on the same files.
    RanAgain(Option<GateFailure>),
    /// A command that failed here was run on the base.
    RanOnBase {
        command: String,
        failure: Option<GateFailure>,
    },
    /// These tests fail here, and did not when they alone were run on the base.
    TestsPassOnBase {
        command: String,
        tests: BTreeSet<TestName>,
    },
    /// This command has passed on this machine before, so the forge can answer for the base.
    SetUpHasWorked(String),
    /// What a whole run tests before the repair, if only selected tests were run then.
    CountedTests(TestResults),
    /// The failure that both sides of a conflict share. `None` if none is known or suspected.
    RanOnBothSides(Option<GateFailure>),
    /// A command has just failed on the base, although the forge shows the base as green.
    /// With the likely cause.
    BaseIsGreenOnForge(Option<Failure>),
    /// The job's command was run with the base merged in. `None` if there is no clean merge.
    RanOnMerge(Option<MergeTrial>),
    /// That merge is now a part of the change, and this is how it fails.
    MergedBase(Option<GateFailure>),
    /// The command from the CI files does not work on this machine, so another takes its place.
    DroppedJobCommand,
    /// The forge was asked to run the job again.
    AskedForRerun(Rerun),
    /// The pre-commit hook lacks a program, or the sandbox stops it.
    HookCannotStart(GateFailure),
    /// The pre-commit hook refuses the branch and the base alike.
    HookFailsOnBase(GateFailure),
    ReadLogs(Vec<LogReading>),
    /// The project's hooks refuse every message that the commit could have.
    MessageRefused(GateFailure),
    /// Tools were tried in an agent's place. `helped` has those that changed a file.
    AutoFixed {
        tried: AutoFixKind,
        helped: Vec<Tool>,
    },
    Agent(AgentTurn),
    /// It is settled which replies will be posted.
    RepliesApproved,
    /// A quick command failed, so the gate was not run.
    QuickCheckFailed(GateFailure),
    /// This command was run for these tests, which had failed, and no longer has them all.
    FailedTestsGone {
        command: String,
        tests: BTreeSet<TestName>,
    },
    /// A hook or a gate refused the change.
    LandingFailed(GateFailure),
    /// This gate changes tracked files on every run.
    GateKeepsChangingFiles(String),
    /// The user overruled these objections of the guard.
    Accepted(Vec<ObjectionKey>),
    /// The guard refused `tree`, so the change went back to its guarded tree.
    Undone {
        objections: Vec<Objection>,
        tree: TreeId,
    },
    Error(Activity, Failure),
}

/// A run of the job's command on the merge with the base.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MergeTrial {
    pub merge: Merge,
    /// As in [`Change::stand_in`].
    pub stand_in: Option<CommitId>,
    pub failure: Option<GateFailure>,
    /// The tracked files as the command left them.
    pub tree: TreeId,
}

/// One agent call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentTurn {
    pub kind: TurnKind,
    pub changed_files: bool,
    /// The agent's closing reply.
    pub reply: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnKind {
    Resolve {
        before: Vec<Conflict>,
        after: Vec<Conflict>,
    },
    Repair,
    /// With what is wrong with the replies that the agent wrote.
    Answer(Vec<AnswerFlaw>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnswerFlaw {
    NoReply {
        thread: usize,
    },
    NamesUnchangedFiles {
        thread: usize,
    },
    NoIssue {
        thread: usize,
    },
    /// Files have changed, and no reply names them.
    UnexplainedChanges,
}

/// What to do next with a change.
#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    Diagnose(Diagnosis),
    AutoFix(AutoFixKind),
    /// Make the merge that was tried a part of the change.
    TakeMerge,
    /// The job needs the base, and the branch takes no merge. Rebase, and begin the job again.
    RebaseFirst,
    /// Have an agent resolve the conflicts.
    Resolve,
    /// Have an agent repair the failure.
    Repair,
    /// Have an agent make the fixes that the threads ask for, and write the replies.
    Respond,
    /// Settle which replies will be posted.
    Approve,
    Land,
    /// Nothing has to be committed.
    Finish,
    StandDown(StopReason),
}

/// Something to find out before an agent is paid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Diagnosis {
    /// Does the base have the latest failure too?
    Base,
    /// Does the job's command do better or worse with the base merged in?
    Merge,
    /// Does the latest failure come again, on the same files?
    SecondRun,
    /// What else fails, beside the tests that were selected?
    WholeRun,
    /// Does the job fail again, if the forge runs it again?
    RerunOnForge,
    /// The job's command does not work here. Does another, or else the gate, show its failure?
    OtherCommand,
    /// Can the project's pre-commit hook pass at all?
    Hook,
    /// Do both sides of the merge fail alike, so that no resolution could pass?
    BothSides,
    /// What do the logs of the red checks say?
    CiLogs,
    /// Would the project's hooks accept the commit's message?
    CommitMessage,
}

/// A repair that needs no agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AutoFixKind {
    /// Saved resolutions, the merge rules, mergiraf, and then the package managers.
    Conflicts,
    /// The package managers alone, once an agent has resolved the manifests.
    Lockfiles,
    Format(Misformat),
    /// The suggestion blocks of review threads.
    Suggestions,
}

/// What has made a part of a change in an agent's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    /// An agent's earlier resolution of the same conflict.
    SavedResolution,
    /// The built-in rules for conflicts that need no judgement.
    MergeRules,
    Mergiraf,
    PackageManager(PackageManager),
    Formatter,
    /// A linter's own safe fixes.
    Linter,
    /// A reviewer's suggestion block.
    Suggestion,
}

impl Tool {
    /// It mends a failed check, where the others resolve conflicts.
    pub fn repairs(self) -> bool {
        matches!(self, Self::Formatter | Self::Linter)
    }
}

/// A package manager that can resolve a conflict in its lockfile. It prints as its program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PackageManager {
    Cargo,
    Npm,
    Pnpm,
    Yarn,
    Uv,
    Poetry,
    Go,
    Bundle,
    Composer,
    Bun,
    Pdm,
    Mix,
}

impl fmt::Display for PackageManager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What the log of one red check says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogReading {
    /// The log has no text if an earlier one shows the same, or if enough others are shown.
    Failure {
        log: Evidence,
        symptom: Symptom,
        #[serde(default, skip_serializing_if = "TestResults::is_empty")]
        test_results: TestResults,
    },
    /// The runner, a secret or the network failed, as this line shows.
    CiBroke(String),
    /// There is a log, and this is why it could not be read.
    Withheld(String),
    Unavailable,
}

/// What a step was doing when it failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// Anything whose failure needs no words before it.
    Checking,
    MergingBase,
    Rerunning(JobName),
    /// With the number of files.
    Resolving(usize),
    Repairing(RepairSubject),
    Triaging,
    Responding,
    KeepingReplies,
    PostingReplies,
    PickingThreads,
    ReadingThreads,
    Reviewing,
    WritingGuide,
}

/// What a repair is to turn green.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RepairSubject {
    Merge,
    Rebase,
    Job(JobName),
    /// The fixes that review threads asked for.
    ReviewFix,
}
