//! `--continue` after an author has changed the ritual.

use std::{fs::File, process::Command};

use serde_json::{Value, json};
use tests::{
    binary::Run,
    probe::{Op, Titled, sh},
    scratch::Scratch,
};

use super::{journal::FILE, newest, newest_id, resume};

const STEP_IS_GONE: &str = "UPDATE checkpoints SET step = 'Renamed'";
const PAYLOAD_DIFFERS: &str = r#"UPDATE checkpoints SET payload = '{"old_field": 1}'"#;

/// A project whose agent says how many calls it has had, and writes that to a file.
fn project() -> Scratch {
    project_with_agent("count | tee edited")
}

fn project_with_agent(body: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.git("", &["init", "--quiet", "repo"]);
    scratch.commit("repo", &[("file", "text")]);
    let calls = scratch.write("shared/calls", "");
    let count = format!("count() {{ echo >> {0}; grep -c '' {0}; }}", calls.display());
    scratch.script("bin/agent", &format!("{count}\n{body}"));
    let shared = scratch.path("shared");
    let config = format!("agent.command = 'agent'\nsandbox.write = ['{}']", shared.display());
    scratch.write("home/.config/vekna/config.toml", &config);
    scratch
}

fn agent_calls(scratch: &Scratch) -> usize {
    scratch.read("shared/calls").lines().count()
}

fn repair() -> Op {
    Op::Titled(Titled { title: "repair".into(), branch: Some("main".into()) })
}

/// Fails until the test calls [`allow`] with this name.
fn needs(name: &str) -> Op {
    sh(&format!("test -e .git/{name}"))
}

fn allow(scratch: &Scratch, name: &str) {
    scratch.write(format!("repo/.git/{name}"), "");
}

fn change_ritual(scratch: &Scratch, change: &str) {
    rusqlite::Connection::open(scratch.path(FILE)).unwrap().execute_batch(change).unwrap();
}

fn restart(scratch: &Scratch) -> Command {
    change_ritual(scratch, STEP_IS_GONE);
    allow(scratch, "go");
    resume(scratch)
}

fn paid_refs(scratch: &Scratch) -> String {
    scratch.git("repo", &["for-each-ref", "--format=%(refname)", "refs/rituals/paid"])
}

fn typing(scratch: &Scratch, mut command: Command, input: &str) -> Command {
    command.arg("--attended").stdin(File::open(scratch.write("typed", input)).unwrap());
    command
}

fn texts(results: &Value) -> Vec<&str> {
    results.as_array().unwrap().iter().filter_map(|result| result["text"].as_str()).collect()
}

#[test]
fn a_changed_ritual_starts_again_and_reuses_each_paid_call_once_whatever_its_wording() {
    for change in [STEP_IS_GONE, PAYLOAD_DIFFERS] {
        let scratch = project();
        let steps = [sh("echo >> .git/starts"), repair(), repair(), needs("go"), repair()];
        scratch.cast(&steps).run().exits(1);
        change_ritual(&scratch, change);
        allow(&scratch, "go");

        let ran = resume(&scratch).env("PROBE_WORDING", "Other words.").run().exits(0);
        assert_eq!(texts(&ran.result()), ["1", "2", "3"]);
        assert_eq!(scratch.read("repo/.git/starts"), "\n\n");
        assert_eq!(newest(&scratch)["agent_calls"], 3);
        assert!(ran.stdout.contains("starts again from its flags"), "{}", ran.stdout);
    }
}

#[test]
fn what_is_left_to_reuse_survives_a_resume_and_another_restart() {
    for second_change in ["", STEP_IS_GONE] {
        let scratch = project();
        allow(&scratch, "early");
        scratch.cast(&[repair(), needs("early"), repair(), needs("go"), repair()]).run().exits(1);
        std::fs::remove_file(scratch.path("repo/.git/early")).unwrap();
        restart(&scratch).run().exits(1);

        change_ritual(&scratch, second_change);
        allow(&scratch, "early");
        let ran = resume(&scratch).run().exits(0);
        let mut replies = texts(&ran.result()).into_iter().map(str::to_owned).collect::<Vec<_>>();
        replies.sort();
        assert_eq!(replies, ["1", "2", "3"]);
        assert_eq!(agent_calls(&scratch), 3);
    }
}

#[test]
fn a_call_on_other_files_is_paid_for_and_the_unused_work_is_kept() {
    let scratch = project();
    scratch.cast(&[repair(), needs("go")]).run().exits(1);
    scratch.commit("repo", &[("file", "other text")]);

    assert_eq!(texts(&restart(&scratch).run().exits(0).result()), ["2"]);
    let kept = paid_refs(&scratch);
    assert_eq!(scratch.git("repo", &["show", &format!("{kept}:edited")]), "1");
}

#[test]
fn a_call_about_another_text_is_paid_for() {
    for (evidence, calls) in [("first issue", 1), ("second issue", 2)] {
        let scratch = project();
        scratch.cast(&[repair(), needs("go")]).env("PROBE_EVIDENCE", "first issue").run().exits(1);
        restart(&scratch).env("PROBE_EVIDENCE", evidence).run().exits(0);
        assert_eq!(agent_calls(&scratch), calls);
    }
}

