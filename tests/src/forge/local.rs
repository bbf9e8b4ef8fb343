//! A repository with no remote.

use super::{Ci, Fixture, REPO, init};
use crate::scratch::Scratch;

pub struct LocalForge<'a>(&'a Scratch);

impl<'a> LocalForge<'a> {
    pub fn start(scratch: &'a Scratch) -> Self {
        init(scratch, None);
        Self(scratch)
    }
}

impl Fixture for LocalForge<'_> {
    fn scratch(&self) -> &Scratch {
        self.0
    }

    fn env(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// A branch is open as it is. This only settles its number, as a survey would.
    fn open(&self, branch: &str) -> u64 {
        let file = format!("{REPO}/.git/rituals/pulls");
        let numbered = format!("{}{branch}\n", self.0.read(&file));
        self.0.write(&file, &numbered);
        numbered.lines().count() as u64
    }

    fn close(&self, branch: &str) {
        self.0.git(REPO, &["branch", "-D", branch]);
    }

    fn label(&self, branch: &str, label: &str) {
        self.0.git(REPO, &["config", "--add", &format!("branch.{branch}.label"), label]);
    }

    fn set_check(&self, _commit: &str, _check: &Ci) {}

    fn publish(&self, _branch: &str) {}

    fn published_head(&self, branch: &str) -> String {
        self.0.git(REPO, &["rev-parse", &format!("refs/heads/{branch}")])
    }
}
