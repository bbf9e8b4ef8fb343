//! The heal's rules where they meet real programs. `mills` has their table tests.

use tests::{
    forge::Fixture,
    heal::{HealFixture, failed, passed, talk::TOPIC},
};

#[test]
fn a_broken_import_on_the_base_is_repaired() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("src/code", "bug\n")]);
    fixture.gate("! grep -q bug src/code || { echo \"No module named 'shop.old'\"; exit 1; }");
    fixture.cast("heal.main").ends("healed").agent_calls(1);
}

#[test]
fn errors_of_one_kind_are_repaired_one_at_a_time() {
    let fixture = HealFixture::local();
    fixture.pull("a", &[("src/code", "unused\nused\nunused\nunused\n")]);
    fixture.gate("! grep -sn unused src/code | sed 's/:.*/: error: unused variable/' | grep .");
    fixture
        .agent("awk '/unused/ && !seen++ { next } 1' src/code > .git/new; cat .git/new > src/code");
    fixture.cast("heal.mine --bound 5").ends("healed").agent_calls(3);
}

#[test]
fn a_message_that_looks_like_a_denial_is_repaired_and_named_only_if_that_fails() {
    let mut fixture = HealFixture::local();
    fixture.env.push(("SHOP_TOKEN".into(), "dummy-value".into()));
    fixture.gate("! grep -sq bug src/code || { echo 'error: SHOP_TOKEN is required'; exit 1; }");
    fixture.red("red");
    fixture.agent("echo more >> src/code");
    fixture.cast("heal.mine --bound 1").ends("blocked").agent_calls(1).says("red", "`variables`");
    fixture.cast("heal.mine --bound 1").ends("blocked").agent_calls(0);

    // A new grant may be the cure, so the earlier giving up no longer holds.
    fixture.set("sandbox.variables = ['OTHER']");
    fixture.agent("mend");
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
}

#[test]
fn the_whole_reply_of_an_agent_that_stops_is_in_the_report() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.agent(r"printf 'I changed nothing.\n\nThe rates are out of date.\n'");
    for calls in [2, 0] {
        let cast = fixture.cast("heal.mine").ends("blocked").agent_calls(calls);
        cast.says("red", "I changed nothing.").says("red", "The rates are out of date.");
    }
}

#[test]
fn wait_ends_at_once_after_a_heal_that_only_posts() {
    let fixture = HealFixture::github();
    fixture.topic();
    let cast = fixture.cast("heal.mine --tasks ci,review --wait").ends("healed");
    assert!(!cast.stdout.contains("sleep"));
}

#[test]
fn a_heals_commit_calls_for_no_review_until_code_is_amended_into_it() {
    let fixture = HealFixture::local();
    fixture.talker("");
    fixture.red(TOPIC);
    fixture.cast("heal.mine --tasks review").ends("healed");
    fixture.cast("heal.mine --tasks ci").ends("healed");
    fixture.cast("heal.mine --tasks review").ends("healthy").agent_calls(0);
    fixture.bash("git switch -q topic; echo more >> src/code; git commit -qa --amend --no-edit");
    fixture.cast("heal.mine --tasks review").ends("healed").agent_calls(1);
}

#[test]
fn a_child_takes_in_its_parents_repair_of_a_job_that_fails_only_in_ci() {
    let fixture = HealFixture::github();
    let lint = || failed("lint").log("error: unused import");
    fixture.set_check(&fixture.published_head("main"), &passed("lint"));
    let head = fixture.pull_with("parent", &[("src/code", "unused\n")], &[lint()]);
    fixture.set("heal.push_anyway = ['unproven']");
    fixture.cast("heal.mine").ends("waiting");
    fixture.set_check(&head, &lint());
    fixture.git("branch child parent");
    fixture.set_check(&fixture.commit("child", &[("src/more", "")]), &lint());
    fixture.open_onto("child", "parent");
    fixture.agent("echo used > src/code");
    fixture.cast("heal.mine").ends("healed healed").agent_calls(1);
    assert_eq!(fixture.file("child", "src/code"), "used");
}

#[test]
fn a_resumed_heal_does_not_push_to_a_pull_request_that_was_labelled_meanwhile() {
    let fixture = HealFixture::github();
    let head = fixture.red("red");
    fixture.script("repo/.git/hooks/pre-push", "pause");
    fixture.interrupted("heal.mine", |cast| cast.terminate()).exits(143);
    fixture.label("red", "pr::wait");
    fixture.cast("--continue").ends("skipped").agent_calls(1);
    assert_eq!(fixture.published_head("red"), head);
}

#[test]
fn verbose_output_says_why_each_move_was_made() {
    let fixture = HealFixture::local();
    fixture.red("red");
    let cast = fixture.cast("heal.mine -v").ends("healed");
    let moves =
        cast.stderr.lines().filter(|line| line.contains("Judge") && line.contains("next move"));
    assert_eq!(moves.count(), 4, "{}", cast.stderr);
}
