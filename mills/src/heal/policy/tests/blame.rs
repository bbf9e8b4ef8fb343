//! The moves that find out whose failure it is, before an agent is paid.

use pacts::{
    ci_jobs::{LocalCommand, WhyNot},
    heal::MergeTrial,
};

use super::*;

const A: &str = "FAILED t.py::test_a - no\n1 failed in 0.1s";
const B: &str = "FAILED t.py::test_b - no\n1 failed in 0.1s";
const A_AND_B: &str = "FAILED t.py::test_a - no\nFAILED t.py::test_b - no\n2 failed in 0.1s";

/// A job whose command comes from a CI file.
fn from_ci_file(tests_merge: bool) -> Job {
    let command = LocalCommand { script: "gate".into(), ..LocalCommand::default() };
    Job { definition: JobDefinition::Runnable { command: Box::new(command), tests_merge }, ..job() }
}

fn behind(job: Job) -> Job {
    Job { is_behind: true, may_merge: true, ..job }
}

fn local_gate() -> Job {
    Job::new(JobSource::LocalGate)
}

impl Story {
    fn on_merge(self, output: Option<&str>) -> Self {
        let tree = TreeId::new("merged");
        let merge = Merge { tree: tree.clone(), conflicts: Vec::new(), messages: String::new() };
        let trial = MergeTrial { merge, stand_in: None, failure: output.map(failing), tree };
        self.then(HistoryEntry::RanOnMerge(Some(trial)))
    }
}

#[test]
fn a_failure_that_was_seen_only_once_is_run_again() {
    let seen_once = || Story::reproduced(local_gate(), Some(failing(A))).on_base(None);
    assert_eq!(seen_once().next(), Move::Diagnose(Diagnosis::SecondRun));
    assert_eq!(seen_once().then(HistoryEntry::RanAgain(None)).next(), Move::Finish);
    assert_eq!(seen_once().then(HistoryEntry::RanAgain(Some(failing(B)))).next(), Move::Repair);
}

#[test]
fn a_red_check_is_a_first_sighting_unless_other_tests_failed_there() {
    let next = |log| Story::reproduced(job(), Some(failing(A))).logs(&[log]).on_base(None).next();
    assert_eq!(next(A_AND_B), Move::Repair);
    assert_eq!(next(B), Move::Diagnose(Diagnosis::SecondRun));
}

#[test]
fn a_merge_that_fails_once_and_then_passes_is_landed() {
    let story = Story::merge(&[]).still_fails(A).on_base(None);
    assert_eq!(story.next(), Move::Diagnose(Diagnosis::SecondRun));
    assert_eq!(story.then(HistoryEntry::RanAgain(None)).next(), Move::Land);
}

#[test]
fn after_a_repair_only_a_new_failing_test_is_run_again() {
    let next = |output| Story::diagnosed(A).repairs().still_fails(output).next();
    assert_eq!(next(B), Move::Diagnose(Diagnosis::SecondRun));
    assert_eq!(next(A_AND_B), Move::Repair);
    assert_eq!(next("a.rs:3: error: expected `;`"), Move::Repair);
}

#[test]
fn a_job_that_only_ci_has_seen_fail_is_run_again_there() {
    let story = || Story::reproduced(job(), None).logs(&[A]);
    assert_eq!(story().next(), Move::Diagnose(Diagnosis::RerunOnForge));
    let wait_for = |state| Move::StandDown(StopReason::LeftToCi(state));
    let cases = [
        (Rerun::Started, wait_for(CiState::RunningAgain(job().name()))),
        (Rerun::NotYet, wait_for(CiState::RerunMustWait(job().name()))),
        (Rerun::Spent, Move::Repair),
        (Rerun::Unsupported, Move::Repair),
    ];
    for (answer, expected) in cases {
        assert_eq!(story().then(HistoryEntry::AskedForRerun(answer)).next(), expected);
    }
}

#[test]
fn a_push_of_other_commits_is_the_second_run_of_a_job_that_passes_here() {
    let next = |job| {
        let mut story = Story::reproduced(job, None).logs(&[A]);
        story.0.work.tip = CommitId::new("tip");
        story.next()
    };
    assert!(matches!(next(from_ci_file(false)), Move::StandDown(StopReason::LeftToCi(_))));
    let definition = JobDefinition::NotRunnable(WhyNot::Container);
    assert_eq!(next(Job { definition, ..job() }), Move::Repair);
}

