//! Locks that the kernel holds on files, so that a killed cast's locks free themselves.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::Duration,
};

use async_trait::async_trait;
use pacts::{
    failure::{Doing, Result},
    lock::{Held, Locks},
    text::digest,
};

const POLL: Duration = Duration::from_millis(25);

pub struct FileLocks {
    pub folder: PathBuf,
}

struct Lock {
    path: PathBuf,
    _file: File,
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl FileLocks {
    fn take(&self, name: &str) -> io::Result<Option<Lock>> {
        crate::private_folder(&self.folder)?;
        let path = self.folder.join(digest([name]));
        loop {
            let file = File::create(&path)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(None),
                locked => locked?,
            }
            // The last holder may have removed this file between our opening and our locking it.
            if file.metadata()?.nlink() > 0 {
                return Ok(Some(Lock { path, _file: file }));
            }
        }
    }
}

#[async_trait]
impl Locks for FileLocks {
    fn try_lock(&self, name: &str) -> Result<Option<Held>> {
        let lock = self.take(name).doing(|| format!("take a lock in {}", self.folder.display()))?;
        Ok(lock.map(|lock| Box::new(lock) as Held))
    }

    async fn lock(&self, name: &str) -> Result<Held> {
        loop {
            if let Some(held) = self.try_lock(name)? {
                return Ok(held);
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_one_holder_at_a_time_and_leaves_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let locks = FileLocks { folder: folder.path().into() };
        let held = locks.try_lock("a/b").unwrap();
        assert!(held.is_some());
        assert!(locks.try_lock("a/b").unwrap().is_none());
        assert!(locks.try_lock("a/c").unwrap().is_some());
        drop(held);
        assert!(locks.try_lock("a/b").unwrap().is_some());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
