//! The port to the worktree pool.
//!
//! A pooled call names the files that it starts from and returns the files that it left, so a
//! slot holds nothing that a resume needs.

use std::{collections::BTreeMap, path::PathBuf};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{
    failure::Result,
    forge::PullNumber,
    journal::CastId,
    process::Permissions,
    scm::{Branch, CommitId, TreeId},
};

/// What a pooled worktree is to hold, and what git is to say inside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[warn(missing_docs)]
pub struct Checkout {
    /// The files. Whatever differs from `head` shows as staged.
    pub tree: TreeId,
    /// The commit that the files are a change of.
    pub head: CommitId,
    /// The branch that git says it is on.
    pub branch: Branch,
    /// The other parent, while a merge is open.
    pub merging: Option<CommitId>,
    /// The branch that it is to be merged into.
    pub base: Branch,
    /// Where that branch is.
    pub base_head: CommitId,
    /// The pull request, if another author wrote it. Its programs share no cache with any other's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub foreign_pull: Option<PullNumber>,
}

impl Checkout {
    /// The same, with the files that a pooled call left: its `tree`.
    #[must_use]
    pub fn with(self, tree: &Option<TreeId>) -> Self {
        Self { tree: tree.clone().unwrap_or(self.tree), ..self }
    }

    #[doc(hidden)]
    pub fn parents(&self) -> Vec<CommitId> {
        [self.head.clone()].into_iter().chain(self.merging.clone()).collect()
    }
}

/// Which of a program's changes count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Changes {
    /// New files are by-products, as a gate's are.
    Tracked,
    /// New files count too, unless they are ignored.
    All,
}

/// What programs in a slot are told and may touch.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub root: PathBuf,
    pub env: BTreeMap<String, String>,
    pub permissions: Permissions,
}

/// The files as a program left them.
#[derive(Clone, Debug, PartialEq)]
pub struct SlotSnapshot {
    pub tree: TreeId,
    /// What the program wrote that `tree` lacks, such as ignored files and empty folders.
    pub left_out: Vec<String>,
}

/// The folder under `refs/rituals/` for what [`Pool::protect`] keeps.
pub const IN_FLIGHT_REFS: &str = "in-flight";

/// One worktree, leased until it is dropped.
#[async_trait]
pub trait Slot: Send + Sync {
    /// Makes the worktree hold what a fresh checkout would. Beside that it has only the included
    /// files, what `prepare` made if that is untouched, and caches that no agent could write to.
    async fn restore(&mut self, checkout: &Checkout) -> Result<Site>;

    /// Has git show `paths` as unmerged, with the versions that the merge of `checkout` gives them.
    async fn show_as_unmerged(&mut self, checkout: &Checkout, paths: &[String]) -> Result<()>;

    /// Gives an agent caches of its own, until the next `restore`.
    async fn admit_agent(&mut self) -> Result<()>;

    async fn snapshot(&mut self, changes: Changes) -> Result<SlotSnapshot>;

    /// Whether the restored worktree has what `prepare` would make of its files.
    async fn is_prepared(&mut self) -> Result<bool>;

    /// Restores `checkout` without what `prepare` made before, for `prepare` to run on.
    async fn begin_prepare(&mut self, checkout: &Checkout) -> Result<Site>;

    /// For a `prepare` that has passed. What it made stays, and out of every snapshot.
    async fn keep_prepared(&mut self) -> Result<()>;
}

#[async_trait]
pub trait Pool: Send + Sync {
    /// Waits for a free slot, and takes the one whose caches suit `checkout` best.
    async fn lease(&self, checkout: &Checkout) -> Result<Box<dyn Slot>>;

    /// Copies a warm slot until `wanted` are free, if it has anything that a new one can use.
    async fn seed(&self, wanted: usize) -> Result<()>;

    /// Keeps the tree and the commits of `checkout` from git's garbage collection.
    async fn protect(&self, cast: &CastId, checkout: &Checkout) -> Result<()>;

    /// Ends the protection of all that `cast` worked on.
    async fn release(&self, cast: &CastId) -> Result<()>;

    /// The ignored files and folders of the user's checkout that are not copied into worktrees.
    async fn ignored_files(&self) -> Result<Vec<String>>;

    /// The texts of the small untracked files that are copied into worktrees.
    fn included_texts(&self) -> Vec<String>;

    /// Changes when something outside the tree does that `command` is known to depend on.
    fn fingerprint(&self, command: &str) -> String;
}
