//! What a forge demands of a pull request before it merges it, apart from checks and reviews.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeMethod {
    MergeCommit,
    Squash,
    /// The forge applies the commits to the base one by one, and leaves out merge commits.
    Rebase,
    FastForward,
}

/// Whether a branch must have the newest commit of its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpToDate {
    Optional,
    Required,
    /// The base is protected, and the forge does not show this user how.
    Hidden,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MergeRules {
    pub methods: Vec<MergeMethod>,
    /// The base takes no merge commit, whatever `methods` says.
    pub linear_history: bool,
    pub up_to_date: UpToDate,
}

impl Default for MergeRules {
    fn default() -> Self {
        Self {
            methods: vec![MergeMethod::MergeCommit, MergeMethod::Squash, MergeMethod::Rebase],
            linear_history: false,
            up_to_date: UpToDate::Optional,
        }
    }
}

/// Why a forge says that it cannot merge a pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    Conflict,
    Behind,
    /// The forge is still working it out.
    Undecided,
}
