//! Stacked pull requests, and those from forks.

use pacts::heal::{HealOutcome, HoldReason};
use tests::{
    binary::Run,
    forge::Fixture,
    github::PullRequest,
    heal::{
        HealFixture, failed, passed, stack::a_parent_is_healed_first_and_its_children_take_it_in,
    },
};

#[test]
fn a_local_stack_is_healed_parent_first() {
    a_parent_is_healed_first_and_its_children_take_it_in(&HealFixture::local());
}

#[test]
fn a_stack_on_github_is_healed_parent_first() {
    a_parent_is_healed_first_and_its_children_take_it_in(&HealFixture::github());
}

#[test]
fn a_child_is_not_repaired_in_the_place_of_a_parent_that_stays_red() {
    let fixture = HealFixture::github();
    fixture.pull_with("parent", &[("src/code", "hopeless\n")], &[failed("test")]);
    fixture.git("branch child parent");
    fixture.set_check(&fixture.commit("child", &[("src/more", "")]), &failed("test"));
    fixture.open_onto("child", "parent");
    let plan = fixture.cast("heal.mine --plan-only").ends("planned waiting");
    plan.says("child", "look again after #1");
    let cast = fixture.cast("heal.mine --bound 1").ends("blocked blocked").agent_calls(1);
    cast.says("child", "inherited");
}

#[test]
fn two_pull_requests_that_are_stacked_on_each_other_are_both_planned() {
    let fixture = HealFixture::github();
    for (branch, base) in [("a", "b"), ("b", "a")] {
        fixture.set_check(&fixture.advance(branch, &[("src/code", branch)]), &passed("test"));
        fixture.add(PullRequest { base: base.into(), ..PullRequest::new(branch) });
    }
    fixture.cast("heal.mine --plan-only").ends("planned planned");
}

#[test]
fn a_fork_is_pushed_to_only_where_that_is_allowed() {
    let fixture = HealFixture::github();
    fixture.set_check(&fixture.commit("fix", &[("src/code", "bug\n")]), &failed("test"));
    let (_, fork) = fixture.open_from_fork("fix", "colleague");
    fixture.git(&format!("remote add fork {}", fork.path));
    let in_fork = || fixture.git(&format!("--git-dir {} show fix:src/code", fork.path));

    fixture.edit("fix", |pull| pull.fork_is_read_only = true);
    let cast = fixture.cast("heal.mine").ends("skipped").agent_calls(0);
    cast.says("fix", "the fork colleague/project, which you may not push to");
    assert_eq!(in_fork(), "bug");

    fixture.edit("fix", |pull| pull.maintainer_can_modify = true);
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(in_fork(), "fix");
}

/// `child` changes the parent's `feature`, and deletes its `stopgap`.
fn open_child<F: Fixture>(fixture: &HealFixture<F>) {
    fixture.advance("parent", &[("feature", "one\n"), ("stopgap", "x\n"), ("dump", "private\n")]);
    fixture.bash("git switch -qc child parent; git rm -q stopgap");
    fixture.set_check(&fixture.commit("child", &[("feature", "two\n")]), &passed("test"));
}

#[test]
fn a_squashed_parent_needs_no_agent_and_brings_no_deleted_file_back() {
    let fixture = HealFixture::github();
    open_child(&fixture);
    fixture.open("child");
    fixture.bash("git merge -q --squash parent; git commit -qm Parent; git branch -qD parent");
    fixture.advance("main", &[("later", "")]);
    fixture.cast("heal.mine").ends("healed").agent_calls(0);
    assert_eq!(fixture.paths("child"), ["README.md", "dump", "feature", "later"]);
    assert_eq!(fixture.file("child", "feature"), "two");
}

