//! What is known of one pull request between casts. It follows the pull request, and not its head.
//!
//! Records are stored, so a field that is added needs a default.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Tally, Tries};
use crate::{
    agent::{AgentKind, SavedConversation},
    failure::Result,
    forge::{ForgeKind, PullNumber},
    journal::CastId,
    land::{Gate, ObjectionKey, Symptom},
    scm::{Branch, CommitId},
};

/// Names one record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordKey {
    /// The forge's name, so that all clones share a record. On the local forge, the repository's folder.
    pub repository: String,
    /// `None` for the base.
    pub number: Option<PullNumber>,
}

/// The port to the records. Unlike the memory, a record never expires, and one that cannot be read
/// or written is an error. No confined program can reach them.
pub trait Records: Send + Sync {
    /// An empty record if there is none.
    fn read(&self, key: &RecordKey) -> Result<PullRecord>;

    /// Changes the record in one step, so that casts side by side lose none of each other's changes.
    fn update(&self, key: &RecordKey, change: &mut dyn FnMut(&mut PullRecord)) -> Result<()>;

    /// The records of one repository, or of all. One that cannot be read spoils no other.
    fn list(&self, repository: Option<&str>) -> Result<Vec<Result<(RecordKey, PullRecord)>>>;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRecord {
    /// Green commits that are not pushed.
    pub kept: Option<KeptCommits>,
    /// The latest pushes, oldest first.
    pub pushes: Vec<HealPush>,
    /// The head on which `pushes` were last looked for. A survey looks again once it has moved.
    pub checked_head: Option<CommitId>,
    /// The commits to which the user has said no, oldest first.
    pub rejections: Vec<Rejection>,
    pub hint: Option<Hint>,
    /// The `--hint` of the last heal that had one.
    pub last_flag_hint: Option<String>,
    pub question: Option<OpenQuestion>,
    pub refused_push: Option<RefusedPush>,
    /// The agent's closing reply on the last change that was given up.
    pub last_reply: Option<String>,
    /// The latest work that is not pushed, green or not. `rituals take` opens it.
    pub attempt: Option<KeptAttempt>,
    /// Present while the pull request waits for the user.
    pub inbox: Option<InboxEntry>,
    /// Absent once the pull request is known to be closed.
    pub last_cast: Option<LastCast>,
    pub tries: Tries,
    /// The series of `--every` from whose plan the user has left it out.
    pub left_out_by: Option<CastId>,
    /// The agent that was called last.
    pub last_agent: Option<AgentKind>,
    pub tallies: Vec<Tally>,
    /// The copy on the remote that this record last agreed with.
    pub shared: Option<CommitId>,
}

/// A push that the forge would not take. Its work is not paid for again on the same head.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RefusedPush {
    pub head: CommitId,
    pub why: String,
}

/// Where the pull request was last healed, so that a later command can reach it from anywhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastCast {
    pub root: PathBuf,
    /// The cast's `--forge`.
    pub forge_flag: Option<ForgeKind>,
    pub branch: Branch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeptCommits {
    /// Their name under `refs/rituals/`.
    pub name: String,
    /// The checkout whose repository has that ref.
    pub root: PathBuf,
    /// The base that they were made for.
    pub base: Branch,
    /// Oldest first. The first one's parent is the head that they were made on.
    pub commits: Vec<HealCommit>,
    /// Why they wait for the user. With none, the next cast pushes them.
    pub holds: Vec<Hold>,
    /// The record is written before the ref. This is present in between, so that a ref which a
    /// killed cast never wrote is not taken for one that the user has deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unwritten_ref: Option<UnwrittenRef>,
}

impl KeptCommits {
    pub fn rebase(&self) -> Option<KeptRebase> {
        KeptRebase::among(&self.commits)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnwrittenRef {
    /// The name of the ref whose place it takes.
    pub replaces: Option<String>,
}

/// One commit that a heal has made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HealCommit {
    pub id: CommitId,
    pub parent: CommitId,
    /// The commit of the base that it merges in, if it is a merge.
    pub merges: Option<CommitId>,
    /// It stands for a whole rebase of `parent` onto `merges`, and `id` is the last new commit.
    #[serde(default)]
    pub is_rebase: bool,
    /// Where the branch's own commits began, if that is not its merge base with `merges`.
    #[serde(default)]
    pub fork_point: Option<CommitId>,
    pub by_agent: bool,
    /// Its message, as it was given to the project's hooks.
    pub message: String,
    pub is_signed_off: bool,
    /// The agent's account of what it did.
    pub account: String,
    /// What it was made for.
    pub problem: Problem,
    /// The commands that passed on it. None did on a merge whose repair is the next commit.
    pub gates: Vec<Gate>,
    /// The guard's objections to it that the user has overruled.
    pub accepted: Vec<ObjectionKey>,
    /// The red checks that it was made for.
    #[serde(default)]
    pub checks: Vec<String>,
    #[serde(default)]
    pub proofs: Vec<Proof>,
}

/// A command that was seen to fail, and then to pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub gate: Gate,
    /// How it had failed.
    pub symptom: Symptom,
}

