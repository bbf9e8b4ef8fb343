//! A gate whose runner can select tests, and which notes what it has run.

use super::{HealFixture, failed, passed};
use crate::forge::Fixture;

pub const TESTS: usize = 50;

impl<F: Fixture> HealFixture<F> {
    /// Gives the base [`TESTS`] tests, which the forge shows as passed.
    pub fn with_suite(self) -> Self {
        self.program("pytest", include_str!("suite.sh"));
        self.set("cabinet.gate = 'pytest'");
        self.bash("git rm -rq --ignore-unmatch src; git commit -qm Start --allow-empty");
        let paths: Vec<_> = (0..TESTS).map(|number| format!("src/case{number}x")).collect();
        let files: Vec<_> = paths.iter().map(|path| (path.as_str(), "fine\n")).collect();
        self.set_check(&self.advance("main", &files), &passed("test"));
        self
    }

    /// Opens a pull request that adds one test with this text. CI's log names it as failed.
    pub fn with_failing_test(&self, branch: &str, text: &str) {
        let log =
            format!("FAILED suite.py::test_{branch} - no\n1 failed, {TESTS} passed in 2.50s\n");
        self.pull_with(branch, &[(&format!("src/{branch}"), text)], &[failed("test").log(&log)]);
    }

    /// Takes what has been noted under this name, so that the next cast starts from nothing.
    pub fn take_noted(&self, name: &str) -> Vec<String> {
        let noted = self.noted(name);
        self.scratch.write(format!("shared/{name}"), "");
        noted
    }
}