#[test]
fn a_job_that_passes_on_the_head_is_tried_on_the_merge() {
    let story = |job| Story::reproduced(job, None).logs(&[A]);
    assert_eq!(story(behind(job())).next(), Move::Diagnose(Diagnosis::Merge));
    assert_eq!(story(behind(job())).on_merge(Some(A)).next(), Move::TakeMerge);
    assert_eq!(story(behind(job())).on_merge(None).next(), Move::Diagnose(Diagnosis::RerunOnForge));
    let may_not_merge = story(Job { is_behind: true, ..job() }).on_merge(Some(A));
    assert!(matches!(may_not_merge.stops(), StopReason::FailsOnlyOnMerge(_)));
}

#[test]
fn a_job_that_fails_on_the_head_is_tried_on_the_merge_if_ci_may_have_seen_more_there() {
    let story = |tests_merge, log| {
        let job = behind(from_ci_file(tests_merge));
        Story::reproduced(job, Some(failing(A))).logs(&[log]).on_base(None)
    };
    assert_eq!(story(true, A).next(), Move::Repair);
    assert_eq!(story(false, A_AND_B).next(), Move::Repair);
    assert_eq!(story(true, A_AND_B).next(), Move::Diagnose(Diagnosis::Merge));
    assert_eq!(story(true, A_AND_B).on_merge(Some(A_AND_B)).next(), Move::TakeMerge);
    assert_eq!(story(true, A_AND_B).on_merge(Some(A)).next(), Move::Repair);
}

#[test]
fn a_merge_is_a_cure_only_for_a_failure_that_was_seen_twice() {
    let story = || {
        let job = Job { base_may_have_fix: true, ..behind(local_gate()) };
        Story::reproduced(job, Some(failing(A))).on_base(None)
    };
    assert_eq!(story().next(), Move::Diagnose(Diagnosis::Merge));
    assert_eq!(story().on_merge(Some(A)).next(), Move::Repair);
    assert_eq!(story().on_merge(None).next(), Move::Diagnose(Diagnosis::SecondRun));
    let again = |failure| story().on_merge(None).then(HistoryEntry::RanAgain(failure)).next();
    assert_eq!((again(Some(failing(A))), again(None)), (Move::TakeMerge, Move::Finish));
}

#[test]
fn failures_are_inherited_by_their_tests_names() {
    let other_message = "FAILED t.py::test_a - assert 'x' == 'y'\n1 failed in 9.0s";
    let story = Story::red(A).on_base(Some(failing(other_message)));
    assert!(matches!(story.stops(), StopReason::Inherited { branch_has_more: false, .. }));
    assert_eq!(Story::red(A).on_base(Some(failing(B))).next(), Move::Repair);
}

#[test]
fn a_base_that_is_green_on_the_forge_passes_on_no_failure() {
    let green = || HistoryEntry::BaseIsGreenOnForge(None);
    let job = Story::red(A).then(green()).on_base(Some(failing(A)));
    let merge =
        Story::merge(&["a"]).then(green()).then(HistoryEntry::RanOnBothSides(Some(failing(A))));
    for story in [job, merge] {
        assert!(matches!(story.stops(), StopReason::RedOnlyHere { .. }));
    }
}

#[test]
fn a_command_from_a_ci_file_gives_way_to_the_gate_if_it_fails_here_for_another_reason() {
    const NO_TOOL: &str = "error: no interpreter found for 3.14";
    let story = |here| {
        let story = Story::reproduced(from_ci_file(false), Some(failing(here))).logs(&[A]);
        story.on_base(Some(failing(here)))
    };
    assert_eq!(story(NO_TOOL).next(), Move::Diagnose(Diagnosis::OtherCommand));
    assert!(matches!(story(A).stops(), StopReason::Inherited { .. }));
}

#[test]
fn the_pre_commit_hook_is_tried_before_an_agent_is_paid() {
    let mut story = Story::diagnosed(WRONG);
    story.0.work.has_untried_hook = true;
    assert_eq!(story.next(), Move::Diagnose(Diagnosis::Hook));
    let story = story.then(HistoryEntry::HookCannotStart(failing("lint: not found")));
    assert!(matches!(story.stops(), StopReason::HookCannotStart(_)));
}
