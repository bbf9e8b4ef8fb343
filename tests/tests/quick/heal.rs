//! The heal rituals, through the binary, with a command as the agent.

mod answer;
mod base;
mod ci;
mod gitlab;
mod guard;
mod landing;
mod memory;
mod mend;
mod merge;
mod pool;
mod push;
mod refusals;
mod repositories;
mod review;
mod stack;
mod strangers;
mod survey;
mod talk;

use tests::{
    forge::Fixture,
    heal::{Bench, sweep::five_pull_requests},
};

#[test]
fn five_local_branches_each_get_what_they_need() {
    five_pull_requests(&Bench::local());
}

#[test]
fn five_pull_requests_on_github_each_get_what_they_need() {
    five_pull_requests(&Bench::github());
}

#[test]
fn heal_pr_heals_the_one_that_it_is_given() {
    let bench = Bench::github();
    let other = bench.red("other");
    bench.red("named");
    bench.cast("heal.pr --number 2").ends("healed").says("named", "CI has yet to report");
    assert_eq!(bench.published_head("other"), other);
    bench.cast("heal.pr --number 3").refuses(&["no open pull request #3", "--plan-only"]);
}

#[test]
fn heal_this_heals_the_current_branch_and_fast_forwards_it() {
    let bench = Bench::github();
    bench.red("other");
    bench.red("this");
    bench.cast("heal.this").refuses(&["no open pull request from main"]);
    bench.git("switch -q this");
    bench.cast("heal.this").ends("healed");
    assert_eq!(bench.git("rev-parse HEAD"), bench.published_head("this"));
    assert_eq!(bench.bash("cat src/code; git status --porcelain"), "fix");
    bench.git("switch -q --detach");
    bench.cast("heal.this").refuses(&["no branch is checked out"]);
}

#[test]
fn heal_this_leaves_a_branch_with_uncommitted_changes_where_it_is() {
    let bench = Bench::github();
    bench.red("this");
    bench.bash("git switch -q this; echo dirty >> README.md");
    let checkout = bench.checkout();
    bench.cast("heal.this").ends("healed").says("this", "your local branch was left where it is");
    assert_eq!((bench.checkout(), bench.file("this", "src/code")), (checkout, "fix".into()));
}

#[test]
fn merge_and_ci_each_do_their_own_task_alone() {
    let bench = Bench::github();
    bench.red("red");
    bench.conflicting("conflicting");
    bench.git("switch -q red");
    bench.cast("merge").ends("waiting").agent_calls(0).says("red", "repairs were not asked for");
    bench.cast("ci").ends("healed");
    bench.git("switch -q conflicting");
    bench.cast("ci").ends("waiting").agent_calls(0).says("conflicting", "conflicts in 1 file");
    bench.cast("merge").ends("healed");
}

#[test]
fn an_attended_sweep_shows_its_plan_and_lets_pull_requests_be_left_out() {
    let bench = Bench::github();
    let dropped = bench.red("dropped");
    bench.red("kept");
    bench.answering("heal.mine", "no\n").ends("skipped skipped").agent_calls(0);

    let cast = bench.answering("heal.mine", "7\n#1\n").ends("skipped healed");
    let (plan, rest) = cast.stdout.split_once("Heal them?").unwrap();
    assert!(plan.contains("#1  dropped  repair test") && plan.contains("Gate: check"));
    assert!(rest.contains("`7` is not the number"));
    assert_eq!(bench.published_head("dropped"), dropped);
}

#[test]
fn with_no_agent_the_rest_is_done_and_the_report_says_what_is_left() {
    let mut bench = Bench::local();
    bench.env.retain(|(name, _)| name != "RITUALS_AGENT_COMMAND");
    bench.set("agent.claude = 'no-such-claude'");
    bench.set("heal.merge_when = 'behind'");
    bench.red("red");
    bench.green("behind", &[("src/code", "fine\n")]);
    bench.conflicting("conflicting");
    let cast = bench.cast("heal.mine").ends("blocked healed blocked").agent_calls(0);
    cast.says("red", "no-such-claude").says("conflicting", "conflicts in 1 file are left");
}

#[test]
fn an_agent_that_dies_stops_no_other_pull_request() {
    let bench = Bench::local();
    let head = bench.conflicting("doomed");
    bench.red("other");
    bench.agent(r#"mend; [ "$(branch)" = other ] || { echo out of memory >&2; exit 9; }"#);
    bench.cast("heal.mine --jobs 1").ends("blocked healed").says("doomed", "out of memory");
    assert_eq!(bench.published_head("doomed"), head);
    assert_eq!(bench.file("other", "src/doomed"), "theirs");
}

#[test]
fn a_second_cast_leaves_a_pull_request_to_the_first() {
    let bench = Bench::local();
    bench.red("red");
    bench.agent("pause; mend");
    let second = |_: &_| drop(bench.cast("heal.mine").ends("skipped").says("red", "another cast"));
    bench.interrupted("heal.mine", second).ends("healed");
    assert_eq!(bench.noted("agents").len(), 1);
}
