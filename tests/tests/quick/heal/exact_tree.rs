//! The gate runs on what a fresh clone of the pushed tree holds.

use rustix::process::Signal;
use tests::{
    binary::{Background, eventually},
    edits::Edits,
    forge::{Fixture, LocalForge},
    heal::HealFixture,
};

type Local = HealFixture<LocalForge<'static>>;

#[track_caller]
fn assert_passes_in_a_fresh_clone(fixture: &Local, branch: &str) {
    let path = fixture.scratch.path("shared/bin");
    let clone = format!("rm -rf ../fresh; git clone -q --branch {branch} . ../fresh; cd ../fresh");
    fixture.bash(&format!("{clone}; PATH={}:$PATH check", path.display()));
}

/// The gate passes only on the very files that the agent last saw, so it notices any difference.
#[test]
fn over_generated_repositories_and_edits_every_pushed_tree_passes_in_a_fresh_clone() {
    let describe =
        "find . -name .git -prune -o ! -path ./src/seen ! -path . -print | LC_ALL=C sort |
        while read -r path; do
            ls -ld \"$path\" | cut -c1-10; echo \"$path\"; [ ! -f \"$path\" ] || cksum < \"$path\"
        done | cksum";
    let mut attempts = Vec::new();
    for seed in 0..4 {
        let mut edits = Edits::seeded(seed);
        let fixture = HealFixture::local();
        fixture.bash(&edits.of_a_person());
        fixture.bash("git add --all; git commit -qm Generated");
        let head = fixture.red("red");
        fixture.program("describe", describe);
        fixture.gate(
            r#"tests && { [ ! -e src/seen ] || [ "$(tr -d '\r' < src/seen)" = "$(describe)" ]; }"#,
        );
        fixture.agent(&format!(
            "if [ ! -e \"$SHARED/edited\" ]; then note edited ''\n{}fi; mend; describe > src/seen",
            edits.of_a_program()
        ));
        let calls = fixture.cast("heal.mine").report().agent_calls;
        if fixture.published_head("red") == head {
            // The guard has held the work, as it may when a file that says what to ignore changes.
            fixture.cast("heal.accept 1").ends("healed");
        }
        assert_passes_in_a_fresh_clone(&fixture, "red");
        attempts.push(calls);
    }
    assert!(attempts.iter().any(|&calls| calls > 1), "no first attempt relied on its leftovers");
}

#[test]
fn the_bases_build_output_does_not_hide_a_bug_of_the_branch() {
    let fixture = HealFixture::local();
    fixture.set("circle.worktrees = 1");
    fixture.advance("main", &[(".gitignore", "*.o\n")]);
    fixture.pull("first", &[("src/other", "")]);
    fixture.red("red");
    fixture.gate("[ -e main.o ] || { tests && touch main.o; }");
    fixture.cast("heal.mine --jobs 1").ends("healthy healed").agent_calls(1);
    assert_passes_in_a_fresh_clone(&fixture, "red");
}

#[test]
fn an_agent_is_told_which_of_its_files_git_left_out() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[(".gitignore", "target/\n")]);
    fixture.red("red");
    fixture.gate("[ -e src/target/fix ] || tests");
    fixture.agent(
        r#"if grep -qx src/target "$SHARED/prompts"; then mend
           else mkdir src/target; touch src/target/fix; echo more >> src/code; fi"#,
    );
    fixture.cast("heal.mine").ends("healed").agent_calls(2);
    assert_passes_in_a_fresh_clone(&fixture, "red");
}

#[test]
fn what_prepare_builds_from_the_sources_is_built_for_each_tree() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("src/code", "good\n")]);
    fixture.red("red");
    fixture.set("circle.prepare = 'tr a-z A-Z < src/code > built'");
    fixture.gate("! grep BUG built");
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
}

#[test]
fn no_gate_sees_what_an_agent_does_to_a_cache() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.set("circle.keep = ['objects']");
    fixture.gate("mkdir -p objects; echo run >> objects/runs; [ -e objects/forged ] || tests");
    fixture.agent("note seen $(cat objects/runs); touch objects/forged; echo more >> src/code");
    fixture.cast("heal.mine --bound 1").ends("blocked").says("red", "still fails");
    assert_eq!(fixture.noted("seen"), ["run"]);
}

#[test]
fn a_repair_survives_git_gc_while_its_gate_runs_and_after_a_kill() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.gate("if grep -qs fix src/code; then pause; fi; tests");
    let cast = Background::start(&mut fixture.command("heal.mine"));
    eventually(|| !fixture.noted("paused").is_empty());
    fixture.git("gc --quiet --prune=now");
    drop(cast.signal(Signal::KILL));
    fixture.bash("git reflog expire --expire=now --all; git gc --quiet --prune=now");
    fixture.scratch.write("shared/go", "");
    fixture.cast("--continue").ends("healed");
    assert_eq!(fixture.noted("agents").len(), 1);
    assert_eq!(fixture.git("for-each-ref refs/rituals/in-flight"), "");
}

#[test]
fn the_gate_runs_in_no_dot_folder() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.gate(r#"[[ $(pwd -P) != */.* ]] && tests"#);
    fixture.cast("heal.mine").ends("healed");
}
