//! `rituals take`.

use std::{fs, path::Path};

use links::records::files::FileRecords;
use pacts::{
    agent::{AgentKind, ConversationId, SavedConversation},
    forge::PullNumber,
    heal::{KeptAttempt, RecordKey, Records},
};
use serde_json::{Value, json};
use tests::{
    binary::Run,
    forge::{Fixture, REPO},
    heal::HealFixture,
};

fn take(fixture: &HealFixture<impl Fixture>, target: &str) -> Value {
    fixture.rituals(&format!("take {target} --json")).run().exits(0).result()
}

fn path(taken: &Value) -> &Path {
    Path::new(taken["path"].as_str().unwrap())
}

fn code_in(taken: &Value) -> String {
    fs::read_to_string(path(taken).join("src/code")).unwrap()
}

/// Pull request 1, on the branch `red`, with an attempt that did not pass the gate.
fn blocked<F: Fixture>(fixture: HealFixture<F>) -> HealFixture<F> {
    fixture.red("red");
    fixture.agent("echo half a bug > src/code");
    fixture.cast("heal.mine --bound 1").ends("blocked");
    fixture
}

/// Runs the commands that `take` gave for pushing.
fn push(fixture: &HealFixture<impl Fixture>, taken: &Value) {
    for command in taken["push_with"].as_array().unwrap() {
        let mut bash = fixture.scratch.command("bash", path(taken));
        bash.envs(fixture.env.clone()).env("GIT_EDITOR", "echo Mine >");
        bash.args(["-c", command.as_str().unwrap()]).run().exits(0);
    }
}

fn is_finished_by_hand_and_pushed(fixture: HealFixture<impl Fixture>) {
    let fixture = blocked(fixture);
    let head = fixture.published_head("red");
    let checkout = || fixture.bash("git status --porcelain --branch; git for-each-ref refs/heads");
    let before = checkout();
    let taken = take(&fixture, "1");
    assert_eq!(code_in(&taken), "half a bug\n");
    assert_eq!(taken["continue_with"], Value::Null);
    assert_eq!(checkout(), before);

    fs::write(path(&taken).join("src/code"), "whole\n").unwrap();
    push(&fixture, &taken);
    assert_eq!(fixture.file("red", "src/code"), "whole");
    assert_eq!(fixture.tip("red", "%P:%s"), format!("{head}:Mine"));
}

#[test]
fn an_attempt_on_a_local_branch_is_finished_by_hand_and_pushed() {
    is_finished_by_hand_and_pushed(HealFixture::local());
}

#[test]
fn an_attempt_on_github_is_finished_by_hand_and_pushed() {
    is_finished_by_hand_and_pushed(HealFixture::github());
}

#[test]
fn green_work_is_pushed_with_the_commits_that_came_meanwhile() {
    let fixture = HealFixture::github();
    fixture.red("red");
    fixture.cast("heal.mine --no-push").exits(0);
    fixture.advance("red", &[("src/later", "later\n")]);
    let taken = take(&fixture, "1");
    assert_eq!(taken["green"], true);
    push(&fixture, &taken);
    assert_eq!(fixture.file("red", "src/code"), "fix");
    assert_eq!(fixture.file("red", "src/later"), "later");
}

#[test]
fn the_users_edits_outlast_a_second_take_and_a_clean() {
    let fixture = blocked(HealFixture::local());
    let first = take(&fixture, "1");
    fs::write(path(&first).join("src/code"), "mine\n").unwrap();
    let second = take(&fixture, "1");
    assert_eq!(second["path"], first["path"]);
    assert_eq!([&first["created"], &second["created"]], [true, false]);

    fixture.rituals("clean --yes").run().exits(0);
    fixture.agent("echo another bug > src/code");
    fixture.cast("heal.mine --bound 1 --retry").ends("blocked");
    assert_eq!(code_in(&take(&fixture, "1")), "another bug\n");
    assert_eq!(code_in(&first), "mine\n");
}

#[test]
fn a_worktree_whose_folder_was_deleted_is_made_again() {
    let fixture = blocked(HealFixture::local());
    fs::remove_dir_all(path(&take(&fixture, "1"))).unwrap();
    assert_eq!(code_in(&take(&fixture, "1")), "half a bug\n");
}

