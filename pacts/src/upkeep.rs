//! What `doctor`, `log` and `clean` look at.

use std::path::PathBuf;

use async_trait::async_trait;
use serde::Serialize;
use serde_json::Value;

use crate::{
    event::Table,
    failure::Result,
    heal::{PullRecord, RecordKey},
    journal::{CallRecord, CastRecord},
    scm::CommitId,
    services::Services,
};

/// A key of the config, as it takes effect.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Setting {
    pub key: String,
    /// Null if it is not set.
    pub value: Value,
    /// A file and a line, or `default`, `detected` or `environment`.
    pub origin: String,
}

impl Setting {
    pub const DEFAULT_ORIGIN: &str = "default";

    pub fn is_default(&self) -> bool {
        self.origin == Self::DEFAULT_ORIGIN
    }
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

/// The unpushed work in one repository, which `clean` drops.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UnpushedWork {
    /// Names under `refs/rituals/`, each with its commit.
    pub refs: Vec<(String, CommitId)>,
    /// The records that name such work, with all else taken out of them.
    pub records: Vec<(RecordKey, PullRecord)>,
    /// The checkouts that share these refs.
    pub checkouts: Vec<PathBuf>,
}

/// The rules and the wording of `clean` and `log`.
#[async_trait(?Send)]
pub trait UpkeepRules {
    /// `checkouts` are those of this repository that records name. Other clones have their own refs.
    async fn unpushed_work(
        &self,
        services: &dyn Services,
        records: Vec<(RecordKey, PullRecord)>,
        checkouts: &[PathBuf],
    ) -> Result<UnpushedWork>;

    /// A sentence for each pull request whose held work is among `work`.
    fn held_work_warnings(&self, work: &UnpushedWork) -> Vec<String>;

    /// Removes the refs, and all that would bring their work back. Rejections stay.
    async fn drop_work(&self, services: &dyn Services, work: &UnpushedWork) -> Result<()>;

    /// How the pull requests of a finished heal stood, as in `2 healed, 1 blocked`.
    fn outcomes(&self, cast: &CastRecord) -> Option<String>;

    /// `log --stats`, as a table and as JSON.
    fn stats(&self, records: &[(RecordKey, PullRecord)]) -> (Table, Value);

    /// What a cast came to. `calls` are its own and those of its children.
    fn summary(&self, cast: &CastRecord, is_plan: bool, calls: &[CallRecord]) -> Table;
}
