//! What the heal's steps ask of `mills`. Each trait is implemented in the module of
//! `mills::heal` that its comment names.

use async_trait::async_trait;

use super::{
    AfterStage, AutoFixKind, Change, CiWait, Diagnosis, Examined, HealReport, Job, Move, Note,
    Options, Plan, PostTask, ProjectResult, PullName, PullStatus, RepairTask, ReviewDraft,
    ReviewRequest, ReviewResult, ReviewSubject, Schedule, Scope, Statuses, StopReason,
    SurveyResult, ThreadItem, Work,
};
use crate::{
    cast::Cast,
    child::Child,
    failure::{Failure, Result},
    forge::{BranchHead, ForgeKind, Pull, Thread},
    project::Project,
    services::Services,
};

/// All the rules of a heal.
pub trait HealRules:
    Surveying
    + Scheduling
    + HealingProjects
    + Sharing
    + Waiting
    + LoadingKeptWork
    + Starting
    + Judging
    + Diagnosing
    + AutoFixing
    + Repairing
    + Finishing
    + Publishing
    + Posting
    + Reviewing
    + ReviewingByName
    + WritingGuides
    + PickingThreads
    + Answering
    + Replying
    + Reporting
    + Choosing
    + Undoing
    + Send
    + Sync
{
}

/// `survey`: finding out what the pull requests need.
#[async_trait]
pub trait Surveying {
    /// The scope of the branch that the user has checked out.
    async fn current_branch(&self, cast: &Cast) -> Result<Scope>;

    /// Fails for the address of another repository's pull request.
    async fn scope_of(
        &self,
        cast: &Cast,
        name: &PullName,
        forge: Option<ForgeKind>,
    ) -> Result<Scope>;

    /// The configured base, or else the default branch, with its head fetched.
    async fn fetch_base(&self, cast: &Cast, forge: Option<ForgeKind>) -> Result<BranchHead>;

    /// Reads the forge, fetches once, and plans for each pull request in `scope`.
    async fn survey(&self, cast: &Cast, scope: &Scope, options: &Options) -> Result<SurveyResult>;

    /// Fails if something would make every repair useless, such as a missing gate or signing key.
    async fn check_setup(&self, cast: &Cast, plans: &[Plan], options: &Options) -> Result<()>;

    /// Claims one pull request, or the base, for this cast and surveys it.
    async fn survey_one(&self, cast: &Cast, scope: &Scope, options: Options) -> Result<Surveyed>;
}

pub enum Surveyed {
    NeedsWork(Box<Work>),
    NoWork(Statuses),
}

/// `schedule`: the order in which several pull requests are healed.
#[async_trait]
pub trait Scheduling {
    /// Asks the user about the plan. `None` if the answer could not be understood.
    async fn confirm(&self, cast: &Cast, schedule: &Schedule) -> Result<Option<Schedule>>;

    fn schedule(&self, options: Options, survey: SurveyResult, wait: bool) -> Schedule;

    /// The pull requests of the present stage. Groups run side by side, and the members of one
    /// group in turn.
    fn groups(&self, schedule: &Schedule) -> Vec<Vec<Plan>>;

    /// Runs the child cast that `child` makes for each plan. The failure is that of a child that
    /// was paused or stopped, which a resume goes on with.
    async fn heal_groups<'a>(
        &self,
        cast: &'a Cast,
        options: &Options,
        groups: Vec<Vec<Plan>>,
        child: &(dyn for<'p> Fn(&'p Pull) -> Child<'a> + Sync),
    ) -> (Vec<PullStatus>, Option<Failure>);

    /// Takes in the results of the present stage.
    fn add_results(&self, schedule: &mut Schedule, results: Vec<PullStatus>);

    fn after_stage(&self, schedule: Schedule) -> AfterStage;
}

/// `wait`: following CI after the pushes.
#[async_trait]
pub trait Waiting {
    fn is_waiting(&self, wait: &CiWait) -> bool;

    /// Sleeps, reads the forge, and gives the groups of pull requests that need another heal.
    async fn poll_ci(&self, cast: &Cast, wait: &mut CiWait) -> Result<Vec<Vec<Plan>>>;

    /// Takes in the results of those heals.
    fn add_healed(&self, wait: &mut CiWait, results: Vec<PullStatus>);

    fn statuses_so_far(&self, wait: &CiWait) -> Statuses;

