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
    /// The linter alone.
    pub lint: Option<String>,
    /// Measures how much of the diff the tests cover.
    pub coverage: Option<String>,
    /// The same, for between rounds.
    pub fast_coverage: Option<String>,
    /// Formats the project's files.
    pub format: Option<String>,
    /// Makes a fresh worktree ready for the gate.
    pub prepare: Option<String>,
    /// What to show of a `prepare` that is a script.
    pub prepare_title: Option<String>,
    /// The names of the files, in any folder, whose change makes `prepare` run again.
    pub lockfiles: Vec<String>,
}

impl Tasks {
    /// A project whose gate is its tests.
    pub fn tested_by(command: impl Into<String>) -> Self {
        let command = Some(command.into());
        Self { gate: command.clone(), tests: command, ..Self::default() }
    }

    /// `prepare`, as a person is shown it.
    pub fn shown_prepare(&self) -> Option<String> {
        self.prepare_title.as_ref().or(self.prepare.as_ref()).cloned()
    }
}

pub trait TaskRunner: Send + Sync {
    /// Reads the project's files, and runs nothing.
    fn detect(&self, root: &Path) -> Tasks;
}
