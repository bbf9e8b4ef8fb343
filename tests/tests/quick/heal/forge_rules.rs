//! What a forge demands of checks and commits, and what it is told.

use pacts::{forge::CheckState, heal::HoldReason};
use serde_json::json;
use tests::{
    binary::{Detached, Run, eventually},
    forge::{Ci, Fixture},
    github::{Conditions, MergeSettings, ORIGIN},
    heal::{HealFixture, failed, passed},
};

#[test]
fn a_required_check_that_has_not_reported_is_not_green() {
    let fixture = HealFixture::github();
    let head = fixture.green("topic", &[("a", "")]);
    fixture.require("all-green");
    fixture.cast("heal.mine").ends("waiting").says("topic", "all-green");
    fixture.set_check(&head, &passed("all-green"));
    fixture.cast("heal.mine").ends("healthy");
}

#[test]
fn after_a_push_the_checks_that_ran_before_are_waited_for() {
    let fixture = HealFixture::github();
    let red = fixture.red("red");
    let cast = Detached::start(fixture.scratch, &mut fixture.command("heal.mine --wait"));
    eventually(|| fixture.published_head("red") != red);
    let head = fixture.published_head("red");
    fixture.set_check(&head, &Ci::status("cla", CheckState::Passed));
    let seen = fixture.request_count();
    let is_for_both_heads = |sent: &tests::web::Request| sent.body["variables"]["c1"] == *head;
    eventually(|| fixture.requests()[seen..].iter().any(is_for_both_heads));
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(cast.logged()["state"], "running");
    fixture.set_check(&head, &passed("test"));
    assert_eq!(cast.ended()["result"]["pulls"][0]["outcome"], "healed");
}

#[test]
fn a_cancelled_job_runs_again_once_and_then_needs_a_person() {
    let fixture = HealFixture::github();
    let cancelled = Ci::job("test", CheckState::Cancelled);
    let head = fixture.pull_with("topic", &[("a", "")], std::slice::from_ref(&cancelled));
    fixture.cast("heal.mine").ends("waiting").agent_calls(0);
    fixture.set_check(&head, &cancelled);
    fixture.cast("heal.mine").ends("blocked").agent_calls(0);
    assert_eq!((fixture.reruns(), fixture.noted("gates").len()), (1, 0));
}

#[test]
fn a_rule_that_no_commit_could_meet_costs_no_agent_call() {
    let fixture = HealFixture::github();
    fixture.red("red");
    fixture.set_merging(MergeSettings { requires_signatures: true, ..MergeSettings::default() });
    fixture.cast("heal.mine").ends("blocked").agent_calls(0).says("red", "signed commits");

    let pattern = |kind: &str, parameters: &str, operator: &str, pattern: &str| {
        let parameters = json!({ "__typename": parameters, "negate": false, "operator": operator, "pattern": pattern });
        let rules = vec![json!({ "type": kind, "parameters": parameters })];
        fixture.set_merging(MergeSettings { rules, ..MergeSettings::default() });
    };
    pattern(
        "COMMITTER_EMAIL_PATTERN",
        "CommitterEmailPatternParameters",
        "ends_with",
        "@shop.test",
    );
    fixture.cast("heal.mine").ends("blocked").agent_calls(0).says("red", "user.email");
    pattern("COMMIT_MESSAGE_PATTERN", "CommitMessagePatternParameters", "starts_with", "SHOP-");
    fixture.cast("heal.mine").ends("blocked").agent_calls(0).says("red", "heal.commit_message");

    pattern("COMMIT_MESSAGE_PATTERN", "CommitMessagePatternParameters", "regex", "^(fix|feat): ");
    fixture.cast("heal.mine").ends("healed");
    assert!(fixture.tip("red", "%s").starts_with("fix: "));
}