    /// What follows the heal of a base: the wait for the CI of its repair, if it has opened one.
    async fn after_base(
        &self,
        cast: &Cast,
        options: Options,
        base: HealReport,
    ) -> Result<AfterStage>;
}

/// `kept`: green commits that an earlier cast did not push.
#[async_trait]
pub trait LoadingKeptWork {
    /// Goes on from those commits if they still pass, on a new head too, or else sets them aside.
    async fn load_kept_work(&self, cast: &Cast, work: Work) -> Result<Work>;
}

/// `start`: the beginning of each repair task.
#[async_trait]
pub trait Starting {
    /// Takes the next task off the plan, passing over those that an earlier cast gave up on.
    async fn next_repair(&self, cast: &Cast, work: &mut Work) -> Result<Option<RepairTask>>;

    /// Opens the merge of the base, or begins the rebase onto it. `None` if there is no need.
    async fn merge_base(&self, cast: &Cast, work: &Work) -> Result<Option<Change>>;

    /// Has the forge run a flaky or cancelled job again. `None` if it needs a repair after all.
    async fn rerun(&self, cast: &Cast, work: &Work, job: &Job) -> Result<Option<Note>>;

    /// Runs the job's command, to see its failure here.
    async fn reproduce(&self, cast: &Cast, change: Change) -> Result<Change>;
}

/// `policy`: the one place that decides what happens next to a change.
pub trait Judging {
    fn next_move(&self, change: &Change) -> Move;
}

/// `diagnose`: finding out whether a failure is worth an agent.
#[async_trait]
pub trait Diagnosing {
    async fn diagnose(&self, cast: &Cast, change: Change, what: Diagnosis) -> Result<Change>;

    /// Makes the merge that a diagnosis has tried a part of the change.
    fn take_merge(&self, change: Change) -> Change;

    /// Puts a rebase at the head of the plan, and the change's job after it.
    fn rebase_first(&self, change: Change) -> Work;
}

/// `autofix`: repairs that need no agent.
#[async_trait]
pub trait AutoFixing {
    async fn auto_fix(&self, cast: &Cast, change: Change, kind: AutoFixKind) -> Result<Change>;
}

/// `repair`: one agent call on a change.
#[async_trait]
pub trait Repairing {
    async fn resolve_conflicts(&self, cast: &Cast, change: Change) -> Result<Change>;
    async fn repair(&self, cast: &Cast, change: Change) -> Result<Change>;
}

/// `finish`: the three ways in which a change ends.
#[async_trait]
pub trait Finishing {
    /// Tries to commit the change, through [`Cast::land`].
    async fn land(&self, cast: &Cast, change: Change) -> Result<LandAttempt>;

    /// Ends a change that has nothing to commit.
    fn finish(&self, change: Change) -> Work;

    /// Gives the change up, and keeps what was made of it.
    async fn stand_down(&self, cast: &Cast, change: Change, reason: StopReason) -> Result<Work>;
}

pub enum LandAttempt {
    Finished(Box<Work>),
    /// The change's history says why it did not land.
    NotLanded(Box<Change>),
}

/// `publish`: pushing the commits, if that is still wanted.
#[async_trait]
pub trait Publishing {
    /// Fails only if it is paused or stopped. Other trouble becomes a note.
    async fn publish(&self, cast: &Cast, work: Work) -> Result<Published>;

    /// Opens the pull request for the repair of a base.
    async fn open_pull(&self, cast: &Cast, work: Work) -> Result<Statuses>;
}

pub enum Published {
    /// The commits were pushed, or the work's notes say why not.
    Finished(Work),
    /// The repair of a base is on its new branch.
    NeedsPull(Work),
    /// Somebody else pushed meanwhile, so the heal starts again. The commits are kept.
    HeadMoved(Work),
    /// The user has rejected the commits with a hint, so the heal starts again.
    Hinted(Work),
}

/// `post`: the order of the tasks that post.
pub trait Posting {
    /// The first of the plan's tasks that post. None is made while commits are not pushed.
    fn next_post(&self, work: &mut Work) -> Option<PostTask>;
}

/// `post::review`: a heal's review.
#[async_trait]
pub trait Reviewing {
    async fn post_review(&self, cast: &Cast, work: Work) -> Result<Work>;
}

/// `post::review_ritual`: the `review` ritual.
#[async_trait]
pub trait ReviewingByName {
    async fn find_subject(&self, cast: &Cast, request: &ReviewRequest) -> Result<ReviewSubject>;

