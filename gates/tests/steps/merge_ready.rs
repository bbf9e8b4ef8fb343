use gates::ritual::merge_ready::{MergeReady, Repair, RunChecks};
use inits::trial::Trial;
use pacts::prelude::*;

use crate::support::{MARKER, TEST, fields, step};

fn trial() -> Trial {
    Trial::new().config("[heal]\nlint = 'lint'\ntests = 'test'").unattended()
}

fn run_checks(calls_left: u32) -> RunChecks {
    step(json!({ "left": calls_left }))
}

/// The step that follows when only the tests fail.
fn repair(calls_left: u32) -> Repair {
    let trial = trial();
    trial.shell("lint").passes("");
    trial.shell("test").fails("FAILED");
    trial.walk(run_checks(calls_left)).next()
}

#[test]
fn only_what_fails_is_shown_and_the_repairs_are_one_conversation() {
    let trial = trial();
    trial.shell("lint").fails("unused import");
    trial.shell("test").passes("9 passed");
    trial.agent("*unused import*").edits("a.py", "import b\n", "pass\n").replies("");
    trial.shell("lint").always().passes("");
    trial.shell("test").fails("no name b");
    trial.agent("*no name b*").edits("a.py", "pass\n", "b = 1\n").replies("");
    trial.shell("test").passes("");

    let run = trial.cast::<MergeReady>(&[]);
    assert_eq!(run.steps, ["RunChecks", "Repair", "RunChecks", "Repair", "RunChecks"]);
    assert_eq!(run.done::<Value>(), json!({ "green": true, "remaining": [] }));
    assert!(!run.agent_calls[0].prompt.contains("9 passed"));
    assert_eq!(run.agent_calls[1].continues, Some(0));
}

#[test]
fn a_repair_with_no_call_left_gives_up_and_names_what_fails() {
    let result = trial().walk(repair(0)).gave_up::<Value>();
    assert_eq!(result, json!({ "green": false, "remaining": ["test"] }));
}

#[test]
fn an_undone_repair_is_tried_again_with_the_finding_and_no_check() {
    let first = trial();
    first.agent("*").edits("test_a.py", "", MARKER).replies("Green!");
    let again = first.walk(repair(2)).next::<Repair>();
    assert_eq!(fields(&again)["setback"]["Undone"]["findings"][0]["offence"], "conflict_marker");

    let second = trial();
    second.agent("*FAILED*test_a.py:1*").edits("a.py", "", "a = 1\n").replies("");
    assert_eq!(fields(&second.walk(again).next::<RunChecks>()), json!({ "left": 0 }));
}

#[test]
fn with_no_linter_the_gate_is_run_and_a_missing_program_is_a_set_up_error() {
    let trial = Trial::new().config("cabinet.gate = 'gate'\nheal.tests = 'test'");
    trial.shell("gate").exits(127, "");
    assert_eq!(trial.walk(run_checks(3)).failure().exit_code(), 2);
}

#[test]
fn checks_that_pass_after_a_held_edit_are_not_green() {
    let first = trial();
    first.agent("*").edits("test_a.py", TEST, "").replies("Green!");
    let checks = first.walk(repair(2)).next::<RunChecks>();

    let second = trial();
    second.shell("*").always().passes("");
    let result = second.walk(checks).gave_up::<Value>();
    assert_eq!(result["green"], false);
    assert_eq!(result["held"][0]["offence"], "test_removed");
}
