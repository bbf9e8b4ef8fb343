//! The port to the place where pull requests live.

use std::{collections::BTreeMap, fmt};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{
    clock::Timestamp,
    failure::Result,
    id::text_id,
    scm::{Branch, CommitId, Destination},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    Github,
    Gitea,
    Local,
}

impl fmt::Display for ForgeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Github => "github",
            Self::Gitea => "gitea",
            Self::Local => "local",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PullNumber(pub u64);

impl fmt::Display for PullNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// An open pull request. Whether it conflicts is for git to say, so that is not here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pull {
    pub number: PullNumber,
    pub title: String,
    /// Absent on the local forge.
    pub url: Option<String>,
    /// The user wrote it.
    pub mine: bool,
    pub updated: Timestamp,
    pub branch: Branch,
    pub head: CommitId,
    pub home: Home,
    pub base: Branch,
    /// Where the base branch is now, not where it was when the pull request last changed.
    pub base_head: CommitId,
    /// `branch` is the default branch of the repository that the pull request is made to.
    pub from_default_branch: bool,
    pub labels: Vec<String>,
    pub draft: bool,
    pub approved: bool,
    pub auto_merge: bool,
    pub in_merge_queue: bool,
    /// Those of `head` and of no other commit, superseded runs included.
    pub checks: Vec<Check>,
}

/// Where a pull request's branch lives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Home {
    /// In the repository that the pull request is made to.
    Here(Destination),
    /// In a fork, with the user's git remote for that fork if there is one.
    Fork { repository: String, remote: Option<String> },
    /// In a fork or a branch that has been deleted.
    Gone,
}

text_id! {
    /// A job of the forge's own CI.
    JobId
}

text_id! {
    /// The jobs that one trigger started together, as a workflow run.
    RunId
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    /// What makes it a different check from another of the same name: its workflow and trigger,
    /// or its app. The same on every commit.
    pub source: String,
    pub state: CheckState,
    /// The base's rules demand it.
    pub required: bool,
    /// Of two with one name and source, the greater supersedes the other.
    pub sequence: u64,
    /// Its one-line title or description.
    pub summary: String,
    pub url: Option<String>,
    pub job: Option<JobId>,
    pub run: Option<RunId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Pending,
    Passed,
    /// Failed or timed out.
    Failed,
    /// Skipped or neutral.
    Skipped,
    /// Cancelled or stale.
    Cancelled,
    /// It could not start, or it waits for a person's approval.
    NeedsPerson,
}

/// The user's open pull requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pulls {
    pub read: Vec<Pull>,
    /// Those that could not be read whole. A partial read is never passed off as a whole one.
    pub unreadable: Vec<Unreadable>,
    /// There are more than [`Pulls::LIMIT`].
    pub truncated: bool,
}

impl Pulls {
    pub const LIMIT: usize = 1000;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unreadable {
    pub number: PullNumber,
    pub branch: Branch,
    pub url: Option<String>,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rerun {
    Started,
    /// Other jobs of its run are still going, and it cannot start again before they end.
    NotYet,
    /// It has had a second run on this commit already.
    Spent,
    /// The forge cannot run this check again.
    Unsupported,
}

/// A refused token or an unreachable host is a set-up failure. A rate limit is waited out, and
/// one that lasts too long is a paused failure.
#[async_trait]
pub trait Forge: Send + Sync {
    /// The forge and the repository, for people: `github.com/owner/name`.
    fn name(&self) -> String;

    /// The git remote that has every pull request's commits. `None` on the local forge, where
    /// the gate is the CI and pull requests have no checks.
    fn remote(&self) -> Option<&str>;

    /// All of them, or only those whose head is `branch`.
    async fn my_pulls(&self, branch: Option<&Branch>) -> Result<Pulls>;

    /// `None` if there is no such open pull request.
    async fn pull(&self, number: PullNumber) -> Result<Option<Pull>>;

    /// The checks of commits, with `required` unset. One that the forge does not know has none.
    async fn checks(&self, commits: &[CommitId]) -> Result<BTreeMap<CommitId, Vec<Check>>>;

    /// The log of a check of `head`, or `None` if it is empty, withheld or kept elsewhere. Of a
    /// log over [`LOG_LIMIT`], the start and the end.
    async fn log(&self, head: &CommitId, check: &Check) -> Result<Option<String>>;

    /// Runs a failed check of `head` again, at most once per commit however often this is called.
    async fn rerun(&self, head: &CommitId, check: &Check) -> Result<Rerun>;
}

/// In bytes.
pub const LOG_LIMIT: usize = 8 * 1024 * 1024;
