//! What the command line prints.

use insta::assert_snapshot;
use serde_json::json;
use tests::{
    binary::{Background, Run, eventually, steady},
    scratch::Scratch,
};

fn transcript(scratch: &Scratch, args: &[&str]) -> String {
    let ran = scratch.rituals(args).run();
    steady(
        scratch,
        &format!(
            "$ rituals {}\n{}{}[exit {}]\n",
            args.join(" "),
            ran.stdout,
            ran.stderr,
            ran.code.unwrap()
        ),
    )
}

/// A project whose tests pass once `answer` holds 42, and an agent that runs `agent`.
pub fn project(agent: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.git("", &["init", "--quiet", "repo"]);
    let config =
        "[heal]\ntests = 'grep -x 42 answer || { echo \"FAILED: $(cat answer)\"; exit 1; }'\n";
    scratch.commit("repo", &[("answer", "41\n"), (".vekna.toml", config)]);
    scratch.write("home/.config/vekna/config.toml", &format!("[agent]\ncommand = '''{agent}'''\n"));
    scratch
}

#[test]
fn the_version_is_printed() {
    let ran = Scratch::default().rituals(&["--version"]).run().exits(0);
    assert_eq!(ran.stdout, format!("rituals {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn bad_input_names_its_cause_and_the_next_step() {
    let scratch = Scratch::default();
    let commands: [&[&str]; 15] = [
        &["cast", "heal.mien"],
        &["cast", "nothing", "--like", "it"],
        &["show", "fixtests"],
        &["cast", "fix_tests", "--bond", "2"],
        &["cast", "fix_tests", "--bound", "-1"],
        &["cast", "heal.pr"],
        &["cast", "heal.mine", "--tasks", "merge,paint"],
        &["cast", "--attended", "fix_tests", "--unattended"],
        &["cast", "--prompt", "hello", "fix_tests"],
        &["-C", "missing", "cast", "fix_tests"],
        &["cast", "fix_tests"],
        &["cast", "heal.mine"],
        &["cast", "heal"],
        &["heal.mine", "--plan-only"],
        &["heal"],
    ];
    assert_snapshot!(commands.map(|args| transcript(&scratch, args)).join("\n"));
    assert_eq!(std::fs::read_dir(scratch.path("repo")).unwrap().count(), 0);
}

#[test]
fn fix_tests_repairs_in_the_checkout_and_commits_nothing() {
    let scratch = project("grep -q 'FAILED: 41' && echo 42 > answer && echo Mended.");
    let head = scratch.git("repo", &["rev-parse", "HEAD"]);
    assert_snapshot!(transcript(&scratch, &["cast", "fix_tests"]));
    assert_eq!(scratch.git("repo", &["status", "--porcelain"]), " M answer");
    assert_eq!(scratch.git("repo", &["rev-parse", "HEAD"]), head);
}

#[test]
fn fix_tests_gives_up_at_its_bound_whatever_the_agent_claims() {
    let scratch = project("echo call >> calls; echo All tests pass.");
    let ran = scratch.rituals(&["cast", "fix_tests", "--bound=2"]).run().exits(1);
    assert_eq!(ran.result(), json!({"outcome": "gave up"}));
    assert_eq!(scratch.read("repo/calls"), "call\ncall\n");
    assert!(ran.stdout.contains("  the tests still fail, and no agent call is left"));
}

#[test]
fn a_long_command_that_fails_ends_with_its_cause() {
    let scratch = project("true");
    let tests = "seq 300; echo error: sum is wrong; seq 300; exit 1";
    scratch.write("repo/.vekna.toml", &format!("heal.tests = '{tests}'"));
    let ran = scratch.rituals(&["cast", "fix_tests", "--bound=0"]).run().exits(1);
    assert!(ran.stdout.contains("\n    error: sum is wrong\n"), "{}", ran.stdout);
}

#[test]
fn a_flag_beats_the_config_and_options_go_before_or_after_the_name() {
    let scratch = project("echo call >> calls");
    let config = scratch.read("repo/.vekna.toml");
    scratch.write("repo/.vekna.toml", &format!("{config}[defaults.fix_tests]\nbound = 1\n"));
    let orders: [(&[&str], usize); 3] = [
        (&["-C", "repo", "--json", "cast", "--unattended", "fix_tests"], 1),
        (&["cast", "fix_tests", "--bound", "2", "--json", "true", "-C", "repo", "--unattended"], 2),
        (&["cast", "--json=true", "-C", "repo", "fix_tests", "--bound=5", "--bound=0"], 0),
    ];
    for (args, calls) in orders {
        scratch.write("repo/calls", "");
        let ran = scratch.rituals(args).current_dir(scratch.path("")).run().exits(1);
        assert_eq!(ran.stdout, "{\"outcome\":\"gave up\"}\n");
        assert_eq!(scratch.read("repo/calls").lines().count(), calls);
    }
}

#[test]
fn a_prompt_is_one_agent_call() {
    let scratch = project("tr a-z A-Z");
    let ran = scratch.rituals(&["cast", "--prompt", "--say $(hi)"]).run().exits(0);
    assert_eq!(ran.result(), json!({"output": "--SAY $(HI)"}));
}

#[test]
fn two_casts_never_work_in_one_checkout() {
    let scratch = project("touch busy; until [ -e go ]; do sleep 0.02; done");
    let first = Background::start(&mut scratch.rituals(&["cast", "--prompt", "wait"]));
    eventually(|| scratch.path("repo/busy").exists());
    let second = scratch.rituals(&["cast", "fix_tests"]).run().exits(1);
    assert!(
        second.stderr.starts_with("unfinished: another cast is working in "),
        "{}",
        second.stderr
    );
    scratch.write("repo/go", "");
    first.wait().exits(0);
}

#[test]
fn diagnostics_are_behind_a_flag() {
    let scratch = project("echo 42 > answer");
    assert!(
        scratch
            .rituals(&["-v", "cast", "fix_tests"])
            .run()
            .exits(0)
            .stderr
            .contains("the call begins")
    );
    assert_eq!(scratch.rituals(&["cast", "fix_tests"]).run().exits(0).stderr, "");
}

#[test]
fn a_build_without_temporal_says_how_to_get_one() {
    let scratch = Scratch::default();
    for args in [&["cast", "heal.mine", "--on", "temporal"][..], &["worker"]] {
        let refused = scratch.rituals(args).run().exits(2).stderr;
        assert!(refused.contains("--features temporal"), "{refused}");
    }
}
