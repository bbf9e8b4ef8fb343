//! Merging the base in, with conflicts and without.

use tests::{
    forge::Fixture,
    github::PullRequest,
    heal::{HealFixture, failed, passed},
};

#[test]
fn markers_that_the_agent_stages_are_never_committed() {
    let fixture = HealFixture::local();
    let head = fixture.conflicting("a");
    fixture.agent("git add --all; git commit -qm Resolved; echo 'keep: src/a'");
    let cast = fixture.cast("heal.mine --bound 2").ends("blocked").agent_calls(2);
    cast.says("a", "still in conflict after 2 attempts: src/a");
    assert_eq!(fixture.published_head("a"), head);
}

#[test]
fn markers_that_move_to_another_file_are_undone() {
    let fixture = HealFixture::local();
    fixture.conflicting("a");
    fixture.agent(r#"[ "$RITUALS_MODEL" = opus ] && mend || mv src/a src/b"#);
    fixture.cast("heal.mine").ends("healed").agent_calls(2);
    assert_eq!(fixture.paths("a"), ["README.md", "src/a"]);
    assert!(fixture.prompts().contains("src/b:1: a conflict marker is left"));
}

#[test]
fn an_aborted_merge_is_never_committed_as_a_merge() {
    let fixture = HealFixture::local();
    let head = fixture.conflicting("a");
    fixture.advance("main", &[("src/new", "a colleague's work\n")]);
    fixture.agent("git merge --abort; echo both > src/a");
    fixture.cast("heal.mine --bound 1").ends("blocked").says("a", "the base's other changes");
    assert_eq!(fixture.published_head("a"), head);

    fixture.agent(r#"[ "$RITUALS_MODEL" = opus ] && mend || git merge --abort"#);
    fixture.cast("heal.mine --retry").ends("healed").agent_calls(2);
    assert_eq!(fixture.file("a", "src/new"), "a colleague's work");
}

#[test]
fn a_half_resolved_merge_is_kept() {
    let fixture = HealFixture::local();
    fixture.green("two", &[("src/a", "ours\n"), ("src/b", "ours\n")]);
    fixture.advance("main", &[("src/a", "theirs\n"), ("src/b", "theirs\n")]);
    fixture.agent("echo resolved > src/a");
    let cast = fixture.cast("heal.mine --bound 1").ends("blocked").says("two", "1 attempt: src/b");
    assert!(fixture.bash(&cast.how_to_see("two")).contains("+resolved"));
}

#[test]
fn a_conflict_without_markers_needs_a_decision() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("old", "1\n"), ("logo", "\x001")]);
    let head = fixture.green("a", &[("old", "2\n"), ("logo", "\x002")]);
    fixture.git("rm -q old");
    fixture.advance("main", &[("logo", "\x003")]);

    fixture.agent("echo 'I cannot tell which logo is right, or whether old should go.'");
    fixture.cast("heal.mine --bound 1").ends("blocked").says("a", "1 attempt: logo, old");
    assert_eq!(fixture.published_head("a"), head);

    fixture
        .agent("git checkout -q MERGE_HEAD -- logo; echo 'Both are needed.'; echo 'keep: `old`'");
    fixture.cast("heal.mine --retry").ends("healed").agent_calls(1);
    assert_eq!([fixture.file("a", "logo"), fixture.file("a", "old")], ["\x003", "2"]);
}

