//! What is not paid for twice.

use std::time::Duration;

use links::memory::files::{Bounds, FileMemory};
use pacts::memory::{Memory, MemoryKey};
use tests::{
    binary::eventually,
    forge::{Fixture, User},
    heal::{Files, HealFixture, failed, passed},
    scratch::Scratch,
};

const HOPELESS: Files = &[("src/code", "hopeless\n")];

fn a_second_sweep_is_free<F: Fixture>(fixture: &HealFixture<F>) {
    fixture.conflicting("conflicting");
    fixture.red("red");
    fixture.green("healthy", &[("src/code", "fine\n")]);
    fixture.pull_with("unfixable", HOPELESS, &[failed("test")]);
    fixture.green("tangled", &[("logo", "\x001")]);
    fixture.advance("main", &[("logo", "\x002")]);
    fixture.cast("heal.mine").ends("healed healed healthy blocked blocked");
    for branch in ["conflicting", "red"] {
        fixture.set_check(&fixture.published_head(branch), &passed("test"));
    }
    let gates = fixture.noted("gates");

    let again = fixture.cast("heal.mine").ends("healthy healthy healthy blocked blocked");
    let again = again.agent_calls(0).says("tangled", "still in conflict after 2 attempts: logo");
    let again = again.says("unfixable", "--retry").says("unfixable", "src/code ... FAILED");
    assert!(fixture.bash(&again.how_to_see("unfixable")).contains("+hopeless, tried"));
    assert_eq!(fixture.noted("gates"), gates);
}

#[test]
fn the_same_sweep_again_calls_no_agent_and_runs_no_gate_on_the_local_forge() {
    a_second_sweep_is_free(&HealFixture::local());
}

#[test]
fn the_same_sweep_again_calls_no_agent_and_runs_no_gate_on_github() {
    a_second_sweep_is_free(&HealFixture::github());
}

#[test]
fn a_new_head_base_or_check_ends_giving_up_and_so_does_retry() {
    let fixture = HealFixture::github();
    fixture.pull_with("a", HOPELESS, &[failed("test")]);
    let pays = |calls| drop(fixture.cast("heal.mine --bound 1").ends("blocked").agent_calls(calls));
    pays(1);
    fixture.cast("heal.mine --plan-only").ends("blocked").says("a", "an earlier cast gave up");
    let head = fixture.advance("a", &[("src/more", "")]);
    fixture.set_check(&head, &failed("test"));
    pays(1);
    fixture.advance("main", &[("src/later", "")]);
    pays(1);
    fixture.set_check(&head, &failed("lint"));
    pays(1);
    pays(0);
    fixture.agent("echo fix > src/code");
    fixture.cast("heal.mine --retry").ends("healed").agent_calls(1);
}

#[test]
fn an_agent_that_dies_and_a_red_base_are_not_giving_up() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.gate(r#"[ -e "$SHARED/database" ] || { echo 'error: no database'; exit 1; }; tests"#);
    fixture.cast("heal.mine").ends("blocked").says("red", "inherited");
    fixture.scratch.write("shared/database", "");
    fixture.agent("exit 9");
    fixture.cast("heal.mine").ends("blocked");
    fixture.agent("mend");
    fixture.cast("heal.mine").ends("healed");
}

#[test]
fn a_green_verdict_holds_only_while_all_that_the_gate_sees_is_the_same() {
    let fixture = HealFixture::local();
    fixture.pull("a", &[("src/code", "fine\n")]);
    let runs = |words: &str, all: usize| {
        fixture.cast(words).ends("healthy");
        assert_eq!(fixture.noted("gates").len(), all);
    };
    runs("heal.mine", 1);
    fixture.commit("a", &[]);
    runs("heal.mine", 1);
    runs("heal.mine --retry", 2);
    fixture.advance("main", &[("src/later", "")]);
    runs("heal.mine", 3);
    fixture.set("circle.prepare = 'true'");
    runs("heal.mine", 4);
    fixture.gate("tests && true");
    runs("heal.mine", 5);
    fixture.bash("echo .env > .worktreeinclude; echo 1 > .env");
    runs("heal.mine", 6);
    fixture.bash("echo 22 > .env");
    runs("heal.mine", 7);
}