/// What a change set out to cure. It is the same on any head that has the same trouble.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Problem {
    /// A digest of each conflict.
    pub conflicts: Vec<String>,
    /// The base had to be merged in, with no conflict.
    pub clean_merge: bool,
    /// The failure that was seen here.
    pub failure: Option<Symptom>,
    /// What CI's logs showed, if nothing failed here.
    pub ci_failures: Vec<Symptom>,
    /// A digest of each review thread.
    pub threads: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HealPush {
    /// Oldest first.
    pub commits: Vec<HealCommit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub commit: HealCommit,
    pub how: RejectedBy,
    /// The user has since given a hint or `--retry`, so the problem may be worked on again.
    pub is_lifted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RejectedBy {
    /// `rituals reject`, or the same answer at a terminal.
    Reject,
    /// `rituals undo`.
    Undo,
    /// A later commit takes its change back.
    Revert,
    /// A reset or a force-push has removed it from the branch.
    Removal,
}

/// The user's own words for the agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hint {
    pub text: String,
    pub state: HintState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HintState {
    /// No cast has acted on it yet, so what was given up is tried again.
    New,
    /// It has been tried, and agents still get it.
    Tried,
    /// The work that followed it has been pushed or rejected.
    Done,
}

/// What an agent has asked. No repair is tried until the user gives a hint or moves the branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenQuestion {
    pub text: String,
    /// The commit on which the agent worked.
    pub head: CommitId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeptAttempt {
    /// Its name under `refs/rituals/`.
    pub name: String,
    /// The checkout whose repository has that ref.
    pub root: PathBuf,
    pub conversation: Option<SavedConversation>,
    #[serde(default)]
    pub rebase: Option<KeptRebase>,
}

/// What it takes to finish and push an attempt that is a rebase.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeptRebase {
    /// The head of the pull request that it replaces.
    pub old_head: CommitId,
    /// The commits that are still to be applied, oldest first.
    pub left: Vec<CommitId>,
}

impl KeptRebase {
    /// The finished rebase among these commits, which are oldest first.
    pub fn among(commits: &[HealCommit]) -> Option<Self> {
        commits.iter().find(|commit| commit.is_rebase)?;
        Some(Self { old_head: commits.first()?.parent.clone(), left: Vec::new() })
    }
}

/// Why green commits wait for the user, as it is stored and as the JSON gives it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub reason: HoldReason,
    /// The particulars, for a person.
    pub what: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldReason {
    /// `--no-push` was given. A later cast without it pushes the commits.
    NoPush,
    /// `--ask` was given.
    Asked,
    /// The pull request is approved. An agent wrote the change, or a push would cost the approval.
    Approved,
    /// The pull request merges by itself. An agent wrote the change, or a push would cancel that.
    AutoMerge,
    /// It is a rebase, and the user has given no leave for one.
    RewritesHistory,
    /// The agent has a question.
    NeedsYou,
    /// The branch's commits are signed off, and ours is not.
    SignOff,
    /// It repeats a change to which the user has said no, or edits the same lines.
    RejectedBefore,
    /// The project's `commit-msg` hook has refused every message that was tried.
    MessageRefused,
    /// Nothing that was run here shows that it works.
    Unproven,
    /// It changes an expected value, an input or a snapshot of a test.
    ExpectationChanged,
    /// It removes a test.
    TestRemoved,
    /// It skips a test.
    TestSkipped,
    /// A test proves less with it.
    TestWeakened,
    /// The runner's own output shows that fewer tests run or pass with it.
    TestsLost,
    /// It silences a linter, a type checker or a coverage tool.
    Suppression,
    /// It lowers a limit, or narrows what a check covers.
    ChecksLoosened,
    /// It seems to fit the product or the runner to the tests, and not to cure the fault.
    TestsGamed,
    /// It takes back a part of the branch's or the base's work.
    WorkDropped,
    /// It changes a test or a check that the guard cannot read.
    Unreadable,
    /// A gate or a hook changed a file that neither the branch nor the repair touches.
    SideEffect,
    /// The repair of a dependency update changes which dependencies the project asks for.
    DependenciesChanged,
}

/// One line of `rituals inbox`. It holds words and not notes, so that any release can show it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InboxEntry {
    pub kind: InboxKind,
    /// The checkout in which it was cast.
    pub root: PathBuf,
    /// The forge's name.
    pub forge: String,
    pub branch: Branch,
    pub url: Option<String>,
    /// As in the heal's result, but without what `held` and `summary` say of held work.
    pub note: String,
    pub held: Vec<Hold>,
    pub summary: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InboxKind {
    /// Green commits wait for `accept` or `reject`.
    Held,
    /// The agent has stopped with a question, which a hint answers.
    Question,
    Blocked,
    /// Review threads wait for decisions, which a cast at a terminal asks for.
    Threads,
}
