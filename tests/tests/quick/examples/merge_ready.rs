use gates::ritual::{fix_tests::FixTests, merge_ready::MergeReady};
use rituals::{prelude::*, trial::Trial};
use tests::binary::Run;

use super::TEST;
use crate::cli::project;

fn trial() -> Trial {
    Trial::new().config("[heal]\nlint = 'lint'\ntests = 'test'").unattended()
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
    assert_eq!(run.done::<Value>(), json!({ "green": true, "remaining": [] }));
    assert!(!run.agent_calls[0].prompt.contains("9 passed"));
    assert_eq!(run.agent_calls[1].continues, Some(0));
}

#[test]
fn no_check_runs_again_after_an_undo_and_the_agent_is_told_why() {
    let stuck = || {
        let trial = trial();
        trial.shell("test").fails("FAILED");
        trial.agent("*").edits("test_a.py", TEST, "").replies("Green!");
        trial
            .agent("*FAILED*was undone*test_a.py*")
            .always()
            .edits("test_a.py", TEST, "")
            .replies("");
        trial
    };
    assert_eq!(stuck().cast::<FixTests>(&[]).gave_up::<Value>(), json!({ "outcome": "gave up" }));

    let trial = stuck();
    trial.shell("lint").passes("");
    let result = trial.cast::<MergeReady>(&[]).gave_up::<Value>();
    assert_eq!(result, json!({ "green": false, "remaining": ["test"] }));
}

#[test]
fn a_repair_in_ignored_files_alone_is_checked() {
    let trial = trial();
    trial.shell("test").fails("no module b");
    trial.agent("*").replies("I installed b.");
    trial.shell("test").passes("");
    assert_eq!(trial.cast::<FixTests>(&[]).done::<Value>(), json!({ "outcome": "green" }));
}

#[test]
fn with_no_linter_the_gate_is_run_and_a_missing_program_costs_no_agent_call() {
    let trial = Trial::new().config("cabinet.gate = 'gate'\nheal.tests = 'test'");
    trial.shell("gate").exits(127, "");
    let run = trial.cast::<MergeReady>(&[]);
    assert_eq!(run.failure().message, "`gate` needs a program that is not installed");
}

#[test]
fn a_missing_test_runner_costs_no_agent_call() {
    let trial = Trial::new().config("heal.tests = 'python3 -m pytest'");
    trial.shell("*").stderr("/usr/bin/python3: No module named pytest\n").fails("");
    let run = trial.cast::<FixTests>(&[]);
    assert_eq!(run.failure().message, "`python3 -m pytest` needs a program that is not installed");
}

#[test]
fn the_projects_own_lint_task_runs_beside_its_tests() {
    let scratch = project("echo 42 > answer");
    // Neither ends until the other has begun.
    let meet = |own, other| format!("touch {own}; until [ -e {other} ]; do sleep 0.02; done");
    scratch.script("repo/tools/just", &format!("{}; grep 42 answer", meet("linting", "testing")));
    scratch.write("repo/justfile", "lint:\n  true\n");
    scratch.write("repo/.vekna.toml", &format!("heal.tests = '{}'", meet("testing", "linting")));
    let path = format!("{}:/usr/bin:/bin", scratch.path("repo/tools").display());

    let ran = scratch.rituals(&["cast", "merge_ready", "--max-time=2m"]).env("PATH", path).run();
    assert_eq!(ran.exits(0).result(), json!({ "green": true, "remaining": [] }));
    assert_eq!(scratch.read("repo/answer"), "42\n");
}
