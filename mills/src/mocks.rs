//! Mocks of the ports, for this crate's tests.

use std::{collections::BTreeMap, path::Path};

use async_trait::async_trait;
use futures_util::FutureExt;
use mockall::mock;
use pacts::{clock::Timestamp, failure::Result, forge::*, scm::*};

/// Runs a rule to its end. A mock answers at once, so nothing is ever waited for.
pub fn block_on<T>(rule: impl Future<Output = T>) -> T {
    rule.now_or_never().expect("the rule waits for something that is not a mock")
}

mock! {
    pub Scm {}

    #[async_trait]
    impl Scm for Scm {
        fn location(&self) -> &Path;
        async fn remotes(&self) -> Result<Vec<Remote>>;
        async fn current_branch(&self) -> Result<Option<Branch>>;
        async fn local_branch(&self, branch: &Branch) -> Result<Option<LocalBranch>>;
        async fn is_clean(&self, worktree: &Path) -> Result<bool>;
        async fn hooks(&self) -> Result<Vec<Hook>>;
        async fn fetch(&self, remote: &str, commits: &[CommitId]) -> Result<Vec<CommitId>>;
        async fn commit_named(&self, name: &str) -> Result<Option<CommitId>>;
        async fn parents(&self, commit: &CommitId) -> Result<Vec<CommitId>>;
        async fn message(&self, commit: &CommitId) -> Result<String>;
        async fn log<'a, 'b, 'c>(&'a self, head: &'b CommitId, other: Option<&'c CommitId>, limit: usize) -> Result<Vec<LoggedCommit>>;
        async fn identity(&self) -> Result<String>;
        async fn rewind(&self, to: &Destination, branch: &Branch, from: &CommitId, commit: &CommitId) -> Result<Pushed>;
        async fn commit_time(&self, commit: &CommitId) -> Result<Timestamp>;
        async fn add_worktree(&self, folder: &Path, commit: &CommitId) -> Result<bool>;
        async fn empty_tree(&self) -> Result<TreeId>;
        async fn tree_of(&self, commit: &CommitId) -> Result<TreeId>;
        async fn files<'a, 'b, 'c, 'd>(&'a self, commit: &'b CommitId, paths: &'c [&'d str]) -> Result<Vec<Option<String>>>;
        async fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<Option<CommitId>>;
        async fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merge>;
        async fn changed_paths(&self, from: &TreeId, to: &TreeId) -> Result<Vec<String>>;
        async fn diff(&self, from: &TreeId, to: &TreeId, only: &[String]) -> Result<String>;
        async fn changes(&self, from: &TreeId, to: &TreeId, paths: &[String]) -> Result<Vec<FileChange>>;
        async fn merge_texts(&self, ours: &str, before: &str, theirs: &str) -> Result<Option<String>>;
        async fn with_texts(&self, tree: &TreeId, texts: &[(String, String)]) -> Result<TreeId>;
        async fn with_files(&self, tree: &TreeId, source: &TreeId, paths: &[String]) -> Result<TreeId>;
        async fn with_exact_files(&self, tree: &TreeId, source: &TreeId, paths: &[String]) -> Result<TreeId>;
        async fn deepen(&self, remote: &str, pairs: &[[CommitId; 2]]) -> Result<()>;
        async fn history(&self, head: &CommitId, others: &[CommitId], paths: &[String], limit: usize) -> Result<Vec<HistoryCommit>>;
        async fn earlier_fork_points(&self, branch: &Branch, head: &CommitId) -> Result<Vec<CommitId>>;
        async fn heads_containing(&self, commit: &CommitId) -> Result<Vec<CommitId>>;
        async fn merge_plainly(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merge>;
        async fn driver_merges(&self, ours: &CommitId, theirs: &CommitId) -> Result<Vec<DriverMerge>>;
        async fn range_diff(&self, old: &[CommitId; 2], new: &[CommitId; 2]) -> Result<String>;
        async fn stand_in(&self, tree: &TreeId, parents: &[CommitId]) -> Result<CommitId>;
        async fn copy_commit(&self, original: &CommitId, tree: &TreeId, parent: &CommitId) -> Result<CommitId>;
        async fn replace(&self, to: &Destination, branch: &Branch, from: &CommitId, commit: &CommitId) -> Result<Pushed>;
        async fn signs_commits(&self) -> Result<bool>;
        async fn check_committing(&self) -> Result<()>;
        async fn check_pushing(&self, to: &Destination, branch: &Branch, head: &CommitId) -> Result<()>;
        async fn commit(&self, commit: &NewCommit) -> Result<CommitId>;
        async fn push(&self, to: &Destination, branch: &Branch, from: &CommitId, commit: &CommitId) -> Result<Pushed>;
        async fn start_branch(&self, to: &Destination, branch: &Branch, commit: &CommitId) -> Result<Pushed>;
        async fn keep(&self, name: &str, commit: &CommitId) -> Result<()>;
        async fn kept(&self, folder: &str) -> Result<Vec<(String, CommitId)>>;
        async fn forget(&self, name: &str) -> Result<()>;
        async fn kept_on(&self, remote: &str, folder: &str) -> Result<Vec<(String, CommitId)>>;
        async fn keep_on(
            &self, remote: &str, name: &str, from: Option<CommitId>, commit: Option<CommitId>,
        ) -> Result<Pushed>;
    }
}

