//! A cast on the fixture, and its report.

use std::{
    fs::File,
    io::Write,
    ops::Deref,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
};

use pacts::heal::{HealReport, ReportRow};
use regex::Regex;
use rustix::process::{Pid, Signal, kill_process};

use super::HealFixture;
use crate::{
    binary::{Ran, eventually},
    forge::Fixture,
    scratch::Scratch,
};

impl<F: Fixture> HealFixture<F> {
    pub fn command(&self, words: &str) -> Command {
        self.rituals(&format!("cast {words}"))
    }

    pub fn rituals(&self, words: &str) -> Command {
        self.write_config();
        let mut command = self.scratch.rituals(&[]);
        command.args(words.split(' ')).envs(self.env.clone());
        command
    }

    /// `rituals cast` with these words, in the user's checkout.
    pub fn cast(&self, words: &str) -> Healing {
        self.start(words, "").finish()
    }

    /// What `rituals inbox` prints, on one line.
    pub fn inbox(&self) -> String {
        let output = self.rituals("inbox").output().unwrap();
        pacts::text::flat(&String::from_utf8_lossy(&output.stdout))
    }

    /// An attended cast, at which the user types `answers`.
    pub fn answering(&self, words: &str, answers: &str) -> Healing {
        self.start(&format!("{words} --attended"), answers).finish()
    }

    /// Does something while a script of the cast waits in `pause`.
    pub fn interrupted(&self, words: &str, meanwhile: impl FnOnce(&Casting)) -> Healing {
        let mut casting = self.start(words, "");
        eventually(|| !self.noted("paused").is_empty() || casting.has_ended());
        assert!(!casting.has_ended(), "nothing paused:\n{}", casting.printed());
        meanwhile(&casting);
        self.scratch.write("shared/go", "");
        casting.finish()
    }

    fn start(&self, words: &str, input: &str) -> Casting {
        static CASTS: AtomicU32 = AtomicU32::new(0);
        let name = format!("cast-{}", CASTS.fetch_add(1, Ordering::Relaxed));
        let file = |ending| File::create(self.scratch.path(format!("{name}.{ending}"))).unwrap();
        let mut command = self.command(words);
        command.stdin(Stdio::piped()).stdout(file("out")).stderr(file("err"));
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        Casting { scratch: self.scratch, name, child }
    }
}

/// A cast that is still going.
pub struct Casting {
    scratch: &'static Scratch,
    name: String,
    child: Child,
}

impl Casting {
    pub fn printed(&self) -> String {
        self.stream("out") + &self.stream("err")
    }

    pub fn ask_to_stop(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    /// Sends SIGTERM, and waits until the cast has stopped its programs.
    pub fn terminate(&self) {
        self.ask_to_stop();
        eventually(|| self.printed().contains("SIGTERM"));
    }

    fn stream(&self, ending: &str) -> String {
        self.scratch.read(format!("{}.{ending}", self.name))
    }

    fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    fn finish(mut self) -> Healing {
        let code = self.child.wait().unwrap().code();
        // The test harness shows this if the test fails.
        println!("{}", self.printed());
        Healing(Ran { code, stdout: self.stream("out"), stderr: self.stream("err") })
    }
}

/// A cast that has ended.
pub struct Healing(Ran);

impl Healing {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code));
        self
    }

    #[track_caller]
    pub fn report(&self) -> HealReport {
        serde_json::from_value(self.result()).unwrap()
    }

    /// Asserts every pull request's outcome, by number, and the exit code that goes with them.
    #[track_caller]
    pub fn ends(self, outcomes: &str) -> Self {
        let all: Vec<_> = self.report().pulls.iter().map(|row| row.outcome.to_string()).collect();
        assert_eq!(all.join(" "), outcomes);
        self.exits(outcomes.contains("blocked").into())
    }

    #[track_caller]
    pub fn agent_calls(self, calls: u32) -> Self {
        assert_eq!(self.report().agent_calls, calls, "agent calls");
        self
    }

    /// Asserts that the note on `branch` holds `text`.
    #[track_caller]
    pub fn says(self, branch: &str, text: &str) -> Self {
        let note = self.row(branch).note;
        assert!(note.contains(text), "{text:?} is not in:\n{note}");
        self
    }

    /// Asserts that it stopped on bad input, with a message that holds each of `texts`.
    #[track_caller]
    pub fn refuses(self, texts: &[&str]) {
        for text in texts {
            assert!(self.stderr.contains(text), "{text:?} is not in:\n{}", self.stderr);
        }
        self.exits(2);
    }

    #[track_caller]
    pub fn row(&self, branch: &str) -> ReportRow {
        self.report().pulls.into_iter().find(|row| row.branch.as_str() == branch).unwrap()
    }

    /// The command that the note on `branch` gives for seeing the kept work.
    #[track_caller]
    pub fn how_to_see(&self, branch: &str) -> String {
        let command = Regex::new(r"git .*refs/rituals/\S+").unwrap();
        command.find(&self.row(branch).note).unwrap().as_str().to_owned()
    }
}

impl Deref for Healing {
    type Target = Ran;

    fn deref(&self) -> &Ran {
        &self.0
    }
}
