//! What a program has changed in a worktree since it was restored.

use std::{
    collections::{BTreeSet, HashSet},
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
};

use super::{
    files,
    inventory::Origin,
    listing::{Kind, Listing},
    scan::folders_above,
    worktree::Worktree,
};

/// What tools write wherever they run, and no program depends on.
const BY_PRODUCTS: [&str; 4] = ["__pycache__", ".pytest_cache", ".coverage", ".DS_Store"];

#[derive(Default)]
pub struct Edits {
    /// Tracked files and submodules that are gone.
    pub removed: Vec<OsString>,
    /// Tracked files that have another size, mode or type.
    pub changed: Vec<OsString>,
    /// Tracked files that were written, and may be as they were.
    pub written: Vec<OsString>,
    /// Files, links and folders that are new.
    pub added: HashSet<OsString>,
    /// Changed files that no commit can hold: installed, included, or in a submodule.
    pub untracked_changes: Vec<OsString>,
    /// The outermost paths that belong in the worktree, and in no commit.
    pub never_stored: Vec<PathBuf>,
}

impl Worktree {
    /// Also takes away what would stop git from reading the files.
    pub fn edits(&mut self, listing: &Listing) -> io::Result<Edits> {
        self.latest_scan = None;
        let mut scan = self.take_scan(listing)?;
        // Git would wait for ever on a FIFO that is named like one of its own files.
        for (path, _) in scan.entries.extract_if(|_, state| state.is_special()) {
            files::remove(&self.root.join(path))?;
        }
        let mut edits = Edits::default();
        for (path, state) in &scan.entries {
            let before = self.inventory.records.get(path).map(|record| &record.state);
            if before.is_some_and(|before| before.is_same_as(state))
                || scan.is_in_cache(path.as_ref())
            {
                continue;
            }
            if state.is_file() && state.mode & 0o400 == 0 {
                files::set_mode(&self.root.join(path), state.mode | 0o400)?;
            }
            let tracked = listing.entries.get(path).filter(|tracked| !tracked.is_in_submodule);
            match before {
                None => drop(edits.added.insert(path.clone())),
                Some(_) if tracked.is_none() => edits.untracked_changes.push(path.clone()),
                Some(before) if before.is_folder() || state.is_folder() => {
                    edits.added.insert(path.clone());
                }
                Some(before) if state.is_file() && before.size == state.size => {
                    let is_same_mode = before.mode == state.mode;
                    let list = if is_same_mode { &mut edits.written } else { &mut edits.changed };
                    list.push(path.clone());
                }
                Some(_) => edits.changed.push(path.clone()),
            }
        }

        for (path, before) in self.inventory.made_by(Origin::Git) {
            let now = scan.entries.get(path);
            if now.is_none_or(|now| now.is_folder() != before.is_folder())
                && let Some(tracked) = listing.entries.get(path)
                && tracked.kind != Kind::Folder
                && !tracked.is_in_submodule
            {
                edits.removed.push(path.to_owned());
            }
        }
        for origin in [Origin::Included, Origin::Prepare] {
            for (path, _) in self.inventory.made_by(origin) {
                let parent = folders_above(path).next();
                if parent.is_none_or(|parent| self.inventory.origin_of(parent) != Some(origin)) {
                    edits.never_stored.push(path.into());
                }
            }
        }
        edits.never_stored.extend(scan.caches.iter().cloned());
        self.latest_scan = Some(scan);
        Ok(edits)
    }
}

impl Edits {
    /// What was written and is not among the new files that were `stored`. A new folder of which
    /// nothing was stored stands for all that is in it.
    pub fn left_out(&self, stored: &[OsString]) -> Vec<String> {
        let mut in_tree: HashSet<&OsStr> = stored.iter().map(OsString::as_os_str).collect();
        in_tree.extend(stored.iter().flat_map(folders_above));
        let is_left_out = |path: &OsStr| self.added.contains(path) && !in_tree.contains(path);
        let added = self.added.iter().filter(|path| {
            is_left_out(path) && !folders_above(path).next().is_some_and(is_left_out)
        });
        let mut paths = BTreeSet::new();
        for path in added.chain(&self.untracked_changes) {
            if !Path::new(path).iter().any(|part| BY_PRODUCTS.iter().any(|name| part == *name)) {
                paths.insert(path.to_string_lossy().into_owned());
            }
        }
        paths.into_iter().collect()
    }
}
