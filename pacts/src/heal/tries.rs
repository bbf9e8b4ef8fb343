//! What has been tried and spent on a pull request, over all casts.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Problem;
use crate::{agent::AgentKind, budget::Spend, journal::CastId, scm::CommitId};

/// The tries since the author last changed the pull request, or asked for more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tries {
    /// Oldest first.
    pub list: Vec<Try>,
    /// The head on which the author's changes were last looked for.
    pub checked_head: Option<CommitId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Try {
    /// These two tell it from any other try, so that a resumed cast does not count it twice.
    pub cast: CastId,
    pub turn: usize,
    pub subject: TrySubject,
    /// The pull request has been seen healthy since.
    pub is_settled: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrySubject {
    /// With a digest of each conflict.
    Conflicts(Vec<String>),
    Failure {
        problem: Box<Problem>,
        /// The names of the red checks. The gate has none.
        checks: Vec<String>,
    },
    /// A cast whose gate ran into this time limit.
    Hang(Duration),
    /// A cast that answered a bot, with nobody there.
    BotsThreads,
    /// An agent call for a post. It counts only until one succeeds.
    Post(PostCall),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PostCall {
    Triage,
    Answer,
    Review,
    Guide,
}

/// What one agent has cost on a pull request, and what has become of its work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// `None` for work that needed no agent.
    pub agent: Option<AgentKind>,
    pub was_healed: bool,
    pub was_held: bool,
    pub was_rejected: bool,
    /// By `rituals undo`, a revert or a reset.
    pub was_undone: bool,
    pub spend: Spend,
}
