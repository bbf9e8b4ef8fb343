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
pub mod records;
pub mod scm;
pub mod user_service;

mod git_program;
mod http_client;
mod http_server;

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use pacts::clock::Timestamp;
use url::Url;

use self::git_program::{
    DRIVER_KEYS, GitError, TEXT_MERGE_DRIVER, git_failure, plain_git, replaced_drivers,
};

/// Whether a program's output says that a disk of this machine is full.
fn tells_of_full_disk(output: &str) -> bool {
    let signs = ["No space left on device", "Disk quota exceeded", "Out of diskspace"];
    output
        .lines()
        .any(|line| !line.starts_with("remote:") && signs.iter().any(|sign| line.contains(sign)))
}

/// Makes `folder` and its missing parents, readable by the user alone.
fn private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// An empty file that only the user can read, in a folder that is made if it is missing.
fn private_file(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        private_folder(folder)?;
    }
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// Writes by renaming, so that nobody sees half of the file, and a link is replaced, not followed.
fn write_whole(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(content)?;
    file.persist(path)?;
    Ok(())
}

/// Removes whatever is there, if anything, following no link.
fn remove(path: &Path) -> io::Result<()> {
    let is_folder = path.symlink_metadata().is_ok_and(|entry| entry.is_dir());
    let removed = if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    match removed {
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

/// Parses an http(s) address. Addresses are journaled and shown, so one with a login is refused.
fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().is_none()
    })
}