mock! {
    pub Forge {}

    #[async_trait]
    impl Forge for Forge {
        fn name(&self) -> String;
        fn kind(&self) -> ForgeKind;
        fn remote(&self) -> Option<&'static str>;
        async fn lacks(&self) -> Result<Vec<Lack>>;
        async fn my_pulls<'a, 'b>(&'a self, branch: Option<&'b Branch>) -> Result<Pulls>;
        async fn pull(&self, number: PullNumber) -> Result<Option<Pull>>;
        async fn branch<'a, 'b>(&'a self, name: Option<&'b Branch>) -> Result<Option<BranchHead>>;
        async fn merge_rules(&self, base: &Branch) -> Result<MergeRules>;
        async fn obstacles(&self, pulls: &[PullNumber]) -> Result<BTreeMap<PullNumber, Obstacle>>;
        async fn open_pull(&self, pull: &NewPull) -> Result<Opened<PullNumber>>;
        async fn checks(&self, commits: &[CommitId]) -> Result<BTreeMap<CommitId, Vec<Check>>>;
        async fn log(&self, head: &CommitId, check: &Check) -> Result<Option<String>>;
        async fn rerun(&self, head: &CommitId, check: &Check) -> Result<Rerun>;
        async fn discussions(&self, pulls: &[PullNumber]) -> Result<Vec<Result<Discussion>>>;
        async fn submit_review(&self, pull: &Pull, review: &NewReview) -> Result<Posted>;
        async fn reply(&self, pull: PullNumber, thread: &Thread, post: &Post) -> Result<Posted>;
        async fn resolve(&self, pull: PullNumber, thread: &Thread) -> Result<WriteResult>;
        async fn comment(&self, pull: PullNumber, marker: &Marker, post: &Post) -> Result<Posted>;
        async fn labels(&self) -> Result<Vec<Label>>;
        async fn put_label(&self, label: &Label) -> Result<WriteResult>;
        async fn add_labels(&self, subject: Subject, labels: &[Label]) -> Result<WriteResult>;
        async fn remove_label(&self, subject: Subject, name: &str) -> Result<WriteResult>;
        async fn ticket(&self, subject: Subject) -> Result<Option<Ticket>>;
        async fn my_issues(&self) -> Result<Issues>;
        async fn issue_marked(&self, marker: &Marker) -> Result<Option<Opened<IssueNumber>>>;
        async fn open_issue(&self, issue: &NewIssue) -> Result<Opened<IssueNumber>>;
        async fn linked(&self, issue: IssueNumber, link: Link) -> Result<Vec<IssueNumber>>;
        async fn link(&self, issue: IssueNumber, link: Link, other: IssueNumber) -> Result<WriteResult>;
    }
}
