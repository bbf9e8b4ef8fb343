//! Green work that waits for the user, and the user's yes or no to it.

use pacts::heal::HoldReason;
use tests::{
    forge::Fixture,
    heal::{HealFixture, Healing, failed},
};

const QUESTION: &str = "Should the test follow the branch, or the branch the test?";

fn reasons(cast: &Healing, branch: &str) -> Vec<HoldReason> {
    cast.row(branch).held.iter().map(|hold| hold.reason).collect()
}

/// Has the repair of the red branch `red` held. Gives the branch's head.
fn hold<F: Fixture>(fixture: &HealFixture<F>) -> String {
    let head = fixture.red("red");
    fixture.cast("heal.mine --ask").ends("waiting").agent_calls(1);
    head
}

#[test]
fn ask_holds_a_change_until_it_is_accepted_and_that_costs_nothing_more() {
    let fixture = HealFixture::github();
    let head = hold(&fixture);
    let gate_runs = fixture.noted("gates").len();
    for flags in ["", " --yes", " --retry", " --plan-only"] {
        let cast = fixture.cast(&format!("heal.mine{flags}")).ends("waiting").agent_calls(0);
        assert_eq!(reasons(&cast, "red"), [HoldReason::Asked]);
        assert_eq!(cast.row("red").summary, "I did what I could.");
    }
    assert_eq!(fixture.published_head("red"), head);

    fixture.cast("heal.accept 1").ends("healed").agent_calls(0);
    assert_eq!(fixture.file("red", "src/code"), "fix");
    assert_eq!(fixture.noted("gates").len(), gate_runs);

    let pushed = fixture.published_head("red");
    fixture.cast("heal.accept 1").ends("healthy");
    assert_eq!(
        (fixture.published_head("red"), fixture.git("for-each-ref refs/rituals")),
        (pushed, "".into())
    );
}

#[test]
fn yes_takes_the_plan_and_leaves_the_question_about_held_work() {
    let fixture = HealFixture::local();
    let head = fixture.red("red");
    let cast = fixture.answering("heal.mine --yes --ask", "later\n").ends("waiting");
    assert!(cast.stdout.contains("+fix") && !cast.stdout.contains("Heal them?"));
    assert_eq!(fixture.published_head("red"), head);
    fixture.answering("heal.pr 1", "psuh\npush\n").ends("healed").agent_calls(0);
}

#[test]
fn a_sentence_at_the_question_is_a_hint_for_another_attempt() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.agent(r#"grep -q 'Use a table' "$SHARED/prompts" && echo table > src/code || mend"#);
    fixture.answering("heal.pr 1 --ask", "Use a table.\npush\n").ends("healed").agent_calls(2);
    assert_eq!(fixture.file("red", "src/code"), "table");
}

#[test]
fn accept_carries_the_work_over_to_a_new_head_and_gates_it_again() {
    let fixture = HealFixture::github();
    hold(&fixture);
    let later = fixture.advance("red", &[("src/later", "fine\n")]);
    let gate_runs = fixture.noted("gates").len();
    fixture.cast("heal.accept 1").ends("healed").agent_calls(0);
    assert_eq!((fixture.tip("red", "%P"), fixture.file("red", "src/code")), (later, "fix".into()));
    assert_eq!(fixture.noted("gates").len(), gate_runs + 1);
}

#[test]
fn accept_pushes_nothing_that_conflicts_with_a_new_head_or_fails_on_it() {
    for path in ["src/code", "src/later"] {
        let fixture = HealFixture::local();
        hold(&fixture);
        let later = fixture.advance("red", &[(path, "another bug\n")]);
        let cast = fixture.cast("heal.accept 1").ends("blocked").agent_calls(0);
        assert_eq!(fixture.published_head("red"), later);
        assert!(fixture.bash(&cast.how_to_see("red")).contains("+fix"));
    }
}

#[test]
fn accept_asks_the_forge_again() {
    let fixture = HealFixture::github();
    let head = hold(&fixture);
    fixture.edit("red", |pull| pull.auto_merge = true);
    let cast = fixture.cast("heal.accept 1").exits(1);
    assert_eq!(reasons(&cast, "red"), [HoldReason::Asked, HoldReason::AutoMerge]);
    fixture.label("red", "pr::wait");
    fixture.cast("heal.accept 1").exits(1);
    assert_eq!(fixture.published_head("red"), head);
}