#[test]
fn a_call_for_another_output_type_is_paid_for() {
    let scratch = project_with_agent(r#"echo "{\"size\": $(count)}""#);
    scratch.cast(&[repair(), needs("go")]).run().exits(1);
    let ran = restart(&scratch).env("PROBE_TYPED", "yes").run().exits(0);
    assert_eq!(texts(&ran.result()), [r#"{"size": 2}"#]);
}

#[test]
fn a_call_in_the_checkout_is_reused_only_on_the_files_that_it_started_from() {
    let steps = [Op::Titled(Titled { title: "explain".into(), branch: None }), needs("go")];
    for (agent, user_edits, calls) in
        [("count", false, 1), ("count", true, 2), ("count | tee edited", false, 2)]
    {
        let scratch = project_with_agent(agent);
        scratch.cast(&steps).run().exits(1);
        if user_edits {
            scratch.write("repo/file", "other text");
        }
        restart(&scratch).run().exits(0);
        assert_eq!(agent_calls(&scratch), calls, "{agent}, {user_edits}");
    }
}

#[test]
fn a_restarted_parent_takes_its_children_back() {
    let scratch = project();
    let finished = Op::Child(vec![repair(), sh("echo >> .git/pushes")]);
    let unfinished = Op::Child(vec![repair(), needs("go"), repair()]);
    scratch.cast(&[finished, unfinished]).run().exits(1);

    let ran = restart(&scratch).run().exits(0);
    assert_eq!(ran.stdout.matches("not run again").count(), 1, "{}", ran.stdout);
    assert_eq!(ran.stdout.matches("starts again").count(), 1, "{}", ran.stdout);
    assert_eq!(paid_refs(&scratch), "");
    let results = ran.result();
    assert_eq!(texts(&results[0]), ["1"]);
    assert_eq!(texts(&results[1]), ["2", "3"]);
    assert_eq!(scratch.read("repo/.git/pushes"), "\n");
    let logged = scratch.probes(&["log", "--json", &newest_id(&scratch)]).run().result();
    assert_eq!(logged["children"].as_array().unwrap().len(), 2);
    assert_eq!(logged["agent_calls"], 3);
}

#[test]
fn a_child_with_new_flags_reuses_what_the_old_child_paid_for() {
    let scratch = project();
    scratch.cast(&[Op::Child(vec![repair(), needs("go")])]).run().exits(1);
    let old_flags = "UPDATE casts SET request = json_set(request, '$.flags', json('[\"--old\"]'))
        WHERE parent IS NOT NULL";
    change_ritual(&scratch, old_flags);

    assert_eq!(texts(&restart(&scratch).run().exits(0).result()[0]), ["1"]);
    assert_eq!(agent_calls(&scratch), 1);
}

#[test]
fn spend_counts_against_the_budget_after_a_restart() {
    let scratch = Scratch::default();
    super::priced_agent(&scratch);
    let agent = || tests::probe::agent(":");
    scratch.cast(&[agent(), agent()]).arg("--max-cost=0.25").run().exits(1);
    change_ritual(&scratch, STEP_IS_GONE);
    resume(&scratch).run().exits(1);
    assert_eq!(scratch.read("repo/calls").lines().count(), 1);
    assert_eq!(newest(&scratch)["cost_usd"], json!(0.25));
}

#[test]
fn an_answer_is_never_replaced_by_a_default() {
    let asking = || vec![Op::YesNo(Some(true)), needs("go"), sh("touch .git/went_on")];
    let only_in_children = format!("{STEP_IS_GONE} WHERE instr(cast_id, '.')");
    let cases = [
        (asking(), STEP_IS_GONE, "/0", 2),
        (vec![Op::Child(asking())], STEP_IS_GONE, "/0/0", 2),
        (vec![Op::Child(asking())], &only_in_children, "/0/0", 1),
    ];
    for (steps, change, answer, exit_code) in cases {
        let scratch = project();
        typing(&scratch, scratch.cast(&steps), "no\n").run().exits(1);
        change_ritual(&scratch, change);
        allow(&scratch, "go");

        let refused = resume(&scratch).run().exits(exit_code);
        assert!(refused.stderr.contains("--attended"), "{}", refused.stderr);
        // Stopping at the question does not lift the refusal.
        typing(&scratch, resume(&scratch), "").run();
        resume(&scratch).run().exits(exit_code);
        assert!(!scratch.path("repo/.git/went_on").exists());

        // Enter alone is no answer.
        let ran = typing(&scratch, resume(&scratch), "\nno\n").run().exits(0);
        assert_eq!(ran.result().pointer(answer), Some(&json!(false)));
    }
}

#[test]
fn a_cast_goes_on_unattended_once_its_questions_are_answered_again() {
    let scratch = project();
    typing(&scratch, scratch.cast(&[Op::YesNo(Some(true)), needs("go")]), "no\n").run().exits(1);
    change_ritual(&scratch, STEP_IS_GONE);
    typing(&scratch, resume(&scratch), "no\n").run().exits(1);
    allow(&scratch, "go");
    assert_eq!(resume(&scratch).run().exits(0).result()[0], false);
}

#[test]
fn a_default_that_was_taken_does_not_hold_up_a_restart() {
    let scratch = project();
    scratch.cast(&[Op::YesNo(Some(true)), needs("go")]).run().exits(1);
    assert_eq!(restart(&scratch).run().exits(0).result()[0], true);
}

#[test]
fn the_log_shows_a_restart_between_the_two_runs() {
    let scratch = project();
    scratch.cast(&[needs("go")]).run().exits(1);
    restart(&scratch).run().exits(0);
    let logged = scratch.probes(&["log", "--json", &newest_id(&scratch)]).run().result();
    assert_eq!(logged["steps"][0]["calls"][1]["medium"], "restart");
    assert_eq!(logged["steps"][1]["step"], "Play");
}
