//! What a heal returns.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{Hold, InboxKind, Note, Target};
use crate::{
    budget::Usd,
    failure::Result,
    forge::{Pull, PullNumber},
    project::Task,
    scm::{Branch, CommitId},
};

/// How one pull request, or the base, stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullStatus {
    /// A base has none until a pull request is opened for its repair.
    pub number: Option<PullNumber>,
    pub branch: Branch,
    pub url: Option<String>,
    /// The head that was surveyed or last pushed. Unknown if the pull request could not be read.
    pub head: Option<CommitId>,
    pub tasks: Vec<Task>,
    pub outcome: HealOutcome,
    pub notes: Vec<Note>,
    /// The agent's account of what it did.
    pub summary: String,
    /// The commands that were seen to fail, and then to pass.
    pub proof: Vec<String>,
}

impl PullStatus {
    pub fn of_pull(pull: &Pull, outcome: HealOutcome, notes: Vec<Note>) -> Self {
        Self {
            number: Some(pull.number),
            branch: pull.branch.clone(),
            url: pull.url.clone(),
            head: Some(pull.head.clone()),
            tasks: Vec::new(),
            outcome,
            notes,
            summary: String::new(),
            proof: Vec::new(),
        }
    }

    pub fn of(target: &Target, outcome: HealOutcome, notes: Vec<Note>) -> Self {
        match target {
            Target::Pull(pull) => Self::of_pull(pull, outcome, notes),
            Target::Base { base, head, .. } => Self {
                number: None,
                branch: base.clone(),
                url: None,
                head: Some(head.clone()),
                tasks: Vec::new(),
                outcome,
                notes,
                summary: String::new(),
                proof: Vec::new(),
            },
        }
    }
}

/// All that a heal has found and done, ready to be reported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statuses {
    /// The forge's name.
    pub forge: String,
    pub pulls: Vec<PullStatus>,
}

/// How the heal of one project of `--all` has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProjectResult {
    pub folder: PathBuf,
    pub pulls: Result<Vec<PullStatus>>,
}

/// Ordered so that, of two that both apply, the greater is the one to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HealOutcome {
    Healthy,
    Waiting,
    Planned,
    Healed,
    Skipped,
    Blocked,
}

impl fmt::Display for HealOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A heal's result, in the documented form of its JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HealReport {
    pub pulls: Vec<ReportRow>,
    pub agent_calls: u32,
    pub cost_usd: Usd,
    /// In a child cast's result only: `pulls` as data, for the parent to decide from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub statuses: Option<Vec<PullStatus>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReportRow {
    /// With `--all`, the pull request's project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    /// The documented JSON gives a base the number 0.
    pub number: PullNumber,
    pub branch: Branch,
    pub url: Option<String>,
    #[serde(rename = "todos")]
    pub tasks: Vec<Task>,
    pub outcome: HealOutcome,
    pub note: String,
    /// Why green commits wait for the user.
    #[serde(default)]
    pub held: Vec<Hold>,
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub proof: Vec<String>,
    /// What waits for the user, if anything does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inbox: Option<InboxKind>,
}
