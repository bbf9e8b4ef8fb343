//! Records and held work that outlive the machine on which they were made.

use tests::{
    binary::{Ran, Run},
    forge::Fixture,
    github::{Github, ORIGIN},
    heal::{HealFixture, failed},
};

type Project = HealFixture<Github<'static>>;

/// Heals the first pull request in a new clone, with a state folder of its own.
fn on_a_new_runner(fixture: &Project, flags: &str) -> Ran {
    let scratch = fixture.scratch;
    scratch.git("", &["clone", "--quiet", "--no-local", ORIGIN, "runner/clone"]);
    let mut cast =
        fixture.rituals(format!("-C ../runner/clone cast heal.pr 1 --share {flags}").trim_end());
    let ran = cast.env("XDG_STATE_HOME", scratch.path("runner/state")).run();
    std::fs::remove_dir_all(scratch.path("runner")).unwrap();
    println!("{}{}", ran.stdout, ran.stderr);
    ran
}

#[test]
fn work_that_a_runner_holds_is_paid_for_once_and_accepted_at_home() {
    let fixture = HealFixture::github();
    let red = fixture.red("red");
    for _ in 0..2 {
        on_a_new_runner(&fixture, "--ask").exits(0);
    }
    assert_eq!((fixture.published_head("red"), fixture.noted("agents").len()), (red, 1));
    let shared =
        fixture.scratch.git(ORIGIN, &["log", "-1", "--format=%B", "refs/rituals/shared/1"]);
    assert!(!shared.contains("runner/"), "{shared}");

    assert!(fixture.inbox().contains("accept 1"));
    fixture.rituals("accept 1").run().exits(0);
    assert_eq!(fixture.file("red", "src/code"), "fix");
    fixture.close("red");
    fixture.cast("heal.mine").ends("");
    assert_eq!(fixture.git("ls-remote origin refs/rituals/*"), "");
}

#[test]
fn a_no_and_a_hint_reach_the_next_runner() {
    let fixture = HealFixture::github();
    fixture.red("red");
    on_a_new_runner(&fixture, "--ask").exits(0);
    fixture.rituals("reject 1").run().exits(0);
    assert_eq!(on_a_new_runner(&fixture, "").result()["agent_calls"], 0);

    fixture.rituals("reject 1 --hint=Mind").run().exits(0);
    fixture.agent("echo other > src/code");
    assert_eq!(on_a_new_runner(&fixture, "").result()["agent_calls"], 1);
    assert!(fixture.prompts().contains("Mind"));
}

#[test]
fn the_bound_holds_over_runners() {
    let fixture = HealFixture::github();
    fixture.pull_with("red", &[("src/code", "hopeless\n")], &[failed("test")]);
    for _ in 0..4 {
        on_a_new_runner(&fixture, "").exits(1);
    }
    assert_eq!(fixture.noted("agents").len(), 3);
}

#[test]
fn nothing_is_shared_unless_that_is_asked_for() {
    let fixture = HealFixture::github();
    fixture.red("red");
    fixture.cast("heal.mine --ask").ends("waiting");
    fixture.rituals("reject 1").run().exits(0);
    assert_eq!(fixture.git("ls-remote origin refs/rituals/*"), "");
}

#[test]
fn a_no_that_cannot_be_shared_is_an_error_and_outlasts_the_closing_of_its_pull_request() {
    let fixture = HealFixture::github();
    fixture.red("red");
    on_a_new_runner(&fixture, "--ask").exits(0);
    fixture.git("config remote.origin.pushurl /nowhere");
    assert!(fixture.rituals("reject 1").run().exits(1).stderr.contains("could not be told"));
    fixture.git("config --unset remote.origin.pushurl");
    fixture.rituals("reject 1").run().exits(0);

    fixture.close("red");
    fixture.cast("heal.mine").ends("");
    fixture.edit("red", |pull| pull.closed = false);
    assert_eq!(on_a_new_runner(&fixture, "").result()["agent_calls"], 0);
}
