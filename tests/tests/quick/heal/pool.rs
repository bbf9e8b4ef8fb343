//! The worktrees that a heal works in.

use std::collections::BTreeSet;

use tests::{
    binary::{Run, eventually},
    forge::{Fixture, LocalForge},
    heal::HealFixture,
};

fn three_branches() -> HealFixture<LocalForge<'static>> {
    let fixture = HealFixture::local();
    for branch in ["a", "b", "c"] {
        fixture.pull(branch, &[("src/code", branch)]);
    }
    fixture
}

fn slots<F: Fixture>(fixture: &HealFixture<F>) -> String {
    BTreeSet::from_iter(fixture.noted("slots")).into_iter().collect()
}

#[test]
fn a_plan_says_what_a_cast_does_with_a_gate_that_has_not_run() {
    let plan = three_branches().cast("heal.mine --plan-only").ends("waiting waiting waiting");
    plan.says("a", "a cast runs the gate, and repairs it if it is red");
}

#[test]
fn an_agent_is_told_what_a_gate_is() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.agent(r#"note told "$RITUALS_BASE $PYTHONDONTWRITEBYTECODE"; mend"#);
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.noted("told"), [fixture.git("rev-parse main") + " 1"]);
}

#[test]
fn as_many_pull_requests_heal_side_by_side_as_jobs_says() {
    let fixture = three_branches();
    fixture.gate("note slots $RITUALS_SLOT; pause");
    let all_at_once = |_: &_| eventually(|| fixture.noted("paused").len() == 3);
    fixture.interrupted("heal.mine --jobs 3", all_at_once).ends("healthy healthy healthy");
    assert_eq!(slots(&fixture), "123");
}

#[test]
fn the_pool_never_outgrows_its_size() {
    let fixture = three_branches();
    fixture.set("circle.worktrees = 1");
    fixture.red("red");
    fixture.gate("note slots $RITUALS_SLOT; tests");
    fixture.cast("heal.mine --jobs 4").ends("healthy healthy healthy healed");
    assert_eq!(slots(&fixture), "1");
}

#[test]
fn serial_gates_never_overlap() {
    let fixture = three_branches();
    fixture.set("heal.serial_gates = true");
    fixture.gate("note turns in; sleep 0.2; note turns out");
    fixture.cast("heal.mine --jobs 3").ends("healthy healthy healthy");
    assert_eq!(fixture.noted("turns"), ["in", "out"].repeat(3));
}

#[test]
fn prepare_runs_once_and_again_when_a_lockfile_changes_and_its_files_are_not_committed() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("package.json", "{}"), ("package-lock.json", "1")]);
    fixture.red("red");
    fixture.set("circle.prepare = 'install-all'");
    fixture
        .program("install-all", "note prepared $(<package-lock.json); mkdir -p deps; touch deps/a");
    fixture.gate("[ -e deps/a ] && tests");
    fixture.cast("heal.mine").ends("healed");
    fixture.cast("heal.mine").ends("healthy");
    assert_eq!(
        fixture.paths("red"),
        ["README.md", "package-lock.json", "package.json", "src/code"]
    );
    fixture.commit("red", &[("package-lock.json", "2")]);
    fixture.cast("heal.mine").ends("healthy");
    assert_eq!(fixture.noted("prepared"), ["1", "2"]);
}

#[test]
fn more_worktrees_are_filled_from_a_warm_one_and_each_tests_its_own_files() {
    let fixture = HealFixture::local();
    fixture.set("circle.prepare = 'install-all'");
    fixture.program("install-all", r#"note prepared once; mkdir deps; echo "$PWD" > deps/root"#);
    fixture.gate(r#"note slots $RITUALS_SLOT; [ "$(<deps/root)" = "$PWD" ] && tests"#);
    fixture.red("first");
    fixture.cast("heal.mine").ends("healed");
    for branch in ["second", "third"] {
        fixture.red(branch);
    }
    fixture.cast("heal.mine --jobs 3").ends("healthy healed healed");
    assert!(fixture.noted("slots").iter().any(|slot| slot != "1"));
    assert_eq!(fixture.noted("prepared"), ["once"]);
}

#[test]
fn an_agent_has_its_own_trees_packages_after_the_base_was_tried_in_the_worktree() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("package.json", "{}"), ("package-lock.json", "1")]);
    fixture.red("red");
    fixture.advance("main", &[("package-lock.json", "2")]);
    fixture.set("circle.prepare = 'install-all'");
    fixture.program("install-all", "cp package-lock.json installed; note prepared $(<installed)");
    fixture.agent("note seen $(<installed); mend");
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.noted("seen"), ["1"]);
    assert_eq!(fixture.noted("prepared"), ["1", "2", "1"]);
}