#[test]
fn a_clean_merge_that_fails_the_gate_is_not_pushed() {
    let fixture = HealFixture::github();
    fixture.set("heal.merge_when = 'behind'");
    fixture.advance("main", &[("lock", "a\nb\nc\nd\n")]);
    let head = fixture.green("a", &[("lock", "package\na\nb\nc\nd\n")]);
    fixture.advance("main", &[("lock", "a\nb\nc\nd\npackage\n")]);
    fixture.gate("[ $(grep -c package lock) = 1 ] || { echo 'error: listed twice'; exit 1; }");
    fixture.cast("heal.mine --bound 1").ends("blocked").says("a", "error: listed twice");
    assert_eq!(fixture.published_head("a"), head);

    fixture.agent("git checkout -q HEAD -- lock");
    fixture.cast("heal.mine --retry").ends("healed").says("a", "merged main; repaired the gate");
    let merge_parents = fixture.git(&format!("log -1 --format=%P {}", fixture.tip("a", "%P")));
    assert_eq!(merge_parents, format!("{head} {}", fixture.published_head("main")));
}

#[test]
fn merge_when_says_when_the_base_is_merged() {
    let fixture = HealFixture::github();
    fixture.green("behind", &[("src/code", "fine\n")]);
    fixture.conflicting("conflicting");
    fixture.cast("heal.mine --plan-only").ends("healthy planned");
    fixture.set("heal.merge_when = 'never'");
    fixture.cast("heal.mine").ends("healthy waiting").agent_calls(0);
    fixture.set("heal.merge_when = 'behind'");
    fixture.cast("heal.pr --number 1").ends("healed").agent_calls(0);
    assert_eq!(fixture.noted("gates"), ["behind"]);
}

#[test]
fn a_stacked_pull_request_merges_its_own_base_whatever_the_config_names() {
    let fixture = HealFixture::github();
    fixture.set("cabinet.base = 'main'");
    let upper = fixture.advance("upper", &[("src/a", "ours\n")]);
    let lower = fixture.advance("lower", &[("src/a", "theirs\n")]);
    fixture.add(PullRequest { base: "lower".into(), ..PullRequest::new("upper") });
    fixture.cast("heal.mine").ends("healed").says("upper", "merged lower");
    assert_eq!(fixture.tip("upper", "%P"), format!("{upper} {lower}"));
}

#[test]
fn a_merge_does_not_put_off_the_repair() {
    let fixture = HealFixture::github();
    fixture.set("cabinet.ci.jobs.lint.gate = 'test -e src/tidy'");
    fixture.advance("main", &[("src/tidy", "")]);
    fixture.bash("git switch -qc both; git rm -q src/tidy");
    fixture.pull_with("both", &[("src/a", "ours\n")], &[failed("lint")]);
    fixture.advance("main", &[("src/a", "theirs\n")]);
    fixture.agent(r#"grep -q '<<<' src/a && mend || touch src/tidy"#);
    let cast = fixture.cast("heal.mine").ends("healed");
    cast.says("both", "merged main, resolving 1 file; repaired lint");
}

#[test]
fn a_failure_that_the_resolution_cured_costs_no_second_call() {
    let fixture = HealFixture::github();
    fixture.pull_with("both", &[("src/a", "bug\n")], &[failed("test").log("error: a bug")]);
    fixture.advance("main", &[("src/a", "theirs\n")]);
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
}

#[test]
fn after_a_merge_a_red_check_with_no_log_is_left_to_the_next_run() {
    let fixture = HealFixture::github();
    fixture.pull_with("both", &[("src/a", "ours\n")], &[failed("test"), passed("lint")]);
    fixture.advance("main", &[("src/a", "theirs\n")]);
    fixture.cast("heal.mine").ends("waiting").agent_calls(1).says("both", "pushed");
}

#[test]
fn conflicts_are_left_while_both_sides_fail_alike() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("src/old", "bug\n")]);
    fixture.conflicting("a");
    fixture.cast("heal.mine").ends("blocked").agent_calls(0).says("a", "inherited");
}

#[test]
fn many_conflicts_go_straight_to_the_stronger_model() {
    let fixture = HealFixture::local();
    let files = |text| ["src/1", "src/2", "src/3", "src/4", "src/5"].map(|path| (path, text));
    fixture.green("wide", &files("ours\n"));
    fixture.advance("main", &files("theirs\n"));
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.noted("agents"), ["wide opus"]);
}
