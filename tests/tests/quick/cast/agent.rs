//! Agents that are slow to read, that hang, or that are cut off.

use rustix::process::Signal;
use serde_json::{Value, json};
use tests::{
    binary::Run,
    probe::{Op, agent, sh},
    programs::running_in,
    scratch::Scratch,
};

use super::{WAIT, newest, priced_agent, resume, until_waiting};

const AMPLE_MILLIS: u64 = 60_000;

fn claude(script: &str) -> Scratch {
    let scratch = Scratch::default();
    let login = r#"[ "$2" != auth ] || exec echo '{"loggedIn":true}'"#;
    scratch.script("bin/claude", &format!("{login}\n{script}"));
    scratch
}

fn result(is_error: bool) -> String {
    let result =
        json!({"type": "result", "subtype": "success", "is_error": is_error, "result": "said"});
    format!("echo '{result}'")
}

#[test]
fn long_prompts_reach_an_agent_that_prints_before_it_reads() {
    let scratch = claude(&format!("seq 200000; head -2 > input; {}", result(false)));
    scratch.cast(&[Op::Sized(1_000_000, 200_000, AMPLE_MILLIS)]).run().exits(0);
    let input = scratch.read("repo/input");
    assert!(input.contains(&"p".repeat(1_000_000)) && input.contains(&"s".repeat(200_000)));
}

#[test]
fn only_the_agents_result_says_how_its_call_went() {
    let ending = |script: &str, millis| {
        let scratch = claude(script);
        let ran = scratch.cast(&[Op::Sized(1, 1, millis)]).run();
        assert_eq!(running_in(&scratch), [""; 0]);
        (ran.code.unwrap(), ran.stderr.lines().next().unwrap_or_default().to_owned())
    };
    let lingers = format!("{}; sleep 600", result(false));
    assert_eq!(ending(&lingers, AMPLE_MILLIS), (0, String::new()));
    assert_eq!(ending("sleep 600", 1000), (1, "error: Claude Code timed out after 1s".into()));
    assert_eq!(ending(&result(true), AMPLE_MILLIS), (1, "error: Claude Code failed: said".into()));
}

/// A call that has spent ten cents when it reaches [`WAIT`].
fn half_way() -> Op {
    agent(&format!("spent 0.10; {WAIT}"))
}

fn spend(scratch: &Scratch) -> (Value, Value) {
    let mut cast = newest(scratch);
    (cast["agent_calls"].take(), cast["cost_usd"].take())
}

#[test]
fn a_call_that_is_stopped_or_killed_counts_with_what_it_had_spent() {
    for signal in [Signal::TERM, Signal::KILL] {
        let scratch = Scratch::default();
        priced_agent(&scratch);
        let cast = until_waiting(&scratch, &mut scratch.cast(&[half_way()]));
        tests::binary::eventually(|| spend(&scratch).1 == 0.1);
        cast.signal(signal);
        assert_eq!(spend(&scratch), (json!(1), json!(0.1)));

        scratch.write("repo/go", "");
        resume(&scratch).run().exits(0);
        assert_eq!(spend(&scratch), (json!(2), json!(0.35)));
        assert!(scratch.probes(&["log"]).run().stdout.contains("at least $0.35"));
    }
}

#[test]
fn a_call_that_loses_a_race_counts_against_the_budget() {
    for loser in [half_way(), Op::Child(vec![half_way()])] {
        let scratch = Scratch::default();
        priced_agent(&scratch);
        let race = Op::Race(vec![loser, sh("until [ -e won ]; do sleep 0.01; done")]);
        let mut cast = scratch.cast(&[race, agent(":"), agent(":")]);
        let cast = until_waiting(&scratch, cast.arg("--max-cost=0.3"));
        tests::binary::eventually(|| spend(&scratch).1 == 0.1);
        scratch.write("repo/won", "");
        let ran = cast.wait().exits(1);
        assert!(ran.stderr.starts_with("unfinished: the budget of $0.30"), "{}", ran.stderr);
        assert_eq!(spend(&scratch), (json!(2), json!(0.35)));
    }
}

#[test]
fn calls_side_by_side_are_stopped_when_together_they_reach_the_budget() {
    let scratch = Scratch::default();
    priced_agent(&scratch);
    let both = "echo >> begun; until [ $(wc -l < begun) = 2 ]; do sleep 0.01; done";
    let call = || agent(&format!("{both}; spent 0.20; {WAIT}"));
    let mut cast = scratch.cast(&[Op::Join(vec![call(), call()])]);
    let ran = cast.args(["--max-cost=0.3", "--max-time=1m"]).run().exits(1);
    assert!(ran.stderr.starts_with("unfinished: the budget of $0.30 is spent"), "{}", ran.stderr);
    assert_eq!(spend(&scratch), (json!(2), json!(0.4)));
}
