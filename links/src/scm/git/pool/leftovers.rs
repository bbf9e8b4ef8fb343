//! What an agent leaves in files that git does not track. A gate must never see those: a patched
//! dependency or an ignored source file would turn it green on something that is not pushed.

use std::{
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::files;

/// Cargo's and Maven's output. It is kept: it is slow to rebuild, and they check it against the sources.
const BUILD_FOLDER: &str = "target";

/// What tools write among installed packages whenever they run.
const INNER_CACHES: [&str; 4] = ["__pycache__", ".cache", ".vite", ".vite-temp"];

/// A file that records when the worktree was restored. It is removed when a gate or `prepare` ends,
/// since what those write may stay. It outlasts a crash, so an interrupted call is cleaned up too.
pub struct Stamp(pub PathBuf);

impl Stamp {
    pub fn set(&self) -> io::Result<()> {
        self.clear()?;
        fs::write(&self.0, "")
    }

    pub fn clear(&self) -> io::Result<()> {
        crate::remove(&self.0)
    }

    pub fn time(&self) -> Option<ChangeTime> {
        self.0.metadata().ok().as_ref().map(ChangeTime::of)
    }
}

/// When a file last changed. Unlike the time of modification, no program can set it back.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct ChangeTime(i64, i64);

impl ChangeTime {
    fn of(file: &Metadata) -> Self {
        Self(file.ctime(), file.ctime_nsec())
    }
}

/// The untracked files and folders in which something was written after `since`.
pub fn among(mut untracked: Vec<PathBuf>, since: ChangeTime) -> Vec<PathBuf> {
    untracked.retain(|path| !path.ends_with(BUILD_FOLDER) && is_written(path, since));
    untracked
}

fn is_written(path: &Path, since: ChangeTime) -> bool {
    let Ok(metadata) = path.symlink_metadata() else { return false };
    if !metadata.is_dir() {
        return ChangeTime::of(&metadata) > since;
    }
    files::entries(path).any(|entry| {
        INNER_CACHES.iter().all(|cache| entry.file_name() != *cache)
            && is_written(&entry.path(), since)
    })
}
