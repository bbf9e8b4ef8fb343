//! Stacked pull requests, and those from forks.

use tests::{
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
