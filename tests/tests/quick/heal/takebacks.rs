//! What the user has undone, reverted or reset away does not come back.

use pacts::heal::HoldReason;
use tests::{
    forge::Fixture,
    heal::{HealFixture, failed},
};

/// Heals the red branch `red`. Gives the head that it had before.
fn heal<F: Fixture>(fixture: &HealFixture<F>) -> String {
    let head = fixture.red("red");
    fixture.cast("heal.mine").ends("healed");
    head
}

#[track_caller]
fn is_left_alone<F: Fixture>(fixture: &HealFixture<F>, branch: &str) {
    let head = fixture.published_head(branch);
    fixture.cast("heal.mine").ends("waiting").agent_calls(0);
    assert_eq!(fixture.published_head(branch), head);
}

#[test]
fn undo_reverts_a_repair_once_and_for_good() {
    let fixture = HealFixture::github();
    let head = heal(&fixture);
    let healed = fixture.published_head("red");
    for _ in 0..2 {
        fixture.cast("heal.undo 1").ends("waiting");
        assert_eq!(fixture.tip("red", "%P"), healed);
    }
    assert_eq!(fixture.git(&format!("diff {head} {}", fixture.published_head("red"))), "");
    fixture.set_check(&fixture.published_head("red"), &failed("test"));
    is_left_alone(&fixture, "red");
}

#[test]
fn undo_keeps_later_commits_and_refuses_if_they_changed_the_same_lines() {
    let fixture = HealFixture::local();
    heal(&fixture);
    let overwritten = fixture.advance("red", &[("src/code", "better\n")]);
    fixture.cast("heal.undo 1").exits(2);
    assert_eq!(fixture.published_head("red"), overwritten);

    fixture.advance("red", &[("src/code", "fix\n"), ("src/later", "fine\n")]);
    fixture.cast("heal.undo 1").ends("waiting");
    assert_eq!(
        [fixture.file("red", "src/code"), fixture.file("red", "src/later")],
        ["bug", "fine"]
    );
}

#[test]
fn undo_moves_the_branch_back_from_a_merge_and_never_reverts_one() {
    let fixture = HealFixture::github();
    let head = fixture.conflicting("a");
    fixture.cast("heal.mine").ends("healed");
    fixture.cast("heal.undo 1").ends("waiting");
    assert_eq!(fixture.published_head("a"), head);
    is_left_alone(&fixture, "a");

    let followed = HealFixture::local();
    followed.conflicting("a");
    followed.cast("heal.mine").ends("healed");
    let later = followed.advance("a", &[("src/later", "fine\n")]);
    followed.cast("heal.undo 1").exits(2);
    assert_eq!(followed.published_head("a"), later);
}

#[test]
fn a_repair_that_is_taken_back_by_any_means_is_a_no() {
    let ways = [
        "git revert --no-edit HEAD",
        "git reset -q --hard HEAD^",
        "git checkout HEAD^ src/code && git commit -qm 'Put it back'",
        "git reset -q --hard HEAD^ && git commit -q --amend -m Reworded",
    ];
    for way in ways {
        let fixture = HealFixture::local();
        heal(&fixture);
        fixture.bash(&format!("git switch -q red; {way}; git switch -q main"));
        is_left_alone(&fixture, "red");
    }
}

#[test]
fn a_no_outlasts_unrelated_commits_until_a_hint_or_retry() {
    for flag in ["--retry", "--hint Again."] {
        let fixture = HealFixture::local();
        heal(&fixture);
        fixture.cast("heal.undo 1").ends("waiting");
        fixture.advance("red", &[("src/later", "fine\n")]);
        fixture.advance("main", &[("unrelated", "x\n")]);
        is_left_alone(&fixture, "red");
        fixture.agent("echo another > src/code");
        fixture.cast(&format!("heal.mine {flag}")).ends("healed").agent_calls(1);
    }
}

#[test]
fn a_no_does_not_cover_a_different_failure() {
    let fixture = HealFixture::local();
    heal(&fixture);
    fixture.cast("heal.undo 1").ends("waiting");
    fixture.advance("red", &[("src/code", "my own\n"), ("src/other", "bug\n")]);
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
}

#[test]
fn building_on_a_heal_or_rebasing_it_is_no_rejection() {
    let ways = [
        "true",
        "git commit -q --amend -m Reworded",
        "git reset -q --soft main; git commit -qm All",
    ];
    for way in ways {
        let fixture = HealFixture::local();
        heal(&fixture);
        fixture.bash(&format!("git switch -q red; {way}; git switch -q main"));
        fixture.cast("heal.mine").ends("healthy");
        fixture.advance("red", &[("src/code", "fix\n\n\n\nnew bug\n")]);
        fixture.cast("heal.mine").ends("healed").agent_calls(1);
    }
}