#[test]
fn no_hook_and_no_content_filter_runs() {
    let fixture = blocked(HealFixture::local());
    for hook in ["post-checkout", "reference-transaction"] {
        fixture.script(&format!("{REPO}/.git/hooks/{hook}"), "note ran hook");
    }
    fixture.program("smudge", "note ran filter; cat");
    fixture.git("config filter.ours.smudge smudge");
    fixture.scratch.write(format!("{REPO}/.git/info/attributes"), "* filter=ours\n");
    assert_eq!(code_in(&take(&fixture, "1")), "half a bug\n");
    assert_eq!(fixture.noted("ran"), [""; 0]);
}

#[test]
fn the_edits_of_a_failed_call_can_be_taken() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.agent("echo half a bug > src/code; exit 1");
    fixture.cast("heal.mine").exits(1);
    assert_eq!(code_in(&take(&fixture, "1")), "half a bug\n");
}

#[test]
fn with_no_record_the_newest_ref_is_taken_and_the_base_is_never_pushed_to() {
    let fixture = HealFixture::local();
    let main = fixture.git("rev-parse main");
    let keep = |name: &str, year: u32| {
        fixture.bash(&format!(
            "commit=$(GIT_COMMITTER_DATE={year}-01-01T00:00:00Z git commit-tree -p main -m x main^{{tree}})
             git update-ref refs/rituals/{name} $commit"
        ));
    };
    keep("green/0/a", 2020);
    keep("kept/0/b", 2022);
    keep("kept/0/c", 2021);
    keep("kept/10/d", 2023);
    let taken = take(&fixture, "base");
    assert_eq!(taken["ref"], "refs/rituals/kept/0/b");
    fs::write(path(&taken).join("mine"), "").unwrap();
    push(&fixture, &taken);
    assert_eq!(fixture.git("rev-parse main"), main);
    assert_eq!(fixture.git("branch --list --format=%(subject) repair-*"), "Mine");
}

#[test]
fn the_record_names_the_attempt_and_its_conversation() {
    let fixture = HealFixture::local();
    let head = fixture.red("red");
    fixture.git(&format!("update-ref refs/rituals/named {head}"));
    let records = FileRecords { folder: fixture.scratch.path("home/.local/state/rituals/records") };
    let root = fixture.scratch.path(REPO);
    let repository = root.join(".git").display().to_string();
    let key = RecordKey { repository, number: Some(PullNumber(1)) };
    let id = ConversationId::new("one");
    let conversation = Some(SavedConversation { agent: AgentKind::Claude, id });
    let attempt = KeptAttempt { name: "named".to_owned(), root, conversation, rebase: None };
    records.update(&key, &mut |record| record.attempt = Some(attempt.clone())).unwrap();
    assert_eq!(take(&fixture, "1")["continue_with"], Value::Null);

    fixture.program("claude", r#"[ "$1" = auth ] || { ls "$2" && note resumed "$1"; }"#);
    // The check of the agent makes the folder in which its conversations are kept.
    fixture.rituals("doctor").env_remove("RITUALS_AGENT_COMMAND").run();
    fixture.bash(
        "cd ~/.cache/rituals/agents/claude-*; mkdir -p projects/p; touch projects/p/one.jsonl",
    );
    let taken = take(&fixture, "1");
    assert_eq!(taken["commit"], json!(head));
    let mut bash = fixture.scratch.command("bash", path(&taken));
    bash.envs(fixture.env.clone()).args(["-c", taken["continue_with"].as_str().unwrap()]);
    bash.run().exits(0);
    assert_eq!(fixture.noted("resumed"), ["--resume"]);
}

#[test]
fn an_address_names_a_pull_request_of_this_repository_only() {
    let fixture = HealFixture::github();
    fixture.red("red");
    let address = fixture.cast("heal.mine --no-push").row("red").url.unwrap();
    assert_eq!(code_in(&take(&fixture, &address)), "fix\n");
    for wrong in ["https://forge.invalid/other/name/pull/1", "2", "0", "red"] {
        fixture.rituals(&format!("take {wrong}")).run().exits(2);
    }
}

#[test]
fn work_on_local_branches_is_pushed_there_although_the_remote_has_the_same_number() {
    let fixture = HealFixture::github();
    let published = fixture.red("red");
    fixture.cast("heal.mine --forge local --no-push").exits(0);
    push(&fixture, &take(&fixture, "1 --forge local"));
    assert_eq!(fixture.git("show red:src/code"), "fix");
    assert_eq!(fixture.published_head("red"), published);
}

#[test]
fn an_attempt_is_taken_with_no_access_to_the_forge() {
    let mut fixture = blocked(HealFixture::github());
    fixture.env.retain(|(name, _)| !name.ends_with("_TOKEN"));
    assert_eq!(code_in(&take(&fixture, "1")), "half a bug\n");
}
