use serde_json::json;
use tests::{
    binary::Run,
    probe::{Op, agent, sh},
    scratch::Scratch,
};

use super::{newest, priced_agent, resume};

fn calls(scratch: &Scratch) -> usize {
    scratch.read("repo/calls").lines().count()
}

fn three_calls() -> Vec<Op> {
    vec![agent(":"), agent(":"), agent(":")]
}

fn with_agent() -> Scratch {
    let scratch = Scratch::default();
    priced_agent(&scratch);
    scratch
}

#[test]
fn a_spent_budget_pauses_the_cast_until_it_is_raised() {
    let scratch = with_agent();
    let ran = scratch.cast(&three_calls()).arg("--max-cost=0.5").run().exits(1);
    let said =
        "unfinished: the budget of $0.50 is spent\nhint: raise it with --max-cost\nhint: resume";
    assert!(ran.stderr.starts_with(said), "{}", ran.stderr);
    assert_eq!((calls(&scratch), &newest(&scratch)["state"]), (2, &json!("paused")));

    resume(&scratch).run().exits(1);
    resume(&scratch).arg("--max-cost=1").run().exits(0);
    assert_eq!((calls(&scratch), &newest(&scratch)["cost_usd"]), (3, &json!(0.75)));
}

#[test]
fn children_side_by_side_share_one_budget() {
    let scratch = with_agent();
    let child = |name: &str| Op::Child(vec![sh(&format!(": {name}")), agent(":"), agent(":")]);
    let steps = [Op::Join(vec![child("a"), child("b"), child("c")])];
    let ran = scratch.cast(&steps).args(["--max-cost=1", "--max-cost-each=0.5"]).run().exits(1);
    assert!(ran.stderr.starts_with("unfinished: the budget is spent\n"), "{}", ran.stderr);
    assert_eq!(calls(&scratch), 4);

    resume(&scratch).arg("--max-cost=1.5").run().exits(0);
    assert_eq!((calls(&scratch), &newest(&scratch)["cost_usd"]), (6, &json!(1.5)));
}

#[test]
fn each_child_has_a_cap_of_its_own() {
    let scratch = with_agent();
    let ran = scratch.cast(&[Op::Child(three_calls())]).arg("--max-cost-each=0.5").run().exits(1);
    assert!(
        ran.stderr
            .contains("its own budget of $0.50 is spent\nhint: raise it with --max-cost-each")
    );
    resume(&scratch).arg("--max-cost-each=0.75").run().exits(0);
    assert_eq!(calls(&scratch), 3);
}

#[test]
fn the_daily_cap_counts_every_cast() {
    let scratch = with_agent();
    let cap = |usd| {
        scratch
            .write("home/.config/vekna/config.toml", &format!("[budget]\nmax_cost_daily = {usd}"))
    };
    cap(1);
    scratch.cast(&three_calls()).run().exits(0);
    let ran = scratch.cast(&three_calls()).run().exits(1);
    assert!(
        ran.stderr.starts_with("unfinished: the cap of $1.00 in 24 hours is reached"),
        "{}",
        ran.stderr
    );
    assert_eq!(calls(&scratch), 4);

    cap(2);
    resume(&scratch).run().exits(0);
    assert_eq!(calls(&scratch), 6);
}

fn for_one_pull_request(scratch: &Scratch) -> std::process::Command {
    scratch.probes(&["cast", "one_pull", "--steps", &json!(three_calls()).to_string()])
}

#[test]
fn a_cast_for_one_pull_request_has_the_cap_of_one_and_either_flag_raises_it() {
    for raise in ["--max-cost-each=1", "--max-cost=1"] {
        let scratch = with_agent();
        let ran = for_one_pull_request(&scratch).arg("--max-cost-each=0.5").run().exits(1);
        assert!(ran.stderr.contains("--max-cost-each\n"), "{}", ran.stderr);
        assert_eq!(calls(&scratch), 2);
        resume(&scratch).arg(raise).run().exits(0);
        assert_eq!(calls(&scratch), 3);
    }
}

#[test]
fn a_typed_max_cost_is_the_limit_of_a_cast_for_one_pull_request() {
    let scratch = with_agent();
    scratch.write("home/.config/vekna/config.toml", "budget.max_cost_each = 0.25");
    let ran = for_one_pull_request(&scratch).arg("--max-cost=0.5").run().exits(1);
    assert!(ran.stderr.contains("--max-cost\n"), "{}", ran.stderr);
    assert_eq!(calls(&scratch), 2);
}

#[test]
fn a_step_hears_once_of_a_pause_by_a_budget_or_by_the_time_limit() {
    let noting = |op| vec![Op::NotingPause(Box::new(op))];
    let cases = [
        (noting(agent(":")), "--max-cost=0"),
        (noting(sh("sleep 600")), "--max-time=2s"),
        (vec![Op::Child(noting(sh("sleep 600")))], "--max-time=2s"),
    ];
    for (steps, limit) in cases {
        let scratch = with_agent();
        let ran = scratch.cast(&steps).arg(limit).run().exits(1);
        assert_eq!(ran.stdout.matches("on_pause: ").count(), 1, "{}", ran.stdout);
        assert_eq!(newest(&scratch)["state"], "paused");
    }
}
