//! What is in a worktree at one moment. Git cannot say: it overlooks modes, empty folders, FIFOs,
//! `.git` folders and all that it converts when it stores a file.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    panic::resume_unwind,
    path::{Path, PathBuf},
    thread,
};

use foldhash::HashSet;
use rustix::fs::{FileType, RawMode};

use super::files;

/// What changes whenever a file is written, replaced or given another mode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileState {
    pub mode: u32,
    pub size: u64,
    pub inode: u64,
    /// In nanoseconds. Unlike the time of modification, no program can set it back.
    pub change_time: i64,
}

impl FileState {
    pub fn of(file: &Metadata) -> Self {
        let change_time =
            file.ctime().saturating_mul(1_000_000_000).saturating_add(file.ctime_nsec());
        Self { mode: file.mode(), size: file.len(), inode: file.ino(), change_time }
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self::of(&path.symlink_metadata()?))
    }

    fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode as RawMode)
    }

    pub fn is_folder(&self) -> bool {
        self.kind() == FileType::Directory
    }

    pub fn is_file(&self) -> bool {
        self.kind() == FileType::RegularFile
    }

    /// A FIFO, a socket or a device.
    pub fn is_special(&self) -> bool {
        !matches!(self.kind(), FileType::Directory | FileType::RegularFile | FileType::Symlink)
    }

    /// A folder's entries are compared one by one. Tools touch their empty lock files in every run.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_empty = |state: &Self| state.is_file() && state.size == 0;
        self == other
            || (self.is_folder() && other.is_folder())
            || (is_empty(self) && is_empty(other) && self.mode == other.mode)
    }
}

/// How a scan treats a path.
pub enum Visit {
    Enter,
    /// A cache. Of its contents only these paths are read, which are relative to it.
    Cache(Vec<PathBuf>),
}

/// By relative path. A worktree may have millions, so the hash is a quick one.
pub type ByPath<T> = foldhash::HashMap<OsString, T>;

/// All paths are relative to the root, and the root's `.git` is left out.
#[derive(Default)]
pub struct Scan {
    pub entries: ByPath<FileState>,
    pub caches: Vec<PathBuf>,
}

type Visitor<'a> = &'a (dyn Fn(&Path) -> Visit + Sync);

/// Fewer folders than this are not worth a thread.
const FOLDERS_PER_THREAD: usize = 16;

/// What one thread has found.
#[derive(Default)]
struct Found {
    entries: Vec<(PathBuf, FileState)>,
    caches: Vec<PathBuf>,
}

impl Found {
    fn read(root: &Path, folders: &[PathBuf], visitor: Visitor<'_>) -> io::Result<Self> {
        let mut found = Self::default();
        for folder in folders {
            found.add_folder(root, folder, visitor)?;
        }
        Ok(found)
    }

    fn add_folder(&mut self, root: &Path, folder: &Path, visitor: Visitor<'_>) -> io::Result<()> {
        let is_root = folder.as_os_str().is_empty();
        let entries = match fs::read_dir(root.join(folder)) {
            Ok(entries) => entries,
            Err(error) if is_root => return Err(error),
            // What was in it counts as gone.
            Err(_) => return Ok(()),
        };
        for entry in entries {
            let entry = entry?;
            let path = folder.join(entry.file_name());
            if is_root && path.as_os_str() == ".git" {
                continue;
            }
            let Ok(metadata) = entry.metadata() else { continue };
            let Visit::Cache(inner) = visitor(&path) else {
                self.add(root, path, FileState::of(&metadata));
                continue;
            };
            for inner in inner.iter().map(|inner| path.join(inner)) {
                if let Ok(state) = FileState::at(&root.join(&inner)) {
                    self.add(root, inner, state);
                }
            }
            self.caches.push(path);
        }
        Ok(())
    }

    fn add(&mut self, root: &Path, path: PathBuf, mut state: FileState) {
        if state.is_folder() {
            let usable = state.mode | 0o700;
            if usable != state.mode && files::set_mode(&root.join(&path), usable).is_ok() {
                state.mode = usable;
            }
        }
        self.entries.push((path, state));
    }
}

