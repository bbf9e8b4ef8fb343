//! Measures and removes the pool's slots and the caches.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use pacts::{
    failure::{Doing, Result},
    lock::Locks,
    upkeep::{DiskUsage, Stored},
};

use super::{
    files, folder_for, history,
    location::{self, Location},
    slot_lock,
};

pub struct Slots {
    location: Location,
    repository: PathBuf,
    caches: Option<PathBuf>,
    locks: Arc<dyn Locks>,
}

impl Slots {
    pub fn new(
        location: Location,
        repository: &Path,
        caches: Option<PathBuf>,
        locks: Arc<dyn Locks>,
    ) -> Self {
        Self { location, repository: repository.to_owned(), caches, locks }
    }
}

impl DiskUsage for Slots {
    fn list(&self) -> Result<Vec<Stored>> {
        let Location { folder, .. } = &self.location;
        if folder.symlink_metadata().is_ok() {
            location::check_is_ours(folder).doing(|| format!("use {}", folder.display()))?;
        }
        let mut slots = Vec::new();
        for pools in self.location.all() {
            slots.extend(slots_in(&folder_for(&pools, &self.repository))?);
        }
        Ok(slots)
    }

    fn caches(&self) -> Option<Stored> {
        self.caches.clone().filter(|folder| files::is_folder(folder)).map(measured)
    }

    fn remove(&self, Stored { folder, .. }: &Stored) -> Result<bool> {
        let Some(_lease) = self.locks.try_lock(&slot_lock(folder))? else { return Ok(false) };
        files::remove(folder).doing(|| format!("remove {}", folder.display()))?;
        if let Some(pool) = folder.parent()
            && files::entries(pool).all(|entry| entry.file_name() == history::FOLDER)
        {
            let history = pool.join(history::FOLDER);
            files::remove(&history).doing(|| format!("remove {}", history.display()))?;
        }
        Ok(true)
    }
}

fn slots_in(pool: &Path) -> Result<Vec<Stored>> {
    let entries = match fs::read_dir(pool) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.doing(|| format!("read {}", pool.display()))?,
    };
    let numbered = entries
        .flatten()
        .filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path())));
    let mut slots: Vec<(u32, PathBuf)> = numbered.collect();
    slots.sort();
    let mut slots: Vec<_> = slots.into_iter().map(|(_, folder)| measured(folder)).collect();
    // The history that the slots share goes with the last of them.
    if let Some(last) = slots.last_mut() {
        last.bytes += size(&pool.join(history::FOLDER));
    }
    Ok(slots)
}

fn measured(folder: PathBuf) -> Stored {
    Stored { bytes: size(&folder), folder }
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
