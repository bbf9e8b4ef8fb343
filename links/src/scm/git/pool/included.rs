//! The untracked files of the user's checkout that are copied into every slot.

use std::{
    collections::BTreeMap,
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use pacts::{failure::Result, text::digest};

use super::{
    super::{Git, files_under},
    files::{self, Modified},
    inventory::Origin,
    listing::Listing,
    paths,
    scan::{FileState, Scan},
    worktree::Worktree,
};

/// The files and folders to copy, relative to the root.
pub async fn list(git: &Git, hooks_path: Option<&Path>) -> Result<Vec<PathBuf>> {
    let mut listed = Vec::new();
    if git.root.join(".worktreeinclude").is_file() {
        let list = ["ls-files", "-z", "--others", "--ignored", "--directory"];
        listed = git.git(list).args(["--exclude-from=.worktreeinclude"]).bytes().await?;
    }
    // Hook managers generate ignored files there, without which git would skip every hook.
    if let Some(path) = hooks_path.filter(|path| files::is_inside(path)) {
        listed.extend(git.git(["ls-files", "-z", "--others", "--"]).args([path]).bytes().await?);
    }
    let mut paths = paths(&listed);
    // Git may list a folder, and then the files in it.
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    Ok(paths)
}

/// The texts of the files at or under `paths` that are small enough to hold settings.
pub fn texts(root: &Path, paths: &[PathBuf]) -> Vec<String> {
    const MOST_BYTES: u64 = 256 * 1024;
    /// A folder with more is an installation or a cache, full of checksums that code may repeat.
    const MOST_FILES_IN_A_FOLDER: usize = 200;
    let is_small_file =
        |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MOST_BYTES);
    let found = paths.iter().filter_map(|it| files_under(&root.join(it), MOST_FILES_IN_A_FOLDER));
    let small = found.flatten().filter(is_small_file);
    small
        .filter_map(|path| Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into()))
        .collect()
}

/// Changes whenever something at or under `path` does.
fn state_digest(path: &Path) -> String {
    let Ok(state) = FileState::at(path) else { return String::new() };
    let mut parts = vec![format!("{state:?}")];
    if state.is_folder() {
        parts.extend(files::entries(path).map(|entry| state_digest(&entry.path())));
        parts.sort();
    }
    digest(parts)
}

pub fn key(path: &Path) -> String {
    digest([path.as_os_str().as_bytes()])
}

impl Worktree {
    /// The included path that `path` is, or is under.
    pub fn included_root(&self, path: &Path) -> Option<&Path> {
        self.shared.included.iter().map(PathBuf::as_path).find(|root| path.starts_with(root))
    }

    /// A digest of each included path's original. An included cache is copied only once, and a
    /// branch that tracks an included file has its own.
    pub fn included_originals(&self, scan: &Scan, listing: &Listing) -> BTreeMap<String, String> {
        let mut originals = BTreeMap::new();
        for path in &self.shared.included {
            let is_tracked_file = listing.has(path) && !listing.has_folder(path);
            if !scan.caches.contains(path) && !is_tracked_file {
                originals.insert(key(path), state_digest(&self.shared.git.root.join(path)));
            }
        }
        originals
    }

    /// The included paths that must be copied again: the original has changed, or the copy has.
    pub fn stale_copies(&self, scan: &Scan, originals: &BTreeMap<String, String>) -> Vec<PathBuf> {
        let mut stale = Vec::new();
        for path in &self.shared.included {
            let key = key(path);
            let Some(original) = originals.get(&key) else { continue };
            let is_current = self.inventory.summary.included.get(&key) == Some(original);
            if !is_current || self.inventory.origin_of(path.as_os_str()).is_none() {
                stale.push(path.clone());
            }
        }
        for (path, state) in self.inventory.made_by(Origin::Included) {
            if !scan.has_unchanged(path, state)
                && let Some(root) = self.included_root(path.as_ref())
                && originals.contains_key(&key(root))
                && !stale.iter().any(|known| known == root)
            {
                stale.push(root.to_owned());
            }
        }
        stale
    }

    pub fn copy_included(&self, path: &Path) -> io::Result<()> {
        files::make_room(&self.root, path)?;
        files::copy(&self.shared.git.root.join(path), &self.root.join(path), Modified::Now)
    }
}
