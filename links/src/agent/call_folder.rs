//! The config folder of one call. It is new, so that no call can leave settings for the next, or
//! read another's conversation.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use tempfile::TempDir;

const PREFIX: &str = "call-";

/// It is removed when it is dropped.
pub(super) struct CallFolder {
    folder: TempDir,
    _in_use: File,
}

impl CallFolder {
    /// Also removes the folders in `parent` that killed casts have left.
    pub fn make(parent: &Path) -> io::Result<Self> {
        crate::private_folder(parent)?;
        // Without this lock, another call could remove the new folder before it is locked.
        let parent_lock = File::open(parent)?;
        parent_lock.lock()?;
        for entry in fs::read_dir(parent)?.flatten() {
            let is_unused = || File::open(entry.path()).is_ok_and(|it| it.try_lock().is_ok());
            if entry.file_name().to_string_lossy().starts_with(PREFIX) && is_unused() {
                // If this fails, the next call tries again.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        let in_use = File::open(&folder)?;
        in_use.lock()?;
        Ok(Self { folder, _in_use: in_use })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folder_of_a_killed_call_is_cleared_away() {
        let parent = tempfile::tempdir().unwrap();
        let busy = CallFolder::make(parent.path()).unwrap();
        let left = ["call-killed", "sessions"].map(|name| parent.path().join(name));
        left.iter().for_each(|folder| fs::create_dir(folder).unwrap());
        CallFolder::make(parent.path()).unwrap();
        assert_eq!((busy.path().exists(), left.map(|it| it.exists())), (true, [false, true]));
    }
}
