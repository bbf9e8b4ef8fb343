//! An empty worktree of the user's repository. Git reads attributes from its worktree, and starts
//! programs there, so this keeps both away from the user's checkout.

use std::{
    fs,
    path::{Component, Path},
};

use pacts::failure::{Doing, Result};
use tempfile::TempDir;

use super::{Git, invoke::Invocation, texts::temporary_folder};

pub(super) struct ScratchTree<'a> {
    git: &'a Git,
    folder: TempDir,
}

impl<'a> ScratchTree<'a> {
    pub fn new(git: &'a Git) -> Result<Self> {
        Ok(Self { git, folder: temporary_folder()? })
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    /// Does nothing for a path that leads out of the worktree, which a crafted tree can hold.
    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        if !Path::new(path).components().all(|part| matches!(part, Component::Normal(_))) {
            return Ok(());
        }
        let file = self.root().join(path);
        let folder = file.parent().unwrap_or(self.root());
        let written = fs::create_dir_all(folder).and_then(|()| fs::write(&file, text));
        written.doing(|| format!("write {}", file.display()))
    }

    pub fn git<const N: usize>(&self, args: [&str; N]) -> Invocation<'a> {
        Invocation::new(&self.git.processes, self.root())
            .repository(&self.git.git_dir, self.root())
            .index(&self.root().join(".no-index"))
            .args(args)
    }
}