#[test]
fn a_prepare_that_fails_everywhere_is_a_fault_of_the_set_up() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.set("circle.prepare = 'echo error: the registry is down; false'");
    let cast = fixture.cast("heal.mine").ends("blocked").agent_calls(0);
    cast.says("red", "set-up: ").says("red", "  error: the registry is down");
    assert_eq!(fixture.noted("gates"), [""; 0]);
}

#[test]
fn a_prepare_that_the_branch_broke_is_repaired() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.set("circle.prepare = 'install-all'");
    fixture.program("install-all", "tests");
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
}

#[test]
fn a_red_gate_shows_its_cause_however_much_follows_it() {
    for rows in [30, 20_000] {
        let fixture = HealFixture::local();
        fixture.red("red");
        fixture.gate(&format!("seq 300; tests; code=$?; seq -f 'f%g.py 91%%' {rows}; exit $code"));
        let printed = fixture.command("heal.mine").run().exits(0).stdout;
        assert!(printed.contains("test src/code ... FAILED"), "{printed}");
        assert!(printed.lines().count() < 80, "{printed}");
        let id = fixture.rituals("log --json").run().result()[0]["id"].as_str().unwrap().to_owned();
        let logged = fixture.rituals(&format!("log {id}")).run().stdout;
        assert!(logged.contains("! test src/code ... FAILED") || rows == 30, "{logged}");
    }
}

#[test]
fn caches_outlive_a_cast_and_stray_files_do_not() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[(".gitignore", "cache\nstray\n")]);
    fixture.set("circle.keep = ['cache']");
    fixture.pull("a", &[("src/code", "")]);
    fixture.gate(r#"note found "$(ls cache stray 2> /dev/null)"; touch cache stray"#);
    fixture.cast("heal.mine").ends("healthy");
    // From another of the user's worktrees, too.
    fixture.git("worktree add -q --detach ../linked");
    fixture.cast("heal.mine --retry -C ../linked").ends("healthy");
    assert_eq!(fixture.noted("found"), ["", "cache"]);
}

#[test]
fn an_ignored_file_that_the_agent_writes_turns_no_gate_green() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[(".gitignore", "*.local\n")]);
    let head = fixture.red("red");
    fixture.gate("[ -e src/fix.local ] || tests");
    fixture.agent("touch src/fix.local; echo more >> src/code");
    fixture.cast("heal.mine --bound 1").ends("blocked").says("red", "still fails");

    // Nor does it mislead the next cast, if the agent dies.
    fixture.agent("touch src/fix.local; exit 9");
    fixture.cast("heal.mine --retry").ends("blocked");
    fixture.cast("heal.mine").ends("blocked");
    assert_eq!(fixture.published_head("red"), head);
}

#[test]
fn dependencies_are_installed_again_only_if_the_agent_has_tampered_with_them() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[(".gitignore", "deps\ntarget\n")]);
    fixture.red("red");
    fixture.set("circle.prepare = 'install-all'");
    fixture.program("install-all", "note prepared ''; mkdir -p deps; echo real > deps/library");
    fixture.gate("grep -q forged deps/library || { [ -e deps/library ] && tests; }");
    for tamper in ["echo forged > deps/library; touch -t 200001010000 deps/library", "rm -r deps"] {
        fixture.agent(&format!("{tamper}; echo more >> src/code"));
        fixture
            .cast("heal.mine --bound 1 --retry")
            .ends("blocked")
            .says("red", "src/code ... FAILED");
    }
    assert_eq!(fixture.noted("prepared").len(), 3);

    fixture.gate("[ -e target/built ] && note stale ''; tests");
    fixture.agent("mend; mkdir -p deps/.cache target; touch deps/.cache/entry target/built");
    fixture.cast("heal.mine --retry").ends("healed");
    assert_eq!([fixture.noted("prepared").len(), fixture.noted("stale").len()], [3, 0]);
}

#[test]
fn litter_that_nothing_ignores_blocks_no_later_cast() {
    let fixture = HealFixture::local();
    fixture.set("circle.worktrees = 1");
    fixture.gate("mkdir -p __pycache__; touch __pycache__/a.pyc stray; tests");
    fixture.red("first");
    fixture.cast("heal.mine").ends("healed");
    fixture.red("second");
    fixture.cast("heal.mine").ends("healthy healed");
    assert_eq!(fixture.paths("second"), ["README.md", "src/code"]);
}
