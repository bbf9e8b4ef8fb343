//! The port to the place where pull requests live.

mod defuse;
mod discussion;
mod issue;
mod marker;
mod merging;
mod post;
mod protection;
mod ticket;
mod write;

use std::{collections::BTreeMap, fmt};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use self::{
    defuse::defuse_line,
    discussion::{
        Anchor, Author, Comment, CommentId, Discussion, Need, Place, Review, Side, Thread,
        ThreadId, Verdict,
    },
    issue::{Issue, IssueNumber, Issues, Label, Link, Subject},
    marker::{Marker, MarkerKey},
    merging::{MergeMethod, MergeRules, Obstacle, UpToDate},
    post::Post,
    protection::{CommitRules, Protection, TextRule, Unread},
    ticket::Ticket,
    write::{
        Inline, InlineComment, Lack, Layout, NewIssue, NewPull, NewReview, Opened, Posted,
        WriteResult,
    },
};
use crate::{
    clock::Timestamp,
    failure::{Failure, Result},
    id::text_id,
    scm::{Branch, CommitId, Destination},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    Github,
    Gitlab,
    Gitea,
    Local,
}

impl fmt::Display for ForgeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A pull request's number. It prints as `#7`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PullNumber(pub u64);

impl fmt::Display for PullNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// An open pull request. Whether it conflicts is for git to say, so that is not here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[warn(missing_docs)]
pub struct Pull {
    /// Its number.
    pub number: PullNumber,
    /// Anybody may have written it.
    pub title: String,
    /// Absent on the local forge.
    pub url: Option<String>,
    /// The user wrote it.
    pub mine: bool,
    /// Who wrote it. The local forge does not say.
    #[serde(default)]
    pub author: Author,
    /// When it last changed.
    pub updated: Timestamp,
    /// The branch that is to be merged.
    pub branch: Branch,
    /// Where that branch is.
    pub head: CommitId,
    /// The repository that has that branch.
    pub home: Home,
    /// The branch that it is to be merged into.
    pub base: Branch,
    /// Where the base branch is now, not where it was when the pull request last changed.
    pub base_head: CommitId,
    /// `branch` is the default branch of the repository that the pull request is made to. On the
    /// local forge, a release branch counts as one.
    pub from_default_branch: bool,
    /// The names of its labels.
    pub labels: Vec<String>,
    /// It is marked as not ready.
    pub draft: bool,
    /// A reviewer has approved it.
    pub approved: bool,
    /// It is set to merge by itself.
    pub auto_merge: bool,
    /// It waits in a merge queue.
    pub in_merge_queue: bool,
    /// The checks of `head` and of no other commit, superseded runs included.
    pub checks: Vec<Check>,
    #[doc(hidden)]
    #[serde(default)]
    pub protection: Protection,
}

impl Pull {
    /// Its number, if another author wrote it.
    #[doc(hidden)]
    pub fn number_if_foreign(&self) -> Option<PullNumber> {
        if self.mine { None } else { Some(self.number) }
    }

    /// Its base is `parent`'s branch. A fork's branch of the same name is another branch.
    pub fn is_stacked_on(&self, parent: &Self) -> bool {
        matches!(parent.home, Home::Here(_))
            && !parent.from_default_branch
            && parent.branch == self.base
    }
}

/// A branch of the repository itself, as it is now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BranchHead {
    pub branch: Branch,
    pub head: CommitId,
    /// With `required` unset.
    pub checks: Vec<Check>,
}

/// Where a pull request's branch lives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Home {
    /// In the repository that the pull request is made to.
    Here(Destination),
    Fork {
        repository: String,
        /// The user's git remote for it.
        remote: Option<String>,
        /// The user has write access to it, or its author lets maintainers push to the branch.
        may_push: bool,
    },
    /// In a fork or a branch that has been deleted.
    Gone,
}

text_id! {
    /// A job of the forge's own CI, or another check whose output the forge keeps.
    JobId
}

text_id! {
    /// The jobs that one trigger started together, as a workflow run.
    RunId
}

