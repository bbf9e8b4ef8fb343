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

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Worktree {
    pub folder: PathBuf,
    pub bytes: u64,
}

/// The pooled worktrees of one repository, seen from outside any cast.
pub trait Stock {
    fn list(&self) -> Result<Vec<Worktree>>;

    /// False if a cast is using it, in which case it stays.
    fn remove(&self, worktree: &Worktree) -> Result<bool>;
}
