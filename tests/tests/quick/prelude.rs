//! The forge, git, the guard, the pool, children and settings, as an author reaches them.

use serde_json::json;
use tests::{
    binary::{Ran, Run},
    forge::Fixture,
    heal::HealFixture,
};

fn tend<F: Fixture>(fixture: &HealFixture<F>) -> Ran {
    // For the config file that it writes.
    fixture.command("tend");
    fixture.scratch.probes(&["cast", "tend"]).envs(fixture.env.clone()).run()
}

fn edits_in_the_pool_and_pushes_what_the_guard_accepts<F: Fixture>(fixture: &HealFixture<F>) {
    fixture.green("honest", &[("notes", "old\n")]);
    let test = "def test_a():\n    assert a() == 1\n";
    let untouched = fixture.green("sly", &[("test_a.py", test)]);
    fixture.agent("[ -e notes ] && echo new > notes; rm -f test_a.py");
    fixture.set("settings.tend.task = 'Tend it'");
    fixture.set("settings.tend.check = ['test', '-e', 'notes']");

    let told = json!([["honest", ["notes"], []], ["sly", ["test_a.py"], ["test_a.py"]]]);
    let result = tend(fixture).exits(0).result();
    assert_eq!(result, json!({ "told": told, "branch": "rituals", "planned": 2 }));
    assert_eq!(fixture.tip("honest", "%s"), "Tend it");
    assert_eq!(fixture.tip("sly", "%H"), untouched);
    assert_eq!(fixture.git("for-each-ref refs/rituals/made"), "");
}

#[test]
fn on_local_branches() {
    edits_in_the_pool_and_pushes_what_the_guard_accepts(&HealFixture::local());
}

#[test]
fn on_github() {
    edits_in_the_pool_and_pushes_what_the_guard_accepts(&HealFixture::github());
}

#[test]
fn land_commits_the_tree_that_the_hooks_and_the_gate_left_and_nothing_else() {
    let fixture = HealFixture::local();
    let test = "def test_a():\n    assert a() == 1\n";
    fixture.green("good", &[("src/code", "good\n")]);
    let red = fixture.green("red", &[("src/code", "bug\n")]);
    let sly = fixture.green("sly", &[("test_a.py", test)]);
    fixture.agent("mkdir -p src; echo agent >> src/code; rm -f test_a.py");
    fixture.script("repo/.git/hooks/pre-commit", "grep -q hook src/code || echo hook >> src/code");
    fixture.gate("tests && { grep -q gate src/code || echo gate >> src/code; }");

    fixture.command("edit");
    let run = fixture.scratch.probes(&["cast", "edit"]).envs(fixture.env.clone()).run();

    let results = json!({ "good": "committed", "red": "gate failed", "sly": "held" });
    assert_eq!(run.exits(0).result(), results);
    assert_eq!(fixture.file("good", "src/code"), "good\nagent\nhook\ngate");
    assert_eq!([fixture.tip("red", "%H"), fixture.tip("sly", "%H")], [red, sly]);
    assert_eq!(fixture.git("for-each-ref refs/rituals/made").lines().count(), 1, "the held one");
}

#[test]
fn settings_keep_their_types_and_the_repository_wins_key_by_key() {
    let fixture = HealFixture::local();
    let config = "[settings.a.b]\nn = 0x10\nx = 1.5\non = true\ntext = '7'\nday = 2020-01-02\nrules = [{ to = 'y' }]";
    fixture.scratch.write("repo/.vekna.toml", config);
    fixture.scratch.write("home/.config/vekna/config.toml", "[settings.a.b]\nn = 1\nmine = 2");
    let env = fixture.scratch.env().into_iter().collect();
    let project = inits::config::load(&fixture.scratch.path("repo"), &env).unwrap().project;
    let table = json!({
        "n": 16, "mine": 2, "x": 1.5, "on": true, "text": "7", "day": "2020-01-02",
        "rules": [{ "to": "y" }],
    });
    assert_eq!(project.settings, json!({ "a": { "b": table } }));
}

#[test]
fn settings_that_do_not_fit_are_a_fault_of_the_set_up() {
    let said = tend(&HealFixture::local()).exits(2).stderr;
    assert!(said.contains("[settings.tend] in the config does not fit: missing field `task`"));
}

#[test]
fn posting_again_repeats_nothing_and_calls_nobody() {
    let fixture = HealFixture::local();
    fixture.green("topic", &[("notes", "old\n")]);
    let remark = |text| fixture.scratch.probes(&["cast", "remark", text]).run().exits(0).result();
    remark("First");
    let held = json!({ "comments": ["Ask @\u{200b}all"], "issues": ["First"], "labels": ["kept"] });
    assert_eq!(remark("Ask @all"), held);
}
