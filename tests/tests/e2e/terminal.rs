//! What a heal leaves on a terminal of 80 by 24, which util-linux's `script` provides.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use pacts::text::shell_word;
use regex::Regex;
use tests::{
    binary::{Background, Run, eventually, steady},
    forge::Fixture,
    heal::{HealFixture, failed},
    probe::sh,
    scratch::Scratch,
};

/// Runs one of the fixture's commands on a terminal.
pub fn on_a_terminal<F>(fixture: &HealFixture<F>, command: &Command) -> Command {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words: Vec<_> = words.map(|word| shell_word(word.to_str().unwrap())).collect();
    let typed = format!("stty cols 80 rows 24; {}", words.join(" "));
    let mut script = fixture.scratch.command("script", "repo");
    script.envs(fixture.env.clone()).envs([("TERM", "xterm"), ("NO_COLOR", "1")]);
    script.args(["-qec", &typed, "/dev/null"]);
    script
}

/// The lines that stay, once every redrawing has erased what it meant to.
fn settle(written: &str) -> Vec<&str> {
    let erase = Regex::new(r"^\r\x1b\[(\d+)A\x1b\[J").unwrap();
    let mut screen = Vec::new();
    for mut line in written.lines() {
        while let Some(found) = erase.captures(line) {
            let rows: usize = found[1].parse().unwrap();
            assert!(rows < 24, "{rows} rows cannot be erased");
            screen.truncate(screen.len() - rows);
            line = &line[found[0].len()..];
        }
        assert!(line.chars().count() < 80, "it would wrap: {line}");
        screen.push(line);
    }
    screen
}

#[test]
fn each_pull_request_has_a_block_and_the_report_ends_the_screen() {
    let fixture = HealFixture::local();
    fixture.pull_with("unfixable", &[("src/code", "hopeless\n")], &[failed("test")]);
    fixture.conflicting("conflicting");
    // Each agent waits for the other, so the two are sure to run side by side.
    fixture.agent(r#"until [ "$(wc -l < "$SHARED/agents")" -ge 2 ]; do sleep 0.05; done; mend"#);
    let cast = fixture.command("heal.mine --unattended --bound 1");

    let ran = on_a_terminal(&fixture, &cast).run().exits(1);

    // A slow run ends with a notification, which takes no room on the screen.
    let written = Regex::new(r"\x1b\]9;[^\x07]*\x07\x07").unwrap().replace_all(&ran.stdout, "");
    let screen = settle(&written).join("\n");
    let varying = Regex::new(r"(\d+m )?[\d.]+m?s\b|\b[0-9a-f]{8}\b").unwrap();
    let screen = varying.replace_all(&screen, "_");
    let (_, rest) = screen.split_once("▶ Summon\n").unwrap();
    let (children, report) = rest.split_once("▶ Conclude\n").unwrap();
    // They are printed in the order in which they end.
    let second = children.rfind(" cast  ").and_then(|head| children[..head].rfind('\n')).unwrap();
    let mut blocks: [_; 2] = children.split_at(second + 1).into();
    blocks.sort_unstable();
    // Either may be the one that runs the gate on the base.
    insta::assert_snapshot!(format!("{}{report}", blocks.concat().replace("shared, ", "")));
}

#[test]
fn held_work_is_a_question_with_its_diff_and_the_answer_pushes_it() {
    let fixture = HealFixture::local();
    let head = fixture.red("topic");
    fixture.agent(r"mend; printf 'It was \033]0;title\aa typo.\n'");
    let cast = fixture.command("heal.mine --yes --ask");
    let mut script = Background::start(on_a_terminal(&fixture, &cast).stdin(Stdio::piped()));
    let mut keyboard = script.child.stdin.take().unwrap();

    let prompt = "  [later] ";
    eventually(|| script.stdout().contains(prompt));
    let written = script.stdout();
    let question = &written[written.rfind("? #1").unwrap()..];
    insta::assert_snapshot!(steady(fixture.scratch, question));
    assert_eq!(fixture.published_head("topic"), head);

    keyboard.write_all(b"push\n").unwrap();
    let ran = script.wait().exits(0);
    assert!(!ran.stdout.contains("\x1b]0;"), "{:?}", ran.stdout);
    assert_eq!(fixture.file("topic", "src/code"), "fix");
    assert_eq!(fixture.noted("agents").len(), 1);
    assert_eq!(fixture.rituals("inbox --json").run().result()["pulls"], serde_json::json!([]));
}

#[test]
fn a_long_cast_notifies_its_terminal_when_it_ends() {
    let scratch = Scratch::default();
    let cast = scratch.cast(&[sh("sleep 11")]);
    let words = [cast.get_program()].into_iter().chain(cast.get_args());
    let words: Vec<_> = words.map(|word| shell_word(word.to_str().unwrap())).collect();
    let mut script = scratch.command("script", "repo");
    script.env("TERM", "xterm").args(["-qec", &words.join(" "), "/dev/null"]);
    let written = script.run().exits(0).stdout;
    assert!(written.contains("\x1b]9;rituals script: done: [\"\"]\x07\x07"), "{written:?}");
}

#[test]
fn a_refused_port_is_offered_and_a_yes_opens_it_for_the_next_cast() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let fixture = HealFixture::local();
    fixture.red("topic");
    fixture.gate(&format!(": > /dev/tcp/127.0.0.1/{port} && tests"));
    // Making a command writes the config anew, so both are made first.
    let mut next = fixture.command("heal.mine --unattended");
    let cast = fixture.command("heal.mine --yes");
    let mut script = Background::start(on_a_terminal(&fixture, &cast).stdin(Stdio::piped()));
    let mut keyboard = script.child.stdin.take().unwrap();

    eventually(|| script.stdout().contains(&format!("refused localhost:{port}")));
    keyboard.write_all(b"y\n").unwrap();
    script.wait().exits(1);
    assert_eq!(fixture.noted("agents").len(), 0);
    next.run().exits(0);
    assert_eq!(fixture.file("topic", "src/code"), "fix");
}
