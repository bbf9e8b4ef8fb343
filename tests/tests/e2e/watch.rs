//! `rituals watch` on a terminal of 80 by 24, which util-linux's `script` provides.

use std::{io::Write, process::Stdio, time::Duration};

use pacts::text::shell_word;
use regex::Regex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tests::{
    binary::{Background, Detached, Run, eventually, program, steady},
    forge::Fixture,
    heal::HealFixture,
    probe::{Op, sh},
    scratch::Scratch,
};

use crate::terminal::on_a_terminal;

struct Watch<'a> {
    scratch: &'a Scratch,
    script: Background,
}

impl<'a> Watch<'a> {
    fn start(scratch: &'a Scratch) -> Self {
        Self::start_with(scratch, "probes", &[])
    }

    fn start_with(scratch: &'a Scratch, binary: &str, env: &[(String, String)]) -> Self {
        let binary = shell_word(program(binary).to_str().unwrap());
        scratch.script("bin/watcher", &format!("tty > tty; echo $$ > pid; exec {binary} watch"));
        scratch.write("repo/before", "");
        let typed = "stty cols 80 rows 24; stty -g > before; watcher; code=$?; \
                     stty -g > after; exit $code";
        let mut script = scratch.command("script", "repo");
        script
            .envs(env.to_vec())
            .envs([("TERM", "xterm"), ("NO_COLOR", "1")])
            .stdin(Stdio::piped());
        let script = Background::start(script.args(["-qec", typed, "/dev/null"]));
        let watch = Self { scratch, script };
        watch.shows("q quit");
        watch
    }

