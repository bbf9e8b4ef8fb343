//! What `prepare` made, and what it made that from.
//!
//! A `prepare` may generate code or install the project itself, so its output is good only for trees
//! in which the files that it read are the same. The file system tells which those are: it moves a
//! file's access time at the first read after that time was set back.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::OsStr,
    fs, io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use pacts::text::digest;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT, utimensat};
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::{
    files::{self, Modified},
    inventory::{Origin, Record},
    listing::{Kind, Listing},
    scan::{FileState, Scan, folders_above},
    worktree::Worktree,
};

/// The access time of a file that has not been read, in seconds since 1970.
const UNREAD: i64 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Prepared {
    command: String,
    /// The tracked files that the command has read, and the folders that it has listed. They add up
    /// over its runs, since a run that finds a warm cache reads less than it depends on.
    read: BTreeSet<String>,
    /// The disk keeps no access times, so every file counts as read.
    reads_are_unknown: bool,
    /// The digest of its inputs in the run whose output is in the worktree.
    inputs: Option<String>,
    /// The caches that this run made.
    caches: Vec<PathBuf>,
}

impl Prepared {
    /// Whether the output of a run is in the worktree.
    pub fn is_present(&self) -> bool {
        self.inputs.is_some()
    }

    /// What the run of `command` read, if a copy of its recorded files is all of its output.
    pub fn inputs_of_copy(&self, command: &str) -> Option<&BTreeSet<String>> {
        let is_current = self.is_present() && self.command == command;
        (is_current && !self.reads_are_unknown && self.caches.is_empty()).then_some(&self.read)
    }

    fn has_read(&self, path: &OsStr) -> bool {
        self.reads_are_unknown || self.read.contains(&*path.to_string_lossy())
    }

    /// `lockfiles` count whether or not they were read.
    fn digest_of_inputs(&self, listing: &Listing, lockfiles: &[u8]) -> String {
        let mut inputs: Vec<[&[u8]; 2]> = vec![[b"", lockfiles]];
        for (path, tracked) in &listing.entries {
            if tracked.kind != Kind::Folder && self.has_read(path) {
                inputs.push([path.as_bytes(), &tracked.object]);
            } else if self.has_read(folders_above(path).next().unwrap_or_default()) {
                inputs.push([path.as_bytes(), b""]);
            }
        }
        inputs.sort_unstable();
        digest(inputs.as_flattened())
    }
}

impl Worktree {
    pub fn prepare_command(&self) -> &str {
        self.shared.tasks.prepare.as_deref().unwrap_or_default()
    }

    pub fn is_prepared(&self, listing: &Listing, lockfiles: &[u8]) -> bool {
        let prepared = &self.inventory.summary.prepared;
        let Some(inputs) = &prepared.inputs else { return false };
        *inputs == prepared.digest_of_inputs(listing, lockfiles)
    }

    /// Whether all that the project's present `prepare` made is still as it was made.
    pub fn is_prepared_intact(&self, scan: &Scan) -> bool {
        let prepared = &self.inventory.summary.prepared;
        let mut made = self.inventory.made_by(Origin::Prepare);
        if let Some((path, _)) = made.find(|(path, state)| !scan.has_unchanged(path, state)) {
            debug!("{} is no longer as prepare made it", path.display());
            return false;
        }
        prepared.command == self.prepare_command()
            && prepared.caches.iter().all(|cache| scan.caches.contains(cache))
    }

    /// After this, a sweep removes all that `prepare` made.
    pub fn forget_prepared(&mut self) {
        self.inventory.records.retain(|_, record| record.origin != Origin::Prepare);
        self.inventory.summary.prepared.inputs = None;
        self.inventory.summary.prepared.caches.clear();
    }

    /// Marks every tracked path as not read. Nothing of ours may list a folder until `prepare` ends.
    pub fn begin_watching_reads(&mut self) -> io::Result<()> {
        let command = self.prepare_command().to_owned();
        let prepared = &mut self.inventory.summary.prepared;
        if prepared.command != command {
            *prepared = Prepared { command, ..Prepared::default() };
        }
        prepared.reads_are_unknown = !keeps_access_times(&self.slot)?;
        mark_unread(&self.root)?;
        for (path, record) in &mut self.inventory.records {
            if record.origin == Origin::Git {
                let path = self.root.join(path);
                mark_unread(&path)?;
                record.state = FileState::at(&path)?;
            }
        }
        self.inventory.save(&self.slot)
    }