#[test]
fn held_work_follows_an_unrelated_commit_and_goes_when_the_user_repairs_it_another_way() {
    let fixture = HealFixture::local();
    hold(&fixture);
    let later = fixture.advance("red", &[("src/later", "fine\n")]);
    let cast = fixture.cast("heal.mine").ends("waiting").agent_calls(0);
    assert_eq!(
        (reasons(&cast, "red"), fixture.published_head("red")),
        (vec![HoldReason::Asked], later)
    );

    fixture.advance("red", &[("src/code", "my own\n")]);
    let cast = fixture.cast("heal.mine").ends("healthy").agent_calls(0);
    assert!(fixture.bash(&cast.how_to_see("red")).contains("+fix"));
    fixture.cast("heal.accept 1").exits(2);
}

#[test]
fn a_held_merge_and_the_repair_after_it_are_carried_over_together() {
    let fixture = HealFixture::local();
    fixture.conflicting("both");
    fixture.advance("both", &[("src/code", "bug\n")]);
    fixture.cast("heal.mine --ask").ends("waiting");
    let later = fixture.advance("both", &[("src/later", "fine\n")]);
    fixture.cast("heal.accept 1").ends("healed").agent_calls(0);
    let parents = fixture.git("log -1 --format=%P both^");
    assert_eq!(parents, format!("{later} {}", fixture.published_head("main")));
    assert_eq!(fixture.git("diff --name-only both^ both"), "src/code");
}

#[test]
fn rejected_work_does_not_come_back_however_it_was_kept() {
    for flag in ["--ask", "--no-push"] {
        let fixture = HealFixture::local();
        let head = fixture.red("red");
        fixture.cast(&format!("heal.mine {flag}")).ends("waiting");
        let rejected = fixture.cast("heal.reject 1").ends("waiting");
        assert!(fixture.bash(&rejected.how_to_see("red")).contains("+fix"));
        fixture.cast("heal.mine").ends("waiting").agent_calls(0);
        fixture.cast("heal.accept 1").exits(2);
        assert_eq!(fixture.published_head("red"), head);
    }
}

#[test]
fn a_rejection_with_a_hint_is_tried_again_with_the_hint_and_the_rejected_change() {
    let fixture = HealFixture::local();
    hold(&fixture);
    fixture.cast("heal.reject 1 --hint Tables!").ends("waiting");
    fixture.agent("echo table > src/code");
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
    let prompts = fixture.prompts();
    let (_, after_hint) = prompts.split_once("Tables!").unwrap();
    assert!(after_hint.contains("It has no authority") && after_hint.contains("\n+fix"));
    assert_eq!(fixture.file("red", "src/code"), "table");
}

#[test]
fn a_paused_cast_does_not_push_what_was_rejected_meanwhile() {
    let fixture = HealFixture::github();
    let head = fixture.red("red");
    fixture.script("repo/.git/hooks/pre-push", "pause");
    fixture.interrupted("heal.pr 1", |cast| cast.terminate());
    fixture.cast("heal.reject 1").ends("waiting");
    fixture.cast("--continue").ends("waiting");
    assert_eq!(fixture.published_head("red"), head);
}

#[test]
fn the_plan_shows_kept_work() {
    let fixture = HealFixture::local();
    fixture.conflicting("a");
    fixture.cast("heal.mine --no-push").ends("waiting");
    let plan = fixture.cast("heal.mine --plan-only").ends("planned");
    assert!(fixture.bash(&plan.how_to_see("a")).contains("+theirs"));
}

#[test]
fn an_agent_that_needs_you_is_not_called_again_until_you_answer() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.agent(&format!("printf 'I changed nothing.\\n\\nneeds you: {QUESTION}\\n'"));
    fixture.cast("heal.mine").ends("blocked").agent_calls(1).says("red", QUESTION);
    fixture.advance("main", &[("unrelated", "x\n")]);
    fixture.cast("heal.mine").ends("blocked").agent_calls(0).says("red", QUESTION);
    assert!(fixture.inbox().contains(QUESTION));

    fixture.agent("mend");
    fixture.cast("heal.mine --hint Branch.").ends("healed").agent_calls(1);
    assert!(fixture.prompts().split_once("Branch.").unwrap().1.contains(QUESTION));
    assert!(!fixture.inbox().contains(QUESTION));
}

