//! The files that the first release stored. `tests/released/README.md` describes them.

use std::{fs, path::Path, process::Stdio};

use serde_json::Value;
use tests::{binary::Run, forge::LocalForge, heal::HealFixture};

use super::journal::FILE;

type Fixture = HealFixture<LocalForge<'static>>;

/// Each cast is resumed as it was stored, and with steps that no release has: in the whole cast,
/// and in its children only.
const CHANGES: [&str; 3] = [
    "",
    "UPDATE checkpoints SET step = 'Removed'",
    "UPDATE checkpoints SET step = 'Removed' WHERE instr(cast_id, '.')",
];

fn load(name: &str, change: &str) -> Fixture {
    let fixture = HealFixture::local();
    let scratch = fixture.scratch;
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("released").join(name);
    let root = scratch.path("").display().to_string();
    let read = |file: &Path| {
        fs::read_to_string(file).unwrap().replace("@SCRATCH@", root.trim_end_matches('/'))
    };

    let export = fs::File::open(stored.join("repository.export")).unwrap();
    let mut import = scratch.command("git", "repo");
    import.args(["fast-import", "--force", "--quiet"]).stdin(Stdio::from(export)).run().exits(0);
    fixture.bash(
        "git reset -q --hard
         git for-each-ref --format='delete %(refname)' refs/loose | git update-ref --stdin",
    );
    let folders = [("memory", "home/.local/state/rituals/memory"), ("forge", "repo/.git/rituals")];
    for (from, to) in folders {
        for file in fs::read_dir(stored.join(from)).into_iter().flatten() {
            let file = file.unwrap();
            scratch.write(Path::new(to).join(file.file_name()), &read(&file.path()));
        }
    }
    fs::create_dir_all(scratch.path(FILE).parent().unwrap()).unwrap();
    let journal = rusqlite::Connection::open(scratch.path(FILE)).unwrap();
    journal.execute_batch("PRAGMA journal_mode = WAL").unwrap();
    journal.execute_batch(&read(&stored.join("journal.sql"))).unwrap();
    journal.execute_batch(change).unwrap();
    fixture
}

fn newest(fixture: &Fixture) -> Value {
    fixture.rituals("log --json").run().exits(0).result()[0].take()
}

/// Resumes the cast, and asserts that it ends well with this many new agent calls.
fn finish(fixture: &Fixture, new_agent_calls: usize) {
    let paid = newest(fixture)["agent_calls"].as_u64().unwrap();
    fixture.cast("--continue --unattended").exits(0);
    assert_eq!(fixture.noted("agents").len(), new_agent_calls);
    let cast = newest(fixture);
    assert_eq!(cast["state"], "done");
    assert_eq!(cast["agent_calls"], paid + new_agent_calls as u64);
}

#[test]
fn log_shows_a_finished_heal_whole() {
    let fixture = load("finished", "");
    let id = newest(&fixture)["id"].as_str().unwrap().to_owned();
    let logged = fixture.rituals(&format!("log {id}")).run().exits(0).stdout;
    insta::assert_snapshot!(tests::binary::steady(fixture.scratch, &logged));
}

#[test]
fn a_paid_repair_is_pushed_and_a_finished_child_is_left_alone() {
    for change in CHANGES {
        let fixture = load("gate_after_repair", change);
        let healed_before = fixture.git("rev-parse early");
        finish(&fixture, 0);
        assert_eq!(fixture.file("red", "src/code"), "fix");
        assert_eq!(fixture.git("rev-parse early"), healed_before);
        assert_eq!(fixture.git("for-each-ref refs/rituals/paid"), "");
    }
}

#[test]
fn a_branch_that_is_red_again_after_its_child_finished_is_healed_again() {
    let fixture = load("gate_after_repair", CHANGES[1]);
    fixture.advance("early", &[("src/code", "bug\n"), ("src/more", "text\n")]);
    finish(&fixture, 1);
    assert_eq!(fixture.file("early", "src/code"), "fix");
    assert_eq!(fixture.file("early", "src/more"), "text");
}

#[test]
fn a_paid_repair_of_one_pull_request_is_pushed() {
    for change in &CHANGES[..2] {
        let fixture = load("one_pull_request", change);
        finish(&fixture, 0);
        assert_eq!(fixture.file("red", "src/code"), "fix");
    }
}

#[test]
fn a_paid_repair_is_kept_but_not_used_once_the_branch_has_moved() {
    let fixture = load("one_pull_request", CHANGES[1]);
    let old_head = fixture.git("rev-parse red");
    fixture.advance("red", &[("src/more", "text\n")]);
    finish(&fixture, 1);
    assert_eq!(fixture.file("red", "src/more"), "text");
    let kept = fixture.git("for-each-ref --format=%(refname) refs/rituals/paid");
    assert_eq!(fixture.git(&format!("show {kept}:src/code")), "fix");
    assert_eq!(fixture.git(&format!("rev-parse {kept}^")), old_head);
}

#[test]
fn a_conflict_is_paid_for_again_only_if_its_agent_was_cut_off() {
    for (name, new_agent_calls) in [("gate_after_conflict", 0), ("during_conflict", 1)] {
        for change in &CHANGES[..2] {
            let fixture = load(name, change);
            finish(&fixture, new_agent_calls);
            assert_eq!(fixture.file("clash", "src/code"), "ours\ntheirs");
        }
    }
}
