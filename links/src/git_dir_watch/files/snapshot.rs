//! The watched files as they were before a call, saved so that they outlast a crash.
//!
//! Most calls find the same files as the last call. So the saved file is reused, and its first byte
//! says whether the snapshot is active.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use super::Entries;

pub(super) struct Snapshot {
    pub path: PathBuf,
    pub entries: Entries,
    pub is_active: bool,
    file: File,
}

impl Snapshot {
    pub fn write(path: PathBuf, entries: Entries) -> io::Result<Self> {
        let mut file = crate::private_file(&path)?;
        file.write_all(&serde_json::to_vec(&entries)?)?;
        Ok(Self { path, entries, is_active: true, file })
    }

    /// Empty if the file is inactive or half written. No program was running in either case.
    pub fn read(path: &Path) -> Entries {
        serde_json::from_slice(&fs::read(path).unwrap_or_default()).unwrap_or_default()
    }

    pub fn deactivate(&mut self) -> io::Result<()> {
        self.file.write_all_at(b"-", 0)?;
        self.is_active = false;
        Ok(())
    }

    pub fn reactivate(mut self) -> io::Result<Self> {
        self.is_active = true;
        self.file.write_all_at(b"{", 0)?;
        Ok(self)
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        if !self.is_active {
            let _ = fs::remove_file(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::Entry, *};

    #[test]
    fn only_an_active_snapshot_is_read_back_or_left_on_disk() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("snapshot");
        let mut snapshot =
            Snapshot::write(path.clone(), [(".git".into(), Entry::Folder)].into()).unwrap();
        snapshot.deactivate().unwrap();
        assert_eq!(Snapshot::read(&path).len(), 0);

        drop(snapshot.reactivate().unwrap());
        assert_eq!(Snapshot::read(&path).len(), 1);

        Snapshot::write(path.clone(), Entries::new()).unwrap().deactivate().unwrap();
        assert!(!path.exists());
    }
}
