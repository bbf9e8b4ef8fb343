//! The port to the user's repository.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{clock::Timestamp, failure::Result, id::text_id};

text_id! {
    /// A full commit hash.
    CommitId
}

impl CommitId {
    /// The first eight digits.
    pub fn short(&self) -> &str {
        self.0.get(..8).unwrap_or(&self.0)
    }
}

text_id! {
    /// A full tree hash.
    TreeId
}

text_id! {
    /// A branch's name, without `refs/heads/`. Anybody may have chosen it.
    Branch
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    pub name: String,
    /// As configured, before `insteadOf`. It may hold a password: never show it.
    pub url: String,
    /// After `insteadOf`.
    pub resolved_url: String,
    /// After `pushurl` and `pushInsteadOf`.
    #[serde(default)]
    pub push_url: String,
    /// What `gh repo set-default` has stored: `base` for this remote, or an `owner/name`.
    #[serde(default)]
    pub gh_resolved: Option<String>,
}

/// Where a branch is published.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    /// The branch in the user's own repository.
    Local,
    Remote(String),
}

/// A merge that was worked out with no checkout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    /// With conflict markers, if there are conflicts.
    pub tree: TreeId,
    pub conflicts: Vec<String>,
    /// What git says about the conflicts.
    pub messages: String,
}

/// A file that both sides of a merge have changed, and that has a merge driver of the user's.
#[derive(Clone, Debug, PartialEq)]
pub struct DriverMerge {
    pub path: String,
    /// As in `merge.NAME.driver`, with its placeholders.
    pub command: String,
    /// The ids of the ancestor's version, if it has one, of ours and of theirs.
    pub ancestor: Option<String>,
    pub ours: String,
    pub theirs: String,
}

/// A commit, with what tells whether another is a rewritten copy of it.
#[derive(Clone, Debug, PartialEq)]
pub struct HistoryCommit {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
    /// The author's address.
    pub author: String,
    pub authored: Timestamp,
    pub committed: Timestamp,
    pub subject: String,
    /// Empty for a merge.
    pub files: Vec<TouchedFile>,
}

impl HistoryCommit {
    pub fn is_merge(&self) -> bool {
        self.parents.len() > 1
    }
}

/// A file that a commit changes. Two versions are equal if their strings are.
#[derive(Clone, Debug, PartialEq)]
pub struct TouchedFile {
    pub path: String,
    pub before: String,
    pub after: String,
}

impl TouchedFile {
    pub fn is_new(&self) -> bool {
        self.before.starts_with("000000 ")
    }
}

/// One file that differs between two trees.
#[derive(Clone, Debug, PartialEq)]
pub struct FileChange {
    pub path: String,
    pub before: Option<Content>,
    pub after: Option<Content>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Text(String),
    /// Text that is not UTF-8. Its other bytes are replaced, so it must not be written back.
    Lossy(String),
    /// Binary, a submodule, or over [`Content::TEXT_LIMIT`].
    Opaque {
        bytes: u64,
    },
}

