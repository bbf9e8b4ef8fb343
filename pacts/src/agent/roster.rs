//! Which agent does what.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    Claude,
    Codex,
    Acp,
    Command,
}

impl fmt::Display for AgentKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A kind of work, for which the user may name an agent and a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[warn(missing_docs)]
pub enum AgentJob {
    /// A repair, or an answer to a thread.
    Fix,
    /// A retry, or a large repair.
    Escalated,
    /// Triage, and reading issues.
    Plan,
    /// A review.
    Review,
    /// A guide.
    Doc,
}

impl AgentJob {
    #[doc(hidden)]
    pub fn repair(escalates: bool) -> Self {
        if escalates { Self::Escalated } else { Self::Fix }
    }
}

/// Only the user may choose these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Roster {
    /// The agent named by `--agent`, which does every job.
    pub forced: Option<AgentKind>,
    /// The agent for jobs that name none. `None` means whichever is installed.
    pub usual: Option<AgentKind>,
    pub jobs: BTreeMap<AgentJob, AgentKind>,
    /// Takes over from an agent that has reached a usage limit.
    pub fallback: Option<AgentKind>,
    /// These two are programs, by name or path.
    pub claude: String,
    pub codex: String,
    /// These two are shell commands.
    pub acp: Option<String>,
    pub command: Option<String>,
}

impl Default for Roster {
    fn default() -> Self {
        Self {
            forced: None,
            usual: None,
            jobs: BTreeMap::new(),
            fallback: None,
            claude: "claude".to_owned(),
            codex: "codex".to_owned(),
            acp: None,
            command: None,
        }
    }
}

impl Roster {
    /// `None` for whichever is installed.
    pub fn for_job(&self, job: Option<AgentJob>) -> Option<AgentKind> {
        self.forced.or_else(|| self.jobs.get(&job?).copied()).or(self.usual)
    }
}
