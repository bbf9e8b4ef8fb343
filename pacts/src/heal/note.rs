//! What a heal has to say about a pull request, as data. `mills::heal::wording` puts it into words.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Activity, AnswerFlaw, CheckNames, HealOutcome, Hold, JobDefinition, JobName, MergeReason,
    PostTask, RejectedBy, Tool,
};
use crate::{
    failure::Failure,
    forge::{Place, PullNumber, TextRule, Unread},
    guard::Finding,
    land::{Fault, GateFailure, Objection},
    project::Task,
    scm::{Branch, CommitId, TreeId},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Planned(PlannedTask),
    Did(Accomplishment),
    Clear(AllClear),
    /// How CI stands on the surveyed head. A push makes this note stale.
    Ci(CiState),
    Waiting(WaitReason),
    Skipped(SkipReason),
    Blocked(BlockReason),
    /// A change was given up.
    StoodDown {
        reason: StopReason,
        /// The agent's last reply, whole.
        reply: Option<String>,
        kept: Option<KeptWork>,
    },
    /// An earlier cast gave up on the same task.
    GaveUpEarlier(StoredReport),
    /// A child cast of the first release returned no notes, only its report.
    ReportOfChild(StoredReport),
    /// There are green commits, and they were not pushed.
    NotPushed {
        reason: NotPushedReason,
        kept: KeptWork,
    },
    /// The branch moved under a first try, so the heal started again.
    SecondTry,
    /// Commits that an earlier cast kept are no longer to be pushed.
    SetAside {
        reason: StaleReason,
        kept: KeptWork,
    },
    /// The refs that other notes name are in the repository of this worker.
    KeptOnWorker(String),
    /// The address of a pull request that was opened.
    Link(String),
}

/// Lets each group of notes be given where a [`Note`] is wanted.
macro_rules! note_from {
    ($($group:ty => $variant:ident),*) => {
        $(impl From<$group> for Note {
            fn from(note: $group) -> Self {
                Self::$variant(note)
            }
        })*
    };
}

note_from!(
    PlannedTask => Planned,
    Accomplishment => Did,
    AllClear => Clear,
    CiState => Ci,
    WaitReason => Waiting,
    SkipReason => Skipped,
    BlockReason => Blocked
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlannedTask {
    Merge(MergeReason),
    Rebase(MergeReason),
    RunGate,
    /// Go on from the green commits that an earlier cast kept.
    UseKeptWork(KeptWork),
    Rerun(JobName),
    RerunOrRepair(JobName),
    AddTests(JobName),
    Repair(JobName),
    Post(PostTask),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Accomplishment {
    Merged {
        base: Branch,
        conflicts: usize,
        by: Authorship,
    },
    Rebased {
        base: Branch,
        conflicts: usize,
        by: Authorship,
        /// The commits before and after: each a commit to leave out, and a head.
        ranges: [[CommitId; 2]; 2],
    },
    Repaired {
        job: JobName,
        by: Authorship,
    },
    /// A merge or a review fix failed the gate, and was repaired.
    RepairedGate {
        by: Authorship,
    },
    /// Merging the base was enough to turn this job green.
    FixedByMerge(JobName),
    AddedTests,
    /// A hook refused the message with the agent's own words, so the commit has a plainer one.
    RewordedMessage,
    /// The user overruled this many of the guard's objections.
    AcceptedFindings(usize),
    /// The guard lets this through, and finds it worth a line.
    GuardNote(Finding),
    LoadedKeptWork {
        by_agent: bool,
    },
    /// The kept commits were made again on a head that has moved.
    CarriedOver,
    GatePassed,
    /// To a forge, whose CI may not have reported on `commit` yet.
    Pushed {
        from: CommitId,
        commit: CommitId,
        awaits_ci: bool,
    },
    /// On the local forge, a push moves the branch.
    MovedBranch(CommitId),
    OpenedPull,
    /// On the local forge, the repair of a base is a branch for the user to merge.
    MadeBranch,
    PostedReview {
        findings: usize,
    },
    ReviewWasThere,
    NothingToReview,
    PostedGuide,
    Answered {
        threads: usize,
    },
    Resolved {
        threads: usize,
    },
    /// The forge cannot resolve threads, so those that were answered stay open.
    CouldNotResolve,
    /// This many threads turned out to need neither a change nor a reply.
    FoundNothingToDo {
        threads: usize,
    },
    /// The branch now has a commit that is not the bot's.
    EndedUpdatesBy(UpdateBot),
}

/// A bot that opens pull requests which update dependencies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpdateBot {
    Dependabot,
    Renovate,
}

/// Who or what made a change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Authorship {
    pub agent_was_called: bool,
    pub tools: Vec<Tool>,
}

