//! One change, from its first run to its commit.
//!
//! `Judge` alone chooses what happens next. Each other step tries one thing, adds the result to
//! the change's history, and returns to `Judge`. A step that fails adds its error, and returns too.

use pacts::{
    cast::Cast,
    failure::Failure,
    heal::{Activity, AutoFixKind, Change, Diagnosis, LandAttempt, Move, StopReason},
    step::{Outcome, Step, next},
};
use serde::{Deserialize, Serialize};

use super::pull::Tend;

/// Takes the move that the repair policy chooses.
#[derive(Serialize, Deserialize)]
pub struct Judge(pub Change);

impl Step for Judge {
    type Exits = (
        Diagnose,
        AutoFix,
        ResolveConflicts,
        Repair,
        Respond,
        Approve,
        Land,
        StandDown,
        Tend,
        Self,
    );

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(change) = self;
        let heal = cast.services().heal();
        match heal.next_move(&change) {
            Move::Diagnose(diagnosis) => next(Diagnose(change, diagnosis)),
            Move::AutoFix(kind) => next(AutoFix(change, kind)),
            Move::TakeMerge => next(Self(heal.take_merge(change))),
            Move::RebaseFirst => next(Tend(heal.rebase_first(change))),
            Move::Resolve => next(ResolveConflicts(change)),
            Move::Repair => next(Repair(change)),
            Move::Respond => next(Respond(change)),
            Move::Approve => next(Approve(change)),
            Move::Land => next(Land(change)),
            Move::StandDown(reason) => next(StandDown(change, reason)),
            Move::Finish => next(Tend(heal.finish(change))),
        }
    }
}

/// Runs a job's command, to see its failure here.
#[derive(Serialize, Deserialize)]
pub struct Reproduce(pub Change);

impl Step for Reproduce {
    type Exits = (Judge,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        next(Judge(cast.services().heal().reproduce(cast, self.0).await?))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(Judge(self.0.after_error(Activity::Checking, failure)))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0.work, pause);
    }
}

/// Runs the base or reads CI's logs, to find out whether a failure is worth an agent.
#[derive(Serialize, Deserialize)]
pub struct Diagnose(pub Change, pub Diagnosis);

impl Step for Diagnose {
    type Exits = (Judge,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(change, diagnosis) = self;
        next(Judge(cast.services().heal().diagnose(cast, change, diagnosis).await?))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(Judge(self.0.after_error(Activity::Checking, failure)))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0.work, pause);
    }
}

/// Tries the tools that need no agent.
#[derive(Serialize, Deserialize)]
pub struct AutoFix(pub Change, pub AutoFixKind);

impl Step for AutoFix {
    type Exits = (Judge,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(change, kind) = self;
        next(Judge(cast.services().heal().auto_fix(cast, change, kind).await?))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(Judge(self.0.after_error(Activity::Checking, failure)))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0.work, pause);
    }
}

/// One agent call on the conflicts that are left.
#[derive(Serialize, Deserialize)]
pub struct ResolveConflicts(pub Change);

impl Step for ResolveConflicts {
    type Exits = (Judge,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        next(Judge(cast.services().heal().resolve_conflicts(cast, self.0).await?))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        let activity = Activity::Resolving(self.0.conflicts.len());
        next(Judge(self.0.after_error(activity, failure)))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0.work, pause);
    }
}

/// One agent call on the latest failure or, where nothing fails here, on CI's logs.
#[derive(Serialize, Deserialize)]
pub struct Repair(pub Change);

impl Step for Repair {
    type Exits = (Judge,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        next(Judge(cast.services().heal().repair(cast, self.0).await?))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        let activity = Activity::Repairing(self.0.repair_subject());
        next(Judge(self.0.after_error(activity, failure)))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0.work, pause);
    }
}

/// One agent call, for the fixes that review threads ask for and for the replies.
#[derive(Serialize, Deserialize)]
pub struct Respond(pub Change);

impl Step for Respond {
    type Exits = (Judge,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        next(Judge(cast.services().heal().respond(cast, self.0).await?))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(Judge(self.0.after_error(Activity::Responding, failure)))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0.work, pause);
    }
}

/// Settles which replies will be posted.
#[derive(Serialize, Deserialize)]
pub struct Approve(pub Change);

impl Step for Approve {
    type Exits = (Judge,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        next(Judge(cast.services().heal().approve_replies(cast, self.0).await?))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(Judge(self.0.after_error(Activity::Checking, failure)))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0.work, pause);
    }
}

/// Runs the hooks, the guard and the gate, and commits the tree that passes them. One commit of a
/// rebase gets only the guard, and the rebase then goes on.
#[derive(Serialize, Deserialize)]
pub struct Land(pub Change);

impl Step for Land {
    type Exits = (Tend, Judge);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        match cast.services().heal().land(cast, self.0).await? {
            LandAttempt::Finished(work) => next(Tend(*work)),
            LandAttempt::NotLanded(change) => next(Judge(*change)),
        }
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(Judge(self.0.after_error(Activity::Checking, failure)))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0.work, pause);
    }
}

/// Gives the change up, keeps what was made of it, and goes on with the other tasks.
#[derive(Serialize, Deserialize)]
pub struct StandDown(pub Change, pub StopReason);

impl Step for StandDown {
    type Exits = (Tend,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(change, reason) = self;
        next(Tend(cast.services().heal().stand_down(cast, change, reason).await?))
    }
}
