use gates::ritual::fix_tests::{Attempt, FixTests};
use inits::trial::Trial;
use pacts::prelude::*;

use crate::support::{MARKER, TEST, fields, step};

fn trial() -> Trial {
    Trial::new().config("heal.tests = 'test'").unattended()
}

fn attempt(calls_left: u32) -> Attempt {
    step(json!({ "left": calls_left }))
}

#[test]
fn passing_tests_end_the_cast_with_no_agent_call() {
    let trial = trial();
    trial.shell("test").passes("");
    assert_eq!(trial.walk(attempt(3)).done::<Value>(), json!({ "outcome": "green" }));
}

#[test]
fn failing_tests_with_no_call_left_give_up() {
    let trial = trial();
    trial.shell("test").fails("FAILED");
    assert_eq!(trial.walk(attempt(0)).gave_up::<Value>(), json!({ "outcome": "gave up" }));
}

#[test]
fn a_repair_in_ignored_files_alone_is_tested_again() {
    let trial = trial();
    trial.shell("test").fails("no module b");
    trial.agent("*no module b*").replies("I installed b.");
    let next = trial.walk(attempt(3)).next::<Attempt>();
    assert_eq!(fields(&next), json!({ "left": 2, "unchanged": null }));
}

#[test]
fn after_an_undo_the_tests_are_not_run_again_and_the_agent_sees_the_finding() {
    let trial = trial();
    trial.shell("test").fails("FAILED");
    trial.agent("*").edits("test_a.py", "", MARKER).replies("Green!");
    trial.agent("*FAILED*test_a.py:1*").always().edits("test_a.py", "", MARKER).replies("");
    let run = trial.cast::<FixTests>(&[]);
    assert_eq!(run.gave_up::<Value>(), json!({ "outcome": "gave up" }));
    assert_eq!((run.commands.len(), run.agent_calls.len()), (1, 3));
}

#[test]
fn a_missing_test_runner_is_a_set_up_error_and_costs_no_agent_call() {
    let trial = Trial::new().config("heal.tests = 'python3 -m pytest'");
    trial.shell("*").stderr("/usr/bin/python3: No module named pytest\n").fails("");
    assert_eq!(trial.walk(attempt(3)).failure().exit_code(), 2);
}

#[test]
fn a_project_with_no_test_command_is_a_set_up_error() {
    assert_eq!(Trial::new().walk(attempt(3)).failure().exit_code(), 2);
}

#[test]
fn tests_that_pass_after_a_held_edit_are_not_green() {
    let trial = trial();
    trial.shell("test").fails("FAILED");
    trial.agent("*").edits("test_a.py", TEST, "").replies("Green!");
    trial.shell("test").passes("");
    let result = trial.cast::<FixTests>(&[]).gave_up::<Value>();
    assert_eq!(result["outcome"], "held");
    assert_eq!(result["held"][0]["offence"], "test_removed");
}
