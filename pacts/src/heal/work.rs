//! One pull request, while it is being healed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Activity, BlockReason, HealCommit, Hold, Note, Options, Plan, Proof, Target, ThreadItem,
};
use crate::{
    failure::Failure,
    forge::{CommitRules, Pull},
    land::{PassedGate, Symptom},
    pool::Checkout,
    project::Task,
    scm::{CommitId, TreeId},
    test_results::TestResults,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub options: Options,
    /// The forge's name, for the report.
    pub forge: String,
    /// A task leaves the plan when it is begun, and a note is added as each thing happens.
    pub plan: Plan,
    /// The tasks that the report lists: those that the pull request turned out to need.
    pub tasks: Vec<Task>,
    /// The pull request's head, or the last green commit made on top of it.
    pub tip: CommitId,
    /// The tree of `tip`.
    pub tree: TreeId,
    /// The commits from the pull request's head to `tip`, oldest first.
    pub commits: Vec<HealCommit>,
    /// What is known against pushing those commits. The flags and the forge may add to it.
    pub holds: Vec<Hold>,
    /// The agent's account of each change.
    pub accounts: Vec<String>,
    #[serde(default)]
    pub commit_rules: CommitRules,
    /// The project has a hook that may refuse a commit's message.
    pub has_message_hook: bool,
    /// The project has a pre-commit hook, and this cast has not tried it yet.
    pub has_untried_hook: bool,
    /// The gates that have passed in this cast.
    pub passed: Vec<PassedGate>,
    /// The commands that have turned green so far. Every later commit must pass them too.
    pub proofs: Vec<Proof>,
    /// What the test runners said on `tip` in each gate that ran there, by its command.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub test_results: BTreeMap<String, TestResults>,
    /// The failures that this cast has given up on.
    pub given_up: Vec<Symptom>,
    pub answers: AnswerProgress,
}

impl Work {
    /// The work before anything is done. `tree` is that of the target's head.
    pub fn new(options: Options, forge: String, plan: Plan, tree: TreeId) -> Self {
        Self {
            options,
            forge,
            tip: plan.target.head().clone(),
            plan,
            tasks: Vec::new(),
            tree,
            commits: Vec::new(),
            holds: Vec::new(),
            accounts: Vec::new(),
            commit_rules: CommitRules::default(),
            has_message_hook: false,
            has_untried_hook: false,
            passed: Vec::new(),
            proofs: Vec::new(),
            test_results: BTreeMap::new(),
            given_up: Vec::new(),
            answers: AnswerProgress::default(),
        }
    }

    /// An agent wrote some of the commits that are not pushed yet.
    pub fn is_by_agent(&self) -> bool {
        self.commits.iter().any(|commit| commit.by_agent)
    }

    pub fn target(&self) -> &Target {
        &self.plan.target
    }

    /// There are commits that the pull request does not have yet.
    pub fn has_commits(&self) -> bool {
        self.tip != *self.target().head()
    }

    pub fn note(&mut self, note: impl Into<Note>) {
        self.plan.notes.push(note.into());
    }

    #[must_use]
    pub fn with(mut self, note: impl Into<Note>) -> Self {
        self.note(note);
        self
    }

    /// The work, without the posting task that has just been dealt with.
    #[must_use]
    pub fn after_post(mut self) -> Self {
        if !self.plan.posts.is_empty() {
            self.plan.posts.remove(0);
        }
        self
    }

    /// The work, after a round of answers has failed.
    #[must_use]
    pub fn after_failed_round(mut self, activity: Activity, failure: Failure) -> Self {
        self.answers.failure = Some(failure.clone());
        self.with(BlockReason::Error(activity, failure))
    }

    /// Adds a task to those that the report lists.
    pub fn needs(&mut self, task: Task) {
        if let Err(index) = self.tasks.binary_search(&task) {
            self.tasks.insert(index, task);
        }
    }

    /// The branch at its tip.
    pub fn checkout(&self) -> Checkout {
        let target = self.target();
        Checkout {
            tree: self.tree.clone(),
            head: self.tip.clone(),
            branch: target.branch().clone(),
            merging: None,
            base: target.base().clone(),
            base_head: target.base_head().clone(),
            foreign_pull: target.pull().and_then(Pull::number_if_foreign),
        }
    }
}

/// How far the answers to a pull request's review threads have come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AnswerProgress {
    /// The rounds that have begun.
    pub rounds: u32,
    /// Why a round has failed. No other follows it.
    pub failure: Option<Failure>,
    /// The threads that have had their turn, each by a digest of what it said then.
    pub taken: Vec<String>,
    /// Replies whose fixes are in the tip, and that are not yet kept in git.
    pub to_keep: Vec<ThreadItem>,
}
