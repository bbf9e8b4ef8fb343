//! Runs the binary as a user would, in a scratch home.

use std::{
    path::PathBuf,
    process::{Child, Command, Output},
    sync::Once,
    time::{Duration, Instant},
};

use regex::Regex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};

use crate::scratch::Scratch;

/// One of this crate's programs, which cargo builds beside the folder of the test's own.
pub fn program(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name)
}

impl Scratch {
    /// `rituals` with these arguments, in the folder `repo`.
    pub fn rituals(&self, args: &[&str]) -> Command {
        self.in_repo("rituals-under-test", args)
    }

    pub fn in_repo(&self, name: &str, args: &[&str]) -> Command {
        std::fs::create_dir_all(self.path("repo")).unwrap();
        let mut command = self.command(program(name), "repo");
        command.args(args);
        command
    }
}

#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// The JSON on the last line.
    #[track_caller]
    pub fn result(&self) -> Value {
        let line = self.stdout.lines().last().unwrap_or_default();
        let json = serde_json::from_str(line.strip_prefix("result: ").unwrap_or(line));
        json.unwrap_or_else(|_| panic!("no result:\n{}\n{}", self.stdout, self.stderr))
    }
}

pub trait Run {
    fn run(&mut self) -> Ran;
}

impl Run for Command {
    fn run(&mut self) -> Ran {
        self.output().unwrap().into()
    }
}

/// The text without what differs from run to run.
pub fn steady(scratch: &Scratch, text: &str) -> String {
    let text = text.replace(scratch.path("").to_str().unwrap(), "/");
    let noise = [
        (r".*… still running after .*\n", ""),
        (r"\d{4}-\d\d-\d\dT[\d:]+Z", "DATE"),
        (r"\b\d+ms\b|\b\d+\.\ds\b", "TIME"),
        (r"\b[0-9a-f]{8}(\.[0-9a-f]{10})?\b", "ID"),
    ];
    noise.iter().fold(text, |text, (noise, name)| {
        Regex::new(noise).unwrap().replace_all(&text, *name).into()
    })
}

/// Waits for something that another process is about to do.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(180), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Under `nohup`, children inherit the ignoring of SIGHUP. They inherit no handler, so set one.
fn let_children_hear_hangups() {
    static HANDLED: Once = Once::new();
    HANDLED.call_once(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let inside = runtime.enter();
        drop((signal(SignalKind::hangup()).unwrap(), inside));
        runtime.shutdown_background();
    });
}

/// A cast that runs in the background, with its output in files.
pub struct Background {
    pub child: Child,
    output: [tempfile::NamedTempFile; 2],
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        let_children_hear_hangups();
        let output = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        command.stdout(output[0].reopen().unwrap()).stderr(output[1].reopen().unwrap());
        Self { child: command.spawn().unwrap(), output }
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.output[0]).unwrap()).into_owned()
    }

    pub fn signal(self, signal: Signal) -> Ran {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.wait()
    }

    pub fn wait(mut self) -> Ran {
        let status = self.child.wait().unwrap();
        let [stdout, stderr] = self.output.each_ref().map(|file| std::fs::read(file).unwrap());
        Output { status, stdout, stderr }.into()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A cast that was started with `--detach`. Dropping it cancels the cast.
pub struct Detached<'a> {
    scratch: &'a Scratch,
    pub id: String,
    pub output: PathBuf,
}

impl<'a> Detached<'a> {
    pub fn start(scratch: &'a Scratch, cast: &mut Command) -> Self {
        let started = cast.args(["--detach", "--json"]).run().exits(0).result();
        let text = |key: &str| started[key].as_str().unwrap().to_owned();
        Self { scratch, id: text("cast"), output: text("output").into() }
    }

    pub fn logged(&self) -> Value {
        self.scratch.rituals(&["log", &self.id, "--json"]).run().exits(0).result()
    }

    /// Waits for its end, and gives its record.
    pub fn ended(&self) -> Value {
        eventually(|| {
            std::thread::sleep(Duration::from_millis(200));
            self.logged()["state"] != "running"
        });
        self.logged()
    }
}

impl Drop for Detached<'_> {
    fn drop(&mut self) {
        let _ = self.scratch.rituals(&["cancel", &self.id]).output();
    }
}
