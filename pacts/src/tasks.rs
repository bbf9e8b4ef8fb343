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

    /// Each command comes from the first that offers it, but every runner's `prepare` is needed,
    /// and a gate whose runner knows of no tests is followed by the other's.
    #[must_use]
    pub fn or(self, mut other: Self) -> Self {
        if self.tests.is_some() {
            (other.gate, other.tests, other.lint) = (None, None, None);
        }
        self.and(other)
    }

    /// Two parts of one project, which must both pass.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        let both = |first, second| match (first, second) {
            (Some(first), Some(second)) => Some(format!("{first} && {second}")),
            (first, second) => first.or(second),
        };
        let is_titled = self.prepare_title.is_some() || other.prepare_title.is_some();
        let prepare_title = both(self.shown_prepare(), other.shown_prepare()).filter(|_| is_titled);
        self.lockfiles.extend(other.lockfiles);
        Self {
            gate: both(self.gate, other.gate),
            tests: both(self.tests, other.tests),
            lint: both(self.lint, other.lint),
            coverage: self.coverage.or(other.coverage),
            fast_coverage: self.fast_coverage.or(other.fast_coverage),
            format: self.format.or(other.format),
            prepare: both(self.prepare, other.prepare),
            prepare_title,
            lockfiles: self.lockfiles,
        }
    }

    /// These configured commands, with `detected` ones in the gaps. A blank `prepare` means none.
    #[must_use]
    pub fn over(self, detected: Self) -> Self {
        let gate = self.gate.or(detected.gate);
        let coverage = self.coverage.or(detected.coverage);
        Self {
            tests: self.tests.or(detected.tests).or_else(|| gate.clone()),
            lint: self.lint.or(detected.lint),
            fast_coverage: self
                .fast_coverage
                .or(detected.fast_coverage)
                .or_else(|| coverage.clone()),
            format: self.format.or(detected.format),
            prepare_title: detected.prepare_title.filter(|_| self.prepare.is_none()),
            prepare: self.prepare.or(detected.prepare).filter(|command| !command.is_empty()),
            lockfiles: detected.lockfiles,
            gate,
            coverage,
        }
    }
}

pub trait TaskRunner: Send + Sync {
    /// Reads the project's files, and runs nothing.
    fn detect(&self, root: &Path) -> Tasks;
}
