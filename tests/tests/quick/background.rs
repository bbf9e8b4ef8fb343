//! Casts that are reached from elsewhere: `--detach`, `reply`, `cancel`, `--events` and `notify`.

mod every;
mod heal;
mod rounds;

use std::{fs, process::Stdio, time::Duration};

use serde_json::{Value, json};
use tests::{
    binary::{Background, Detached, Run, eventually},
    probe::{Op, agent, sh},
    programs::is_alive,
    scratch::Scratch,
};

const CONFIG: &str = "home/.config/vekna/config.toml";
const WAIT: &str = "[ -e go ] || { echo $$ > waiting; until [ -e go ]; do sleep 0.05; done; }";

/// The open questions, once there are this many.
fn questions(scratch: &Scratch, count: usize) -> Vec<Value> {
    let mut open = Vec::new();
    eventually(|| {
        std::thread::sleep(Duration::from_millis(100));
        let listed = scratch.rituals(&["reply", "--json"]).run().exits(0).result();
        open = serde_json::from_value(listed).unwrap();
        open.len() == count
    });
    open
}

/// The whole lines of the file `events`.
fn events(scratch: &Scratch) -> Vec<Value> {
    let text = scratch.read("repo/events");
    let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_detached_casts_question_is_answered_from_anywhere_and_only_once() {
    let scratch = Scratch::default();
    let steps = [Op::Child(vec![Op::OneOf(vec!["red".into(), "blue".into()])]), Op::Free];
    let cast = Detached::start(&scratch, scratch.cast(&steps).arg("--attended"));
    let number = questions(&scratch, 1)[0]["question"].to_string();
    let listed = scratch.rituals(&["reply"]).run().exits(0).stdout;
    let posed = format!("? script Which?\n  1. red\n  2. blue\n  answer: rituals reply {number} ");
    assert!(listed.contains(&posed), "{listed}");

    let reply = |number: &str, answer| scratch.rituals(&["-C", "/", "reply", number, answer]);
    assert!(reply(&number, "green").run().exits(2).stderr.contains("answer one of: red, blue"));
    let rivals = ["red", "blue"].map(|answer| Background::start(&mut reply(&number, answer)));
    let winner = match rivals.map(|rival| rival.wait().code) {
        [Some(0), Some(2)] => "red",
        [Some(2), Some(0)] => "blue",
        codes => panic!("{codes:?}"),
    };

    reply(&questions(&scratch, 1)[0]["question"].to_string(), "-x $(id)").run().exits(0);
    assert_eq!(cast.ended()["result"], json!([[winner], "-x $(id)"]));
    assert!(fs::read_to_string(&cast.output).unwrap().contains(&format!("rituals reply {number}")));
    let listed = scratch.rituals(&["reply"]).run().exits(0).stdout;
    assert_eq!(listed, "No cast is waiting for an answer.\n");
}

#[test]
fn a_question_outlives_its_terminal_and_one_that_timed_out_is_not_listed() {
    let scratch = Scratch::default();
    let dropped = Op::Race(vec![Op::Free, sh("true")]);
    let mut command = scratch.cast(&[dropped, Op::YesNo(None)]);
    let first = Background::start(command.arg("--attended").stdin(Stdio::piped()));
    eventually(|| first.stdout().contains("Go on?"));
    assert_eq!(questions(&scratch, 1)[0]["text"], "Go on?");
    first.signal(rustix::process::Signal::KILL);
    questions(&scratch, 0);

    let resume = &mut scratch.probes(&["cast", "--continue", "--attended"]);
    let cast = Detached::start(&scratch, resume);
    let number = questions(&scratch, 1)[0]["question"].to_string();
    scratch.rituals(&["reply", &number, "yes"]).run().exits(0);
    assert_eq!(cast.ended()["result"], json!(["", true]));
}

#[test]
fn a_cast_that_is_detached_by_a_script_takes_its_defaults() {
    let scratch = Scratch::default();
    let cast = Detached::start(&scratch, &mut scratch.cast(&[Op::YesNo(Some(false))]));
    assert_eq!(cast.ended()["result"], json!([false]));
}

#[test]
fn cancel_returns_when_the_casts_programs_are_gone_and_does_not_stop_a_resume() {
    let scratch = Scratch::default();
    let cast = Detached::start(&scratch, &mut scratch.cast(&[sh(WAIT), sh("sleep 0.6")]));
    eventually(|| scratch.read("repo/waiting").ends_with('\n'));
    let twice = scratch.probes(&["cast", "--continue", "--detach"]).run().exits(2);
    assert!(twice.stderr.contains("is still running\nhint: wait for it"), "{}", twice.stderr);

    let cancel = || scratch.rituals(&["cancel", &cast.id[..4]]).run();
    let said = format!("stopped {0}; resume with: rituals cast --continue {0}\n", cast.id);
    assert_eq!(cancel().exits(0).stdout, said);
    assert!(!is_alive(&scratch.read("repo/waiting")));
    assert_eq!(cast.logged()["error"], "stopped by `rituals cancel`");
    assert!(cancel().exits(2).stderr.contains("is not running"));

    scratch.write("repo/go", "");
    scratch.probes(&["cast", "--continue"]).run().exits(0);
}

#[test]
fn events_are_json_lines_with_no_secret_in_them() {
    let scratch = Scratch::default();
    let mut cast = scratch.cast(&[sh("cat key")]);
    scratch.write("repo/key", "dummy-secret-value\n");
    cast.arg("--events=events").env("SOME_TOKEN", "dummy-secret-value").run().exits(0);
    let events = events(&scratch);
    let mut names: Vec<_> = events.iter().map(|event| event["event"].as_str().unwrap()).collect();
    names.dedup();
    let expected = "cast_began step_began call_began output call_ended step_ended cast_ended";
    assert_eq!(names.join(" "), expected);
    assert_eq!(events.last().unwrap()["result"], json!(["[secret]"]));
    assert!(!scratch.read("repo/events").contains("dummy-secret"));

    let astray = scratch.cast(&[sh("true")]).args(["--events=no/such", "--detach"]).run().exits(2);
    assert!(astray.stderr.contains("cannot write events to no/such"), "{}", astray.stderr);
}

#[test]
fn notify_hears_of_questions_and_endings_as_data() {
    let scratch = Scratch::default();
    let command = r#"echo "$PWD|$RITUALS_EVENT|$RITUALS_QUESTION|$RITUALS_MESSAGE" >> ~/heard"#;
    scratch.write(CONFIG, &format!("notify.command = '{command}'"));
    let steps = [Op::YesNo(Some(true)), Op::Give("$(id); `id`".into())];
    let mut cast = Background::start(scratch.cast(&steps).arg("--attended").stdin(Stdio::piped()));
    let _still_open = cast.child.stdin.take();
    eventually(|| scratch.read("home/heard").ends_with('\n'));
    scratch.rituals(&["reply", "1", "no"]).run().exits(0);
    cast.wait().exits(0);
    scratch.cast(&[Op::YesNo(Some(true)), sh("false")]).run().exits(1);
    let heard = "/|question|1|script: question 1: Go on?\n\
                 /|done||script: done: [false,\"$(id); `id`\"]\n\
                 /|failed||script: failed: `false` is red\n";
    assert_eq!(scratch.read("home/heard"), heard);

    scratch.write(CONFIG, "notify.command = 'exit 3'");
    let said = scratch.cast(&[sh("true")]).run().exits(0).stdout;
    assert!(said.contains("the `notify` command failed: exit 3"), "{said}");
}

#[test]
fn a_repository_may_not_name_a_notify_command_or_seat_more_agents() {
    for key in ["notify.command = 'true'", "agent.max_concurrent = 9"] {
        let scratch = Scratch::default();
        scratch.write("repo/.vekna.toml", key);
        let refused = scratch.cast(&[sh("true")]).run().exits(2).stderr;
        assert!(refused.contains("is not for a repository to set"), "{refused}");
    }
}

#[test]
fn the_limit_on_agents_holds_across_casts() {
    let scratch = Scratch::default();
    scratch.write(CONFIG, "[agent]\ncommand = 'bash'\nmax_concurrent = 1");
    let first = Background::start(&mut scratch.cast(&[agent(WAIT)]));
    eventually(|| scratch.read("repo/waiting").ends_with('\n'));
    let second = Background::start(&mut scratch.cast(&[agent("touch second")]));
    eventually(|| second.stdout().contains("waiting: the limit of 1 agent at once is reached"));
    assert!(!scratch.path("repo/second").exists());
    scratch.write("repo/go", "");
    first.wait().exits(0);
    second.wait().exits(0);
    assert!(scratch.path("repo/second").exists());
}
