//! `inbox`, the commands that it names, and what `clean` does to their work.

use std::process::Stdio;

use serde_json::{Value, json};
use tests::{
    binary::{Background, Ran, Run, eventually, program, steady},
    forge::Fixture,
    heal::{HealFixture, failed},
    probe::Op,
    scratch::Scratch,
};

fn run<F: Fixture>(fixture: &HealFixture<F>, words: &str) -> Ran {
    fixture.rituals(words).run()
}

/// The inbox, as it is seen from outside any repository.
fn inbox<F: Fixture>(fixture: &HealFixture<F>) -> Value {
    run(fixture, "-C ../home inbox --json").exits(0).result()
}

/// Types one of the inbox's commands into a shell, outside any repository.
fn type_in<F: Fixture>(fixture: &HealFixture<F>, command: &Value) -> Ran {
    let binary = program("rituals-under-test");
    fixture.program("rituals", &format!(r#"exec '{}' "$@""#, binary.display()));
    let mut shell = fixture.scratch.command("bash", "home");
    shell.args(["-c", command.as_str().unwrap()]).envs(fixture.env.clone()).run()
}

#[test]
fn the_inbox_lists_every_project_and_its_commands_work_from_anywhere() {
    let fixture = HealFixture::local();
    fixture.red("mendable");
    fixture.pull_with("stuck", &[("src/code", "hopeless\n")], &[failed("test")]);
    fixture.green("untroubled", &[("src/other", "fine\n")]);
    fixture.cast("heal.mine --ask --bound 1").ends("waiting blocked healthy");
    fixture.second_project("it's", "unsure");
    fixture.agent(r"printf 'needs you: Which \033[2Jone?\nThe old \033]0;title\aor the new?\n'");
    fixture.cast("heal.mine -C ../it's").ends("blocked");

    insta::assert_snapshot!(steady(fixture.scratch, &run(&fixture, "inbox").exits(0).stdout));

    let pulls = &inbox(&fixture)["pulls"];
    assert_eq!([0, 1, 2].map(|index| &pulls[index]["kind"]), ["question", "held", "blocked"]);
    assert_eq!(pulls[1]["held"][0]["reason"], "asked");
    fixture.agent("mend");
    type_in(&fixture, &pulls[0]["commands"]["hint"]).exits(0);
    type_in(&fixture, &pulls[1]["commands"]["accept"]).exits(0);
    type_in(&fixture, &pulls[2]["commands"]["take"]).exits(0);
    assert_eq!(fixture.git("-C ../it's show unsure:src/code"), "fix");
    assert_eq!(fixture.file("mendable", "src/code"), "fix");
    assert_eq!(inbox(&fixture)["pulls"], json!([pulls[2]]));
}

#[test]
fn accept_reject_and_undo_print_little_and_need_no_forge_flag_again() {
    let fixture = HealFixture::github();
    fixture.commit("topic", &[("src/code", "bug\n")]);
    fixture.cast("heal.mine --forge local --ask").ends("waiting");
    let command = inbox(&fixture)["pulls"][0]["commands"]["accept"].clone();
    assert!(command.as_str().unwrap().ends_with(" accept 1 --forge=local"), "{command}");

    let mut printed = run(&fixture, "reject 1 --hint Tables.").exits(0).stdout;
    fixture.agent("echo table > src/code");
    fixture.cast("heal.mine --forge local --ask").ends("waiting");
    printed += &run(&fixture, "accept #1").exits(0).stdout;
    assert_eq!(fixture.git("show topic:src/code"), "table");
    printed += &run(&fixture, "undo 1").exits(0).stdout;
    assert_eq!(fixture.git("show topic:src/code"), "bug");
    insta::assert_snapshot!(steady(fixture.scratch, &printed));

    let again = run(&fixture, "undo 1 --json").exits(0);
    assert_eq!(again.stdout.lines().count(), 1);
    assert_eq!(again.result()["pulls"][0]["branch"], "topic");
    assert_ne!(run(&fixture, "accept 1").code, Some(0));
    run(&fixture, "accept first").exits(2);
}

#[test]
fn a_damaged_record_and_a_folder_that_is_gone_are_reported_and_spoil_nothing() {
    let fixture = HealFixture::local();
    fixture.red("damaged");
    fixture.red("sound");
    fixture.cast("heal.mine --ask").ends("waiting waiting");
    fixture.bash("echo '{' > $(find ../home -path '*/records/*/1.json')");
    fixture.second_project("shop", "orphan");
    fixture.cast("heal.mine --ask -C ../shop").ends("waiting");
    fixture.bash("rm -rf ../shop");

    let listed = inbox(&fixture);
    assert_eq!(listed["unreadable"].as_array().unwrap().len(), 1);
    let pulls = listed["pulls"].as_array().unwrap();
    let seen: Vec<_> = pulls.iter().map(|it| json!([it["branch"], it["folder_is_gone"]])).collect();
    assert_eq!(seen, [json!(["sound", false]), json!(["orphan", true])]);
    assert_eq!(pulls[1]["commands"], json!({}));

    run(&fixture, "accept 2").exits(0);
    run(&fixture, "clean --yes").exits(0);
    assert_eq!(inbox(&fixture)["pulls"], json!([]));
}

#[test]
fn a_running_casts_question_is_listed_until_it_is_answered() {
    let scratch = Scratch::default();
    let questions =
        || scratch.rituals(&["inbox", "--json"]).run().exits(0).result()["questions"].take();
    let mut command = scratch.cast(&[Op::YesNo(None)]);
    let mut cast = Background::start(command.arg("--attended").stdin(Stdio::piped()));
    let _keyboard = cast.child.stdin.take();
    eventually(|| questions() != json!([]));

    let number = questions()[0]["question"].to_string();
    let printed = scratch.rituals(&["inbox"]).run().stdout;
    assert!(printed.contains(&format!("rituals reply {number} ")), "{printed}");
    scratch.rituals(&["reply", &number, "yes"]).run().exits(0);
    cast.wait().exits(0);
    assert_eq!(questions(), json!([]));
}

#[test]
fn clean_warns_of_held_work_and_forgets_it_but_never_a_rejection() {
    let fixture = HealFixture::local();
    fixture.red("held");
    let head = fixture.red("rejected");
    fixture.second_project("shop", "elsewhere");
    fixture.cast("heal.mine --ask").ends("waiting waiting");
    run(&fixture, "reject 2").exits(0);
    fixture.cast("heal.mine --ask -C ../shop").ends("waiting");

    let preview = run(&fixture, "clean --json").exits(0);
    let refs = preview.result()["refs"].take();
    assert_eq!([&refs[0]["held"], &refs[1]["held"]], [true, false]);
    assert_eq!(preview.stderr.matches("#1 (held)").count(), 1, "{}", preview.stderr);

    // Another worktree of the repository has the same refs, and so the same work.
    fixture.git("worktree add --quiet --detach ../other");
    run(&fixture, "-C ../other clean --yes").exits(0);
    assert_eq!(fixture.git("for-each-ref refs/rituals"), "");
    let pulls = inbox(&fixture)["pulls"].take();
    assert_eq!((pulls.as_array().unwrap().len(), &pulls[0]["branch"]), (1, &json!("elsewhere")));

    fixture.bash("git reflog expire --expire=now --all; git gc --quiet --prune=now");
    fixture.cast("heal.mine").ends("healed waiting").agent_calls(1);
    assert_eq!(fixture.published_head("rejected"), head);
}

#[test]
fn clean_forgets_the_resolutions_of_the_work_that_it_drops() {
    let fixture = HealFixture::local();
    fixture.conflicting("topic");
    let head = fixture.advance("topic", &[("src/code", "bug\n")]);
    fixture.agent("mend; echo first >> src/topic");
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(resolutions(fixture.scratch), 1);

    // What is pushed is not `clean`'s to forget, even if dropped work is built on it.
    fixture.git("update-ref refs/rituals/kept/1/later topic");
    run(&fixture, "clean --yes").exits(0);
    assert_eq!(resolutions(fixture.scratch), 1);

    // The first release kept no record, and remembered a resolution before it was pushed.
    fixture.bash(&format!(
        "git update-ref refs/rituals/green/1/old topic; git branch --force topic {head}
         rm -r ../home/.local/state/rituals/records"
    ));
    run(&fixture, "clean --yes").exits(0);
    fixture.agent("mend; echo second >> src/topic");
    fixture.cast("heal.mine").ends("healed");
    assert!(!fixture.file("topic", "src/topic").contains("first"));
}

fn resolutions(scratch: &Scratch) -> usize {
    let memory = std::fs::read_dir(scratch.path("home/.local/state/rituals/memory")).unwrap();
    memory
        .filter(|it| it.as_ref().unwrap().file_name().to_string_lossy().starts_with("resolution"))
        .count()
}