/// One result of CI on one commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[warn(missing_docs)]
pub struct Check {
    /// Its name on the forge.
    pub name: String,
    /// What makes it a different check from another of the same name: its workflow and trigger,
    /// or its app. The same on every commit.
    pub source: String,
    /// How it stands.
    pub state: CheckState,
    /// The base's rules demand it.
    pub required: bool,
    /// Of two with one name and source, the greater supersedes the other.
    pub sequence: u64,
    /// Its one-line title or description.
    pub summary: String,
    /// Where a person can read it.
    pub url: Option<String>,
    #[doc(hidden)]
    pub job: Option<JobId>,
    #[doc(hidden)]
    pub run: Option<RunId>,
    /// A schedule started it, so it is no verdict on its commit.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_scheduled: bool,
}

/// How a [`Check`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[warn(missing_docs)]
pub enum CheckState {
    /// Queued or running.
    Pending,
    /// It succeeded.
    Passed,
    /// Failed or timed out.
    Failed,
    /// Skipped or neutral.
    Skipped,
    /// Cancelled, stale, or cut short by its runner.
    Cancelled,
    /// It could not start, or it waits for a person's approval.
    NeedsPerson,
}

/// The user's open pull requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[warn(missing_docs)]
pub struct Pulls {
    /// Those that were read whole.
    pub read: Vec<Pull>,
    /// Those that could not be read whole. A partial read is never passed off as a whole one.
    pub unreadable: Vec<Unreadable>,
    /// There are more than [`Pulls::LIMIT`].
    pub truncated: bool,
}

impl Pulls {
    /// The most that are read.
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

/// A refused token or an unreachable host is a set-up failure, and its `cause` says which. A rate
/// limit is waited out. If it lasts too long, the failure is a pause.
///
/// Every write can be called again, after a crash or from another cast: it reads the forge first,
/// and writes only what is not there. If that read fails, nothing is written.
#[async_trait]
pub trait Forge: Send + Sync {
    /// The forge and the repository, for people: `github.com/owner/name`.
    fn name(&self) -> String;

    fn kind(&self) -> ForgeKind;

    /// The git remote that has every pull request's commits. `None` on the local forge, where
    /// the gate is the CI and pull requests have no checks.
    fn remote(&self) -> Option<&str>;

    /// The remote that takes the user's new branches. In a clone of their fork, that is the fork.
    fn push_remote(&self) -> Option<String> {
        self.remote().map(str::to_owned)
    }