#[test]
fn a_resolution_that_was_reset_away_is_neither_made_nor_replayed() {
    let fixture = HealFixture::local();
    let head = fixture.conflicting("a");
    fixture.cast("heal.mine").ends("healed");
    fixture.git(&format!("branch -f a {head}"));
    fixture.advance("main", &[("unrelated", "x\n")]);
    is_left_alone(&fixture, "a");

    fixture.agent("echo second > src/a");
    fixture.cast("heal.mine --hint Again.").ends("healed").agent_calls(1);
    assert_eq!(fixture.file("a", "src/a"), "second");
}

#[test]
fn a_revert_is_seen_with_no_record_and_the_same_change_is_then_held() {
    let fixture = HealFixture::local();
    heal(&fixture);
    fixture.bash("git switch -q red; git revert --no-edit HEAD; git switch -q main");
    fixture.bash("find .. -path '*/records/*.json' -delete");
    let cast = fixture.cast("heal.mine").ends("waiting");
    assert_eq!(cast.row("red").held[0].reason, HoldReason::RejectedBefore);
}

#[test]
fn the_rejected_change_itself_is_held_even_after_a_hint_or_a_retry() {
    for flag in ["--retry", "--hint Otherwise."] {
        let fixture = HealFixture::local();
        heal(&fixture);
        fixture.cast("heal.undo 1").ends("waiting");
        let cast = fixture.cast(&format!("heal.mine {flag}")).ends("waiting").agent_calls(1);
        assert_eq!(cast.row("red").held[0].reason, HoldReason::RejectedBefore);
    }
}

#[test]
fn another_edit_of_the_rejected_lines_is_held_although_the_failure_looks_new() {
    let fixture = HealFixture::local();
    heal(&fixture);
    fixture.cast("heal.undo 1").ends("waiting");
    fixture.gate("! grep -qs bug src/code || { echo 'error: in other words'; exit 1; }");
    fixture.agent("echo variant > src/code");
    let cast = fixture.cast("heal.mine").ends("waiting");
    assert_eq!(cast.row("red").held[0].reason, HoldReason::RejectedBefore);
}

#[test]
fn undoing_a_merge_warns_of_a_local_copy_and_works_again_if_that_is_pushed() {
    let fixture = HealFixture::github();
    let head = fixture.conflicting("a");
    fixture.cast("heal.mine").ends("healed");
    fixture.git("fetch -q origin a:a");
    fixture.cast("heal.undo 1").says("a", "your local branch still has the heal");
    fixture.git("push -q origin a");
    fixture.cast("heal.undo 1").ends("waiting");
    assert_eq!(fixture.published_head("a"), head);
}

#[test]
fn a_hint_for_a_heal_that_is_pushed_is_refused() {
    let fixture = HealFixture::local();
    heal(&fixture);
    fixture.cast("heal.reject 1 --hint Otherwise.").refuses(&["rituals undo"]);
}

#[test]
fn a_rebase_or_a_squash_of_a_repair_that_was_built_on_is_no_no() {
    for rewrite in ["git rebase -q main", "git reset -q --soft main~; git commit -qm Squashed"] {
        let fixture = HealFixture::local();
        fixture.red("red");
        fixture.cast("heal.mine").ends("healed");
        fixture.advance("red", &[("src/code", "rewritten\n")]);
        fixture.advance("main", &[("news", "")]);
        fixture.cast("heal.mine").ends("healthy");
        fixture.bash(&format!("git switch -q red; {rewrite}; git switch -q main"));
        fixture.advance("red", &[("src/code", "another bug\n")]);
        fixture.cast("heal.mine").ends("healed");
    }
}

#[test]
fn a_repair_that_was_undone_does_not_come_back_inside_a_resolution() {
    let fixture = HealFixture::local();
    fixture.pull("red", &[("src/code", "bug\n"), ("src/other", "ours\n")]);
    fixture.cast("heal.mine").ends("healed");
    assert!(fixture.rituals("undo 1").output().unwrap().status.success());
    fixture.advance("red", &[("src/code", "the bug, reworded\n")]);
    fixture.advance("main", &[("src/other", "theirs\n")]);
    let cast = fixture.cast("heal.mine").ends("waiting");
    assert_eq!(cast.row("red").held[0].reason, pacts::heal::HoldReason::RejectedBefore);
}
