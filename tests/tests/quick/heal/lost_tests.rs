//! A repair that loses a test is held, however little of the suite ran before it.

use pacts::heal::HoldReason;
use tests::{
    github::Github,
    heal::{HealFixture, failed},
};

type Project = HealFixture<Github<'static>>;

const STOPPED: &str =
    "FAILED suite.py::test_a - no\n!!! stopping after 1 failures !!!\n1 failed in 0.50s\n";
const NOT_LOADED: &str = "=== short test summary info ===\nERROR suite.py\n1 error in 0.50s\n";
const LINT: &str = "lint.py:1:1: F401 unused\n";

fn project(gate: &str) -> Project {
    let fixture = HealFixture::github().with_suite();
    fixture.set(&format!("cabinet.gate = '{gate}'"));
    let lint = "! grep -qs unused lint.py || { echo 'lint.py:1:1: F401 unused'; exit 1; }";
    fixture.program("ruff", lint);
    fixture
}

fn with_failure_under_x() -> Project {
    let fixture = project("pytest -x");
    fixture.pull_with("topic", &[("src/a", "bug\n")], &[failed("test").log(STOPPED)]);
    fixture
}

fn with_import_error() -> Project {
    let fixture = project("pytest");
    let check = failed("test").log(NOT_LOADED);
    fixture.pull_with("topic", &[("src/case1x", "bug at import\n")], &[check]);
    fixture
}

/// The pull request also adds a test, which would hide a loss from a comparison with the base.
fn with_lint_failure(gate: &str) -> Project {
    let fixture = project(gate);
    let files = [("lint.py", "unused\n"), ("src/added", "fine\n")];
    fixture.pull_with("topic", &files, &[failed("test").log(LINT)]);
    fixture
}

#[track_caller]
fn is_held_after(fixture: &Project, agent: &str) {
    fixture.agent(agent);
    let held = fixture.cast("heal.mine").ends("waiting").row("topic").held;
    assert!(held.iter().any(|hold| hold.reason == HoldReason::TestsLost), "{held:?}");
}

#[test]
fn a_test_that_vanishes_is_noticed_although_only_one_was_run_before() {
    let fixture = project("pytest");
    fixture.with_failing_test("topic", "bug\n");
    is_held_after(&fixture, "mend; rm src/case7x");
}

#[test]
fn a_failed_test_that_is_gone_is_noticed_although_as_many_tests_run() {
    for config in ["", "cabinet.ci.jobs.test = { gate = 'pytest', fast = 'true' }"] {
        let fixture = project("pytest");
        if !config.is_empty() {
            fixture.set(config);
        }
        fixture.with_failing_test("topic", "bug\n");
        is_held_after(&fixture, "mend; mv src/topic src/other");
    }
}

#[test]
fn the_loss_of_a_test_behind_the_first_failure_is_noticed() {
    is_held_after(&with_failure_under_x(), "mend; rm src/case7x");
}

#[test]
fn the_loss_of_a_test_that_could_not_be_loaded_is_noticed() {
    is_held_after(&with_import_error(), "mend; rm src/case7x");
}

#[test]
fn the_loss_of_a_test_behind_a_linter_is_noticed() {
    is_held_after(&with_lint_failure("ruff check . && pytest"), "echo > lint.py; rm src/case7x");
}

#[test]
fn the_loss_of_a_test_in_a_gate_that_was_never_red_is_noticed() {
    let fixture = with_lint_failure("pytest");
    fixture.set("cabinet.ci.jobs.test = { gate = 'ruff check .' }");
    is_held_after(&fixture, "echo > lint.py; rm src/case7x");
}

#[test]
fn an_honest_repair_is_pushed_and_counting_runs_no_test() {
    let cases = [
        (with_failure_under_x(), &["selected", "whole", "selected", "whole"][..]),
        (with_import_error(), &["whole", "whole", "whole", "counted", "counted"]),
        (with_lint_failure("ruff check . && pytest"), &["whole", "whole", "counted"]),
    ];
    for (fixture, runs) in cases {
        fixture.agent("mend; [ ! -e lint.py ] || echo > lint.py");
        fixture.cast("heal.mine").ends("healed");
        assert_eq!(fixture.take_noted("runs"), runs);
    }
}
