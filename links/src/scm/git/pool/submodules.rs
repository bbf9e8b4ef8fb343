//! Fills a slot's submodules from those that the user has checked out.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use pacts::{
    failure::{Doing, Failure, Result},
    text::digest,
};

use super::{
    super::{Git, invoke::Invocation},
    files, settings,
    worktree::Rewrite,
};

#[derive(Clone)]
pub struct Submodule {
    /// Relative to the root of the outermost repository.
    pub path: PathBuf,
    pub commit: String,
}

impl Submodule {
    /// Writes the submodule's files into the worktree `root`. Its index goes in `slot`.
    pub async fn check_out(&self, git: &Git, root: &Path, slot: &Path) -> Result<()> {
        let source = git.root.join(&self.path);
        let target = root.join(&self.path);
        files::make_folders(root, &self.path).doing(|| format!("create {}", target.display()))?;
        // A submodule has a config of its own.
        let settings = settings::for_checkouts(|| git.git_in(&source, [])).await?;
        let index = slot.join(format!("index-{}", digest([target.as_os_str().as_bytes()])));
        let git_in_submodule = || {
            Invocation::new(&git.processes, &target)
                .repository(&source.join(".git"), &target)
                .index(&index)
                .settings(&settings)
        };
        let checked_out =
            super::read_tree(git_in_submodule, &index, &self.commit, Rewrite::ChangedAndMissing)
                .await;
        checked_out.map_err(|failure| self.not_checked_out(failure))
    }

    pub fn not_checked_out(&self, failure: Failure) -> Failure {
        if failure.is_interruption() {
            return failure;
        }
        let Self { path, commit } = self;
        Failure::setup(format!(
            "cannot check submodule {} out at {commit}: {failure}",
            path.display()
        ))
        .hint("fetch it with `git submodule foreach --recursive git fetch`")
        .with_source(failure)
    }
}