/// Why a pull request needs nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AllClear {
    CiIsGreen,
    GreenAsFarAsRead(Vec<Unread>),
    RedButNotCounted(CheckNames),
    UnfinishedButNotCounted(CheckNames),
    /// Coverage is measured on what differs from the base, so the base itself gets no tests.
    OnlyCoverageIsRed,
    /// A draft gets no review, answer or guide.
    Draft,
    NothingIsDue,
    AlreadyReviewed,
    NoChanges,
    /// What `accept` was to push is on the branch.
    AlreadyPushed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CiState {
    NotReported,
    /// These checks are required, or ran on the head before, and have not reported.
    Expected(CheckNames),
    Running(CheckNames),
    Cancelled(CheckNames),
    RunningAgain(JobName),
    /// The forge cannot run the job again before the rest of its run has ended.
    RerunMustWait(JobName),
    /// The job is known to be flaky, and this cast does not have it run again.
    MayBeFlaky(JobName),
    /// These checks failed where the branch left the base, and the base is running them now.
    BaseIsRunning(CheckNames),
}

/// Something that time, or a later cast, will settle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitReason {
    /// The base should be merged in, and `merge` is not among the tasks.
    MergeNotAsked(MergeReason),
    /// A job is red or unknown, and `ci` is not among the tasks.
    RepairNotAsked(JobName),
    StackedOn(PullNumber),
    ParentIsPaused,
    BotResolvesConflicts(UpdateBot),
    Paused(Failure),
    /// A gate failed, and then passed on the same files.
    MayBeFlaky,
    LocalBranchHasOwnCommits,
    LocalBranchNotMoved(Failure),
    /// The user's copy of the branch still has the commits up to `old`, which `new` replaces.
    LocalBranchNeedsRebase {
        branch: Branch,
        old: CommitId,
        new: CommitId,
    },
    /// The branch is behind, and the forge does not show whether that keeps it from being merged.
    RulesAreHidden,
    /// The branch is behind, and the forge has not yet worked out whether it can be merged.
    ForgeIsUndecided,
    /// The user has chosen a merge, although the forge merges only by rebasing.
    ForgeOnlyRebases,
    /// These tasks wait until the commits are pushed, or until the user has dealt with a failure.
    TasksLeft(Vec<Task>),
    /// `--no-push` holds this task's post back.
    PostHeldBack(Task),
    PostsNeedAuthorsToken,
    GuideWaitsForGreen,
    RepliesAreKept,
    /// `parked` of the threads were tried, and wait for the head or the thread to change.
    ThreadsLeft {
        threads: usize,
        parked: usize,
        attended: bool,
    },
    /// Only somebody at a terminal may decide about these threads.
    ThreadsNeedYou(usize),
    /// The user has skipped this many threads, and nobody has written in them since.
    ThreadsSkipped(usize),
    NotFixed {
        place: Place,
        reply: String,
    },
    ReviewNotPosted,
    /// An open pull request already repairs this base.
    RepairIsOpen(Branch),
    CiTookTooLong,
    /// Green commits are kept, and nothing calls for pushing them now.
    WorkIsKept(KeptWork),
    /// The user has just rejected this work.
    Rejected(KeptWork),
    /// The user's hint is stored for the next cast.
    HintIsStored,
    /// This commit reverts the last push.
    Reverted(CommitId),
    /// The branch is back at `to`, without the last push.
    MovedBack {
        to: CommitId,
        kept: KeptWork,
        /// The user's own copy of the branch still has the commits.
        is_on_local_branch: bool,
    },
    AlreadyTakenBack,
    /// What was pushed conflicts with the base as it is now, in this many files.
    ConflictsAgain(usize),
}

/// Why kept commits cannot be pushed as they are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StaleReason {
    /// These files conflict with what has been pushed since.
    Conflicts(Vec<String>),
    /// A hook, the guard or the gate refuses the commits now.
    NotGreen(Option<FailureSummary>),
    BaseChanged,
    /// The commits are a rebase of commits that the branch no longer has.
    HistoryChanged,
    /// The commits are a rebase, and the user has since asked for a merge.
    MergeWasChosen,
    NotNeeded,
    /// The user has given a hint, so the work is done again.
    NewHint,
}

/// Why a pull request is left alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    /// With the author's login.
    SomebodyElses(String),
    Labelled(String),
    InMergeQueue,
    BranchIsABase,
    ForkIsReadOnly(String),
    ForkHasNoRemote(String),
    BranchDeleted,
    NoSharedHistory,
    UncommittedChanges,
    UnpushedCommits,
    AnotherCastHasIt,
    LeftOutByUser,
    NoLongerOpen,
    BaseChanged(Branch),
    /// The pull request that repaired this commit of the base was closed.
    RepairWasClosed(Option<KeptWork>),
    /// The branch that would repair the base is somebody else's.
    FixBranchExists(Branch),
    /// Somebody else has changed the same lines of the base meanwhile.
    BaseWasRepaired,
}