#[test]
fn a_conflict_is_not_paid_for_if_the_token_could_not_push_the_workflow() {
    let fixture = HealFixture::github();
    let workflow = ".github/workflows/ci.yml";
    fixture.green("topic", &[(workflow, "name: ours\n")]);
    fixture.advance("main", &[(workflow, "name: theirs\n")]);
    fixture.set_conditions(Conditions { scopes: Some("gist, repo"), ..Conditions::default() });
    fixture.cast("heal.mine").ends("blocked").agent_calls(0).says("topic", "`workflow` scope");

    // A push over ssh needs no scope.
    fixture.program(
        "ssh",
        &format!("exec git receive-pack '{}'", fixture.scratch.path(ORIGIN).display()),
    );
    fixture.git("config ssh.variant simple");
    fixture.git("remote set-url --push origin git@forge.invalid:author/project");
    assert!(fixture.cast("heal.mine").report().agent_calls > 0);
}

#[test]
fn a_merge_that_may_cost_an_approval_is_held() {
    let fixture = HealFixture::github();
    fixture.set("heal.merge_when = 'behind'");
    fixture.green("topic", &[("a", "")]);
    fixture.advance("main", &[("b", "")]);
    fixture.edit("topic", |pull| pull.approved = true);
    fixture.set_merging(MergeSettings { required_reviews: 1, ..MergeSettings::default() });
    let cast = fixture.cast("heal.mine").ends("waiting");
    assert_eq!(cast.row("topic").held[0].reason, HoldReason::Approved);
    fixture.set_merging(MergeSettings::default());
    fixture.cast("heal.mine").ends("healed");
}

#[test]
fn a_refused_push_shows_the_reason_and_is_not_paid_for_again() {
    let fixture = HealFixture::github();
    fixture.red("red");
    // With a silent hook, the reason is on the ref's own line alone, as GitHub's is for a workflow.
    fixture.script(&format!("{ORIGIN}/hooks/pre-receive"), "exit 1");
    fixture.cast("heal.mine").ends("blocked").agent_calls(1).says("red", "hook declined");
    fixture.cast("heal.mine").ends("blocked").agent_calls(0);
    // A CI runner has the record, and not the commits.
    fixture.bash(
        "git for-each-ref --format='delete %(refname)' refs/rituals | git update-ref --stdin",
    );
    fixture.cast("heal.mine").ends("blocked").agent_calls(0).says("red", "hook declined");
}

#[test]
fn the_users_command_gives_the_log_of_another_services_check() {
    let fixture = HealFixture::github();
    let check = Ci::status("build $(id)", CheckState::Failed);
    fixture.pull_with("topic", &[("src/code", "fine\n")], &[check]);
    fixture.set("forge.log_command = 'exit 3'");
    fixture.cast("heal.mine").ends("blocked").agent_calls(0).says("topic", "forge.log_command");
    fixture.set(r#"forge.log_command = 'echo "error: bad separator in $RITUALS_CHECK_NAME"'"#);
    fixture.cast("heal.mine").agent_calls(1);
    assert!(fixture.prompts().contains("error: bad separator in build $(id)"));
}

#[test]
fn one_status_comment_follows_a_hold_a_push_and_an_undo() {
    let fixture = HealFixture::github();
    fixture.set("heal.status_comment = true");
    fixture.pull_with("red", &[("src/code", "bug\n"), ("src/more", "more\n")], &[failed("test")]);
    let says = |texts: &[&str]| {
        let comments = fixture.seen().discussion.comments;
        let [only] = &comments[..] else { panic!("{comments:?}") };
        assert!(texts.iter().all(|text| only.body.contains(text)), "{}", only.body);
    };
    fixture.cast("heal.mine --ask").ends("waiting");
    says(&["Waiting", "rituals accept 1"]);
    fixture.rituals("accept 1").run().exits(0);
    says(&[&fixture.published_head("red"), "`check` failed, and then passed", "rituals undo 1"]);
    fixture.rituals("undo 1").run().exits(0);
    says(&["Taken back"]);
}
