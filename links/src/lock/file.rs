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

const POLL_INTERVAL: Duration = Duration::from_millis(25);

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
                Err(TryLockError::WouldBlock) if has_holder(&file)? => return Ok(None),
                // Another cast holds a shared lock for a moment, in `is_held`.
                Err(TryLockError::WouldBlock) => continue,
                locked => locked?,
            }
            // The last holder may have removed this file between our opening and our locking it.
            if file.metadata()?.nlink() > 0 {
                return Ok(Some(Lock { path, _file: file }));
            }
        }
    }
}

/// A holder's lock is exclusive, and a check for a holder takes a shared lock.
fn has_holder(file: &File) -> io::Result<bool> {
    match file.try_lock_shared() {
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
        Ok(()) => Ok(false),
    }
}

#[async_trait]
impl Locks for FileLocks {
    fn is_held(&self, name: &str) -> Result<bool> {
        match File::open(self.folder.join(digest([name]))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            file => file.and_then(|file| has_holder(&file)),
        }
        .doing(|| format!("read a lock in {}", self.folder.display()))
    }

    fn try_lock(&self, name: &str) -> Result<Option<Held>> {
        let lock = self.take(name).doing(|| format!("take a lock in {}", self.folder.display()))?;
        Ok(lock.map(|lock| Box::new(lock) as Held))
    }

    async fn lock(&self, name: &str) -> Result<Held> {
        loop {
            if let Some(held) = self.try_lock(name)? {
                return Ok(held);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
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

    #[test]
    fn a_check_for_a_holder_does_not_count_as_one() {
        let folder = tempfile::tempdir().unwrap();
        let locks = FileLocks { folder: folder.path().into() };
        let looking = File::create(folder.path().join(digest(["a"]))).unwrap();
        looking.lock_shared().unwrap();
        assert!(!locks.is_held("a").unwrap());
        std::thread::scope(|scope| {
            let taking = scope.spawn(|| locks.try_lock("a").unwrap());
            std::thread::sleep(POLL_INTERVAL);
            drop(looking);
            let held = taking.join().unwrap();
            assert!(held.is_some() && locks.is_held("a").unwrap());
        });
    }
}
