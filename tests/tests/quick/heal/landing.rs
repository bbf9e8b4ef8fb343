//! Hooks, the gate and signing: what stands between a change and its commit.

use std::{sync::Arc, time::Duration};

use links::scm::git::{Git, Signing};
use pacts::scm::Scm;
use tests::{
    binary::eventually,
    forge::{Fixture, REPO},
    heal::HealFixture,
    programs::os,
};

/// Has git sign with a program that stands in for gpg. Real keys are tried end to end.
fn sign_with<F: Fixture>(fixture: &HealFixture<F>, signer: &str) {
    fixture.program("signer", &format!("cat > /dev/null; {signer}"));
    fixture.git("config commit.gpgsign true");
    fixture.git(&format!(
        "config gpg.program {}",
        fixture.scratch.path("shared/bin/signer").display()
    ));
}

#[test]
fn a_signer_that_fails_stops_the_cast_before_any_agent_is_paid() {
    let fixture = HealFixture::local();
    let head = fixture.red("red");
    sign_with(&fixture, "echo the key is locked >&2; exit 2");
    fixture.cast("heal.mine").refuses(&["cannot sign a commit", "sign_commits = false"]);
    assert_eq!((fixture.published_head("red"), fixture.noted("agents")), (head, vec![]));
}

#[test]
fn a_key_that_locks_meanwhile_keeps_the_work_and_commits_nothing_unsigned() {
    let fixture = HealFixture::local();
    let head = fixture.red("red");
    sign_with(
        &fixture,
        r#"[ ! -e "$SHARED/agents" ] || exit 2
           printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo '-----BEGIN PGP SIGNATURE-----'"#,
    );
    let cast = fixture.cast("heal.mine").ends("blocked").says("red", "cannot sign a commit");
    assert_eq!(fixture.published_head("red"), head);
    assert!(fixture.bash(&cast.how_to_see("red")).contains("+fix"));
}

#[tokio::test]
async fn a_signer_that_blocks_is_given_up_on() {
    let fixture = HealFixture::local();
    sign_with(&fixture, "pause");
    let signing = Signing { allowed: true, patience: Duration::from_millis(200) };
    let processes: Arc<_> = os(fixture.scratch);
    let git = Git::open(processes, &fixture.scratch.path(REPO), signing).await.unwrap();
    let refusal = git.check_committing().await.unwrap_err();
    assert_eq!(refusal.message, "cannot sign a commit: the signer gave no answer in time");
}

#[test]
fn turning_signing_off_covers_every_kind_of_commit() {
    let fixture = HealFixture::local();
    fixture.green("behind", &[("src/code", "fine\n")]);
    fixture.conflicting("conflicting");
    fixture.red("red");
    sign_with(&fixture, "exit 2");
    fixture.set("cabinet.sign_commits = false");
    fixture.set("heal.merge_when = 'behind'");
    fixture.cast("heal.mine").ends("healed healed healed");
}

#[test]
fn a_hook_that_lacks_an_ignored_file_is_reported_before_an_agent_is_paid() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[(".gitignore", "hook.env\n")]);
    let head = fixture.red("red");
    fixture.scratch.write("repo/hook.env", "");
    fixture.script("repo/.git/hooks/pre-commit", "cat hook.env");
    let cast = fixture.cast("heal.mine").ends("blocked").agent_calls(0);
    cast.says("red", "hook.env: No such file").says("red", ".worktreeinclude");
    assert_eq!(fixture.published_head("red"), head);

    fixture.scratch.write("repo/.worktreeinclude", "hook.env\n");
    fixture.cast("heal.mine").ends("healed");
}

