//! The ports that look after the user's own checkout while programs work in it.

use std::path::PathBuf;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{
    clock::Timestamp,
    failure::Result,
    journal::CastId,
    lock::Held,
    scm::{FileChange, TreeId},
};

/// The checkout's files at one moment, uncommitted ones included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: TreeId,
    /// What `HEAD` held, unless there was no commit yet.
    pub committed: Option<TreeId>,
    pub at: Timestamp,
}

/// Uncommitted work that was thrown away, and that a snapshot still has.
pub struct Rescued {
    pub paths: Vec<String>,
    /// The command that brings back the paths that follow it.
    pub restore: String,
}

/// Ignored files that were removed or overwritten during a call.
pub struct LostFiles {
    /// Those whose earlier versions are in `folder`.
    pub kept: Vec<String>,
    pub folder: PathBuf,
    /// Those that were too large to copy.
    pub gone: Vec<String>,
}

/// None of these touches the user's index, branches or stash.
#[async_trait]
pub trait OwnCheckout: Send + Sync {
    /// A file's text. A link that leads out of the checkout is not followed.
    fn read(&self, path: &str) -> Option<String>;

    async fn take(&self) -> Result<Snapshot>;

    /// The paths of all the files in `snapshot`.
    async fn paths(&self, snapshot: &Snapshot) -> Result<Vec<String>>;

    /// The files now, and how they differ from `before`.
    async fn since(&self, before: &Snapshot) -> Result<(TreeId, Vec<FileChange>)>;

    /// Keeps `before` under `refs/rituals/` if `after` has lost all the uncommitted work in one of
    /// its files, as `git checkout`, `stash` or `clean` would have it.
    async fn rescue(&self, before: &Snapshot, after: &TreeId) -> Result<Option<Rescued>>;

    /// Copies the ignored files that no tool would make again. Drop the result when the call ends.
    async fn save_ignored(&self) -> Result<Held>;

    /// What is lost of the files that were saved for calls which have ended, or were killed.
    fn lost_ignored(&self) -> Result<Vec<LostFiles>>;

    /// Keeps the change from `before` to `after` under `refs/rituals/`, and then takes it out of
    /// the files. Gives the command that shows it.
    async fn undo(&self, before: &Snapshot, after: &TreeId) -> Result<String>;
}

/// Watches what git would run or obey in the checkout's own git folder, which a sandbox that lets
/// the files be written cannot shield.
pub trait GitDirWatch: Send + Sync {
    /// Notes how things stand. The note outlives a crash.
    fn snapshot(&self, cast: &CastId) -> Result<()>;

    /// Sets aside whatever has changed since, and says what it did.
    fn revert_changes(&self, cast: &CastId) -> Result<Vec<String>>;

    fn release(&self, cast: &CastId);
}
