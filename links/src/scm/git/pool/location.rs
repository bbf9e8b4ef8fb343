//! Where the pools are. Some servers refuse to send a file whose real path has a dot-folder in it,
//! and some tools skip such files, so the usual cache folder will not always do.

use std::{
    fs, io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use pacts::text::digest;
use rustix::{
    fs::{Access, access},
    process::geteuid,
};

use super::files;
use crate::real;

/// Backup programs skip a folder that has this file.
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n\
                   # Rituals keeps its worktrees here. `rituals clean` removes them.\n";

/// The folder that holds a pool for each repository.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub folder: PathBuf,
    /// Where version 0.1.0 kept the pools.
    pub released: PathBuf,
}

impl Location {
    /// `cache` is our folder among the user's caches.
    pub fn choose(cache: &Path, home: Option<&Path>) -> Self {
        let released = cache.join("pool");
        let under_home = if cfg!(target_os = "macos") {
            "Library/Caches/rituals/pool"
        } else {
            "rituals-worktrees"
        };
        let candidates = [released.clone()].into_iter().chain(home.map(|it| it.join(under_home)));
        let suitable = candidates.map(|folder| real(&folder)).find(|folder| is_suitable(folder));
        // The slots' locks are not shared between homes, so neither is this folder.
        let name =
            format!("rituals-{}-{}", geteuid().as_raw(), digest([cache.as_os_str().as_bytes()]));
        let folder = suitable.unwrap_or_else(|| real(Path::new("/var/tmp")).join(name));
        Self { folder, released }
    }

    /// Every folder that may hold pools, the one in use first.
    pub fn all(&self) -> Vec<PathBuf> {
        if real(&self.released) == self.folder {
            return vec![self.folder.clone()];
        }
        vec![self.folder.clone(), self.released.clone()]
    }

    /// Makes the folder, or checks the one that is there. Only the user can then enter it.
    pub(super) fn create(&self) -> io::Result<()> {
        crate::private_folder(&self.folder)?;
        check_is_ours(&self.folder)?;
        files::set_mode(&self.folder, 0o700)?;
        let tag = self.folder.join("CACHEDIR.TAG");
        if tag.exists() { Ok(()) } else { fs::write(tag, TAG) }
    }
}

/// In a folder that all users share, somebody else may have taken the name first.
pub(super) fn check_is_ours(folder: &Path) -> io::Result<()> {
    let found = folder.symlink_metadata()?;
    if !found.is_dir() || found.uid() != geteuid().as_raw() {
        return Err(io::Error::other("it is a link, or belongs to another user"));
    }
    Ok(())
}

fn is_suitable(folder: &Path) -> bool {
    let has_dot_folder = folder.iter().any(|part| part.as_bytes().starts_with(b"."));
    let existing = folder.ancestors().find(|folder| folder.exists());
    !has_dot_folder && existing.is_some_and(|folder| access(folder, Access::WRITE_OK).is_ok())
}
