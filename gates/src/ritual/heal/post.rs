//! What follows the push: the review, the rounds of answers and the guide, in turn.

use pacts::{
    cast::Cast,
    failure::Failure,
    forge::Thread,
    heal::{Activity, BlockReason, Change, Goal, PostTask, ThreadItem, Work},
    step::{Outcome, Step, next},
};
use serde::{Deserialize, Serialize};

use super::{
    change::Judge,
    pull::{Conclude, Tend},
};

/// Starts the next task that posts. When none is left, the heal is reported.
#[derive(Serialize, Deserialize)]
pub struct NextPost(pub Work);

impl NextPost {
    fn after_error(work: Work, activity: Activity, failure: Failure) -> Self {
        Self(work.after_post().with(BlockReason::Error(activity, failure)))
    }
}

impl Step for NextPost {
    type Exits = (WriteReview, PostReplies, WriteGuide, Conclude);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut work) = self;
        let heal = cast.services().heal();
        match heal.next_post(&mut work) {
            Some(PostTask::Review) => next(WriteReview(work)),
            // Replies that an earlier round or cast has kept go out before any new round.
            Some(PostTask::Answer(_)) => next(PostReplies(work)),
            Some(PostTask::Guide) => next(WriteGuide(work)),
            None => next(Conclude(heal.status_after(cast, work).await)),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct WriteReview(pub Work);

impl Step for WriteReview {
    type Exits = (NextPost,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let work = cast.services().heal().post_review(cast, self.0).await?;
        next(NextPost(work.after_post()))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(NextPost::after_error(self.0, Activity::Reviewing, failure))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0, pause);
    }
}

#[derive(Serialize, Deserialize)]
pub struct WriteGuide(pub Work);

impl Step for WriteGuide {
    type Exits = (NextPost,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let work = cast.services().heal().post_guide(cast, self.0).await?;
        next(NextPost(work.after_post()))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(NextPost::after_error(self.0, Activity::WritingGuide, failure))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0, pause);
    }
}

/// Posts the kept replies whose fixes the pull request now has.
#[derive(Serialize, Deserialize)]
pub struct PostReplies(pub Work);

impl Step for PostReplies {
    type Exits = (PickThreads, NextPost);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut work) = self;
        if cast.services().heal().post_replies(cast, &mut work).await? {
            return next(PickThreads(work));
        }
        next(NextPost(work.after_post()))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(NextPost::after_error(self.0, Activity::PostingReplies, failure))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0, pause);
    }
}

/// Picks the threads of the next round of answers, or ends the answers.
#[derive(Serialize, Deserialize)]
pub struct PickThreads(pub Work);

impl Step for PickThreads {
    type Exits = (Triage, NextPost);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut work) = self;
        let threads = cast.services().heal().pick_threads(cast, &mut work).await?;
        if threads.is_empty() {
            return next(NextPost(work.after_post()));
        }
        next(Triage(work, threads))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(NextPost::after_error(self.0, Activity::PickingThreads, failure))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0, pause);
    }
}

/// Has an agent write a card for each thread.
#[derive(Serialize, Deserialize)]
pub struct Triage(pub Work, pub Vec<Thread>);

impl Step for Triage {
    type Exits = (DecideCards, PickThreads);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(work, threads) = self;
        let items = cast.services().heal().triage(cast, &work, &threads).await?;
        next(DecideCards(work, items))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(PickThreads(self.0.after_failed_round(Activity::Triaging, failure)))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0, pause);
    }
}

/// Has the user decide about each card. The chosen threads become a change.
#[derive(Serialize, Deserialize)]
pub struct DecideCards(pub Work, pub Vec<ThreadItem>);

impl Step for DecideCards {
    type Exits = (Judge, PickThreads);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut work, items) = self;
        let chosen = cast.services().heal().decide_cards(cast, &mut work, items).await?;
        if chosen.is_empty() {
            return next(PickThreads(work));
        }
        next(Judge(Change::new(work, Goal::Answers(chosen))))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(PickThreads(self.0.after_failed_round(Activity::Checking, failure)))
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        cast.services().heal().report_pause(cast, self.0, pause);
    }
}

/// Keeps a round's replies in git, so that no crash between the push and the posts can lose them.
#[derive(Serialize, Deserialize)]
pub struct KeepReplies(pub Work);

impl Step for KeepReplies {
    type Exits = (Tend, PostReplies);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let work = cast.services().heal().keep_replies(cast, self.0).await?;
        if work.has_commits() {
            return next(Tend(work));
        }
        next(PostReplies(work))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        let mut work = self.0.after_failed_round(Activity::KeepingReplies, failure);
        work.answers.to_keep.clear();
        next(Tend(work))
    }
}
