//! Merging the base in, with conflicts and without.

use tests::{
    forge::Fixture,
    github::PullRequest,
    heal::{Bench, failed, passed},
};

#[test]
fn markers_that_the_agent_stages_are_never_committed() {
    let bench = Bench::local();
    let head = bench.conflicting("a");
    bench.agent("git add --all; git commit -qm Resolved; echo 'keep: src/a'");
    let cast = bench.cast("heal.mine --bound 2").ends("blocked").agent_calls(2);
    cast.says("a", "still in conflict after 2 attempts: src/a");
    assert_eq!(bench.published_head("a"), head);
}

#[test]
fn markers_that_move_to_another_file_are_undone() {
    let bench = Bench::local();
    bench.conflicting("a");
    bench.agent(r#"[ "$RITUALS_MODEL" = opus ] && mend || mv src/a src/b"#);
    bench.cast("heal.mine").ends("healed").agent_calls(2);
    assert_eq!(bench.paths("a"), ["README.md", "src/a"]);
    assert!(bench.prompts().contains("src/b:1: a conflict marker is left"));
}

#[test]
fn an_aborted_merge_is_never_committed_as_a_merge() {
    let bench = Bench::local();
    let head = bench.conflicting("a");
    bench.advance("main", &[("src/new", "a colleague's work\n")]);
    bench.agent("git merge --abort; echo both > src/a");
    bench.cast("heal.mine --bound 1").ends("blocked").says("a", "the base's other changes");
    assert_eq!(bench.published_head("a"), head);

    bench.agent(r#"[ "$RITUALS_MODEL" = opus ] && mend || git merge --abort"#);
    bench.cast("heal.mine --retry").ends("healed").agent_calls(2);
    assert_eq!(bench.file("a", "src/new"), "a colleague's work");
}

#[test]
fn a_half_resolved_merge_is_kept() {
    let bench = Bench::local();
    bench.green("two", &[("src/a", "ours\n"), ("src/b", "ours\n")]);
    bench.advance("main", &[("src/a", "theirs\n"), ("src/b", "theirs\n")]);
    bench.agent("echo resolved > src/a");
    let cast = bench.cast("heal.mine --bound 1").ends("blocked").says("two", "1 attempt: src/b");
    assert!(bench.bash(&cast.how_to_see("two")).contains("+resolved"));
}

#[test]
fn a_conflict_without_markers_needs_a_decision() {
    let bench = Bench::local();
    bench.advance("main", &[("old", "1\n"), ("logo", "\x001")]);
    let head = bench.green("a", &[("old", "2\n"), ("logo", "\x002")]);
    bench.git("rm -q old");
    bench.advance("main", &[("logo", "\x003")]);

    bench.agent("echo 'I cannot tell which logo is right, or whether old should go.'");
    bench.cast("heal.mine --bound 1").ends("blocked").says("a", "1 attempt: logo, old");
    assert_eq!(bench.published_head("a"), head);

    bench.agent("git checkout -q MERGE_HEAD -- logo; echo 'Both are needed.'; echo 'keep: `old`'");
    bench.cast("heal.mine --retry").ends("healed").agent_calls(1);
    assert_eq!([bench.file("a", "logo"), bench.file("a", "old")], ["\x003", "2"]);
}

#[test]
fn a_clean_merge_that_fails_the_gate_is_not_pushed() {
    let bench = Bench::github();
    bench.set("heal.merge_when = 'behind'");
    bench.advance("main", &[("lock", "a\nb\nc\nd\n")]);
    let head = bench.green("a", &[("lock", "package\na\nb\nc\nd\n")]);
    bench.advance("main", &[("lock", "a\nb\nc\nd\npackage\n")]);
    bench.gate("[ $(grep -c package lock) = 1 ] || { echo 'error: listed twice'; exit 1; }");
    bench.cast("heal.mine --bound 1").ends("blocked").says("a", "error: listed twice");
    assert_eq!(bench.published_head("a"), head);

    bench.agent("git checkout -q HEAD -- lock");
    bench.cast("heal.mine --retry").ends("healed").says("a", "merged main; repaired the gate");
    assert_eq!(bench.tip("a", "%P"), format!("{head} {}", bench.published_head("main")));
}

#[test]
fn merge_when_says_when_the_base_is_merged() {
    let bench = Bench::github();
    bench.green("behind", &[("src/code", "fine\n")]);
    bench.conflicting("conflicting");
    bench.cast("heal.mine --plan-only").ends("healthy planned");
    bench.set("heal.merge_when = 'never'");
    bench.cast("heal.mine").ends("healthy waiting").agent_calls(0);
    bench.set("heal.merge_when = 'behind'");
    bench.cast("heal.pr --number 1").ends("healed").agent_calls(0);
    assert_eq!(bench.noted("gates"), ["behind"]);
}

#[test]
fn a_stacked_pull_request_merges_its_own_base_whatever_the_config_names() {
    let bench = Bench::github();
    bench.set("cabinet.base = 'main'");
    let upper = bench.advance("upper", &[("src/a", "ours\n")]);
    let lower = bench.advance("lower", &[("src/a", "theirs\n")]);
    bench.add(PullRequest { base: "lower".into(), ..PullRequest::new("upper") });
    bench.cast("heal.mine").ends("healed").says("upper", "merged lower");
    assert_eq!(bench.tip("upper", "%P"), format!("{upper} {lower}"));
}

#[test]
fn a_merge_does_not_put_off_the_repair() {
    let bench = Bench::github();
    bench.set("cabinet.ci.jobs.lint.gate = 'test -e src/tidy'");
    bench.advance("main", &[("src/tidy", "")]);
    bench.bash("git switch -qc both; git rm -q src/tidy");
    bench.pull_with("both", &[("src/a", "ours\n")], &[failed("lint")]);
    bench.advance("main", &[("src/a", "theirs\n")]);
    bench.agent(r#"grep -q '<<<' src/a && mend || touch src/tidy"#);
    let cast = bench.cast("heal.mine").ends("healed");
    cast.says("both", "merged main, resolving 1 file; repaired lint");
}

#[test]
fn a_failure_that_the_resolution_cured_costs_no_second_call() {
    let bench = Bench::github();
    bench.pull_with("both", &[("src/a", "bug\n")], &[failed("test").log("error: a bug")]);
    bench.advance("main", &[("src/a", "theirs\n")]);
    bench.cast("heal.mine").ends("healed").agent_calls(1);
}

#[test]
fn after_a_merge_a_red_check_with_no_log_is_left_to_the_next_run() {
    let bench = Bench::github();
    bench.pull_with("both", &[("src/a", "ours\n")], &[failed("test"), passed("lint")]);
    bench.advance("main", &[("src/a", "theirs\n")]);
    bench.cast("heal.mine").ends("healed").agent_calls(1).says("both", "its log is unavailable");
}

#[test]
fn conflicts_are_left_while_both_sides_fail_alike() {
    let bench = Bench::local();
    bench.advance("main", &[("src/old", "bug\n")]);
    bench.conflicting("a");
    bench.cast("heal.mine").ends("blocked").agent_calls(0).says("a", "inherited");
}

#[test]
fn many_conflicts_go_straight_to_the_stronger_model() {
    let bench = Bench::local();
    let files = |text| ["src/1", "src/2", "src/3", "src/4", "src/5"].map(|path| (path, text));
    bench.green("wide", &files("ours\n"));
    bench.advance("main", &files("theirs\n"));
    bench.cast("heal.mine").ends("healed");
    assert_eq!(bench.noted("agents"), ["wide opus"]);
}
