//! Several pull requests, each with a child cast.

use std::collections::BTreeMap;

use gates::ritual::heal::{
    AnswerRitual, CiRitual, GuideRitual, HealMain, HealMine, HealThis, MergeRitual,
};
use inits::trial::Run;
use pacts::{
    budget::Usd,
    failure::{Failure, FailureKind},
    forge::{BranchHead, Pulls},
    heal::{Accomplishment, HealOutcome, HealReport, Note, PullStatus},
    ritual::Ritual,
    scm::LocalBranch,
};

use super::*;

fn red(number: u64) -> Pull {
    let branch = Branch::new(format!("topic-{number}"));
    Pull { number: PullNumber(number), branch, checks: vec![check(CheckState::Failed)], ..pull() }
}

fn lists(trial: &Trial, read: Vec<Pull>) {
    trial.forge("my_pulls(*)").returns(Pulls { read, ..Pulls::default() });
}

/// The forge has these red pull requests.
fn surveying(trial: Trial, numbers: &[u64]) -> Trial {
    lists(&trial, numbers.iter().copied().map(red).collect());
    fetches(&trial);
    forks_at(&trial, "base");
    has_trees(&trial);
    has_no_ci_file(&trial);
    trial.forge("checks(*)").returns(BTreeMap::<CommitId, Vec<Check>>::new());
    trial.git("local_branch(*)").always().returns(None::<LocalBranch>);
    trial
}

fn may_push(trial: &Trial) {
    trial.git("check_*").always().returns(());
}

/// The result of a child that has pushed a repair.
fn pushed(number: u64) -> HealReport {
    let push =
        Accomplishment::Pushed { from: commit("head"), commit: commit("tip"), awaits_ci: true };
    let status = PullStatus::of_pull(&red(number), HealOutcome::Healed, vec![Note::from(push)]);
    HealReport {
        pulls: Vec::new(),
        agent_calls: 1,
        cost_usd: Usd(0.0),
        statuses: Some(vec![status]),
    }
}

fn outcomes(report: HealReport) -> Vec<HealOutcome> {
    report.pulls.into_iter().map(|pull| pull.outcome).collect()
}

#[test]
fn a_plan_casts_no_child() {
    let run = surveying(trial(), &[1]).cast::<HealMine>(&["--tasks=ci", "--plan-only"]);
    assert_eq!(run.steps, ["Muster", "Conclude"]);
    assert_eq!(outcomes(run.done()), [HealOutcome::Planned]);
}

#[test]
fn the_user_is_asked_again_after_a_wrong_number_and_can_leave_a_pull_request_out() {
    let trial = surveying(attended(), &[1, 2]);
    may_push(&trial);
    trial.operator("*").answers("7");
    trial.operator("*").answers("1");
    trial.child("heal.pr --number=2 *--tasks=ci").returns(pushed(2));
    let run = trial.cast::<HealMine>(&["--tasks=ci"]);
    assert_eq!(run.steps, ["Muster", "Confirm", "Confirm", "Summon", "Conclude"]);
    assert_eq!(outcomes(run.done()), [HealOutcome::Skipped, HealOutcome::Healed]);
}

#[test]
fn a_child_that_fails_stops_no_other() {
    let trial = surveying(trial(), &[1, 2]);
    may_push(&trial);
    trial.child("heal.pr --number=1 *").errs(Failure::failed("no worktree"));
    trial.child("heal.pr --number=2 *").returns(pushed(2));
    let report: HealReport = trial.cast::<HealMine>(&["--tasks=ci"]).gave_up();
    assert_eq!(report.statuses, None);
    assert_eq!(outcomes(report), [HealOutcome::Blocked, HealOutcome::Healed]);
}

#[test]
fn a_child_that_is_paused_pauses_its_parent_after_the_report() {
    let trial = surveying(trial(), &[1]);
    may_push(&trial);
    trial.child("*").errs(Failure::paused("the budget is spent"));
    let run = trial.cast::<HealMine>(&["--tasks=ci"]);
    assert_eq!((run.failure().kind, run.reports.len()), (FailureKind::Paused, 2));
}

#[test]
fn wait_follows_a_push_until_ci_is_green() {
    let trial = surveying(trial(), &[1]);
    may_push(&trial);
    trial.child("*").returns(pushed(1));
    let at_tip = |state| Pull { head: commit("tip"), checks: vec![check(state)], ..red(1) };
    trial.forge("pull(*)").returns(Some(at_tip(CheckState::Pending)));
    lists(&trial, vec![at_tip(CheckState::Pending)]);
    lists(&trial, vec![at_tip(CheckState::Passed)]);
    trial.forge("checks(*)").returns(BTreeMap::<CommitId, Vec<Check>>::new());
    let run = trial.cast::<HealMine>(&["--tasks=ci", "--wait"]);
    assert_eq!(run.steps, ["Muster", "Summon", "AwaitCi", "AwaitCi", "AwaitCi", "Conclude"]);
    assert_eq!(outcomes(run.done()), [HealOutcome::Healed]);
}

fn on_a_branch_with_no_pull_request<R: Ritual>() -> Run {
    let trial = trial();
    trial.git("current_branch()").returns(Some(Branch::new("topic")));
    trial.forge("my_pulls(*topic*)").returns(Pulls::default());
    fetches(&trial);
    trial.cast::<R>(&[])
}

#[test]
fn the_rituals_of_the_current_branch_need_its_pull_request() {
    let runs = [
        on_a_branch_with_no_pull_request::<HealThis>(),
        on_a_branch_with_no_pull_request::<MergeRitual>(),
        on_a_branch_with_no_pull_request::<CiRitual>(),
        on_a_branch_with_no_pull_request::<AnswerRitual>(),
        on_a_branch_with_no_pull_request::<GuideRitual>(),
    ];
    for run in runs {
        assert_eq!(run.failure().kind, FailureKind::Setup);
    }
}

#[test]
fn ci_hands_its_one_task_to_a_child_that_moves_the_local_branch() {
    let trial = surveying(attended(), &[1]);
    trial.git("current_branch()").returns(Some(red(1).branch));
    may_push(&trial);
    trial.child("heal.pr --number=1 *--follow=true --tasks=ci").returns(pushed(1));
    assert_eq!(trial.cast::<CiRitual>(&[]).steps, ["Muster", "Summon", "Conclude"]);
}

#[test]
fn a_green_base_needs_no_work() {
    let trial = trial();
    let checks = vec![check(CheckState::Passed)];
    let base = BranchHead { branch: Branch::new("main"), head: commit("base"), checks };
    trial.forge("branch(*)").returns(Some(base));
    fetches(&trial);
    let run = trial.cast::<HealMain>(&[]);
    assert_eq!(run.steps, ["Survey", "Conclude"]);
    assert_eq!(outcomes(run.done()), [HealOutcome::Healthy]);
}
