//! Stacked pull requests, and those from forks.

use tests::{
    forge::Fixture,
    github::PullRequest,
    heal::{Bench, failed, passed, stack::a_parent_is_healed_first_and_its_children_take_it_in},
};

#[test]
fn a_local_stack_is_healed_parent_first() {
    a_parent_is_healed_first_and_its_children_take_it_in(&Bench::local());
}

#[test]
fn a_stack_on_github_is_healed_parent_first() {
    a_parent_is_healed_first_and_its_children_take_it_in(&Bench::github());
}

#[test]
fn a_child_is_not_repaired_in_the_place_of_a_parent_that_stays_red() {
    let bench = Bench::github();
    bench.pull_with("parent", &[("src/code", "hopeless\n")], &[failed("test")]);
    bench.git("branch child parent");
    bench.set_check(&bench.commit("child", &[("src/more", "")]), &failed("test"));
    bench.open_onto("child", "parent");
    let plan = bench.cast("heal.mine --plan-only").ends("planned waiting");
    plan.says("child", "look again after #1");
    let cast = bench.cast("heal.mine --bound 1").ends("blocked blocked").agent_calls(1);
    cast.says("child", "inherited");
}

#[test]
fn two_pull_requests_that_are_stacked_on_each_other_are_both_planned() {
    let bench = Bench::github();
    for (branch, base) in [("a", "b"), ("b", "a")] {
        bench.set_check(&bench.advance(branch, &[("src/code", branch)]), &passed("test"));
        bench.add(PullRequest { base: base.into(), ..PullRequest::new(branch) });
    }
    bench.cast("heal.mine --plan-only").ends("planned planned");
}

#[test]
fn a_fork_is_pushed_to_only_where_that_is_allowed() {
    let bench = Bench::github();
    bench.set_check(&bench.commit("fix", &[("src/code", "bug\n")]), &failed("test"));
    let (_, fork) = bench.open_from_fork("fix", "colleague");
    bench.git(&format!("remote add fork {}", fork.path));
    let in_fork = || bench.git(&format!("--git-dir {} show fix:src/code", fork.path));

    bench.edit("fix", |pull| pull.fork_is_read_only = true);
    let cast = bench.cast("heal.mine").ends("skipped").agent_calls(0);
    cast.says("fix", "the fork colleague/project, which you may not push to");
    assert_eq!(in_fork(), "bug");

    bench.edit("fix", |pull| pull.maintainer_can_modify = true);
    bench.cast("heal.mine").ends("healed");
    assert_eq!(in_fork(), "fix");
}