#[test]
fn a_gate_cannot_write_to_the_memory() {
    let fixture = HealFixture::local();
    fixture.pull("a", &[("src/code", "fine\n")]);
    fixture.cast("heal.mine").ends("healthy");
    let folder = fixture.scratch.path("home/.local/state/rituals/memory");
    fixture.gate(&format!("touch {}/planted || note refused ''", folder.display()));
    fixture.cast("heal.mine").ends("healthy");
    assert_eq!((folder.read_dir().unwrap().count(), fixture.noted("refused").len()), (2, 1));
}

#[test]
fn a_failure_that_the_stronger_model_leaves_as_it_was_ends_the_loop() {
    let fixture = HealFixture::local();
    fixture.pull("a", HOPELESS);
    fixture.cast("heal.mine --bound 5").ends("blocked").says("a", "fails in the same way");
    assert_eq!(fixture.noted("agents"), ["a sonnet", "a opus"]);

    fixture.agent("mv src/code* $(echo src/code*)x");
    fixture.cast("heal.mine --bound 4 --retry").ends("blocked").agent_calls(4);
}

#[test]
fn a_branch_returns_to_its_worktree_and_a_new_one_takes_the_most_alike() {
    let fixture = HealFixture::local();
    fixture.pull("a", &[("src/a", "")]);
    fixture.pull("b", &[("src/b", ""), ("src/bb", "")]);
    fixture.gate("note $(branch) $RITUALS_SLOT; pause");
    let side_by_side = |_: &_| eventually(|| fixture.noted("paused").len() == 2);
    fixture.interrupted("heal.mine", side_by_side).ends("healthy healthy");
    fixture.cast("heal.mine --jobs 1 --retry").ends("healthy healthy");
    let [a, b] = ["a", "b"].map(|branch| fixture.noted(branch));
    assert_eq!([&a[1], &b[1]], [&a[0], &b[0]]);

    let second = if a[0] == "2" { "a" } else { "b" };
    fixture.git(&format!("branch c {second}"));
    fixture.pull("c", &[("src/c", "")]);
    fixture.cast("heal.pr --number 3").ends("healthy");
    assert_eq!(fixture.noted("c"), ["2"]);
}

#[test]
fn the_memory_is_bounded_in_entries_bytes_and_age() {
    let ample = Bounds::default;
    let cases = [
        (Bounds { entries: 3, ..ample() }, 3),
        (Bounds { bytes: 25, ..ample() }, 2),
        (Bounds { age: Duration::ZERO, ..ample() }, 0),
    ];
    for (bounds, left) in cases {
        let scratch = Scratch::default();
        let keys = [1, 2, 3, 4, 5].map(|number| MemoryKey::of("test", number).unwrap());
        let earlier = FileMemory::new(scratch.path("memory"), ample());
        keys[1..].iter().for_each(|key| earlier.write(key, &[0; 10]));
        let memory = FileMemory::new(scratch.path("memory"), bounds);
        memory.write(&keys[0], &[0; 10]);
        assert_eq!(keys.iter().filter(|key| earlier.read(key).is_some()).count(), left);
    }
}

#[test]
fn a_resolution_and_a_hooks_complaint_about_it_each_have_their_own_bound() {
    let fixture = HealFixture::local();
    fixture.conflicting("a");
    fixture.script("repo/.git/hooks/pre-commit", "! grep ours src/a || exit 1");
    fixture.agent("grep -q '<<<' src/a && mend || echo both > src/a");
    fixture.cast("heal.mine --bound 1").ends("healed").agent_calls(2);
}

#[test]
fn one_pull_request_that_pauses_is_reported() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.set("budget.max_cost_daily = 0");
    let cast = fixture.cast("heal.pr --number 1").exits(1);
    assert!(cast.stdout.contains("1 waiting") && cast.stdout.contains("paused: the cap of"));
}

#[test]
fn one_pull_request_that_pauses_in_a_task_that_posts_is_reported() {
    let fixture = HealFixture::local();
    fixture.topic();
    fixture.set("budget.max_cost_daily = 0");
    for task in ["review", "guide", "answer"] {
        if task == "answer" {
            fixture.remark(User::Reviewer, 1, "Rename this.");
        }
        let cast = fixture.answering(&format!("heal.pr --number 1 --tasks {task}"), "").exits(1);
        assert!(cast.stdout.contains("1 waiting") && cast.stdout.contains("paused: the cap of"));
    }
}
