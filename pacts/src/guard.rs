//! The check that reads what an agent changed before anything is committed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::scm::FileChange;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub path: String,
    pub line: Option<u32>,
    pub offence: Offence,
    pub what: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Offence {
    ConflictMarker,
    /// A test or one of its cases is gone, or the runner no longer finds it.
    TestRemoved,
    TestSkipped,
    /// The runner is told to run some tests only.
    TestFocused,
    /// A test still runs, and proves less.
    TestWeakened,
    /// A linter, a type checker or a coverage tool is told to look away.
    Suppression,
    ThresholdLowered,
    /// A task, a hook, a workflow or a runner's config checks less.
    GateNarrowed,
    /// The product asks whether it is being tested.
    TestDetection,
    Secret,
    StrayFile,
}

impl Finding {
    /// Each on an indented line of its own, to follow a colon.
    pub fn list(findings: &[Self]) -> String {
        findings.iter().map(|finding| format!("\n  {finding}")).collect()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.path, self.what),
            None => write!(f, "{}: {}", self.path, self.what),
        }
    }
}

pub trait Guard: Send + Sync {
    /// `sides` holds the change from each parent of the commit to be. What only one side of a
    /// merge sees as changed came from the other side, and is not the agent's.
    fn inspect(&self, sides: &[Vec<FileChange>]) -> Vec<Finding>;
}
