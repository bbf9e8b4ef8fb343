//! Rebasing, where the repository's rules call for it or the user asks.

use pacts::heal::HoldReason;
use tests::{
    forge::Fixture,
    github::{Github, ORIGIN},
    heal::{HealFixture, Healing, failed, passed},
};

const REBASE: &str = "heal.mine --update rebase";

fn reasons(cast: &Healing) -> Vec<HoldReason> {
    cast.row("topic").held.iter().map(|hold| hold.reason).collect()
}

/// A commit of the user's, which conflicts, and one of a colleague's. Gives the head.
fn open_topic<F: Fixture>(fixture: &HealFixture<F>) -> String {
    fixture.advance("main", &[("src/a", "old\n")]);
    fixture.bash(
        "git switch -qc topic; echo ours > src/a
         git commit -qam 'Say ours' -m '# Because it is.' --cleanup=verbatim --date '2020-02-02 02:02 +0530'
         echo b > src/b; git add .; git commit -qm 'Add b' --author 'Zoë <zoe@example.invalid>'
         git switch -q main",
    );
    fixture.open("topic");
    let head = fixture.published_head("topic");
    fixture.set_check(&head, &passed("test"));
    fixture.advance("main", &[("src/a", "theirs\n")]);
    head
}

fn where_only_rebases_merge() -> (HealFixture<Github<'static>>, String) {
    let fixture = HealFixture::github();
    fixture.allow_only_rebases();
    let head = open_topic(&fixture);
    (fixture, head)
}

/// The authors, dates and messages of the commits that `main` lacks.
fn story<F: Fixture>(fixture: &HealFixture<F>, head: &str) -> String {
    fixture.bash(&format!("git log --format='%an %ae %ai %B' main..{head}"))
}

#[track_caller]
fn assert_rebased<F: Fixture>(fixture: &HealFixture<F>, old_head: &str) {
    let head = fixture.published_head("topic");
    assert_eq!(fixture.git(&format!("merge-base main {head}")), fixture.published_head("main"));
    assert_eq!(story(fixture, &head), story(fixture, old_head));
    assert_eq!(fixture.git(&format!("show {head}~:src/a")), "ours\ntheirs");
    let kept = fixture.git("for-each-ref --format=%(objectname) refs/rituals/replaced");
    assert_eq!(kept, old_head);
}

#[test]
fn a_rebase_that_the_rules_call_for_is_held_until_it_is_accepted() {
    let (fixture, head) = where_only_rebases_merge();
    let cast = fixture.cast("heal.mine").ends("waiting").agent_calls(1);
    assert_eq!(reasons(&cast), [HoldReason::RewritesHistory]);
    assert!(cast.stdout.contains("2:  "), "no range-diff is shown");
    fixture.cast("heal.mine --yes").ends("waiting").agent_calls(0);
    assert_eq!(fixture.published_head("topic"), head);

    fixture.cast("heal.accept 1").ends("healed").agent_calls(0);
    assert_rebased(&fixture, &head);
    assert_eq!(fixture.git("rev-parse topic"), fixture.published_head("topic"));
}

#[test]
fn the_flag_or_the_users_config_is_leave_to_push_a_rebase() {
    let fixture = HealFixture::local();
    let head = open_topic(&fixture);
    fixture.cast(REBASE).ends("healed").agent_calls(1);
    assert_rebased(&fixture, &head);

    let (fixture, head) = where_only_rebases_merge();
    fixture.cast("heal.mine").ends("waiting");
    fixture.set("heal.update = 'rebase'");
    fixture.cast("heal.mine").ends("healed").agent_calls(0);
    assert_rebased(&fixture, &head);
}

#[test]
fn a_repository_cannot_give_leave_to_rebase() {
    let (fixture, _) = where_only_rebases_merge();
    fixture.scratch.write("repo/.vekna.toml", "[heal]\nupdate = 'rebase'\n");
    fixture.cast("heal.mine").refuses(&["heal.update"]);
}

