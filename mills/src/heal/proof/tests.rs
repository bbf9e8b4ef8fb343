//! What counts as proof, for each way in which a job can be defined.

use pacts::{
    ci_jobs::{LocalCommand, WhyNot},
    heal::{AgentTurn, Goal, TurnKind},
    scm::{Merge, TreeId},
};

use super::*;
use crate::{
    heal::examples::{ci_log, job, work},
    land::failure::tests::failing,
    test_results,
};

const A: &str = "FAILED t.py::test_a - no\n1 failed, 4 passed in 0.1s";
const B: &str = "FAILED t.py::test_b - no\n1 failed, 4 passed in 0.1s";
const A_AND_B: &str =
    "FAILED t.py::test_a - no\nFAILED t.py::test_b - no\n2 failed, 3 passed in 0.1s";
const LINT: &str = "a.py:3: error: unused import\nFound 1 error.";
const OTHER_LINT: &str = "b.py:9: error: undefined name\nb.py:12: error: bad call\nFound 2 errors.";

fn runnable(left_out: Vec<WhyNot>) -> JobDefinition {
    let command = LocalCommand {
        script: "gate".into(),
        shown: "gate".into(),
        left_out,
        ..LocalCommand::default()
    };
    JobDefinition::Runnable { command: Box::new(command), tests_merge: false }
}

fn on_windows() -> JobDefinition {
    JobDefinition::NotRunnable(WhyNot::OtherSystem("windows-latest".into()))
}

/// A job that an agent has repaired, after it failed here with `here` and in CI with `logs`.
fn repaired(definition: JobDefinition, here: Option<&str>, logs: &[Option<&str>]) -> Change {
    let mut change = Change::for_job(work(), Job { definition, ..job() });
    change.record(HistoryEntry::Reproduced { failure: here.map(failing), changed_files: false });
    let logs = logs.iter().map(|log| log.map_or(LogReading::Unavailable, ci_log));
    change.record(HistoryEntry::ReadLogs(logs.collect()));
    change.record(repair());
    change
}

fn repair() -> HistoryEntry {
    HistoryEntry::Agent(AgentTurn {
        kind: TurnKind::Repair,
        changed_files: true,
        reply: String::new(),
    })
}

fn proven(change: &Change) -> Result<Vec<Proof>, Doubt> {
    of(change, &[Gate::new("gate")], &BTreeMap::new())
}

#[test]
fn a_repair_is_proven_only_by_a_failure_that_is_known_to_be_the_jobs() {
    use JobDefinition::{NoCiFile, NotInCiFiles};
    let partly = || runnable(vec![WhyNot::Action("a/scanner".into())]);
    let cases: [(_, _, &[Option<&str>], _); 17] = [
        (NoCiFile, Some(A), &[Some(B)], true),
        (NoCiFile, None, &[Some(A)], false),
        (runnable(Vec::new()), Some(LINT), &[None], true),
        (runnable(Vec::new()), Some(A), &[Some(A_AND_B)], true),
        (runnable(Vec::new()), Some(A), &[Some(B)], false),
        (runnable(Vec::new()), None, &[Some(A)], false),
        (partly(), Some(LINT), &[Some(LINT)], true),
        (partly(), Some(LINT), &[Some(OTHER_LINT)], false),
        (NotInCiFiles, Some(A), &[None], true),
        (NotInCiFiles, Some(A), &[Some(LINT)], false),
        (on_windows(), Some(A), &[Some(A)], true),
        (on_windows(), Some(A_AND_B), &[Some(A), Some(B)], true),
        (on_windows(), Some(LINT), &[Some(LINT)], true),
        (on_windows(), Some(A), &[Some(A_AND_B)], false),
        (on_windows(), Some(A), &[Some(A), None], false),
        (on_windows(), Some(A), &[Some(LINT)], false),
        (on_windows(), Some(LINT), &[Some(A)], false),
    ];
    for (index, (definition, here, logs, expected)) in cases.into_iter().enumerate() {
        assert_eq!(proven(&repaired(definition, here, logs)).is_ok(), expected, "case {index}");
    }
}

#[test]
fn a_failure_that_the_repair_itself_caused_proves_nothing() {
    let mut change = repaired(JobDefinition::NoCiFile, None, &[Some(A)]);
    change.record(HistoryEntry::LandingFailed(failing(A)));
    change.record(repair());
    assert!(matches!(proven(&change), Err(Doubt::NeverFailedHere(..))));
}

#[test]
fn a_flake_proves_nothing() {
    let mut change = Change::for_job(work(), job());
    change.record(HistoryEntry::Reproduced { failure: Some(failing(A)), changed_files: false });
    change.record(HistoryEntry::RanAgain(None));
    change.record(repair());
    assert!(matches!(proven(&change), Err(Doubt::NeverFailedHere(..))));
}

#[test]
fn a_merge_needs_only_the_gate() {
    let merge =
        Merge { tree: TreeId::new("merged"), conflicts: Vec::new(), messages: String::new() };
    assert_eq!(proven(&Change::new(work(), Goal::Merge(merge))), Ok(Vec::new()));
}

#[test]
fn the_tests_that_failed_must_run_and_pass_and_no_others_may_go() {
    let cases = [
        ("5 passed in 0.1s", true),
        ("6 passed in 0.1s", true),
        ("4 passed in 0.1s", false),
        ("4 passed, 1 skipped in 0.1s", false),
        ("", false),
        ("FAILED t.py::test_a - no\n1 failed, 4 passed in 0.1s", false),
    ];
    let change = repaired(JobDefinition::NoCiFile, Some(A), &[]);
    for (after, expected) in cases {
        let results = BTreeMap::from([("gate".to_owned(), test_results::read(after))]);
        assert_eq!(of(&change, &[Gate::new("gate")], &results).is_ok(), expected, "{after}");
    }
}

#[test]
fn a_later_job_shares_a_proof_only_if_its_logs_show_no_other_failure() {
    let cases = [(Some(A), true), (Some(A_AND_B), false), (Some(LINT), false), (None, false)];
    for (log, expected) in cases {
        let mut change = repaired(on_windows(), None, &[log]);
        change.work.proofs.push(Proof { gate: Gate::new("linux"), symptom: failing(A).symptom });
        assert_eq!(is_given_by_earlier_commits(&change, &Gate::new("gate")), expected, "{log:?}");
    }
}
