//! What is in a worktree at one moment. Git cannot say: it overlooks modes, empty folders, FIFOs,
//! `.git` folders and all that it converts when it stores a file.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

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

/// All paths are relative to the root, and the root's `.git` is left out.
#[derive(Default)]
pub struct Scan {
    pub entries: HashMap<OsString, FileState>,
    pub caches: Vec<PathBuf>,
}

type Visitor<'a> = &'a dyn Fn(&Path) -> Visit;

impl Scan {
    /// Also gives the owner back the use of each folder, which a test may have taken away.
    pub fn of(root: &Path, visitor: Visitor<'_>) -> io::Result<Self> {
        files::set_mode(root, 0o755)?;
        let mut scan = Self::default();
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            let is_root = folder.as_os_str().is_empty();
            let entries = match fs::read_dir(root.join(&folder)) {
                Ok(entries) => entries,
                Err(error) if is_root => return Err(error),
                // What was in it counts as gone.
                Err(_) => continue,
            };
            for entry in entries {
                let entry = entry?;
                let path = folder.join(entry.file_name());
                if is_root && path.as_os_str() == ".git" {
                    continue;
                }
                let Ok(metadata) = entry.metadata() else { continue };
                let state = FileState::of(&metadata);
                let Visit::Cache(inner) = visitor(&path) else {
                    scan.add(root, path, state, &mut folders);
                    continue;
                };
                for inner in inner.iter().map(|inner| path.join(inner)) {
                    if let Ok(state) = FileState::at(&root.join(&inner)) {
                        scan.add(root, inner, state, &mut folders);
                    }
                }
                scan.caches.push(path);
            }
        }
        Ok(scan)
    }

    fn add(&mut self, root: &Path, path: PathBuf, mut state: FileState, todo: &mut Vec<PathBuf>) {
        if state.is_folder() {
            let usable = state.mode | 0o700;
            if usable != state.mode && files::set_mode(&root.join(&path), usable).is_ok() {
                state.mode = usable;
            }
            todo.push(path.clone());
        }
        self.entries.insert(path.into_os_string(), state);
    }

    /// Whether `path` is there, and as it was.
    pub fn has_unchanged(&self, path: &OsStr, before: &FileState) -> bool {
        self.entries.get(path).is_some_and(|now| now.is_same_as(before))
    }

    pub fn is_in_cache(&self, path: &Path) -> bool {
        self.caches.iter().any(|cache| path.starts_with(cache))
    }
}

/// The folders above a relative path, nearest first, without the root.
pub fn folders_above(path: &(impl AsRef<Path> + ?Sized)) -> impl Iterator<Item = &OsStr> {
    path.as_ref().ancestors().skip(1).map(Path::as_os_str).filter(|folder| !folder.is_empty())
}
