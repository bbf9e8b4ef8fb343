//! Spare copies of the files that `prepare` made among the tracked ones.
//!
//! Builds write such a file again, as tox does a project's `_version.py`. Putting it back spares a
//! whole new install.

use std::{
    ffi::{OsStr, OsString},
    fs, io,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
};

use pacts::text::digest;

use super::{
    files::{self, Modified},
    inventory::{Origin, Record},
    scan::{FileState, Scan, folders_above},
    worktree::Worktree,
};

const FOLDER: &str = "spares";
const MOST_FILES: usize = 200;
const MOST_BYTES: u64 = 1024 * 1024;

impl Worktree {
    fn spare_of(&self, path: &OsStr) -> PathBuf {
        self.slot.join(FOLDER).join(digest([path.as_bytes()]))
    }

    /// The small files of `prepare` that are in no folder of its own.
    fn loose_files(&self) -> impl Iterator<Item = (&OsStr, &FileState)> {
        self.inventory.made_by(Origin::Prepare).filter(|(path, state)| {
            let origin = folders_above(path).next().and_then(|it| self.inventory.origin_of(it));
            state.is_file() && state.size <= MOST_BYTES && origin != Some(Origin::Prepare)
        })
    }

    /// For when the output of `prepare` is as it was made.
    pub fn keep_spares(&self) -> io::Result<()> {
        files::remove(&self.slot.join(FOLDER))?;
        fs::create_dir(self.slot.join(FOLDER))?;
        for (path, _) in self.loose_files().take(MOST_FILES) {
            files::copy(&self.root.join(path), &self.spare_of(path), Modified::Now)?;
        }
        Ok(())
    }

    /// Replaces each loose file that has changed since, and notes that in `scan`.
    pub fn put_back_spares(&mut self, scan: &mut Scan) -> io::Result<()> {
        let has_changed = |path: &OsStr, made: &FileState| {
            scan.entries.get(path).is_some_and(|now| now.is_file() && !now.is_same_as(made))
        };
        let changed = self.loose_files().filter(|(path, made)| has_changed(path, made));
        let mut changed: Vec<OsString> = changed.map(|(path, _)| path.to_owned()).collect();
        changed.retain(|path| files::is_file(&self.spare_of(path)));
        if changed.is_empty() {
            return Ok(());
        }
        for path in changed {
            let file = self.root.join(&path);
            fs::remove_file(&file)?;
            files::copy(&self.spare_of(&path), &file, Modified::Now)?;
            let state = FileState::at(&file)?;
            scan.entries.insert(path.clone(), state);
            self.inventory.records.insert(path, Record { origin: Origin::Prepare, state });
        }
        self.inventory.save(&self.slot)
    }
}
