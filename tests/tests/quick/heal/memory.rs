//! What is not paid for twice.

use tests::{
    binary::eventually,
    forge::{Fixture, User},
    heal::{Files, HealFixture, failed, passed},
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
fn the_authors_change_ends_giving_up_and_so_does_retry_but_the_same_failure_otherwise_does_not() {
    let fixture = HealFixture::github();
    fixture.pull_with("a", HOPELESS, &[failed("test")]);
    let pays = |calls| drop(fixture.cast("heal.mine --bound 1").ends("blocked").agent_calls(calls));
    pays(1);
    fixture.cast("heal.mine --plan-only").ends("blocked").says("a", "an earlier cast gave up");
    let head = fixture.advance("a", &[("src/more", "")]);
    fixture.set_check(&head, &failed("test"));
    pays(1);
    fixture.advance("main", &[("src/later", "")]);
    pays(0);
    fixture.set_check(&head, &failed("lint"));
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
    assert_eq!((folder.join("planted").exists(), fixture.noted("refused").len()), (false, 1));
    assert!(folder.read_dir().unwrap().count() > 0);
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