    /// Takes stock after `prepare` has passed.
    pub fn record_prepared(&mut self, listing: &Listing, lockfiles: &[u8]) -> io::Result<()> {
        let mut read = self.paths_read();
        let mut scan = self.take_scan(listing)?;
        let made = self.made_by_prepare(&scan, listing);
        read.extend(self.copied_files(&scan, &made));
        for path in made {
            let Some(state) = scan.entries.get_mut(path.as_os_str()) else { continue };
            if state.is_file() {
                *state = self.unlink_from_store(&self.root.join(&path))?;
            }
            let record = Record { origin: Origin::Prepare, state: *state };
            self.inventory.records.insert(path.into_os_string(), record);
        }

        let prepared = &mut self.inventory.summary.prepared;
        prepared.read.extend(read.iter().map(|path| path.to_string_lossy().into_owned()));
        prepared.inputs = Some(prepared.digest_of_inputs(listing, lockfiles));
        prepared.caches = scan.caches.clone();
        prepared.caches.retain(|cache| !self.caches.contains(cache));
        debug!(read = prepared.read.len(), "prepare runs again when a path that it read changes");
        self.latest_scan = Some(scan);
        self.keep_spares()?;
        self.inventory.save(&self.slot)
    }

    /// A file that was written, moved or linked to counts as read.
    fn paths_read(&self) -> Vec<PathBuf> {
        let is_unread = |path: &OsStr, before: Option<&FileState>| {
            self.root.join(path).symlink_metadata().is_ok_and(|now| {
                now.atime() == UNREAD && before.is_none_or(|it| FileState::of(&now).is_same_as(it))
            })
        };
        let tracked = self.inventory.made_by(Origin::Git).map(|(path, state)| (path, Some(state)));
        let paths = tracked.chain([(OsStr::new(""), None)]);
        paths
            .filter(|(path, state)| !is_unread(path, *state))
            .map(|(path, _)| path.into())
            .collect()
    }

    /// The new paths, and the whole of each included folder in which `prepare` changed something.
    fn made_by_prepare(&mut self, scan: &Scan, listing: &Listing) -> Vec<PathBuf> {
        let mut changed_folders = HashSet::new();
        for (path, state) in self.inventory.made_by(Origin::Included) {
            if !scan.has_unchanged(path, state) {
                let root = self.included_root(path.as_ref());
                let root = root.filter(|root| root.as_os_str() != path);
                changed_folders.extend(root.map(Path::to_owned));
            }
        }
        self.inventory.records.retain(|path, record| {
            let is_changed = |folder: &PathBuf| Path::new(path).starts_with(folder);
            record.origin != Origin::Included || !changed_folders.iter().any(is_changed)
        });
        let is_new = |path: &OsStr| {
            // Git's files, and what lies where one of them was, are put back by the next sweep.
            let is_under_file = folders_above(path)
                .any(|folder| listing.has(folder) && !listing.has_folder(folder.as_ref()));
            self.inventory.origin_of(path).is_none() && !is_under_file
        };
        scan.entries.keys().filter(|path| is_new(path)).map(PathBuf::from).collect()
    }

    /// The tracked files of which `made` has a copy under the same name. Some file systems copy a
    /// file by sharing its blocks, which does not count as a read.
    fn copied_files(&self, scan: &Scan, made: &[PathBuf]) -> Vec<PathBuf> {
        let mut originals = HashMap::<_, Vec<&Path>>::new();
        for (path, state) in self.inventory.made_by(Origin::Git) {
            if state.is_file() && state.size > 0 {
                let path = Path::new(path);
                originals.entry((path.file_name(), state.size)).or_default().push(path);
            }
        }
        let content = |path: &Path| {
            let path = self.root.join(path);
            if files::is_file(&path) { fs::read(path).ok() } else { None }
        };
        let mut copied = Vec::new();
        for path in made {
            let Some(state) = scan.entries.get(path.as_os_str()) else { continue };
            for original in originals.get(&(path.file_name(), state.size)).into_iter().flatten() {
                if content(original) == content(path) {
                    copied.push(original.to_path_buf());
                }
            }
        }
        copied
    }

    /// Package managers link installed files to a store that all worktrees share. An edit of such a
    /// file would reach the store, and come back with the next install.
    fn unlink_from_store(&self, file: &Path) -> io::Result<FileState> {
        if file.symlink_metadata()?.nlink() > 1 {
            let draft = self.slot.join("copy");
            files::remove(&draft)?;
            files::copy(file, &draft, Modified::Kept)?;
            fs::remove_file(file)?;
            fs::rename(&draft, file)?;
        }
        FileState::at(file)
    }
}

fn mark_unread(path: &Path) -> io::Result<()> {
    let times = Timestamps {
        last_access: Timespec { tv_sec: UNREAD, tv_nsec: 0 },
        last_modification: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
    };
    Ok(utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Tries a file and a folder, since a disk can be mounted to keep neither time, or only one.
fn keeps_access_times(slot: &Path) -> io::Result<bool> {
    let folder = slot.join("probe");
    let file = folder.join("file");
    fs::create_dir_all(&folder)?;
    fs::write(&file, "probe")?;
    mark_unread(&file)?;
    mark_unread(&folder)?;
    fs::read(&file)?;
    fs::read_dir(&folder)?.for_each(drop);
    Ok(file.metadata()?.atime() != UNREAD && folder.metadata()?.atime() != UNREAD)
}