    async fn examine(
        &self,
        cast: &Cast,
        request: &ReviewRequest,
        subject: ReviewSubject,
    ) -> Result<Examined>;

    /// Posts the review if the user wants that.
    async fn offer(
        &self,
        cast: &Cast,
        request: &ReviewRequest,
        pull: &Pull,
        review: ReviewDraft,
    ) -> Result<ReviewResult>;
}

/// `post::guide`: the comment that says how to try a change by hand.
#[async_trait]
pub trait WritingGuides {
    async fn post_guide(&self, cast: &Cast, work: Work) -> Result<Work>;
}

/// `post::threads`: what happens between two rounds of answers.
#[async_trait]
pub trait PickingThreads {
    /// Resolves the answered threads that are ours, and gives those of the next round, if any.
    async fn pick_threads(&self, cast: &Cast, work: &mut Work) -> Result<Vec<Thread>>;
}

/// `post::answer`: one round of answers.
#[async_trait]
pub trait Answering {
    /// Has an agent write a card for each thread. The most urgent comes first.
    async fn triage(&self, cast: &Cast, work: &Work, threads: &[Thread])
    -> Result<Vec<ThreadItem>>;

    /// Asks the user about each card, and gives those that need a reply.
    async fn decide_cards(
        &self,
        cast: &Cast,
        work: &mut Work,
        items: Vec<ThreadItem>,
    ) -> Result<Vec<ThreadItem>>;

    /// One agent call, for the fixes and the replies.
    async fn respond(&self, cast: &Cast, change: Change) -> Result<Change>;

    /// Settles which replies will be posted.
    async fn approve_replies(&self, cast: &Cast, change: Change) -> Result<Change>;
}

/// `post::reply`: replies are kept in git before the push, and posted after it.
#[async_trait]
pub trait Replying {
    async fn keep_replies(&self, cast: &Cast, work: Work) -> Result<Work>;

    /// False if the replies must stay kept, for a later cast to post.
    async fn post_replies(&self, cast: &Cast, work: &mut Work) -> Result<bool>;
}

/// `choice`: the user's yes or no to work that is kept.
#[async_trait]
pub trait Choosing {
    /// Pushes the kept commits, with no agent call.
    async fn accept(&self, cast: &Cast, scope: &Scope, options: Options) -> Result<Accepted>;

    /// Drops the kept commits for good, and stores the hint that `options` has.
    async fn reject(&self, cast: &Cast, scope: &Scope, options: Options) -> Result<Statuses>;
}

pub struct Accepted {
    pub statuses: Statuses,
    pub is_pushed: bool,
}

/// `undo`: taking back the last push.
#[async_trait]
pub trait Undoing {
    async fn undo(&self, cast: &Cast, scope: &Scope, options: Options) -> Result<Statuses>;
}

/// `report`: the plan and the result.
#[async_trait]
pub trait Reporting {
    fn show_plan(&self, cast: &Cast, survey: &SurveyResult);

    /// How the pull requests stand when nothing is done about their plans.
    fn planned(&self, survey: SurveyResult) -> Statuses;

    /// How the pull request stands at the end of its work. The inbox is brought up to date with it.
    async fn status_after(&self, cast: &Cast, work: Work) -> Statuses;

    /// Prints the report, and gives the result.
    fn report(&self, cast: &Cast, statuses: Statuses) -> HealReport;

    /// Prints the report of a pull request whose heal is paused.
    fn report_pause(&self, cast: &Cast, work: Work, pause: &Failure);
}

/// `projects`: `--all`.
#[async_trait]
pub trait HealingProjects {
    /// Casts this cast's ritual in each project, one after another, with `more_flags` added.
    async fn heal_projects(
        &self,
        cast: &Cast,
        ritual: &str,
        more_flags: &[&str],
    ) -> Result<Vec<ProjectResult>>;

    /// Shows the plans of all projects, and asks whether to carry them out.
    async fn confirm_projects(&self, cast: &Cast, plans: &[ProjectResult]) -> Result<bool>;

    /// Prints one report for all. Fails with the first pause, if a project has one.
    fn report_projects(&self, cast: &Cast, results: &[ProjectResult]) -> Result<HealReport>;
}

/// `record::share`: the copies of records that workers and CI runners keep on the remote.
#[async_trait]
pub trait Sharing {
    /// Takes in the copies that have changed. It needs no token unless there are copies.
    async fn fetch_records(&self, services: &dyn Services, project: &Project) -> Result<()>;
}
