//! One pull request: survey it, take its repair tasks in turn, push, and report.

use pacts::{
    cast::Cast,
    failure::Failure,
    heal::{
        Activity, BlockReason, Change, HealOutcome, HealReport, Job, Note, Options, Published,
        PullName, RepairTask, Scope, Statuses, Surveyed, Work,
    },
    step::{Done, Outcome, Step, done, gave_up, next},
};
use serde::{Deserialize, Serialize};

use super::{
    change::{Judge, Reproduce},
    flags::Flags,
    many::{Muster, Whose},
    post::{KeepReplies, NextPost},
};

/// Finds out what one pull request, or the base, needs.
#[derive(Serialize, Deserialize)]
pub enum Survey {
    FirstTry(PullName, Flags),
    /// Somebody else pushed during the first try. The commits of that try are kept.
    SecondTry(Scope, Options),
    /// The user has rejected the commits, and has said what to do instead.
    WithHint(Scope, Options),
}

impl Step for Survey {
    type Exits = (LoadKeptWork, Conclude, Muster);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let heal = cast.services().heal();
        let (scope, options, note) = match self {
            Self::FirstTry(name, flags) if flags.waits() => {
                return next(Muster::new(Whose::Named(name), flags));
            }
            Self::FirstTry(name, flags) => {
                let options = flags.into_options(cast);
                (heal.scope_of(cast, &name, options.forge).await?, options, None)
            }
            Self::SecondTry(scope, options) => (scope, options, Some(Note::SecondTry)),
            Self::WithHint(scope, options) => (scope, options, None),
        };
        match heal.survey_one(cast, &scope, options).await? {
            Surveyed::NeedsWork(mut work) => {
                work.plan.notes.extend(note);
                next(LoadKeptWork(*work))
            }
            Surveyed::NoWork(mut statuses) => {
                if let Some(status) = statuses.pulls.first_mut() {
                    status.notes.extend(note);
                }
                next(Conclude(statuses))
            }
        }
    }
}

/// Reuses green commits that an earlier cast did not push.
#[derive(Serialize, Deserialize)]
pub struct LoadKeptWork(pub Work);

impl Step for LoadKeptWork {
    type Exits = (Tend,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        next(Tend(cast.services().heal().load_kept_work(cast, self.0).await?))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        // New repairs would be kept under the same ref, and so replace work that could not be read.
        let mut work = self.0.with(BlockReason::Error(Activity::Checking, failure));
        work.plan.repairs.clear();
        next(Tend(work))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0, pause);
    }
}

/// Starts the next repair task. When none is left, the commits are published.
#[derive(Serialize, Deserialize)]
pub struct Tend(pub Work);

impl Step for Tend {
    type Exits = (MergeBase, RerunJob, Reproduce, KeepReplies, Publish);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut work) = self;
        if !work.answers.to_keep.is_empty() {
            return next(KeepReplies(work));
        }
        match cast.services().heal().next_repair(cast, &mut work).await? {
            Some(RepairTask::Merge(_)) => next(MergeBase(work)),
            Some(RepairTask::Job(job)) if job.rerun => next(RerunJob(work, job)),
            Some(RepairTask::Job(job)) => next(Reproduce(Change::for_job(work, job))),
            None => next(Publish(work)),
        }
    }
}

/// Merges the base in, or rebases onto it. Nothing is kept until that has landed.
#[derive(Serialize, Deserialize)]
pub struct MergeBase(pub Work);

impl Step for MergeBase {
    type Exits = (Judge, Tend);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        match cast.services().heal().merge_base(cast, &self.0).await? {
            Some(change) => next(Judge(change)),
            None => next(Tend(self.0)),
        }
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(Tend(self.0.with(BlockReason::Error(Activity::MergingBase, failure))))
    }
}

/// Has the forge run a flaky or cancelled job again, before any repair.
#[derive(Serialize, Deserialize)]
pub struct RerunJob(pub Work, pub Job);

impl Step for RerunJob {
    type Exits = (Reproduce, Tend);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(work, job) = self;
        match cast.services().heal().rerun(cast, &work, &job).await? {
            Some(note) => next(Tend(work.with(note))),
            None => next(Reproduce(Change::for_job(work, job))),
        }
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        let Self(work, job) = self;
        next(Tend(work.with(BlockReason::Error(Activity::Rerunning(job.name()), failure))))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0, pause);
    }
}

/// Asks the forge whether the commits are still wanted, and pushes them. Both are in one step, so
/// that a resumed push asks again.
#[derive(Serialize, Deserialize)]
pub struct Publish(pub Work);

impl Step for Publish {
    type Exits = (NextPost, OpenPull, Survey);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        match cast.services().heal().publish(cast, self.0).await? {
            Published::Finished(work) => next(NextPost(work)),
            Published::NeedsPull(work) => next(OpenPull(work)),
            Published::HeadMoved(work) => {
                next(Survey::SecondTry(work.target().scope(), work.options))
            }
            Published::Hinted(work) => next(Survey::WithHint(work.target().scope(), work.options)),
        }
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0, pause);
    }
}

/// Opens the pull request for the repair of a base.
#[derive(Serialize, Deserialize)]
pub struct OpenPull(pub Work);

impl Step for OpenPull {
    type Exits = (Conclude, NextPost);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        next(Conclude(cast.services().heal().open_pull(cast, self.0).await?))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        let branch = self.0.target().branch().clone();
        next(NextPost(self.0.with(BlockReason::PullNotOpened(branch, failure))))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0, pause);
    }
}

/// Prints the report. Every heal ends here.
#[derive(Serialize, Deserialize)]
pub struct Conclude(pub Statuses);

impl Step for Conclude {
    type Exits = (Done<HealReport>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let report = cast.services().heal().report(cast, self.0);
        if report.pulls.iter().any(|pull| pull.outcome == HealOutcome::Blocked) {
            return gave_up(report);
        }
        done(report)
    }
}
