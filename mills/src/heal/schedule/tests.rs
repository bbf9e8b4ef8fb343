use pacts::{
    heal::{Accomplishment, RepairTask},
    project::Task,
    scm::Branch,
};

use super::*;
use crate::heal::{
    examples::{job, options, plan, pull},
    outcome,
};

/// Pull request `number`, from the branch of that name to `base`.
fn numbered(number: u64, base: &str, is_red: bool, posts: &[PostTask]) -> Plan {
    let branch = Branch::new(number.to_string());
    let pull = Pull { number: PullNumber(number), branch, base: Branch::new(base), ..pull() };
    let repairs = if is_red { vec![RepairTask::Job(job())] } else { Vec::new() };
    plan(pull, &repairs, posts)
}

fn schedule(plans: Vec<Plan>) -> Schedule {
    let forge = String::new();
    let survey = SurveyResult { forge, has_ci: true, plans, others: Vec::new(), truncated: false };
    Heal::default().schedule(options(), survey, false)
}

fn groups(schedule: &Schedule) -> Vec<Vec<u64>> {
    let numbers = |group: Vec<Plan>| group.iter().map(|it| it.target.number().unwrap().0).collect();
    Heal::default().groups(schedule).into_iter().map(numbers).collect()
}

#[track_caller]
fn next_stage(schedule: Schedule) -> Schedule {
    match Heal::default().after_stage(schedule) {
        AfterStage::Stage(schedule) => schedule,
        other => panic!("{other:?}"),
    }
}

#[test]
fn stacks_run_side_by_side_and_the_members_of_one_in_turn() {
    let plans = [(1, "main"), (2, "main"), (3, "1"), (4, "3")];
    let schedule = schedule(plans.map(|(number, base)| numbered(number, base, true, &[])).into());
    assert_eq!(groups(&schedule), [vec![1, 3, 4], vec![2]]);
    assert!(matches!(Heal::default().after_stage(schedule), AfterStage::Report(_)));
}

#[test]
fn repairs_come_first_then_reviews_and_what_asks_the_user_last() {
    let repairs = schedule(vec![
        numbered(1, "main", false, &[PostTask::Review, PostTask::Answer(0)]),
        numbered(2, "main", true, &[PostTask::Guide]),
        numbered(3, "2", false, &[]),
    ]);
    assert_eq!(groups(&repairs), [[2, 3]]);
    let reviews = next_stage(repairs);
    assert_eq!(groups(&reviews), [[1]]);
    assert_eq!(groups(&next_stage(reviews)), [[2], [1]]);
}

#[test]
fn one_pull_request_alone_does_all_its_tasks_in_one_go() {
    assert_eq!(schedule(vec![numbered(1, "main", true, &[PostTask::Review])]).options.stage, None);
}

#[test]
fn a_blocked_pull_request_is_still_reviewed_and_a_skipped_one_is_not() {
    let posts = [PostTask::Review, PostTask::Answer(1)];
    let mut repairs = schedule([1, 2].map(|number| numbered(number, "main", true, &posts)).into());
    let blocked = BlockReason::StillRedAfter { rounds: 1 };
    let results = vec![
        without_work(&repairs.plans[0], blocked.into()),
        without_work(&repairs.plans[1], SkipReason::NoLongerOpen.into()),
    ];
    Heal::default().add_results(&mut repairs, results);

    let reviews = next_stage(repairs);
    assert_eq!(groups(&reviews), [[1]]);
    assert_eq!(
        reviews.statuses.pulls[0].notes[1],
        WaitReason::TasksLeft(vec![Task::Answer]).into()
    );
    assert_eq!(groups(&next_stage(reviews)), [[0; 0]; 0]);
}

#[test]
fn a_later_stage_adds_to_a_status_and_repeats_nothing() {
    let status = |notes: Vec<Note>| PullStatus::of_pull(&pull(), outcome::of_notes(&notes), notes);
    let waits = || Note::from(WaitReason::ThreadsNeedYou(1));
    let mut first = status(vec![waits()]);
    add_stage(&mut first, status(vec![waits(), Accomplishment::PostedGuide.into()]));
    assert_eq!(first, status(vec![waits(), Accomplishment::PostedGuide.into()]));
    assert_eq!(first.outcome, HealOutcome::Healed);
}

#[test]
fn the_answer_to_the_plan_is_yes_no_or_numbers_that_are_in_it() {
    let cases: [(&str, Result<&[u64], &str>); 5] = [
        ("Yes", Ok(&[])),
        ("n", Ok(&[1, 2])),
        ("#2, 1", Ok(&[2, 1])),
        ("1 7", Err("7")),
        ("maybe", Err("maybe")),
    ];
    for (answer, expected) in cases {
        let expected = expected.map(|numbers| numbers.iter().copied().map(PullNumber).collect());
        assert_eq!(numbers_to_leave_out(answer, &[PullNumber(1), PullNumber(2)]), expected);
    }
}

#[test]
fn a_child_that_fails_blocks_its_pull_request_and_one_that_pauses_does_not() {
    let outcome =
        |failure| status_after_child(&numbered(1, "main", true, &[]), Err(failure)).outcome;
    assert_eq!(outcome(Failure::failed("no")), HealOutcome::Blocked);
    assert_eq!(outcome(Failure::paused("no")), HealOutcome::Waiting);
}