/// Merging the deletion into the squash changes nothing, as if the squash had it already.
#[test]
fn a_deletion_that_is_not_the_childs_last_commit_is_not_taken_for_the_parents() {
    let fixture = HealFixture::github();
    fixture.advance("parent", &[("feature", "one\n"), ("stopgap", "x\n")]);
    fixture.bash("git switch -qc child parent; git rm -q stopgap; git commit -qm 'Drop it'");
    fixture.set_check(&fixture.commit("child", &[("feature", "two\n")]), &passed("test"));
    fixture.open("child");
    fixture.bash("git merge -q --squash parent; git commit -qm Parent; git branch -qD parent");
    fixture.advance("main", &[("later", "")]);
    fixture.cast("heal.mine").ends("healed").agent_calls(0);
    assert_eq!(fixture.paths("child"), ["README.md", "feature", "later"]);
}

#[test]
fn what_an_amended_parent_has_dropped_does_not_become_the_childs() {
    let fixture = HealFixture::local();
    open_child(&fixture);
    fixture.open_onto("child", "parent");
    fixture.bash(
        "git switch -q parent; git rm -q dump; git commit -q --amend --no-edit; git switch -q main",
    );
    fixture.cast("heal.mine").ends("healed healthy").agent_calls(0);
    assert_eq!(fixture.paths("child"), ["README.md", "feature"]);
}

#[test]
fn a_commit_that_the_parent_has_dropped_with_nothing_in_its_place_is_left_to_the_user() {
    let fixture = HealFixture::local();
    fixture.set("heal.merge_when = 'behind'");
    fixture.commit("parent", &[("first", "")]);
    open_child(&fixture);
    fixture.open_onto("child", "parent");
    fixture.bash("git branch -qf parent parent~; git switch -q parent; touch other; git add .; git commit -qm Other --date 2020-02-02T02:02; git switch -q main");
    let cast = fixture.cast("heal.mine").ends("waiting healthy");
    assert_eq!(cast.row("child").held[0].reason, HoldReason::WorkDropped);
}

#[test]
fn a_parents_repair_reaches_a_green_child_in_the_same_cast_by_a_rebase_too() {
    for update in ["merge", "rebase"] {
        let fixture = HealFixture::github();
        fixture.red("parent");
        fixture.git("branch child parent");
        fixture.set_check(&fixture.commit("child", &[("src/more", "")]), &passed("test"));
        fixture.open_onto("child", "parent");
        fixture.cast(&format!("heal.mine --update {update}")).ends("healed healed").agent_calls(1);
        assert_eq!(fixture.file("child", "src/code"), "fix");
    }
}

#[test]
fn one_base_is_not_merged_into_a_pull_request_to_another() {
    let fixture = HealFixture::github();
    fixture.bash("git push -q origin main:release");
    let head = fixture.conflicting("hotfix");
    fixture.open_onto("hotfix", "release");
    fixture.cast("heal.mine").ends("blocked healthy").agent_calls(0);
    assert_eq!(fixture.published_head("hotfix"), head);
}

#[test]
fn a_local_release_branch_and_the_fixes_made_on_it_never_get_the_base() {
    let fixture = HealFixture::local();
    let release = fixture.commit("release/1.0", &[("src/feature", "released\n")]);
    fixture.git("branch backport release/1.0");
    let backport = fixture.pull("backport", &[("src/more", "")]);
    fixture.conflicting("feature");
    assert_eq!(fixture.cast("heal.mine").row("feature").outcome, HealOutcome::Healed);
    assert_eq!(
        ["release/1.0", "backport"].map(|it| fixture.published_head(it)),
        [release, backport]
    );
}

#[test]
fn a_stack_is_rebased_again_and_again_and_no_rebase_counts_as_a_no_to_the_last() {
    let fixture = HealFixture::local();
    fixture.set("heal.merge_when = 'behind'");
    open_child(&fixture);
    fixture.open_onto("child", "parent");
    for round in ["one", "two", "three"] {
        fixture.advance("main", &[(round, "")]);
        fixture.cast("heal.mine --update rebase").ends("healed healed").agent_calls(0);
        assert_eq!(fixture.git("rev-parse child~ parent~"), fixture.git("rev-parse parent main"));
    }
}

