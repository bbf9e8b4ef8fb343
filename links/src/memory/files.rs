//! One file for each entry, replaced whole, so that casts side by side need no lock.

use std::{
    cmp::Reverse,
    fs::{self, Metadata},
    io,
    path::PathBuf,
    sync::Once,
    time::Duration,
};

use pacts::memory::{Memory, MemoryKey};

pub struct Bounds {
    pub entries: usize,
    pub bytes: u64,
    pub age: Duration,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { entries: 4096, bytes: 64 * 1024 * 1024, age: Duration::from_secs(30 * 24 * 60 * 60) }
    }
}

pub struct FileMemory {
    folder: PathBuf,
    bounds: Bounds,
    pruned: Once,
}

impl FileMemory {
    pub fn new(folder: PathBuf, bounds: Bounds) -> Self {
        Self { folder, bounds, pruned: Once::new() }
    }

    fn is_fresh(&self, file: &Metadata) -> bool {
        file.modified().is_ok_and(|at| at.elapsed().unwrap_or_default() < self.bounds.age)
    }

    fn put(&self, key: &MemoryKey, entry: &[u8]) -> io::Result<()> {
        crate::private_folder(&self.folder)?;
        crate::write_whole(&self.folder.join(key.as_str()), entry, 0o600)
    }

    /// Keeps the newest entries that fit.
    fn prune(&self) {
        let listed = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut files: Vec<_> =
            listed.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))).collect();
        files.sort_by_key(|(_, file)| Reverse(file.modified().ok()));
        let mut bytes = 0;
        for (index, (path, file)) in files.iter().enumerate() {
            bytes += file.len();
            if index >= self.bounds.entries || bytes > self.bounds.bytes || !self.is_fresh(file) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

impl Memory for FileMemory {
    fn read(&self, key: &MemoryKey) -> Option<Vec<u8>> {
        let path = self.folder.join(key.as_str());
        if !self.is_fresh(&path.metadata().ok()?) {
            return None;
        }
        fs::read(path).ok()
    }

    fn write(&self, key: &MemoryKey, entry: &[u8]) {
        if let Err(error) = self.put(key, entry) {
            tracing::debug!(%error, "nothing is remembered in {}", self.folder.display());
        }
        self.pruned.call_once(|| self.prune());
    }

    fn forget(&self, key: &MemoryKey) {
        let _ = fs::remove_file(self.folder.join(key.as_str()));
    }
}