    /// The repository that this one is a fork of, as `owner/name`.
    async fn parent(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// What this server cannot do. A write may find more, as where a repository turns a feature off.
    async fn lacks(&self) -> Result<Vec<Lack>>;

    /// The user's open pull requests: all, or only those whose head is `branch`.
    async fn my_pulls(&self, branch: Option<&Branch>) -> Result<Pulls>;

    /// Other people's open pull requests, if their author [is among](Author::is_among) `logins`.
    async fn pulls_by(&self, _logins: &[String]) -> Result<Pulls> {
        Ok(Pulls::default())
    }

    /// Text that changes whenever one of the user's open pull requests does, or anybody's, with its
    /// checks and its base. `None` if the forge cannot give that in one request.
    async fn fingerprint(&self, _of_everybody: bool) -> Result<Option<String>> {
        Ok(None)
    }

    /// `None` if there is no such open pull request.
    async fn pull(&self, number: PullNumber) -> Result<Option<Pull>>;

    /// With no name, the default branch. `None` if there is no such branch.
    async fn branch(&self, name: Option<&Branch>) -> Result<Option<BranchHead>>;

    /// How pull requests may be merged into `base`. A forge with no such rules allows everything.
    async fn merge_rules(&self, _base: &Branch) -> Result<MergeRules> {
        Ok(MergeRules::default())
    }

    /// What new commits on `branch` must be like, to be pushed and then merged into `base`. With
    /// no `branch`, it is in another repository. Rules that this account may not read are left out.
    async fn commit_rules(&self, _branch: Option<&Branch>, _base: &Branch) -> Result<CommitRules> {
        Ok(CommitRules::default())
    }

    /// What the forge's own trial merge holds against these pull requests, if it makes one. The
    /// answer may take seconds, so ask only about those that git finds clean.
    async fn obstacles(&self, _pulls: &[PullNumber]) -> Result<BTreeMap<PullNumber, Obstacle>> {
        Ok(BTreeMap::new())
    }

    /// The pull requests that were merged lately: the commit that each became, and its last head.
    /// The forge keeps that head after its branch is deleted.
    async fn merged_heads(&self) -> Result<BTreeMap<CommitId, CommitId>> {
        Ok(BTreeMap::new())
    }

    /// Opens none if one from that branch to that base is open, or has ever had the marker.
    async fn open_pull(&self, pull: &NewPull) -> Result<Opened<PullNumber>>;

    /// The checks of commits, with `required` unset. One that the forge does not know has none.
    async fn checks(&self, commits: &[CommitId]) -> Result<BTreeMap<CommitId, Vec<Check>>>;

    /// The log of a check of `head`, or `None` if it is empty or kept elsewhere. It fails if the
    /// log is withheld or has expired. Of a log over [`LOG_LIMIT`], the start and the end.
    async fn log(&self, head: &CommitId, check: &Check) -> Result<Option<String>>;

    /// Runs a failed check of `head` again, at most once per commit however often this is called.
    async fn rerun(&self, head: &CommitId, check: &Check) -> Result<Rerun>;

    /// One result for each pull request, so that an unreadable one does not fail the others.
    async fn discussions(&self, pulls: &[PullNumber]) -> Result<Vec<Result<Discussion>>>;

    async fn discussion(&self, pull: PullNumber) -> Result<Discussion> {
        let read = self.discussions(&[pull]).await?.pop();
        read.unwrap_or_else(|| Err(Failure::failed("the forge gave nothing")))
            .map_err(|failure| failure.during(format!("cannot read the discussion of {pull}")))
    }

    /// Reviews `pull.head`, in one submission. A finding that cannot be anchored goes in the body.
    async fn submit_review(&self, pull: &Pull, review: &NewReview) -> Result<Posted>;

    /// Answers `thread` as it was read, once. A summary is answered with a plain comment.
    async fn reply(&self, pull: PullNumber, thread: &Thread, post: &Post) -> Result<Posted>;

    /// Resolves a thread. A summary needs no write, since the reply resolves it.
    async fn resolve(&self, pull: PullNumber, thread: &Thread) -> Result<WriteResult>;

    /// Makes the user's plain comment with this marker say `post`, by editing or by posting it.
    async fn comment(&self, pull: PullNumber, marker: &Marker, post: &Post) -> Result<Posted>;

    /// The labels that can be put on this repository's issues and pull requests.
    async fn labels(&self) -> Result<Vec<Label>>;

    /// Creates the label, or gives it this colour and description.
    async fn put_label(&self, label: &Label) -> Result<WriteResult>;

    /// Creates those that do not exist, and leaves the others as they are.
    async fn add_labels(&self, subject: Subject, labels: &[Label]) -> Result<WriteResult>;

    async fn remove_label(&self, subject: Subject, name: &str) -> Result<WriteResult>;

    /// An issue or a pull request by anybody, open or closed. `None` if there is none.
    async fn ticket(&self, subject: Subject) -> Result<Option<Ticket>>;

    async fn my_issues(&self) -> Result<Issues>;

    /// The user's own issue with this marker, open or closed, however many there are.
    async fn issue_marked(&self, marker: &Marker) -> Result<Option<Opened<IssueNumber>>>;

    /// Opens none if [`Self::issue_marked`] finds one.
    async fn open_issue(&self, issue: &NewIssue) -> Result<Opened<IssueNumber>>;

    /// The parts or the blockers of `issue` that are in this repository, open or closed.
    async fn linked(&self, issue: IssueNumber, link: Link) -> Result<Vec<IssueNumber>>;

    /// Makes `other` a part or a blocker of `issue`.
    async fn link(&self, issue: IssueNumber, link: Link, other: IssueNumber)
    -> Result<WriteResult>;
}

/// The most bytes of a log that are read.
pub const LOG_LIMIT: usize = 64 * 1024 * 1024;
