//! A scratch clone with a bare `origin`, for the tests of the `Scm` adapter and the pool.

use std::sync::Arc;

use links::scm::git::{Git, Signing};
use pacts::{
    failure::Result,
    scm::{CommitId, TreeId},
};
use tests::{programs::os, scratch::Scratch};

pub struct Repository {
    pub scratch: Scratch,
    /// The first commit, which `main` is at in the clone and in `origin`.
    pub first: CommitId,
}

impl Repository {
    pub fn new() -> Self {
        let scratch = Scratch::default();
        scratch.git("", &["init", "--quiet", "--bare", "origin"]);
        scratch.git("", &["init", "--quiet", "repo"]);
        scratch.git("repo", &["remote", "add", "origin", "../origin"]);
        let files = [("file", "first\n"), (".gitignore", "ignored\n")];
        let first = CommitId::new(scratch.commit("repo", &files));
        scratch.git("repo", &["push", "--quiet", "origin", "main"]);
        Self { scratch, first }
    }

    /// Runs git in the clone. `args` is split at spaces.
    #[track_caller]
    pub fn git(&self, args: &str) -> String {
        self.scratch.git("repo", &args.split(' ').collect::<Vec<_>>())
    }

    /// Commits `files` on top of `parent`, and moves no branch.
    pub fn commit(&self, parent: &CommitId, files: &[(&str, &str)]) -> CommitId {
        self.git(&format!("switch --quiet --detach {parent}"));
        let commit = self.scratch.commit("repo", files);
        self.git("switch --quiet main");
        CommitId::new(commit)
    }

    pub fn tree(&self, commit: &CommitId) -> TreeId {
        TreeId::new(self.git(&format!("rev-parse {commit}^{{tree}}")))
    }

    pub async fn open_in(&self, folder: &str) -> Result<Git> {
        let signing = Signing { allowed: true, patience: Signing::PATIENCE };
        Git::open(os(&self.scratch), &self.scratch.path(folder), signing).await
    }

    pub async fn open(&self) -> Arc<Git> {
        Arc::new(self.open_in("repo").await.unwrap())
    }
}
