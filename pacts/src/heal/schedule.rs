//! A heal of several pull requests, each of which gets a child cast.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Note, Options, Plan, PullStatus, Scope, Statuses};
use crate::scm::CommitId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// Its stage is the one that runs next. With none, each child does all its tasks in one go.
    pub options: Options,
    pub plans: Vec<Plan>,
    /// How the pull requests stand after the stages so far.
    pub statuses: Statuses,
    /// `--wait`: follow CI after the last stage.
    pub wait: bool,
    /// Which pull requests that is for.
    #[serde(default)]
    pub scope: Scope,
}

/// What follows a stage.
#[derive(Clone, Debug, PartialEq)]
pub enum AfterStage {
    Stage(Schedule),
    AwaitCi(CiWait),
    Report(Statuses),
}

/// The state of `--wait`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CiWait {
    pub options: Options,
    #[serde(default)]
    pub scope: Scope,
    /// The forge's name, for the report.
    pub forge: String,
    pub pulls: Vec<AwaitedPull>,
    /// How long to sleep before the next poll.
    pub interval: Duration,
    /// Polls in a row at which the forge could not be read.
    pub failed_polls: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AwaitedPull {
    /// As it was last seen, without the `lasting` notes.
    pub status: PullStatus,
    /// What this cast did and found, which no later result from CI changes.
    pub lasting: Vec<Note>,
    pub state: WaitState,
    /// The heads on which this cast has started a heal, oldest first.
    pub healed_heads: Vec<CommitId>,
    /// How long the present head has been waited for.
    pub waited: Duration,
    /// For how much of that time, up to now, no check has been running.
    pub idle: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitState {
    /// The forge may still show the head from before the push, and that head's checks.
    JustPushed,
    /// A heal of this head has just ended with no push, so another would do no good.
    NotPushed,
    AwaitingCi,
    Finished,
}