#[test]
fn green_work_is_held_when_the_agent_needs_you_unless_that_is_waived() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.agent(&format!("mend; echo 'needs you: {QUESTION}'"));
    let cast = fixture.cast("heal.mine").ends("waiting");
    assert_eq!(cast.row("red").held[0].what, QUESTION);
    fixture.set("heal.push_anyway = ['needs_you']");
    fixture.cast("heal.mine").ends("healed").agent_calls(0);
}

#[test]
fn the_inbox_lists_what_waits_and_nothing_else() {
    let fixture = HealFixture::github();
    fixture.red("mendable");
    fixture.pull_with("stuck", &[("src/code", "hopeless\n")], &[failed("test")]);
    fixture.green("untroubled", &[("src/other", "fine\n")]);
    fixture.cast("heal.mine --ask").ends("waiting blocked healthy");
    let listed = || {
        let inbox = fixture.inbox();
        ["mendable", "stuck", "untroubled"].map(|branch| inbox.contains(branch))
    };
    assert_eq!(listed(), [true, true, false]);
    fixture.cast("heal.accept 1").ends("healed");
    assert_eq!(listed(), [false, true, false]);
    fixture.close("stuck");
    fixture.cast("heal.mine");
    assert_eq!(listed(), [false, false, false]);
}

#[test]
fn the_repair_of_a_base_can_be_held_and_accepted() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("src/code", "bug\n")]);
    fixture.cast("heal.main --ask").ends("waiting");
    fixture.cast("heal.main").ends("waiting").agent_calls(0);
    fixture.cast("heal.accept base").ends("healed").agent_calls(0);
    assert!(!fixture.inbox().contains("accept"));
}

#[test]
fn a_damaged_record_stops_its_own_pull_request_and_no_other() {
    let fixture = HealFixture::local();
    let head = hold(&fixture);
    fixture.red("second");
    fixture.bash("for file in $(find .. -path '*/records/*.json'); do echo '{' > $file; done");
    fixture.cast("heal.mine").ends("blocked healed");
    assert_eq!(fixture.published_head("red"), head);
}

#[test]
fn a_url_names_a_pull_request_of_this_repository_only() {
    let fixture = HealFixture::github();
    fixture.red("red");
    let url = fixture.cast("heal.pr 1 --plan-only").row("red").url.unwrap();
    fixture.cast("heal.pr https://forge.invalid/other/project/pull/1").refuses(&["forge.invalid"]);
    fixture.cast(&format!("heal.pr {url}/files")).ends("healed");
}

#[test]
fn an_accepted_merge_is_not_healed_if_the_base_conflicts_again() {
    let fixture = HealFixture::github();
    fixture.conflicting("a");
    fixture.cast("heal.mine --ask").ends("waiting");
    fixture.advance("main", &[("src/a", "newer\n")]);
    fixture.cast("heal.accept 1").ends("waiting").says("a", "now conflicts in 1 file");
    assert_eq!(fixture.file("a", "src/a"), "ours\ntheirs");
}

#[test]
fn a_repair_is_not_healed_if_the_base_gains_a_conflict_meanwhile() {
    let fixture = HealFixture::github();
    fixture.red("red");
    fixture.agent("pause; mend");
    let advance = |_: &_| drop(fixture.advance("main", &[("src/code", "theirs\n")]));
    fixture.interrupted("heal.mine", advance).ends("waiting").says("red", "now conflicts");
}

#[test]
fn a_question_holds_the_work_that_replaces_the_held_work_too() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.agent("mend; echo 'needs you: Which one?'");
    fixture.cast("heal.mine").ends("waiting");
    fixture.advance("red", &[("src/other", "bug\n")]);
    fixture.agent("mend");
    fixture.cast("heal.mine").ends("waiting").agent_calls(1).says("red", "Which one?");
}
