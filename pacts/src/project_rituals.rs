//! The port to a project's own rituals: their source, the user's trust in it, and its build.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fmt,
    path::{Path, PathBuf},
};

use crate::{
    failure::{Failure, Result},
    text::whole_digest,
};

/// In the project's root.
pub const FOLDER: &str = ".rituals";
pub const MANIFEST: &str = "Cargo.toml";
pub const LOCK_FILE: &str = "Cargo.lock";

/// The source of this library, which the binary carries so that it can build rituals against it.
#[derive(Clone, Copy)]
pub struct Library {
    /// Differs when any file does.
    pub stamp: &'static str,
    /// Paths from the workspace's root, each with its text.
    pub files: &'static [(&'static str, &'static str)],
}

/// The files of [`FOLDER`] at one moment. They are read once, so what is trusted is what is built.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source(pub BTreeMap<PathBuf, Vec<u8>>);

impl Source {
    /// A whole SHA-256, since an attacker may search for two sources with the same fingerprint.
    pub fn fingerprint(&self) -> String {
        let files = self.0.iter();
        whole_digest(
            files.flat_map(|(path, content)| [path.as_os_str().as_encoded_bytes(), content]),
        )
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        str::from_utf8(self.0.get(Path::new(path))?).ok()
    }

    pub fn put(&mut self, path: impl Into<PathBuf>, content: impl Into<Vec<u8>>) {
        self.0.insert(path.into(), content.into());
    }

    /// Each path that differs from `earlier`, with the way in which it differs.
    pub fn changes_since<'a>(&'a self, earlier: &'a Self) -> Vec<(FileChange, &'a Path)> {
        let paths: BTreeSet<_> = self.0.keys().chain(earlier.0.keys()).collect();
        let change = |path: &'a PathBuf| match (earlier.0.get(path), self.0.get(path)) {
            (None, _) => Some((FileChange::New, path.as_path())),
            (_, None) => Some((FileChange::Removed, path.as_path())),
            (before, now) if before != now => Some((FileChange::Changed, path.as_path())),
            _ => None,
        };
        paths.into_iter().filter_map(change).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileChange {
    New,
    Removed,
    Changed,
}

impl fmt::Display for FileChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::New => "new",
            Self::Removed => "removed",
            Self::Changed => "changed",
        })
    }
}

/// One project's own rituals.
pub trait ProjectRituals {
    /// The project's [`FOLDER`].
    fn folder(&self) -> &Path;

    /// Empty if there is no such folder.
    fn read(&self) -> Result<Source>;

    /// Writes these files into the folder, and leaves the others.
    fn write(&self, files: &Source) -> Result<()>;

    /// A lock file with the versions that the library was tested with.
    fn lock_file(&self) -> &str;

    fn is_trusted(&self, source: &Source) -> bool;

    /// What was trusted last, and the folder that holds a copy of it.
    fn last_trusted(&self) -> Option<(Source, PathBuf)>;

    fn trust(&self, source: &Source) -> Result<()>;

    /// Forgets all that was trusted in this project.
    fn revoke(&self) -> Result<()>;

    /// Replaces this process with the program that `source` builds. Returns only if that fails.
    fn hand_over(&self, source: &Source, args: &[OsString]) -> Failure;

    /// Runs `cargo test` with these arguments, and says whether it passed.
    fn test(&self, source: &Source, args: &[OsString]) -> Result<bool>;
}