    fn press(&mut self, keys: &str) {
        self.script.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Waits until the screen matches.
    #[track_caller]
    fn shows(&self, pattern: &str) {
        let (pattern, pieces) = (Regex::new(pattern).unwrap(), Regex::new(PIECES).unwrap());
        eventually(|| {
            std::thread::sleep(Duration::from_millis(100));
            pattern.is_match(&screen(&pieces, &self.script.stdout()))
        });
    }

    /// Checks that the terminal is as it was found, and gives all that was written to it.
    #[track_caller]
    fn exits(mut self, code: i32) -> String {
        let _keyboard = self.script.child.stdin.take();
        let written = self.script.wait().exits(code).stdout;
        assert_eq!(self.scratch.read("repo/after"), self.scratch.read("repo/before"));
        assert!(written.contains("\x1b[?2004l\x1b[?25h\x1b[?1049l"), "{written:?}");
        written
    }
}

const PIECES: &str = r"\x1b\[([\d;?]*)([a-zA-Z])|[^\x1b]+";

/// What a terminal shows after this, if every character is one column wide.
fn screen(pieces: &Regex, written: &str) -> String {
    let (mut cells, mut row, mut column) = ([[' '; 80]; 24], 0, 0);
    for piece in pieces.captures_iter(written) {
        match piece.get(2).map(|command| command.as_str()) {
            Some("H") => {
                let (down, across) = piece[1].split_once(';').unwrap();
                [row, column] = [down, across].map(|place| place.parse::<usize>().unwrap() - 1);
            }
            Some("J") => cells = [[' '; 80]; 24],
            Some(_) => {}
            // The end of what has been written so far may be half a sequence.
            None if piece.get(0).unwrap().end() == written.len() => {}
            None => {
                for letter in piece[0].chars() {
                    cells[row][column] = letter;
                    column += 1;
                }
            }
        }
    }
    cells.map(|row| String::from_iter(row).trim_end().to_owned()).join("\n")
}

#[test]
fn a_detached_casts_question_is_answered_in_watch() {
    let scratch = Scratch::default();
    let mut watch = Watch::start(&scratch);
    watch.shows("Nothing has been cast yet");
    let options = vec!["red\x1b]0;title\x07\x1b[31m".into(), "blue".into()];
    let printing = sh(r"printf 'built\033]52;c;eA==\a\033[32m it\n'");
    let steps = [printing, Op::Child(vec![Op::OneOf(options)]), Op::Free];
    let cast = Detached::start(&scratch, scratch.cast(&steps).arg("--attended"));

    watch.shows(&format!(
        r"› asking +script +Play +\d+[sm] +{} repo\n  asking {{6}}script",
        cast.id
    ));
    watch.shows(r"(?s)      built it\n.*\? script Which\?\n  1\. red\n  2\. blue\n");
    watch.press("agreen\r");
    watch.shows("(?s)rituals reply \\d.*answer one of: red, blue\nanswer > green");
    watch.press("\x152\r");
    watch.shows(r"answered; cast \w+ goes on");
    watch.press("g");
    watch.shows(r"\? Why\?");
    watch.press("a\x1b[200~quit $(id)\n\x1b[201~!\r");
    watch.shows("› done +script");
    let result = cast.ended()["result"].clone();
    assert_eq!((&result[1], &result[2]), (&json!(["blue"]), &json!("quit $(id)!")));

    watch.press("\r");
    watch.shows("› done +script.*\n  done {8}script");
    watch.press("q");
    let written = watch.exits(0);
    assert!(!written.contains("\x1b]") && !written.contains('\x07'), "{written:?}");
    let colour = Regex::new(r"\x1b\[([349][0-8]|10[0-7])[;m]").unwrap();
    assert!(!colour.is_match(&written), "{written:?}");
}

#[test]
fn a_heals_children_are_listed_with_their_branches() {
    let fixture = HealFixture::local();
    fixture.red("topic");
    fixture.cast("heal.mine").ends("healed");
    let mut watch = Watch::start(fixture.scratch);
    watch.shows("› done +heal.mine");
    watch.press("\r");
    watch.shows(r"\n  done {8}#\d+ topic ");
    watch.press("q");
    watch.exits(0);
}

#[test]
fn a_cast_is_started_followed_cancelled_and_resumed_from_the_keyboard() {
    let scratch = Scratch::default();
    let mut watch = Watch::start(&scratch);
    watch.press("nscrip\r");
    watch.shows("did you mean `script`");

    // It ends by itself too, so that a failure here leaves nothing running.
    let waiting =
        sh("echo $((6 * 7)) so far; until [ -e go -o $SECONDS = 99 ]; do sleep 0.1; done");
    watch.press(&format!("nscript --steps {}\r", shell_word(&json!([waiting]).to_string())));
    watch.shows("(?s)› running +script +Play.*↳ shell.*runs in the background");
    watch.press("\t");
    watch.shows("42 so far");
    watch.press("\tc");
    watch.shows(r"stop cast \w+ and all its children");
    watch.press("y");
    watch.shows(r"(?s)› stopped +script +Play.*stopped \w{8}\n");
    scratch.write("repo/go", "");
    watch.press("r");
    watch.shows(r#"(?s)› done +script.*result: \["42 so far"\]"#);
    watch.press("\x03");
    watch.exits(0);
}

#[test]
fn a_killed_cast_and_a_new_size_are_noticed_and_a_signal_restores_the_terminal() {
    let scratch = Scratch::default();
    let mut command = scratch.cast(&[Op::YesNo(None)]);
    let cast = Background::start(command.arg("--attended").stdin(Stdio::piped()));
    let watch = Watch::start(&scratch);
    watch.shows("› asking");
    cast.signal(Signal::KILL);
    watch.shows("› killed");

    let tty = scratch.read("repo/tty");
    let size = ["-F", tty.trim(), "cols", "50", "rows", "10"];
    scratch.command("stty", "repo").args(size).run().exits(0);
    watch.shows(r"\A  STATE +CAST +STEP +AGE +COST\n(.*\n){8}a answer");

    let pid = Pid::from_raw(scratch.read("repo/pid").trim().parse().unwrap()).unwrap();
    kill_process(pid, Signal::TERM).unwrap();
    watch.exits(143);
}

#[test]
fn the_inboxes_of_two_projects_are_dealt_with_from_the_keyboard() {
    let fixture = HealFixture::local();
    let head = fixture.red("mine");
    fixture.second_project("shop", "theirs");
    fixture.agent(r"mend; printf 'It was \033]0;title\aa typo.\n'");
    fixture.cast("heal.mine --ask").ends("waiting");
    fixture.cast("heal.mine --ask -C ../shop").ends("waiting");

    let printed = on_a_terminal(&fixture, &fixture.rituals("inbox")).run().exits(0).stdout;
    assert!(printed.lines().all(|line| !line.contains('\x1b')), "{printed:?}");
    insta::assert_snapshot!(steady(fixture.scratch, &printed));

    let mut watch = Watch::start_with(fixture.scratch, "rituals-under-test", &fixture.env);
    watch.shows("#1 mine; held #1 theirs");
    watch.press("i");
    watch.shows(r"(?s)› held +#1 mine +repo\n  held +#1 theirs +shop\n.*It was a typo");

    // Any key but `y` declines.
    watch.press("a");
    watch.shows(r"(?s)\n-bug\n\+fix\n.*\[y/N\]");
    watch.press("n");
    watch.shows("q quit");
    assert_eq!(fixture.published_head("mine"), head);
    watch.press("a");
    watch.shows(r"\n\+fix\n");
    watch.press("y");
    watch.shows(r"(?s)› pushed +#1 mine.*\nhealed +#1 +mine");
    assert_eq!(fixture.file("mine", "src/code"), "fix");

    watch.press("u");
    watch.shows(r"(?s)\n\+fix\n.*\[y/N\]");
    watch.press("y");
    watch.shows(r"(?s)› held +#1 theirs.*heal.undo: done");
    assert_eq!(fixture.file("mine", "src/code"), "bug");

    watch.press("t");
    watch.shows("git worktree remove");
    assert_eq!(fixture.git("-C ../shop worktree list").lines().count(), 2);

    watch.press("rquit using tables");
    watch.shows(r"(?s)\n\+fix\n.*quit using tables");
    watch.press("\r");
    watch.shows("heal.reject: done");
    watch.press("q");
    let written = watch.exits(0);
    assert!(!written.contains("\x1b]") && !written.contains('\x07'), "{written:?}");
    fixture.agent("echo rows > src/code");
    fixture.cast("heal.mine -C ../shop").ends("healed");
    assert!(fixture.prompts().contains("quit using tables"));
}

#[test]
fn work_that_is_replaced_while_its_preview_is_open_is_not_accepted() {
    let fixture = HealFixture::local();
    let head = fixture.red("topic");
    fixture.cast("heal.mine --ask").ends("waiting");
    let mut watch = Watch::start_with(fixture.scratch, "rituals-under-test", &fixture.env);
    watch.press("ia");
    watch.shows(r"\n\+fix\n");

    fixture.agent("echo unseen > src/code");
    fixture.cast("heal.reject 1 --hint Again.").ends("waiting");
    fixture.cast("heal.mine --ask").ends("waiting").agent_calls(1);
    watch.press("y");
    watch.shows("q quit");
    watch.press("q");
    watch.exits(0);
    let casts = fixture.rituals("log --json").run().result();
    assert_eq!(casts[0]["ritual"], "heal.mine");
    assert_eq!(fixture.published_head("topic"), head);
}

#[test]
fn with_no_terminal_it_says_what_to_use() {
    let refused = Scratch::default().rituals(&["watch"]).run().exits(2);
    assert!(refused.stderr.contains("rituals log --json"), "{}", refused.stderr);
}
