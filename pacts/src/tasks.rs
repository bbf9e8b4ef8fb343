//! The port to a project's task runners, which say what its gate is.

use std::path::Path;

use serde::{Deserialize, Serialize};

/// The commands that a project offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tasks {
    /// All that must pass before a push.
    pub gate: Option<String>,
    /// The test suite alone.
    pub tests: Option<String>,
    /// Measures how much of the diff the tests cover.
    pub coverage: Option<String>,
    /// The same, for between rounds.
    pub fast_coverage: Option<String>,
    /// Makes a fresh worktree ready for the gate.
    pub prepare: Option<String>,
    /// The names of the files, in any folder, whose change makes `prepare` run again.
    pub lockfiles: Vec<String>,
}

impl Tasks {
    /// Each command comes from the first that offers it, but every runner's `prepare` is needed.
    #[must_use]
    pub fn or(mut self, other: Self) -> Self {
        self.lockfiles.extend(other.lockfiles);
        Self {
            gate: self.gate.or(other.gate),
            tests: self.tests.or(other.tests),
            coverage: self.coverage.or(other.coverage),
            fast_coverage: self.fast_coverage.or(other.fast_coverage),
            prepare: match (self.prepare, other.prepare) {
                (Some(first), Some(second)) => Some(format!("{first} && {second}")),
                (first, second) => first.or(second),
            },
            lockfiles: self.lockfiles,
        }
    }
}

pub trait TaskRunner: Send + Sync {
    /// Reads the project's files, and runs nothing.
    fn detect(&self, root: &Path) -> Tasks;
}
