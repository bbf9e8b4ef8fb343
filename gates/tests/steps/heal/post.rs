//! Reviews, answers and guides.

use gates::ritual::heal::{
    change::Judge,
    post::{
        DecideCards, KeepReplies, NextPost, PickThreads, PostReplies, Triage, WriteGuide,
        WriteReview,
    },
    pull::{Conclude, Tend},
};
use pacts::{
    failure::{Failure, Result},
    forge::{Discussion, Posted, WriteResult},
    heal::{
        Accomplishment, Action, Card, Decision, HealOutcome, Note, PostTask, Priority, Response,
        ThreadItem, WaitReason,
    },
};
use serde_json::json;

use super::*;

/// [`thread`], which is to get a reply.
pub fn item() -> ThreadItem {
    let card = Card {
        differs_from_suggestion: false,
        thread: 1,
        priority: Priority::P2,
        action: Action::Reply,
        request: String::new(),
        if_ignored: String::new(),
        plan: String::new(),
        evidence: String::new(),
        command: None,
    };
    ThreadItem {
        thread: thread(),
        card,
        decision: Decision::Take(Action::Reply),
        response: None,
        is_applied: false,
    }
}

pub fn has_threads(trial: &Trial, inline: Vec<Thread>) {
    let discussion: Result<_> = Ok(Discussion { inline, ..Discussion::default() });
    trial.forge("discussions(*)").always().returns(vec![discussion]);
}

pub fn posted() -> Posted {
    Posted { change: WriteResult::Made, url: None }
}

fn with_post(mut work: Work, task: PostTask) -> Work {
    work.plan.posts.push(task);
    work
}

#[test]
fn each_task_that_posts_has_its_step() {
    let next = |task| trial().walk(NextPost(with_post(work(), task)));
    next(PostTask::Review).next::<WriteReview>();
    next(PostTask::Answer(1)).next::<PostReplies>();
    next(PostTask::Guide).next::<WriteGuide>();
}

#[test]
fn nothing_is_posted_while_commits_are_not_pushed() {
    let Conclude(statuses) = trial().walk(NextPost(with_post(repaired(), PostTask::Review))).next();
    assert_eq!(statuses.pulls[0].notes, [WaitReason::TasksLeft(vec![Task::Review]).into()]);
    assert_eq!(statuses.pulls[0].outcome, HealOutcome::Waiting);
}

fn reviewing() -> Trial {
    let trial = trial();
    has_threads(&trial, Vec::new());
    has_a_diff(&trial);
    trial.agent("*").outputs(json!({ "summary": "Fine.", "findings": [] }));
    trial
}

#[test]
fn a_review_is_posted_and_then_labelled() {
    let trial = reviewing();
    trial.forge("pull(*)").returns(Some(pull()));
    trial.forge("submit_review(*)").returns(posted());
    trial.forge("add_labels(*pr::thermo*)").returns(WriteResult::Made);
    let NextPost(work) = trial.walk(WriteReview(with_post(work(), PostTask::Review))).next();
    assert_eq!(work.plan.notes, [Accomplishment::PostedReview { findings: 0 }.into()]);
    assert_eq!(work.plan.posts, []);
}

#[test]
fn a_review_is_not_posted_on_a_pull_request_that_was_closed_meanwhile() {
    let trial = reviewing();
    trial.forge("pull(*)").returns(None::<Pull>);
    let NextPost(work) = trial.walk(WriteReview(with_post(work(), PostTask::Review))).next();
    assert!(matches!((&work.plan.notes[..], &work.plan.posts[..]), ([Note::Blocked(_)], [])));
}

#[test]
fn a_guide_is_posted_on_a_green_head_and_waits_for_ci_after_a_push() {
    let writing = trial();
    has_threads(&writing, Vec::new());
    has_a_diff(&writing);
    writing.agent("*").outputs(json!({ "body": "1. Open it." }));
    writing.forge("pull(*)").returns(Some(pull()));
    writing.forge("comment(*Open it*)").returns(posted());
    writing.forge("add_labels(*)").returns(WriteResult::Made);
    let NextPost(done) = writing.walk(WriteGuide(work())).next();
    assert_eq!(done.plan.notes, [Accomplishment::PostedGuide.into()]);

    let pushed = Accomplishment::Pushed { from: commit("a"), commit: commit("b"), awaits_ci: true };
    let NextPost(waiting) = trial().walk(WriteGuide(work().with(pushed))).next();
    assert_eq!(waiting.plan.notes[1], WaitReason::GuideWaitsForGreen.into());
}

#[test]
fn a_waiting_thread_is_picked_triaged_and_decided() {
    let picking = attended();
    keeps_nothing(&picking);
    let pick: PickThreads = picking.walk(PostReplies(work())).next();

    let picking = attended();
    has_threads(&picking, vec![thread()]);
    keeps_nothing(&picking);
    let triage: Triage = picking.walk(pick).next();

    let triaging = attended();
    has_a_diff(&triaging);
    has_no_intent(&triaging);
    triaging.agent("*Why?*").outputs(json!({ "cards": [item().card] }));
    let decide: DecideCards = triaging.walk(triage).next();

    let deciding = attended();
    deciding.operator("*").answers("fix");
    let Judge(change) = deciding.walk(decide).next();
    assert_eq!(change.threads()[0].decision, Decision::Take(Action::Fix));
}

#[test]
fn a_round_whose_cards_are_all_skipped_or_cannot_be_written_goes_back_to_picking() {
    let deciding = attended();
    deciding.operator("*").answers("skip");
    deciding.git("keep(*passed-over/1/*-skipped*)").returns(());
    deciding.walk(DecideCards(work(), vec![item()])).next::<PickThreads>();

    let triaging = attended();
    has_a_diff(&triaging);
    has_no_intent(&triaging);
    triaging.agent("*").errs(Failure::failed("died"));
    let PickThreads(work) = triaging.walk(Triage(work(), vec![thread()])).next();
    assert!(work.answers.failure.is_some());
}

#[test]
fn with_nobody_there_a_thread_is_left_and_the_answers_end() {
    let trial = trial();
    has_threads(&trial, vec![thread()]);
    keeps_nothing(&trial);
    let NextPost(work) = trial.walk(PickThreads(with_post(work(), PostTask::Answer(1)))).next();
    let left = WaitReason::ThreadsLeft { threads: 1, parked: 0, attended: false };
    assert_eq!((work.plan.notes, work.plan.posts), (vec![left.into()], Vec::new()));
}

#[test]
fn replies_are_kept_in_git_and_wait_for_the_push_of_their_fixes() {
    let keep = |mut work: Work| {
        let response = Response {
            subject: None,
            thread: 1,
            reply: "So.".into(),
            files: Vec::new(),
            issue: None,
        };
        work.answers.to_keep.push(ThreadItem { response: Some(response), ..item() });
        let trial = trial();
        has_trees(&trial);
        trial.git("commit(*So.*)").returns(commit("holder"));
        trial.git("keep(*replies/1/holder*)").returns(());
        trial.walk(KeepReplies(work))
    };
    keep(work()).next::<PostReplies>();
    keep(repaired()).next::<Tend>();
}

#[test]
fn kept_replies_stay_kept_when_nobody_may_post_them() {
    let trial = trial();
    trial.git("kept(*)").returns(vec![("replies/1/a".to_owned(), commit("holder"))]);
    let NextPost(work) = trial.walk(PostReplies(work())).next();
    assert_eq!(work.plan.notes, [WaitReason::RepliesAreKept.into()]);
}
