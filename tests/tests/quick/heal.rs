//! The heal rituals, through the binary, with a command as the agent.

mod answer;
mod base;
mod bots;
mod bounds;
mod ci;
mod commits;
mod environment;
mod exact_tree;
mod forge_conditions;
mod forge_rules;
mod generated_stacks;
mod git_features;
mod gitlab;
mod guard;
mod holds;
mod isolation;
mod landing;
mod lost_tests;
mod memory;
mod mend;
mod merge;
mod pool;
mod projects;
mod proof;
mod push;
mod rebase;
mod refusals;
mod reports;
mod repositories;
mod requests;
mod review;
mod rules;
mod shared;
mod stack;
mod strangers;
mod suite_runs;
mod survey;
mod takebacks;
mod talk;

use tests::{
    forge::Fixture,
    heal::{HealFixture, sweep::five_pull_requests},
};

#[test]
fn five_local_branches_each_get_what_they_need() {
    five_pull_requests(&HealFixture::local());
}

#[test]
fn five_pull_requests_on_github_each_get_what_they_need() {
    five_pull_requests(&HealFixture::github());
}

#[test]
fn heal_pr_heals_the_one_that_it_is_given() {
    let fixture = HealFixture::github();
    let other = fixture.red("other");
    fixture.red("named");
    fixture.cast("heal.pr --number 2").ends("healed").says("named", "CI has yet to report");
    assert_eq!(fixture.published_head("other"), other);
    fixture.cast("heal.pr --number 3").refuses(&["no open pull request #3", "--plan-only"]);
}

#[test]
fn heal_this_heals_the_current_branch_and_fast_forwards_it() {
    let fixture = HealFixture::github();
    fixture.red("other");
    fixture.red("this");
    fixture.cast("heal.this").refuses(&["no open pull request from main"]);
    fixture.git("switch -q this");
    fixture.cast("heal.this").ends("healed");
    assert_eq!(fixture.git("rev-parse HEAD"), fixture.published_head("this"));
    assert_eq!(fixture.bash("cat src/code; git status --porcelain"), "fix");
    fixture.git("switch -q --detach");
    fixture.cast("heal.this").refuses(&["no branch is checked out"]);
}

#[test]
fn heal_this_leaves_a_branch_with_uncommitted_changes_where_it_is() {
    let fixture = HealFixture::github();
    fixture.red("this");
    fixture.bash("git switch -q this; echo dirty >> README.md");
    let checkout = fixture.checkout();
    fixture.cast("heal.this").ends("healed").says("this", "your local branch was left where it is");
    assert_eq!((fixture.checkout(), fixture.file("this", "src/code")), (checkout, "fix".into()));
}

#[test]
fn merge_and_ci_each_do_their_own_task_alone() {
    let fixture = HealFixture::github();
    fixture.red("red");
    fixture.conflicting("conflicting");
    fixture.git("switch -q red");
    fixture.cast("merge").ends("waiting").agent_calls(0).says("red", "repairs were not asked for");
    fixture.cast("ci").ends("healed");
    fixture.git("switch -q conflicting");
    fixture.cast("ci").ends("waiting").agent_calls(0).says("conflicting", "conflicts in 1 file");
    fixture.cast("merge").ends("healed");
}

#[test]
fn an_attended_sweep_shows_its_plan_and_lets_pull_requests_be_left_out() {
    let fixture = HealFixture::github();
    let dropped = fixture.red("dropped");
    fixture.red("kept");
    fixture.answering("heal.mine", "no\n").ends("skipped skipped").agent_calls(0);

    let cast = fixture.answering("heal.mine", "7\n#1\n").ends("skipped healed");
    let (plan, rest) = cast.stdout.split_once("Heal them?").unwrap();
    assert!(plan.contains("#1  dropped  repair test") && plan.contains("Gate: check"));
    assert!(rest.contains("`7` is not the number"));
    assert_eq!(fixture.published_head("dropped"), dropped);
}

#[test]
fn with_no_agent_the_rest_is_done_and_the_report_says_what_is_left() {
    let mut fixture = HealFixture::local();
    fixture.env.retain(|(name, _)| name != "RITUALS_AGENT_COMMAND");
    fixture.set("agent.claude = 'no-such-claude'");
    fixture.set("heal.merge_when = 'behind'");
    fixture.red("red");
    fixture.green("behind", &[("src/code", "fine\n")]);
    fixture.conflicting("conflicting");
    let cast = fixture.cast("heal.mine").ends("blocked healed blocked").agent_calls(0);
    cast.says("red", "no-such-claude").says("conflicting", "conflicts in 1 file are left");
}

#[test]
fn an_agent_that_dies_stops_no_other_pull_request() {
    let fixture = HealFixture::local();
    let head = fixture.conflicting("doomed");
    fixture.red("other");
    fixture.agent(r#"mend; [ "$(branch)" = other ] || { echo out of memory >&2; exit 9; }"#);
    fixture.cast("heal.mine --jobs 1").ends("blocked healed").says("doomed", "out of memory");
    assert_eq!(fixture.published_head("doomed"), head);
    assert_eq!(fixture.file("other", "src/doomed"), "theirs");
}

#[test]
fn a_second_cast_leaves_a_pull_request_to_the_first() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.agent("pause; mend");
    let second =
        |_: &_| drop(fixture.cast("heal.mine").ends("skipped").says("red", "another cast"));
    fixture.interrupted("heal.mine", second).ends("healed");
    assert_eq!(fixture.noted("agents").len(), 1);
}