#[test]
fn a_hook_managers_generated_hooks_run_and_their_complaint_goes_to_the_agent() {
    let fixture = HealFixture::local();
    let hook = "! git diff --cached | grep '^+.*untidy' || { echo 'error: tidy up'; exit 1; }\n";
    fixture.advance("main", &[(".husky/pre-commit", hook)]);
    fixture.red("red");
    fixture.scratch.write("repo/.husky/_/.gitignore", "*\n");
    fixture.script("repo/.husky/_/pre-commit", r#"sh -e "$(dirname "$0")/../pre-commit""#);
    fixture.git("config core.hooksPath .husky/_");
    fixture
        .agent(r#"[ "$RITUALS_MODEL" = opus ] && echo tidy > src/code || echo untidy > src/code"#);
    fixture.cast("heal.mine").ends("healed").agent_calls(2);
    assert!(fixture.prompts().contains("error: tidy up"));
    assert_eq!(fixture.paths("red"), [".husky/pre-commit", "README.md", "src/code"]);
}

#[test]
fn a_commit_msg_hook_may_add_to_the_message_or_refuse_it() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.script("repo/.git/hooks/commit-msg", "echo 'error: no ticket'; exit 1");
    fixture.cast("heal.mine").ends("blocked").agent_calls(0).says("red", "error: no ticket");
    fixture.script("repo/.git/hooks/commit-msg", r#"echo noise; printf '\nTicket: 7\n' >> "$1""#);
    fixture.cast("heal.mine").ends("healed");
    let (tree, parent) = (fixture.tip("red", "%T"), fixture.tip("red", "%P"));
    let trailers = format!("\n\nTicket: 7\nRituals-Tree: {tree}\nRituals-Heals: {parent}");
    let message = fixture.tip("red", "%B");
    assert!(message.ends_with(&trailers) && !message.contains("noise"), "{message}");
}

#[test]
fn a_clean_merge_and_a_resolved_one_each_get_the_hook_that_git_would_run() {
    let fixture = HealFixture::local();
    fixture.set("heal.merge_when = 'behind'");
    fixture.green("clean", &[("src/code", "fine\n")]);
    fixture.green("resolved", &[("logo", "\x001")]);
    fixture.advance("main", &[("logo", "\x002")]);
    fixture.agent("echo 'keep: logo'");
    for hook in ["pre-commit", "pre-merge-commit"] {
        fixture.script(&format!("repo/.git/hooks/{hook}"), &format!("note $(branch) {hook}"));
    }
    fixture.cast("heal.mine").ends("healed healed");
    assert_eq!(fixture.noted("clean"), ["pre-merge-commit"]);
    // The first run is the trial before the agent.
    assert_eq!(fixture.noted("resolved"), ["pre-commit", "pre-commit"]);
}

#[test]
fn what_a_hook_and_the_gate_format_is_gated_and_committed() {
    let fixture = HealFixture::local();
    fixture.red("red");
    let hook = "grep -q hook src/code || { echo hook >> src/code; exit 1; }";
    fixture.script("repo/.git/hooks/pre-commit", hook);
    fixture.gate(
        "tests || exit; [ -e src/code ] || exit 0; grep -q gate src/code || echo gate >> src/code",
    );
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
    assert_eq!(fixture.file("red", "src/code"), "fix\nhook\ngate");
    assert_eq!(fixture.noted("gates"), ["red", "main", "red", "red", "red"]);
}

#[test]
fn a_gate_that_repairs_by_itself_needs_no_agent_and_its_litter_is_not_committed() {
    let fixture = HealFixture::github();
    fixture.red("red");
    fixture.gate("mend; echo litter > report.xml");
    fixture.cast("heal.mine").ends("healed").agent_calls(0);
    assert_eq!(fixture.paths("red"), ["README.md", "src/code"]);
}

#[test]
fn a_gate_that_never_settles_proves_nothing() {
    let fixture = HealFixture::local();
    let head = fixture.red("red");
    fixture.gate("tests && echo again >> README.md");
    fixture.cast("heal.mine").ends("blocked").says("red", "changes tracked files on every run");
    assert_eq!(fixture.published_head("red"), head);
}

#[test]
fn a_gates_output_shows_while_it_is_still_running() {
    let fixture = HealFixture::local();
    fixture.green("slow", &[("src/code", "fine\n")]);
    fixture.gate("echo compiling the world; pause");
    let cast = fixture.interrupted("heal.mine", |cast| {
        eventually(|| cast.printed().contains("compiling the world"));
    });
    cast.ends("healthy");
}

#[test]
fn merges_and_repairs_are_both_signed() {
    let fixture = HealFixture::local();
    fixture.conflicting("conflicting");
    fixture.red("red");
    sign_with(&fixture, r"printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo 'a stand-in signature'");
    fixture.cast("heal.mine").ends("healed healed");
    for branch in ["conflicting", "red"] {
        let commit = fixture.git(&format!("cat-file commit {branch}"));
        assert!(commit.contains("\ngpgsig a stand-in signature"), "{commit}");
    }
}
