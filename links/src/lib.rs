//! Adapters, as `port/adapter`.
//!
//! This crate knows `pacts` only, and no adapter uses another: one that needs a program or git is
//! handed the port. The plumbing that adapters of several ports need is at the end of this file.

pub mod agent;

pub mod config;

pub mod forge;

pub mod process;

pub mod git_dir_watch;
pub mod shell;

pub mod project_rituals;
pub mod tasks;

pub mod clock;
pub mod journal;
pub mod lock;
pub mod memory;
#[cfg(feature = "temporal")]
pub mod queue;
pub mod scm;

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use pacts::{
    clock::Timestamp,
    failure::{Failure, tells_of_full_disk},
    process::{Captured, Confinement, Spawn},
};
use url::Url;

/// Makes `folder` and its missing parents, for the user's eyes only.
fn private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// An empty file that only the user can read, in a folder that is made if need be.
fn private_file(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), private_folder)?;
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// By renaming, so that nobody sees half of it, and a link is replaced and not followed.
fn write_whole(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(content)?;
    Ok(file.persist(path).map(drop)?)
}

/// Removes whatever is there, if anything, following no link.
fn remove(path: &Path) -> io::Result<()> {
    let is_folder = path.symlink_metadata().is_ok_and(|entry| entry.is_dir());
    match if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// `path` without links, as far as it exists.
fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match path.parent().zip(path.file_name()) {
        Some((parent, name)) => real(parent).join(name),
        None => path.to_owned(),
    })
}

fn timestamp(time: SystemTime) -> Timestamp {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    Timestamp(since.as_millis().try_into().unwrap_or(i64::MAX))
}

/// The config is journaled and addresses are shown, so one may hold no secret.
fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().is_none()
    })
}

/// A git that asks nothing, speaks English, and is pointed at no repository.
fn plain_git(cwd: &Path) -> Spawn {
    // Set when we are started from a git hook or alias.
    let inherited = [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_COMMON_DIR",
        "GIT_PREFIX",
        "GIT_NAMESPACE",
    ];
    let git = Spawn::new("git", cwd, Confinement::Unconfined)
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("LC_ALL", "C");
    inherited.into_iter().fold(git, Spawn::unset)
}

fn git_failure(subcommand: &str, ran: &Captured) -> Failure {
    let said: Vec<_> =
        ran.stderr.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    let message = format!("git {subcommand} failed ({}): {}", ran.exit, said.join("\n"));
    match tells_of_full_disk(&ran.stderr) {
        true => Failure::disk_full(message),
        false => Failure::failed(message),
    }
}
