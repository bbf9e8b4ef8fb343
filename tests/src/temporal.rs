//! A real Temporal server on loopback, and workers that each have a home and a clone of their own.

use std::{
    fs,
    net::TcpListener,
    process::{Command, Stdio},
    sync::atomic::{AtomicU16, Ordering},
    time::Duration,
};

use rustix::process::Signal;

use crate::{
    binary::{Background, Run, eventually},
    forge::Fixture,
    heal::HealFixture,
    programs::installed,
    scratch::Scratch,
};

pub struct Temporal {
    /// Declared before `scratch`, so that the server ends before its folder is removed.
    process: Option<Background>,
    scratch: Scratch,
    port: u16,
}

impl Temporal {
    pub fn start() -> Self {
        // Below the ports of outgoing connections, one of which could take the port during a
        // restart.
        static TAKEN: AtomicU16 = AtomicU16::new(0);
        let first = 20_000 + (std::process::id() % 100) as u16 * 100;
        let mut ports = std::iter::repeat_with(|| first + TAKEN.fetch_add(1, Ordering::Relaxed));
        let port = ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap();
        let mut server = Self { process: None, scratch: Scratch::default(), port };
        server.restart();
        server
    }

    pub fn kill(&mut self) {
        drop(self.process.take());
    }

    /// Kills it, if it runs, and starts it on the same data.
    pub fn restart(&mut self) {
        self.kill();
        let mut start = self.client("server start-dev --headless --ip 127.0.0.1 --db-filename db");
        start.args(["--port", &self.port.to_string()]).stdin(Stdio::null());
        eventually(|| {
            // The server picks more ports for itself, and exits if it loses the race for one.
            let has_exited = |it: &mut Background| it.child.try_wait().unwrap().is_some();
            if self.process.as_mut().is_none_or(has_exited)
                && let Some(exited) = self.process.replace(Background::start(&mut start))
            {
                println!("{:?}", exited.wait());
            }
            std::thread::sleep(Duration::from_millis(100));
            self.client("workflow count").run().code == Some(0)
        });
    }

    /// Temporal's own command line.
    pub fn client(&self, words: &str) -> Command {
        let mut client = self.scratch.command(installed("RITUALS_E2E_TEMPORAL"), "");
        client.args(words.split(' ')).envs([self.address()]);
        client
    }

    fn address(&self) -> (&'static str, String) {
        ("TEMPORAL_ADDRESS", format!("127.0.0.1:{}", self.port))
    }

    pub fn is_idle(&self) -> bool {
        let mut count = self.client("workflow count --query ExecutionStatus='Running'");
        count.run().exits(0).stdout.trim() == "Total: 0"
    }

    /// Whether any payload that it has stored holds `text`.
    pub fn holds(&self, text: &str) -> bool {
        let stored =
            ["db", "db-wal"].map(|file| fs::read(self.scratch.path(file)).unwrap_or_default());
        stored.iter().any(|bytes| String::from_utf8_lossy(bytes).contains(text))
    }

    /// The binary that was built with the `temporal` feature, in the user's checkout.
    pub fn rituals<F: Fixture>(&self, fixture: &HealFixture<F>, words: &str) -> Command {
        let like = fixture.rituals(words);
        let mut command = fixture.scratch.command(installed("RITUALS_E2E_WITH_TEMPORAL"), "repo");
        command.args(like.get_args()).envs(fixture.env.clone()).envs([self.address()]);
        command
    }

    /// A worker whose config has no more than the sandbox's grant. Scripts know it by `$WORKER`.
    pub fn worker<F: Fixture>(&self, fixture: &HealFixture<F>, name: &str, flags: &str) -> Command {
        let scratch = fixture.scratch;
        let home = format!("{name}/home");
        let clone = format!("{name}/clone");
        let shared = scratch.path("shared").display().to_string();
        let config = format!("[sandbox]\nwrite = ['{shared}']\nvariables = ['WORKER']\n");
        scratch.write(format!("{home}/.config/vekna/config.toml"), &config);
        scratch.write(format!("{home}/.gitconfig"), &scratch.read("home/.gitconfig"));
        if !scratch.path(&clone).exists() {
            scratch
                .git("", &["clone", "--quiet", &fixture.git("config remote.origin.url"), &clone]);
        }
        let mut worker = self.rituals(fixture, format!("worker {flags}").trim_end());
        worker.current_dir(scratch.path(clone)).env("HOME", scratch.path(home)).env("WORKER", name);
        worker
    }
}

/// A worker process. It is stopped as a service would be, so that it leaves nothing running.
pub struct Worker(Option<Background>);

impl Worker {
    pub fn start(command: &mut Command) -> Self {
        let mut worker = Background::start(command);
        eventually(|| {
            worker.stdout().contains("ready") || worker.child.try_wait().unwrap().is_some()
        });
        assert!(worker.stdout().contains("ready"), "{:?}", worker.wait());
        Self(Some(worker))
    }

    pub fn kill(mut self) {
        self.0.take().unwrap().signal(Signal::KILL);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(worker) = self.0.take() {
            let ran = worker.signal(Signal::TERM);
            if std::thread::panicking() {
                return println!("{}{}", ran.stdout, ran.stderr);
            }
            ran.exits(0);
        }
    }
}
