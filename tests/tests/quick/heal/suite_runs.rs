//! How often a repair runs the suite, and that no saving costs it its proof.

use tests::{
    forge::Fixture,
    github::Github,
    heal::{HealFixture, failed, passed},
};

/// A project in which one repair has shown that the set-up works.
fn proven() -> HealFixture<Github<'static>> {
    let fixture = HealFixture::github().with_suite();
    fixture.with_failing_test("first", "bug\n");
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.take_noted("runs"), ["selected", "whole", "selected", "whole"]);
    fixture.close("first");
    fixture
}

#[test]
fn only_the_run_that_proves_the_repair_is_whole() {
    let fixture = proven();
    fixture.with_failing_test("second", "bug\n");
    assert_eq!(fixture.cast("heal.mine").ends("healed").row("second").proof, ["pytest"]);
    assert_eq!(fixture.take_noted("runs"), ["selected", "selected", "whole"]);
}

#[test]
fn a_base_that_the_forge_does_not_answer_for_runs_only_the_failed_tests() {
    let fixture = proven();
    fixture.advance("main", &[("notes", "")]);
    fixture.with_failing_test("second", "bug\n");
    fixture.cast("heal.mine").ends("healed");
    let runs = fixture.take_noted("runs");
    assert_eq!(runs.iter().filter(|run| *run == "whole").count(), 1, "{runs:?}");
}

#[test]
fn an_inherited_failure_is_confirmed_by_whole_runs_and_costs_no_agent() {
    let fixture = proven();
    fixture.advance("main", &[("src/second", "bug\n")]);
    fixture.with_failing_test("second", "bug\nmore\n");
    fixture.cast("heal.mine").ends("blocked").agent_calls(0).says("second", "inherited");
}

#[test]
fn a_test_that_fails_only_on_this_machine_is_found_before_the_first_agent_call() {
    let fixture = HealFixture::github().with_suite();
    fixture.set_check(&fixture.advance("main", &[("src/local", "hopeless\n")]), &passed("test"));
    fixture.with_failing_test("topic", "bug\n");
    fixture.cast("heal.mine").ends("blocked").agent_calls(0).says("topic", "set-up");
}

#[test]
fn a_failed_attempt_is_seen_without_a_whole_run() {
    let fixture = proven();
    fixture.with_failing_test("second", "bug\n");
    fixture.agent("grep -q once src/second && mend || echo once >> src/second");
    fixture.cast("heal.mine").ends("healed").agent_calls(2);
    assert_eq!(
        fixture.take_noted("runs"),
        ["selected", "selected", "selected", "selected", "whole"]
    );
}

#[test]
fn a_right_repair_is_not_given_up_because_its_test_fails_alone() {
    let fixture = proven();
    fixture.with_failing_test("second", "bug\nnot alone\n");
    fixture.cast("heal.mine").ends("healed");
}

#[test]
fn a_base_whose_green_check_is_out_of_date_is_found_after_one_try() {
    let fixture = proven();
    let base = fixture.advance("main", &[("src/second", "hopeless\n")]);
    fixture.set_check(&base, &passed("test"));
    fixture.with_failing_test("second", "hopeless\nmore\n");
    fixture.cast("heal.mine").ends("blocked").agent_calls(1).says("second", "set-up");
}

#[test]
fn a_machine_that_runs_fewer_tests_than_ci_is_not_taken_for_a_loss() {
    let fixture = proven();
    let log = "FAILED suite.py::test_second - no\n1 failed, 80 passed in 2.50s\n";
    fixture.pull_with("second", &[("src/second", "bug\n")], &[failed("test").log(log)]);
    fixture.cast("heal.mine").ends("healed");
}

#[test]
fn a_command_that_the_job_and_the_gate_share_runs_once() {
    let fixture = HealFixture::github().with_suite();
    let workflow = "on: pull_request\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      \
                    - uses: actions/checkout@v4\n      - run: pytest\n";
    fixture.advance("main", &[(".github/workflows/ci.yml", workflow)]);
    fixture.program("mypy", "note runs lint");
    fixture.set("cabinet.gate = 'mypy && pytest'");
    fixture.with_failing_test("topic", "bug\n");
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.take_noted("runs"), ["selected", "whole", "selected", "whole", "lint"]);
}

#[test]
fn a_gate_that_cannot_select_runs_twice_for_a_repair_and_once_for_a_conflict() {
    let fixture = HealFixture::github();
    fixture.set_check(&fixture.published_head("main"), &passed("test"));
    for (branch, runs) in [("first", 3), ("second", 2)] {
        fixture.red(branch);
        fixture.set_check(&fixture.advance("main", &[(branch, "")]), &passed("test"));
        fixture.cast("heal.mine").ends("healed");
        assert_eq!(fixture.take_noted("gates").len(), runs);
        fixture.close(branch);
    }
    fixture.conflicting("third");
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.take_noted("gates").len(), 1);
}