#[test]
fn a_merge_is_not_called_healed_where_the_forge_only_rebases() {
    let (fixture, _) = where_only_rebases_merge();
    fixture.cast("heal.mine --update merge").ends("waiting").says("topic", "--update rebase");
}

#[test]
fn a_colleagues_push_during_a_rebase_survives_and_costs_no_second_call() {
    let (fixture, _) = where_only_rebases_merge();
    fixture.agent("pause; mend");
    let cast = fixture.interrupted(REBASE, |_| {
        fixture.scratch.git("", &["clone", "-qb", "topic", ORIGIN, "other"]);
        fixture.set_check(&fixture.scratch.commit("other", &[("theirs", "1")]), &passed("test"));
        fixture.scratch.git("other", &["push", "-q"]);
    });
    cast.ends("healed").agent_calls(1);
    assert_eq!(
        [fixture.file("topic", "theirs"), fixture.file("topic", "src/a")],
        ["1", "ours\ntheirs"]
    );
}

#[test]
fn each_commit_is_resolved_in_turn_and_the_result_is_gated_and_repaired() {
    let fixture = HealFixture::local();
    fixture.commit("topic", &[("src/a", "ours\n")]);
    fixture.pull("topic", &[("src/b", "ours\n")]);
    fixture.advance("main", &[("src/a", "theirs\n"), ("src/b", "theirs\n")]);
    fixture.gate("! grep -q ours src/a || ! grep -q theirs src/a || test -e src/glue");
    fixture.agent(
        r#"open=$(git diff --name-only --diff-filter=U); note open "$open"
           [ "$open" ] && mend || touch src/glue"#,
    );
    fixture.cast(REBASE).ends("healed").agent_calls(3);
    assert_eq!(fixture.noted("open"), ["src/a", "src/b", ""]);
    assert_eq!(fixture.git("log --format= --name-only main..topic"), "src/glue\nsrc/b\nsrc/a");
}

#[test]
fn a_rebase_that_is_given_up_moves_nothing_and_is_not_paid_for_again() {
    let (fixture, head) = where_only_rebases_merge();
    fixture.agent("true");
    fixture.cast("heal.mine --update rebase --bound 1").ends("blocked").agent_calls(1);
    fixture.cast("heal.mine --update rebase --bound 1").ends("blocked").agent_calls(0);
    assert_eq!(fixture.published_head("topic"), head);
}

#[test]
fn a_commit_that_conflicts_although_its_branch_does_not_is_rebased() {
    let fixture = HealFixture::github();
    fixture.advance("main", &[("src/a", "old\n")]);
    fixture.commit("topic", &[("src/a", "ours\n")]);
    fixture.green("topic", &[("src/a", "old\n"), ("src/b", "")]);
    fixture.advance("main", &[("src/a", "theirs\n")]);
    fixture.cast("heal.mine").ends("healthy");
    fixture.allow_only_rebases();
    fixture.cast(REBASE).ends("healed");
    assert_eq!(fixture.git("diff --name-only main topic"), "src/b");
}

#[test]
fn what_a_merge_commit_resolved_or_changed_outlasts_the_rebase() {
    let (fixture, _) = where_only_rebases_merge();
    fixture.bash(
        "git switch -q topic; git merge -q main || true; echo both > src/a; echo 1 > extra
         git add .; git commit -qm Merge; git switch -q main",
    );
    fixture.publish("topic");
    let merged = fixture.tip("topic", "%T");
    fixture.set_check(&fixture.published_head("topic"), &passed("test"));
    fixture.cast(REBASE).ends("healed").agent_calls(0);
    assert_eq!(fixture.tip("topic", "%T"), merged);
    assert_eq!(fixture.git("rev-list --merges main..topic"), "");
}

#[test]
fn a_check_that_the_base_has_fixed_is_repaired_by_a_rebase() {
    let fixture = HealFixture::github();
    fixture.advance("main", &[("src/old", "bug\n")]);
    fixture.pull_with("topic", &[("src/new", "")], &[failed("test")]);
    let base = fixture.advance("main", &[("src/old", "fine\n")]);
    fixture.cast(REBASE).ends("healed").agent_calls(0);
    assert_eq!(fixture.tip("topic", "%P"), base);
}