/// Something that only a person can settle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BlockReason {
    Error(Activity, Failure),
    /// The forge's reason.
    Unreadable(String),
    /// A pull request that may repair the base could not be read.
    RepairUnreadable(PullNumber, String),
    CommitMissing(CommitId),
    /// These checks could not start, or wait for somebody's approval.
    ChecksNeedYou(CheckNames),
    /// These checks were cancelled, and have had their second run or cannot get one.
    StayCancelled(JobName),
    /// The forge would not take any commit that this cast could make.
    BreaksRule(BrokenRule),
    /// The forge's reason for refusing an earlier cast's push to this head.
    PushWasRefused(String),
    BaseFailsToo(CheckNames),
    NoCoverageCommand(JobName),
    /// The repair of a base is on this branch, which has no pull request.
    PullNotOpened(Branch, Failure),
    /// A change that was given up could not be kept under a ref.
    NotKept(TreeId, Failure),
    /// An agent asked this in an earlier cast, and has had no answer.
    NeedsYou(String),
    CannotAccept(StaleReason, KeptWork),
    /// In so many casts, the gate has run into this time limit.
    KeepsHanging(usize, Duration),
    StillRedAfter {
        rounds: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BrokenRule {
    Signature,
    SignOff,
    Message(TextRule),
    Address(TextRule),
}

/// Why a change was given up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Error(Activity, Failure),
    /// The command cannot run on this machine or in the sandbox.
    SetUp(FailureSummary),
    /// The base has the failure too.
    Inherited {
        failure: FailureSummary,
        branch_has_more: bool,
    },
    /// The base has the failure here, although the forge shows the base as green.
    RedOnlyHere {
        failure: FailureSummary,
        cause: Option<Failure>,
    },
    HookFailsOnBase(FailureSummary),
    /// The project's hook lacks a program, or is stopped by the sandbox.
    HookCannotStart(FailureSummary),
    /// The job fails only with the base merged in, and this cast may not merge.
    FailsOnlyOnMerge(FailureSummary),
    /// The job does not fail here, so CI is left to run it again.
    LeftToCi(CiState),
    /// Both sides of a merge have this failure, so no resolution could pass.
    BothSidesFail(FailureSummary),
    /// This command fails in a way that an earlier job of this cast has given up on.
    SameAsEarlierJob(String),
    OutOfAttempts {
        failure: FailureSummary,
        attempts: u32,
    },
    NoProgress {
        failure: FailureSummary,
        attempts: u32,
    },
    StillInConflict {
        paths: Vec<String>,
        attempts: u32,
    },
    /// This cast and earlier ones have made so many tries at the same problem.
    TriedEnough {
        failure: Option<FailureSummary>,
        tries: usize,
    },
    Refused(Vec<Objection>),
    /// This gate changes tracked files on every run.
    GateKeepsChangingFiles(String),
    /// The forge wants more coverage, and this command names no line that lacks it.
    NoUncoveredLines(String),
    /// The job is red in CI and does not fail here, and its logs give an agent nothing to work on.
    NoUsefulLog {
        job: JobName,
        definition: Box<JobDefinition>,
        /// The line that shows that CI itself broke.
        ci_error: Option<String>,
        /// Why a log could not be read.
        withheld: Option<String>,
    },
    /// The job is red in CI and passes here, and the agent saw nothing to change.
    NothingToChange(JobName),
    InvalidAnswers(Vec<AnswerFlaw>),
    /// The agent's question.
    NeedsYou(String),
    /// The user has said no to this commit, which was for the same problem.
    Rejected(CommitId, RejectedBy),
    MessageRefused(FailureSummary),
}

/// What a report shows of a [`GateFailure`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailureSummary {
    pub command: String,
    pub fault: Fault,
    pub lines: Vec<String>,
    pub denial: Option<Failure>,
}

impl From<&GateFailure> for FailureSummary {
    fn from(failure: &GateFailure) -> Self {
        Self {
            command: failure.gate().shown().to_owned(),
            fault: failure.fault,
            lines: failure.summary.clone(),
            denial: failure.denial.clone(),
        }
    }
}

/// What another cast has reported, in its own words. Its release may have had other notes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredReport {
    pub outcome: HealOutcome,
    #[serde(rename = "note")]
    pub report: String,
    /// The report names a ref that holds the attempt.
    #[serde(default)]
    pub kept_work: bool,
    /// The set-up was at fault, so the task is soon tried again.
    #[serde(default)]
    pub expires_soon: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NotPushedReason {
    /// The commits are green, and a person should decide about them.
    Held {
        holds: Vec<Hold>,
        /// `None` for the base.
        number: Option<PullNumber>,
        account: String,
    },
    Skipped(SkipReason),
    HookRefused(FailureSummary),
    BranchMovedAgain,
    Error(Failure),
}

/// Work that is not pushed, by its name under `refs/rituals/`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeptWork {
    /// Green commits on top of `head`.
    Commits { name: String, head: CommitId },
    /// An attempt that did not land.
    Attempt { name: String, is_merge: bool },
}