impl Content {
    pub const TEXT_LIMIT: u64 = 16 * 1024 * 1024;

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Lossy(text) => Some(text),
            Self::Opaque { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewCommit {
    pub tree: TreeId,
    pub parents: Vec<CommitId>,
    pub message: String,
    /// A draft is kept under `refs/rituals/` and never pushed, so it is not signed.
    pub draft: bool,
}

/// What came of a push.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[warn(missing_docs)]
pub enum Pushed {
    /// The branch holds the commit, now or from an earlier try.
    Arrived,
    /// The branch was no longer where it was surveyed, and was left alone.
    HeadMoved,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LoggedCommit {
    pub id: CommitId,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LocalBranch {
    pub head: CommitId,
    /// The user's worktree that has it checked out.
    pub worktree: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hook {
    PreCommit,
    PreMergeCommit,
    PrepareCommitMsg,
    CommitMsg,
    PrePush,
}

impl Hook {
    pub const ALL: [Self; 5] = [
        Self::PreCommit,
        Self::PreMergeCommit,
        Self::PrepareCommitMsg,
        Self::CommitMsg,
        Self::PrePush,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::PreCommit => "pre-commit",
            Self::PreMergeCommit => "pre-merge-commit",
            Self::PrepareCommitMsg => "prepare-commit-msg",
            Self::CommitMsg => "commit-msg",
            Self::PrePush => "pre-push",
        }
    }
}

/// None of these runs a hook or a merge driver. Only `push`, `rewind`, `replace` and `start_branch`
/// move a branch.
#[async_trait]
pub trait Scm: Send + Sync {
    /// Where the repository is. It is the same from each of its worktrees.
    fn location(&self) -> &Path;
    async fn remotes(&self) -> Result<Vec<Remote>>;
    async fn current_branch(&self) -> Result<Option<Branch>>;
    async fn local_branch(&self, branch: &Branch) -> Result<Option<LocalBranch>>;
    /// Whether no tracked file has uncommitted changes, and no merge or rebase is open.
    async fn is_clean(&self, worktree: &Path) -> Result<bool>;
    /// The hooks that a commit and a push from the user's checkout would run.
    async fn hooks(&self) -> Result<Vec<Hook>>;

    /// Fetches those of `commits` that are missing, in one go, and moves no ref. Returns those
    /// that the remote does not have.
    async fn fetch(&self, remote: &str, commits: &[CommitId]) -> Result<Vec<CommitId>>;
    /// In a shallow clone, fetches history until each pair of commits is joined. Otherwise nothing.
    async fn deepen(&self, remote: &str, pairs: &[[CommitId; 2]]) -> Result<()>;
    /// The commit that git knows by this name, which anybody may have typed.
    async fn commit_named(&self, name: &str) -> Result<Option<CommitId>>;
    /// As the commit records them, even if a shallow clone lacks them.
    async fn parents(&self, commit: &CommitId) -> Result<Vec<CommitId>>;
    async fn message(&self, commit: &CommitId) -> Result<String>;
    /// The newest `limit` commits of `head` that `other` lacks, newest first, without merges.
    async fn log(
        &self,
        head: &CommitId,
        other: Option<&CommitId>,
        limit: usize,
    ) -> Result<Vec<LoggedCommit>>;
    /// The newest `limit` commits of `head` that none of `others` has, each after its parents.
    /// Unless `paths` is empty, commits that touch none of them may be left out.
    async fn history(
        &self,
        head: &CommitId,
        others: &[CommitId],
        paths: &[String],
        limit: usize,
    ) -> Result<Vec<HistoryCommit>>;
    /// The commits of `head` at which `branch` has been, here or on a remote, as far as this clone saw.
    async fn earlier_fork_points(&self, branch: &Branch, head: &CommitId) -> Result<Vec<CommitId>>;
    /// The heads of the local and remote branches that have `commit`, the newest first.
    async fn heads_containing(&self, commit: &CommitId) -> Result<Vec<CommitId>>;
    /// The user, as a commit names them: `Name <address>`.
    async fn identity(&self) -> Result<String>;
    async fn commit_time(&self, commit: &CommitId) -> Result<Timestamp>;
    async fn empty_tree(&self) -> Result<TreeId>;
    async fn tree_of(&self, commit: &CommitId) -> Result<TreeId>;
    /// The text of each of `paths` in `commit`, following links that stay inside it.
    async fn files(&self, commit: &CommitId, paths: &[&str]) -> Result<Vec<Option<String>>>;
    async fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<Option<CommitId>>;
    /// By the attributes of `ours`. A file that has a merge driver is merged as text.
    async fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merge>;
    /// As a forge merges, which heeds no attribute such as `merge=union`.
    async fn merge_plainly(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merge>;
    /// The files that `git merge` would hand to the user's merge drivers.
    async fn driver_merges(&self, ours: &CommitId, theirs: &CommitId) -> Result<Vec<DriverMerge>>;
    /// As `git range-diff` prints it. Each range is a commit to leave out, and a head.
    async fn range_diff(&self, old: &[CommitId; 2], new: &[CommitId; 2]) -> Result<String>;
    async fn changed_paths(&self, from: &TreeId, to: &TreeId) -> Result<Vec<String>>;
    /// As `git diff` prints it. Unless `only` is empty, for those files and folders alone.
    async fn diff(&self, from: &TreeId, to: &TreeId, only: &[String]) -> Result<String>;
    /// The contents, before and after, of each of `paths` that differs.
    async fn changes(
        &self,
        from: &TreeId,
        to: &TreeId,
        paths: &[String],
    ) -> Result<Vec<FileChange>>;

    /// `ours` with the changes that lead from `before` to `theirs`, unless they conflict.
    async fn merge_texts(&self, ours: &str, before: &str, theirs: &str) -> Result<Option<String>>;
    /// `tree` with new text in files that it has, each given after its path.
    async fn with_texts(&self, tree: &TreeId, texts: &[(String, String)]) -> Result<TreeId>;
    /// `tree` with these files as `source` has them. One that `source` lacks stays as it is.
    async fn with_files(&self, tree: &TreeId, source: &TreeId, paths: &[String]) -> Result<TreeId>;
    /// The same, but one that `source` lacks is removed.
    async fn with_exact_files(
        &self,
        tree: &TreeId,
        source: &TreeId,
        paths: &[String],
    ) -> Result<TreeId>;

    /// Fails if the user has no identity, or cannot sign although commits are to be signed.
    async fn check_committing(&self) -> Result<()>;
    async fn signs_commits(&self) -> Result<bool>;
    /// Fails if a push would be refused for lack of access.
    async fn check_pushing(&self, to: &Destination, branch: &Branch, head: &CommitId)
    -> Result<()>;

    async fn commit(&self, commit: &NewCommit) -> Result<CommitId>;
    /// A commit that is never pushed, whose `parents` decide which ancestor a merge with it uses.
    /// The same arguments give the same commit.
    async fn stand_in(&self, tree: &TreeId, parents: &[CommitId]) -> Result<CommitId>;
    /// A commit with the author, the author's date and the message of `original`.
    async fn copy_commit(
        &self,
        original: &CommitId,
        tree: &TreeId,
        parent: &CommitId,
    ) -> Result<CommitId>;
    /// Moves `branch` to `commit`, only if the branch is still at `from`. Fails if `commit` is not
    /// a descendant of `from`.
    async fn push(
        &self,
        to: &Destination,
        branch: &Branch,
        from: &CommitId,
        commit: &CommitId,
    ) -> Result<Pushed>;

    /// Moves `branch` from `from` back to its ancestor `commit`, which drops the commits between.
    async fn rewind(
        &self,
        to: &Destination,
        branch: &Branch,
        from: &CommitId,
        commit: &CommitId,
    ) -> Result<Pushed>;

    /// Moves `branch` from `from` to any `commit`, which rewrites its history.
    async fn replace(
        &self,
        to: &Destination,
        branch: &Branch,
        from: &CommitId,
        commit: &CommitId,
    ) -> Result<Pushed>;

    /// Creates `branch` at `commit`. A branch that exists is left alone.
    async fn start_branch(
        &self,
        to: &Destination,
        branch: &Branch,
        commit: &CommitId,
    ) -> Result<Pushed>;

    /// Checks `commit` out in a new worktree of the user's, on no branch. Gives false, and changes
    /// nothing, if `folder` is a worktree already.
    async fn add_worktree(&self, folder: &Path, commit: &CommitId) -> Result<bool>;

    /// Points `refs/rituals/{name}` at `commit`.
    async fn keep(&self, name: &str, commit: &CommitId) -> Result<()>;
    /// The names and commits under `refs/rituals/{folder}/`.
    async fn kept(&self, folder: &str) -> Result<Vec<(String, CommitId)>>;
    async fn forget(&self, name: &str) -> Result<()>;

    /// The same as [`Self::kept`], on a remote.
    async fn kept_on(&self, remote: &str, folder: &str) -> Result<Vec<(String, CommitId)>>;
    /// Moves `refs/rituals/{name}` on a remote, only if it is still at `from`. `None` is no ref.
    async fn keep_on(
        &self,
        remote: &str,
        name: &str,
        from: Option<CommitId>,
        commit: Option<CommitId>,
    ) -> Result<Pushed>;
}