#[test]
fn a_checked_out_branch_follows_under_heal_this_and_is_otherwise_told_how() {
    let (fixture, _) = where_only_rebases_merge();
    fixture.git("switch -q topic");
    fixture.cast("heal.this --update rebase").ends("healed");
    assert_eq!(fixture.git("rev-parse HEAD"), fixture.published_head("topic"));
    assert_eq!(fixture.git("status --porcelain"), "");

    let (fixture, _) = where_only_rebases_merge();
    fixture.git("switch -q topic");
    let checkout = fixture.checkout();
    let note = fixture.cast(REBASE).ends("healed").row("topic").note;
    assert_eq!(fixture.checkout(), checkout);
    let command = note.split('`').find(|part| part.starts_with("git rebase")).unwrap();
    fixture.bash(command);
    assert_eq!(fixture.git("rev-parse HEAD"), fixture.published_head("topic"));
}

#[test]
fn a_rebase_that_is_undone_or_rejected_does_not_come_back() {
    let (fixture, head) = where_only_rebases_merge();
    fixture.cast(REBASE).ends("healed");
    fixture.cast("heal.undo 1").exits(0);
    assert_eq!(fixture.git("rev-parse topic"), head);
    fixture.cast(REBASE).ends("waiting").agent_calls(0);
    assert_eq!(fixture.published_head("topic"), head);

    let (fixture, head) = where_only_rebases_merge();
    fixture.cast("heal.mine").ends("waiting");
    fixture.cast("heal.reject 1").exits(0);
    fixture.cast(REBASE).ends("waiting").agent_calls(0);
    assert_eq!(fixture.published_head("topic"), head);
}

#[test]
fn a_changelog_entry_stays_unreleased_in_a_rebase() {
    let fixture = HealFixture::local();
    let old = "- One.\n- Two.\n- Three.";
    fixture.advance("main", &[("CHANGELOG.md", &format!("## Unreleased\n\n{old}\n"))]);
    let mine = format!("## Unreleased\n\n{old}\n- Mine.\n");
    fixture.pull("topic", &[("CHANGELOG.md", &mine), ("src/a", "ours\n")]);
    let released = format!("## Unreleased\n\n## 2.0\n\n{old}\n");
    fixture.advance("main", &[("CHANGELOG.md", &released), ("src/a", "theirs\n")]);
    fixture.cast(REBASE).ends("healed").agent_calls(1);
    let expected = format!("## Unreleased\n\n- Mine.\n\n## 2.0\n\n{old}");
    assert_eq!(fixture.file("topic", "CHANGELOG.md"), expected);
}

#[test]
fn a_later_commits_edit_of_a_changelog_entry_outlasts_a_release() {
    let old = "- One.\n- Two.\n- Three.";
    for (entry, unreleased) in [("", ""), ("- Reworded.\n", "- Reworded.\n\n")] {
        let fixture = HealFixture::local();
        let changelog = |entry: &str| format!("## Unreleased\n\n{old}\n{entry}");
        fixture.advance("main", &[("CHANGELOG.md", &changelog(""))]);
        fixture.commit("topic", &[("CHANGELOG.md", &changelog("- Mine.\n"))]);
        fixture.pull("topic", &[("CHANGELOG.md", &changelog(entry)), ("src/a", "ours\n")]);
        let released = format!("## Unreleased\n\n## 2.0\n\n{old}\n");
        fixture.advance("main", &[("CHANGELOG.md", &released), ("src/a", "theirs\n")]);
        fixture.cast(REBASE).ends("healed").agent_calls(1);
        let expected = format!("## Unreleased\n\n{unreleased}## 2.0\n\n{old}");
        assert_eq!(fixture.file("topic", "CHANGELOG.md"), expected);
    }
}
