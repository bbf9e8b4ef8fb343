//! The process adapter on a scratch home, and ways to see what it left running.

use std::{
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use links::process::os::Os;
use pacts::{project::SandboxSettings, text::shell_word};

use crate::scratch::Scratch;

/// A limit that a test does not expect to reach, however busy the machine.
pub const AMPLE: Duration = Duration::from_secs(60);

/// The path of a program that `cargo xtask e2e` has installed and named in `variable`.
pub fn installed(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("`cargo xtask e2e` sets {variable}"))
}

pub fn os(scratch: &Scratch) -> Arc<Os> {
    Arc::new(Os::new(scratch.env().into_iter().collect(), SandboxSettings::default()))
}

/// A bash command that runs the current test again, in a process of its own, where [`alone`] gives
/// `value`.
pub fn this_test_alone(value: &str) -> String {
    let program = std::env::current_exe().unwrap();
    let thread = std::thread::current();
    let words = [value, program.to_str().unwrap(), thread.name().unwrap()];
    let [value, program, test] = words.map(shell_word);
    format!("TEST_ALONE={value} {program} --exact {test}")
}

/// The value given to [`this_test_alone`], if this process was started by that command.
pub fn alone() -> Option<String> {
    std::env::var("TEST_ALONE").ok()
}

/// Waits until a program has written a whole line to `file`, and gives it.
pub async fn written(scratch: &Scratch, file: &str) -> String {
    let began = Instant::now();
    while !scratch.read(file).ends_with('\n') {
        assert!(began.elapsed() < AMPLE, "nothing was written to {file}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    scratch.read(file).trim_end().to_owned()
}

/// A zombie counts as dead: in a container, nobody may be there to reap it.
pub fn is_alive(pid: &str) -> bool {
    let pid: u32 = pid.trim().parse().unwrap();
    if cfg!(target_os = "linux") {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
        return stat.is_ok_and(|stat| !stat.contains(") Z ") && !stat.contains(") X "));
    }
    let ps = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    ps.status.success() && !ps.stdout.starts_with(b"Z")
}

/// The command lines of the processes that were started with a home in this scratch folder.
/// A confined process has its own home, under `tmp`.
pub fn running_in(scratch: &Scratch) -> Vec<String> {
    let home = format!("HOME={}", scratch.path("").display());
    if !cfg!(target_os = "linux") {
        let ps = Command::new("ps").args(["-Exww", "-o", "command="]).output().unwrap();
        let listed = String::from_utf8_lossy(&ps.stdout);
        return listed.lines().filter(|line| line.contains(&home)).map(str::to_owned).collect();
    }
    let read =
        |path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
    let folders = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let ours = folders
        .filter(|folder| read(folder.join("environ")).split('\0').any(|it| it.starts_with(&home)));
    ours.map(|folder| read(folder.join("cmdline")).replace('\0', " ")).collect()
}

pub fn kill(pid: &str) {
    let pid = rustix::process::Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
}