/// Shares `folders` out among the processors.
fn read_folders(root: &Path, folders: &[PathBuf], visitor: Visitor<'_>) -> io::Result<Vec<Found>> {
    if folders.len() <= FOLDERS_PER_THREAD {
        return Ok(vec![Found::read(root, folders, visitor)?]);
    }
    let processors = thread::available_parallelism().map_or(1, usize::from);
    let shares = folders.chunks(folders.len().div_ceil(processors).max(FOLDERS_PER_THREAD));
    thread::scope(|scope| {
        let start = |share| scope.spawn(move || Found::read(root, share, visitor));
        let threads: Vec<_> = shares.map(start).collect();
        let ends = threads.into_iter().map(|thread| thread.join());
        ends.map(|end| end.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}

impl Scan {
    /// Also gives the owner back the use of each folder, which a test may have taken away.
    pub fn of(root: &Path, visitor: Visitor<'_>) -> io::Result<Self> {
        files::set_mode(root, 0o755)?;
        let mut scan = Self::default();
        scan.descend(root, vec![PathBuf::new()], &HashSet::default(), visitor)?;
        Ok(scan)
    }

    /// The scan after git, or we, have written files at the time `since` or later. Neither writes
    /// into a file that exists, so only the folders whose own time has moved are read again.
    pub fn renewed(mut self, root: &Path, since: i64, visitor: Visitor<'_>) -> io::Result<Self> {
        let mut unchanged = HashSet::default();
        let mut changed = Vec::new();
        let holders: HashSet<_> = self.caches.iter().filter_map(|cache| cache.parent()).collect();
        for (path, before) in self.entries.iter().filter(|(_, state)| state.is_folder()) {
            let is_about_cache =
                holders.contains(Path::new(path)) || self.is_in_cache(path.as_ref());
            let is_same = FileState::at(&root.join(path)).is_ok_and(|now| now == *before);
            if is_same && before.change_time < since && !is_about_cache {
                unchanged.insert(path.clone());
            } else {
                changed.push(path.clone());
            }
        }
        self.caches.clear();
        self.entries.retain(|path, _| {
            folders_above(path).next().is_some_and(|parent| unchanged.contains(parent))
        });

        // The other changed folders are found again from these.
        let mut folders = vec![PathBuf::new()];
        for path in changed {
            if let Some(state) = self.entries.get_mut(&path) {
                *state = FileState::at(&root.join(&path))?;
                folders.push(path.into());
            }
        }
        self.descend(root, folders, &unchanged, visitor)?;
        Ok(self)
    }

    /// Adds what is in `folders`, and in those under them that are not `known`.
    fn descend(
        &mut self,
        root: &Path,
        mut folders: Vec<PathBuf>,
        known: &HashSet<OsString>,
        visitor: Visitor<'_>,
    ) -> io::Result<()> {
        while !folders.is_empty() {
            for found in read_folders(root, &std::mem::take(&mut folders), visitor)? {
                self.caches.extend(found.caches);
                self.entries.reserve(found.entries.len());
                for (path, state) in found.entries {
                    if state.is_folder() && !known.contains(path.as_os_str()) {
                        folders.push(path.clone());
                    }
                    self.entries.insert(path.into_os_string(), state);
                }
            }
        }
        Ok(())
    }

    /// Whether `path` is there, and as it was.
    pub fn has_unchanged(&self, path: &OsStr, before: &FileState) -> bool {
        self.entries.get(path).is_some_and(|now| now.is_same_as(before))
    }

    pub fn is_in_cache(&self, path: &Path) -> bool {
        self.caches.iter().any(|cache| path.starts_with(cache))
    }
}

/// The change time that a file in `slot` would get now. It advances in steps.
pub fn file_clock(slot: &Path) -> io::Result<i64> {
    let probe = slot.join("clock");
    crate::remove(&probe)?;
    fs::write(&probe, "")?;
    Ok(FileState::at(&probe)?.change_time)
}

/// The folders above a relative path, nearest first, without the root.
pub fn folders_above(path: &(impl AsRef<Path> + ?Sized)) -> impl Iterator<Item = &OsStr> {
    path.as_ref().ancestors().skip(1).map(Path::as_os_str).filter(|folder| !folder.is_empty())
}