#[test]
fn a_commit_that_the_base_has_picked_in_part_is_left_to_the_user() {
    let fixture = HealFixture::github();
    fixture.commit("topic", &[("picked", "one\n"), ("left", "two\n")]);
    fixture.bash(
        "git switch -q topic; git commit -q --amend -m First; git switch -q main
         git cherry-pick -n topic; git rm -qf left
         GIT_COMMITTER_DATE='2090-01-01 00:00' git commit -q -C topic",
    );
    fixture.green("topic", &[("picked", "three\n")]);
    fixture.advance("main", &[("later", "")]);
    let cast = fixture.cast("heal.mine").ends("waiting").agent_calls(0);
    assert_eq!(cast.row("topic").held[0].reason, HoldReason::WorkDropped);
}

/// The parent drops `dump` in review and is squashed. Only the forge still has its last head.
fn squash_after_review<F: Fixture>(fixture: &HealFixture<F>, commit_options: &str) -> [String; 2] {
    fixture.bash(&format!(
        "git switch -q parent; git rm -q dump
         GIT_COMMITTER_DATE='2090-01-01 00:00' git commit -q {commit_options}
         git switch -q main; git merge -q --squash parent; git commit -qm Parent"
    ));
    let ends = ["parent", "main"].map(|branch| fixture.git(&format!("rev-parse {branch}")));
    fixture.bash(
        "if git remote | grep -q .; then git push -q origin parent:refs/pull/9/head :parent; fi
         git branch -qD parent",
    );
    fixture.advance("main", &[("later", "")]);
    ends
}

#[test]
fn what_a_parent_dropped_before_its_squash_stays_away_although_its_branch_is_gone() {
    for (commit_options, outcome) in [("-m Review", "healed"), ("--amend --no-edit", "waiting")] {
        let fixture = HealFixture::github();
        fixture.commit("parent", &[("feature", "one\n"), ("dump", "private\n")]);
        fixture.bash("git switch -q parent; git commit -q --amend -m First; git branch child");
        fixture.publish("parent");
        fixture.green("child", &[("feature", "two\n")]);
        let merged = Some(squash_after_review(&fixture, commit_options));
        fixture.add(PullRequest { closed: true, merged, ..PullRequest::new("parent") });
        fixture.cast("heal.mine").ends(outcome).agent_calls(0);
        fixture.rituals("accept 1").run().exits(0);
        assert_eq!(fixture.paths("child"), ["README.md", "feature", "later"]);
    }
}

#[test]
fn with_no_record_of_that_parent_the_merge_is_left_to_the_user() {
    let fixture = HealFixture::local();
    open_child(&fixture);
    squash_after_review(&fixture, "-m Review");
    fixture.agent("echo two > feature");
    let cast = fixture.cast("heal.mine").ends("waiting");
    let held = cast.row("child").held;
    assert!(held.iter().any(|hold| hold.what.contains("the base has a part of")), "{held:?}");
}

#[test]
fn a_change_that_the_branch_has_tried_and_reverted_is_not_taken_out_of_the_base() {
    for (author, outcome) in
        [("--author 'Other <other@example.invalid>'", "healed"), ("", "waiting")]
    {
        let fixture = HealFixture::github();
        fixture.set("heal.merge_when = 'behind'");
        fixture.advance("main", &[("timeout", "5\n")]);
        fixture.commit("topic", &[("timeout", "50\n")]);
        fixture.commit("topic", &[("timeout", "5\n")]);
        fixture.green("topic", &[("feature", "one\n")]);
        fixture.bash(&format!("echo 50 > timeout; git commit -qam Longer {author}"));
        fixture.publish("main");
        fixture.cast("heal.mine").ends(outcome).agent_calls(0);
        let pushed = if outcome == "healed" { "50" } else { "5" };
        assert_eq!(fixture.file("topic", "timeout"), pushed);
    }
}
