//! What `identify` returns.

use serde::{Deserialize, Serialize};

use crate::{budget::Usd, forge::IssueNumber};

/// The result of a cast.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IdentifyReport {
    /// The issues that lacked a type or a size, oldest first.
    pub issues: Vec<IssueRow>,
    /// The oldest issues were not listed.
    pub truncated: bool,
    /// Why the cast ended before it had read them all.
    pub stopped: Option<String>,
    /// How often an agent was called.
    pub agent_calls: u32,
    /// What those calls cost.
    pub cost_usd: Usd,
}

/// What became of one issue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IssueRow {
    /// Its number.
    pub number: IssueNumber,
    /// Its title.
    pub title: String,
    /// Absent on the local forge.
    pub url: Option<String>,
    /// How it ended.
    pub outcome: IssueOutcome,
    /// The labels that it was given, or would be given.
    pub labels: Vec<String>,
    /// The issues that it was split into.
    pub parts: Vec<IssueNumber>,
    /// The agent's reason, the parts and links, and each write that was refused.
    pub notes: Vec<String>,
}

/// How an issue ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IssueOutcome {
    /// It has a type and a size.
    Identified,
    /// It would have, but for `--plan-only`.
    Planned,
    /// It has no size yet.
    Waiting,
    /// The agent left it out, or the forge refused a write.
    Blocked,
}
