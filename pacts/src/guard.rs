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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Offence {
    ConflictMarker,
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
