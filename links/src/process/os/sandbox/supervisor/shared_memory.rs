//! Gives confined programs shared memory of their own, and keeps them from everybody else's.
//!
//! `/dev/shm` is closed. What the C library would put there goes to a private folder in it.

use std::{
    collections::HashSet,
    ffi::c_int,
    fs, io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::{
    fs::{Mode, OFlags},
    io::Errno,
};
use tempfile::TempDir;

use super::{
    super::{SandboxInstance, rules::Right},
    Outcome,
    caller::Caller,
};

const SHARED_FOLDER: &str = "/dev/shm";

/// `None` if this machine has no shared memory for the user either.
pub(in super::super) fn private_folder() -> Option<TempDir> {
    let only_the_user = PermissionsExt::from_mode(0o700);
    let mut folder = tempfile::Builder::new();
    folder.prefix("rituals-").permissions(only_the_user).tempdir_in(SHARED_FOLDER).ok()
}

pub(super) struct SharedMemory {
    instance: Arc<SandboxInstance>,
    /// Our links in the shared folder.
    links: HashSet<PathBuf>,
    /// The processes that have asked for a System V segment.
    creators: HashSet<i32>,
}

impl SharedMemory {
    pub(super) fn new(instance: Arc<SandboxInstance>) -> Self {
        Self { instance, links: HashSet::new(), creators: HashSet::new() }
    }

    /// Where a file of the shared folder really is, unless the user has granted that file.
    fn private_path(&self, path: &Path) -> Option<PathBuf> {
        if path.parent()? != Path::new(SHARED_FOLDER) {
            return None;
        }
        let rules = &self.instance.rules;
        if rules.allow(path, Right::Read) {
            return None;
        }
        Some(self.instance.enforcer.shared_memory()?.join(path.file_name()?))
    }

    pub(super) fn open(&mut self, path: &Path, flags: c_int, mode: u32) -> io::Result<Outcome> {
        let Some(private) = self.private_path(path) else { return Ok(Outcome::LetThrough) };
        let asked = OFlags::from_bits_retain(flags as u32);
        let passed = asked & (OFlags::ACCMODE | OFlags::CREATE | OFlags::EXCL | OFlags::TRUNC);
        // The program can put a link or a pipe in the private folder.
        let careful = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = rustix::fs::open(&private, passed | careful, Mode::from_raw_mode(mode))?;
        // Chromium makes a hidden temporary file, and opens it again in a way that we do not see.
        let is_hidden = private.file_name().is_some_and(|it| it.as_encoded_bytes()[0] == b'.');
        if is_hidden && asked.contains(OFlags::EXCL) && symlink(&private, path).is_ok() {
            self.links.insert(path.to_owned());
        }
        Ok(Outcome::File(file, flags))
    }

    /// The C library makes a semaphore under a temporary name, and then links it.
    pub(super) fn link(&self, from: &Path, to: &Path) -> io::Result<Outcome> {
        let Some((from, to)) = self.private_path(from).zip(self.private_path(to)) else {
            return Ok(Outcome::LetThrough);
        };
        fs::hard_link(from, to).map(|()| Outcome::Value(0))
    }

    pub(super) fn unlink(&mut self, path: &Path) -> io::Result<Outcome> {
        let Some(private) = self.private_path(path) else { return Ok(Outcome::LetThrough) };
        if self.links.remove(path) {
            fs::remove_file(path)?;
        }
        fs::remove_file(private).map(|()| Outcome::Value(0))
    }

    pub(super) fn note_creator(&mut self, caller: &Caller) -> io::Result<Outcome> {
        self.creators.insert(caller.status("Tgid")?);
        Ok(Outcome::LetThrough)
    }

    /// The id is in a register, so it cannot change after the check.
    pub(super) fn use_segment(&self, id: c_int) -> io::Result<Outcome> {
        let segments = fs::read_to_string("/proc/sysvipc/shm")?;
        let creator = segments.lines().find_map(|line| {
            let fields: Vec<_> = line.split_ascii_whitespace().collect();
            let &[_key, segment, _mode, _size, creator, ..] = fields.as_slice() else {
                return None;
            };
            if segment.parse() == Ok(id) { creator.parse().ok() } else { None }
        });
        match creator {
            Some(creator) if self.creators.contains(&creator) => Ok(Outcome::LetThrough),
            Some(_) => Err(Errno::ACCESS.into()),
            None => Err(Errno::INVAL.into()),
        }
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        for link in &self.links {
            // A link that stays leads nowhere.
            let _ = fs::remove_file(link);
        }
    }
}
