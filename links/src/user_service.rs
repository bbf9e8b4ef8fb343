//! Adapters of the port to the manager of user services.

pub mod launchd;
pub mod systemd;

use std::{fs, path::Path, time::Duration};

use pacts::{
    failure::{Doing, Failure, Result},
    process::{Captured, Confinement, Processes, Spawn},
    user_service::ServiceCommand,
};

/// Stopping a service waits for its cast's programs.
const TIMEOUT: Duration = Duration::from_secs(120);

async fn run(processes: &dyn Processes, words: &[&str]) -> Result<Captured> {
    let spawn = Spawn::new(words[0], "/", Confinement::Unconfined).args(words[1..].iter().copied());
    processes.capture(spawn, b"", TIMEOUT).await
}

async fn require(processes: &dyn Processes, words: &[&str]) -> Result<()> {
    let ran = run(processes, words).await?;
    if ran.exit.passed() {
        return Ok(());
    }
    Err(Failure::setup(format!("`{}` failed: {}", words.join(" "), ran.stderr.trim_end()))
        .hint("with no user services, run `rituals cast heal.mine --all --every 15m --detach`"))
}

/// No unit's format has a way to write a control character that all versions read.
fn check_text(command: &ServiceCommand) -> Result<()> {
    let file = command.variables_file.to_string_lossy().into_owned();
    let mut texts = command.words.iter().chain(command.variables.values()).chain([&file]);
    match texts.find(|text| text.contains(char::is_control)) {
        Some(text) => Err(Failure::setup(format!("a service cannot be given {text:?}"))),
        None => Ok(()),
    }
}

fn write_unit(file: &Path, text: &str) -> Result<()> {
    let writing = || format!("write {}", file.display());
    fs::create_dir_all(file.parent().unwrap_or(file)).doing(writing)?;
    crate::write_whole(file, text.as_bytes(), 0o644).doing(writing)
}

fn remove_unit(file: &Path) -> Result<()> {
    crate::remove(file).doing(|| format!("remove {}", file.display()))
}
