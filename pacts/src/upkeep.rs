//! What `doctor` and `clean` look at.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use crate::failure::Result;

/// A key of the config, as it takes effect.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Setting {
    pub key: String,
    /// Null if it is not set.
    pub value: Value,
    /// A file and a line, or `default`, `detected` or `environment`.
    pub origin: String,
}

/// A worktree, or the caches.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stored {
    pub folder: PathBuf,
    pub bytes: u64,
}

/// The pooled worktrees of one repository and the caches of one checkout, seen from outside any cast.
pub trait DiskUsage {
    fn list(&self) -> Result<Vec<Stored>>;

    /// What confined programs have downloaded and built, if there is any.
    fn caches(&self) -> Option<Stored>;

    /// False if a cast is using it, in which case it stays.
    fn remove(&self, stored: &Stored) -> Result<bool>;
}
