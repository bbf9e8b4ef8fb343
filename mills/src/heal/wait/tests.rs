use pacts::heal::{AllClear, CheckNames, PostTask, RepairTask};

use super::*;
use crate::heal::examples::{job, options, plan, pull};

fn status(notes: &[Note]) -> PullStatus {
    PullStatus::of_pull(&pull(), outcome::of_notes(notes), notes.to_vec())
}

fn red_at(head: &str) -> Plan {
    let pull = pacts::forge::Pull { head: CommitId::new(head), ..pull() };
    plan(pull, &[RepairTask::Job(job())], &[])
}

fn pushed(awaits_ci: bool) -> Note {
    Accomplishment::Pushed { from: pull().head, commit: CommitId::new("new"), awaits_ci }.into()
}

fn running() -> Note {
    CiState::Running(CheckNames::default()).into()
}

/// The wait after `plan` has been carried out, and has ended with `notes`.
fn after(plan: Plan, notes: &[Note]) -> CiWait {
    let statuses = Statuses { forge: String::new(), pulls: vec![status(notes)] };
    begin(Schedule {
        options: options(),
        plans: vec![plan],
        statuses,
        wait: true,
        scope: Scope::Mine,
    })
}

/// The wait once the forge shows a repair that was pushed.
fn after_a_push() -> CiWait {
    let mut wait = after(red_at("head"), &[pushed(true)]);
    wait.pulls[0].state = WaitState::AwaitingCi;
    wait
}

/// Says whether the poll finds the pull request due for another heal.
fn poll(wait: &mut CiWait, plans: Vec<Plan>, others: Vec<PullStatus>) -> bool {
    let survey =
        SurveyResult { forge: String::new(), has_ci: true, plans, others, truncated: false };
    !take_survey(wait, survey).is_empty()
}

fn result(wait: &CiWait) -> (WaitState, HealOutcome) {
    (wait.pulls[0].state, status_of(&wait.pulls[0]).outcome)
}

#[test]
fn only_a_push_or_a_check_that_is_running_is_waited_for() {
    let posted = || Note::from(Accomplishment::PostedReview { findings: 0 });
    let blocked = || Note::from(BlockReason::StillRedAfter { rounds: 1 });
    let cases = [
        (vec![pushed(true)], WaitState::JustPushed),
        (vec![running()], WaitState::NotPushed),
        (vec![posted(), running()], WaitState::NotPushed),
        (vec![posted()], WaitState::Finished),
        (vec![Accomplishment::Answered { threads: 1 }.into()], WaitState::Finished),
        (vec![pushed(true), blocked()], WaitState::Finished),
        (vec![WaitReason::ThreadsNeedYou(1).into()], WaitState::Finished),
    ];
    for (notes, state) in cases {
        assert_eq!(after(red_at("head"), &notes).pulls[0].state, state, "{notes:?}");
    }
}

#[test]
fn the_checks_of_the_head_before_the_push_are_not_believed() {
    let mut wait = after(red_at("head"), &[pushed(true)]);
    assert!(was_pushed_over(&wait.pulls[0], &pull().head));
    assert!(!poll(&mut wait, vec![red_at("head")], Vec::new()));
    assert_eq!(result(&wait), (WaitState::JustPushed, HealOutcome::Waiting));
}

#[test]
fn green_ci_after_a_push_is_healed() {
    let mut wait = after_a_push();
    poll(&mut wait, Vec::new(), vec![status(&[running()])]);
    assert_eq!(result(&wait), (WaitState::AwaitingCi, HealOutcome::Waiting));
    poll(&mut wait, Vec::new(), vec![status(&[AllClear::CiIsGreen.into()])]);
    assert_eq!(result(&wait), (WaitState::Finished, HealOutcome::Healed));
    assert_eq!(status_of(&wait.pulls[0]).notes, [pushed(false), AllClear::CiIsGreen.into()]);
}

#[test]
fn red_ci_gets_another_heal_until_the_bound() {
    let mut wait = after_a_push();
    assert!(poll(&mut wait, vec![red_at("second")], Vec::new()));
    assert!(poll(&mut wait, vec![red_at("third")], Vec::new()));
    assert!(!poll(&mut wait, vec![red_at("fourth")], Vec::new()));
    assert_eq!(result(&wait), (WaitState::Finished, HealOutcome::Blocked));
}

#[test]
fn a_head_that_was_healed_with_no_push_is_not_healed_again() {
    let mut wait = after(red_at("head"), &[running()]);
    assert!(!poll(&mut wait, vec![red_at("head")], Vec::new()));
    assert_eq!(wait.pulls[0].state, WaitState::Finished);
}

#[test]
fn a_head_that_only_got_a_post_is_repaired_when_it_turns_red() {
    let posted = Accomplishment::PostedReview { findings: 0 }.into();
    let mut wait = after(plan(pull(), &[], &[PostTask::Review]), &[posted, running()]);
    assert!(poll(&mut wait, vec![red_at("head")], Vec::new()));
}

#[test]
fn a_pull_request_that_is_closed_is_not_waited_for() {
    let mut wait = after_a_push();
    poll(&mut wait, Vec::new(), Vec::new());
    assert_eq!(result(&wait), (WaitState::Finished, HealOutcome::Skipped));
}

#[test]
fn ci_that_runs_is_waited_for_longer_than_ci_that_never_starts() {
    for (note, timeout) in [(running(), CI_TIMEOUT), (CiState::NotReported.into(), IDLE_TIMEOUT)] {
        let mut wait = CiWait { interval: timeout, ..after_a_push() };
        let seen = status(&[note]);
        poll(&mut wait, Vec::new(), vec![seen.clone()]);
        assert_eq!(wait.pulls[0].state, WaitState::AwaitingCi);
        poll(&mut wait, Vec::new(), vec![seen]);
        assert_eq!(result(&wait), (WaitState::Finished, HealOutcome::Waiting));
    }
}
