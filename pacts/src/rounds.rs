//! A cast that `--every` repeats. Each round is a cast of its own, and together they are a series.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{child::Ending, clock::Timestamp, journal::CastId};

/// What a cast knows of its series.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// The id of the first round.
    pub series: CastId,
    pub interval: Duration,
    /// No earlier round has got as far as its work.
    pub is_first: bool,
    pub is_detached: bool,
}

/// What the rounds so far have come to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoundHistory {
    /// How the last round ended, without what differs from run to run.
    pub last: Option<String>,
    /// What the user has been told of, and that still holds.
    pub told: BTreeSet<String>,
    /// Rounds in a row that have failed with no work done.
    pub failures: u32,
}

/// What follows from the end of a round.
#[derive(Clone, Debug, PartialEq)]
pub struct AfterRound {
    /// It called an agent, or did not end as the round before it did.
    pub differs: bool,
    /// It is worth a notification.
    pub is_news: bool,
    pub wait: Duration,
    /// After the wait the same round goes on, in place of a new one.
    pub resumes: bool,
}

pub trait RoundRules {
    /// Adds a round to `history`.
    fn after(
        &self,
        history: &mut RoundHistory,
        ending: &Ending,
        interval: Duration,
        now: Timestamp,
    ) -> AfterRound;
}
