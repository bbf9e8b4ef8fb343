//! Which paths and hosts are open, and for what. All else is closed.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pacts::process::HostPattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Right {
    /// See the names in a folder.
    List,
    /// Read and run.
    Read,
    /// Read, run and change.
    Write,
    /// Connect to a socket that a program outside listens on.
    Connect,
}

/// A rule covers all that is beneath its path, and no other rule can narrow it. So a folder with
/// something private in it is opened entry by entry.
pub(super) struct Rules {
    open: Vec<(PathBuf, Right)>,
    private: Vec<PathBuf>,
    /// The mirrors that the user's tool settings name.
    pub(super) hosts: Vec<HostPattern>,
}

impl Rules {
    pub(super) fn new(private: impl Iterator<Item = PathBuf>) -> Self {
        let private = private.filter_map(|path| existing(&path)).collect();
        Self { open: Vec::new(), private, hosts: Vec::new() }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Path, Right)> {
        self.open.iter().map(|(path, right)| (path.as_path(), *right))
    }

    /// Opens `path`, except for what is private beneath it.
    pub(super) fn grant(&mut self, path: &Path, right: Right) {
        let Some(path) = existing(path) else { return };
        let beneath = self.private.iter().filter(|it| is_within(it, &path) && **it != path);
        let beneath: Vec<_> = beneath.cloned().collect();
        self.add(path, right, &beneath);
    }

    pub(super) fn grant_whole(&mut self, path: &Path, right: Right) {
        self.grant_around(path, right, &[]);
    }

    pub(super) fn grant_around(&mut self, path: &Path, right: Right, excluded: &[PathBuf]) {
        if let Ok(path) = path.canonicalize() {
            self.add(path, right, excluded);
        }
    }

    fn add(&mut self, path: PathBuf, right: Right, excluded: &[PathBuf]) {
        if excluded.iter().any(|it| is_within(&path, it)) {
            return;
        }
        if !excluded.iter().any(|it| is_within(it, &path)) {
            return self.open.push((path, right));
        }
        for entry in fs::read_dir(&path).into_iter().flatten().flatten() {
            // A link leads to a place that has rules of its own.
            if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                self.add(entry.path(), right, excluded);
            }
        }
        self.open.push((path, Right::List));
    }

    /// Whether the rules give the `wanted` right on `path`, which must contain no links.
    pub(super) fn allow(&self, path: &Path, wanted: Right) -> bool {
        self.iter().any(|(open, right)| {
            (right == wanted || (right, wanted) == (Right::Write, Right::Read))
                && is_within(path, open)
        })
    }
}

/// [`Path::starts_with`] for canonical paths, at a fraction of its cost.
fn is_within(path: &Path, folder: &Path) -> bool {
    let [path, folder] = [path, folder].map(|it| it.as_os_str().as_encoded_bytes());
    path.strip_prefix(folder).is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || folder == b"/")
}

/// The canonical form of `path`, if it exists.
pub(super) fn existing(path: &Path) -> Option<PathBuf> {
    // Most paths are absent, and this check takes only one system call.
    if !path.exists() {
        return None;
    }
    path.canonicalize().ok()
}
