//! Measures and removes the pool's slots and the caches.

use std::{
    fs, io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use pacts::{
    failure::{Doing, Result},
    lock::Locks,
    upkeep::{DiskUsage, Stored},
};

use super::{files, folder_for, slot_lock};

pub struct Slots {
    folder: PathBuf,
    caches: Option<PathBuf>,
    locks: Arc<dyn Locks>,
}

impl Slots {
    pub fn new(
        cache: &Path,
        repository: &Path,
        caches: Option<PathBuf>,
        locks: Arc<dyn Locks>,
    ) -> Self {
        Self { folder: folder_for(cache, repository), caches, locks }
    }
}

impl DiskUsage for Slots {
    fn list(&self) -> Result<Vec<Stored>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.doing(|| format!("read {}", self.folder.display()))?,
        };
        let numbered = entries
            .flatten()
            .filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path())));
        let mut slots: Vec<(u32, PathBuf)> = numbered.collect();
        slots.sort();
        Ok(slots.into_iter().map(|(_, folder)| measured(folder)).collect())
    }

    fn caches(&self) -> Option<Stored> {
        self.caches.clone().filter(|folder| files::is_folder(folder)).map(measured)
    }

    fn remove(&self, Stored { folder, .. }: &Stored) -> Result<bool> {
        let Some(_lease) = self.locks.try_lock(&slot_lock(folder))? else { return Ok(false) };
        make_writable(folder);
        crate::remove(folder).doing(|| format!("remove {}", folder.display()))?;
        Ok(true)
    }
}

fn measured(folder: PathBuf) -> Stored {
    Stored { bytes: size(&folder), folder }
}

/// Go makes the folders of its modules read-only. An error here shows up in the removal.
fn make_writable(path: &Path) {
    if files::is_folder(path) {
        let _ = fs::set_permissions(path, fs::Permissions::from_mode(0o700));
        for entry in files::entries(path) {
            make_writable(&entry.path());
        }
    }
}

/// The bytes used on the disk. No link is followed.
fn size(path: &Path) -> u64 {
    let Ok(metadata) = path.symlink_metadata() else { return 0 };
    let mut bytes = metadata.blocks() * 512;
    if metadata.is_dir() {
        bytes += files::entries(path).map(|entry| size(&entry.path())).sum::<u64>();
    }
    bytes
}
