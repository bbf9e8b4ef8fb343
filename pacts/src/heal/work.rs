//! One pull request, while it is being healed.

use serde::{Deserialize, Serialize};

use super::{Obstacle, Options, Outcome, Plan, Progress, Row, Symptom};
use crate::{
    forge::PullNumber,
    pool::Checkout,
    project::Task,
    scm::{CommitId, TreeId},
    text::digest,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub options: Options,
    pub forge: String,
    /// Its todos are those still to do.
    pub plan: Plan,
    /// The tasks that it turned out to need.
    pub tasks: Vec<Task>,
    /// The surveyed head, or the last green commit made on top of it.
    pub tip: CommitId,
    pub tree: TreeId,
    /// The commands that have passed, each with the tree that it passed on.
    pub proven: Vec<(String, TreeId)>,
    /// An agent wrote some of what is in `tip`.
    pub by_agent: bool,
    /// `tip` turned a red gate green, so a CI log from before it may be stale.
    pub repaired: bool,
    /// Failures on which a loop has spent its attempts.
    pub given_up: Vec<Symptom>,
    /// What was done, in order.
    pub done: Vec<String>,
    /// Present once the head has moved, which may happen only once: what became of the first try.
    pub first_try: Option<String>,
    pub progress: Progress,
}

/// The folder, under `refs/rituals/`, of a pull request's green commits.
pub fn green_folder(number: PullNumber) -> String {
    format!("green/{}", number.0)
}

impl Work {
    pub fn new(options: Options, forge: String, plan: Plan, tree: TreeId) -> Self {
        Self {
            tasks: plan.tasks(),
            tip: plan.pull.head.clone(),
            options,
            forge,
            plan,
            tree,
            proven: Vec::new(),
            by_agent: false,
            repaired: false,
            given_up: Vec::new(),
            done: Vec::new(),
            first_try: None,
            progress: Progress::default(),
        }
    }

    pub fn has_commits(&self) -> bool {
        self.tip != self.plan.pull.head
    }

    pub fn is_blocked(&self) -> bool {
        self.plan.obstacles.iter().any(|obstacle| obstacle.outcome == Outcome::Blocked)
    }

    pub fn needs(&mut self, task: Task) {
        if let Err(place) = self.tasks.binary_search(&task) {
            self.tasks.insert(place, task);
        }
    }

    pub fn has_proven(&self, command: &str, tree: &TreeId) -> bool {
        self.proven.iter().any(|proof| proof.0 == command && proof.1 == *tree)
    }

    #[must_use]
    pub fn with(mut self, obstacle: Obstacle) -> Self {
        self.plan.obstacles.push(obstacle);
        self
    }

    /// The branch at its tip.
    pub fn checkout(&self) -> Checkout {
        let pull = &self.plan.pull;
        Checkout {
            tree: self.tree.clone(),
            head: self.tip.clone(),
            branch: pull.branch.clone(),
            merging: None,
            base: pull.base.clone(),
            base_head: pull.base_head.clone(),
        }
    }

    /// The base as it is now. It is the same for every pull request on that base.
    pub fn base_checkout(&self, tree: TreeId) -> Checkout {
        let pull = &self.plan.pull;
        Checkout {
            tree,
            head: pull.base_head.clone(),
            branch: pull.base.clone(),
            ..self.checkout()
        }
    }

    pub fn green_folder(&self) -> String {
        green_folder(self.plan.pull.number)
    }

    /// Where green commits wait to be pushed. The name says which head they were made on, for
    /// which base, and whether an agent had a hand in them.
    pub fn green_ref(&self, by_agent: bool) -> String {
        let author = if by_agent { "-agent" } else { "" };
        let (head, base) = (self.plan.pull.head.short(), digest([self.plan.pull.base.as_str()]));
        format!("{}/{head}-{base:.6}{author}", self.green_folder())
    }

    /// Where a tree that will not be pushed is kept, under `refs/rituals/`.
    pub fn kept_ref(&self, tree: &TreeId) -> String {
        format!("kept/{}/{tree:.8}", self.plan.pull.number.0)
    }

    /// How to look at the green commits that were not pushed.
    pub fn how_to_see(&self) -> String {
        let (head, name) = (self.plan.pull.head.short(), self.green_ref(self.by_agent));
        format!("the green work is kept: git diff {head} refs/rituals/{name}")
    }

    /// The row for the report: `outcome`, unless an obstacle outranks it.
    pub fn row(self, outcome: Outcome) -> Row {
        let Plan { pull, obstacles, .. } = self.plan;
        let outcome = obstacles.iter().map(|obstacle| obstacle.outcome).fold(outcome, Ord::max);
        let done = (!self.done.is_empty()).then(|| self.done.join("; "));
        let obstacles = obstacles.into_iter().map(|obstacle| obstacle.note);
        let notes: Vec<_> = done.into_iter().chain(obstacles).chain(self.first_try).collect();
        Row { todos: self.tasks, ..Row::new(&pull, outcome, notes.join("\n")) }
    }
}
