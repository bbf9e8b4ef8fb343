//! The browsers that the user has installed for Playwright, Cypress and Puppeteer.
//!
//! Each is linked into the caches of confined programs, and is read-only. The folders around them
//! are the caches' own, since the tools write locks there, and may have to add another version.

use std::{
    fs, io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use rustix::{
    fs::{AtFlags, CWD, Mode, OFlags, mkdirat, openat, symlinkat, unlinkat},
    io::Errno,
};

use super::user::User;

/// Each tool's folder among the caches, and how far below it the browsers are.
const FOLDERS: [(&str, usize); 3] = [("ms-playwright", 1), ("Cypress", 2), ("puppeteer", 2)];
const CACHES: [&str; 2] = ["~/.cache", "~/Library/Caches"];

/// A folder that one of these names is used where it is.
const VARIABLES: [&str; 3] =
    ["$PLAYWRIGHT_BROWSERS_PATH", "$CYPRESS_CACHE_FOLDER", "$PUPPETEER_CACHE_DIR"];

/// The folders to open for reading.
pub(super) fn folders(user: &User) -> Vec<PathBuf> {
    let usual =
        user.resolve_all(&CACHES).flat_map(|cache| FOLDERS.map(|(name, _)| cache.join(name)));
    usual.chain(user.resolve_all(&VARIABLES)).collect()
}

/// Links the user's browsers into `cache`, which confined programs can write.
pub(super) fn link_into(cache: &Path, user: &User) {
    for users_cache in user.resolve_all(&CACHES) {
        for (name, depth) in FOLDERS {
            let original = users_cache.join(name);
            if !original.is_dir() {
                continue;
            }
            let linked = open_folder(CWD, cache).and_then(|at| link(&at, cache, &original, depth));
            if let Err(error) = linked {
                tracing::debug!("the browsers in {} are not linked: {error}", original.display());
            }
        }
    }
}

/// Follows no link, since a confined program may have put one there.
fn open_folder(parent: impl std::os::fd::AsFd, name: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(openat(parent, name, flags, Mode::empty())?)
}

/// Mirrors `original` in `parent`, with folders for `depth` levels and links below them.
fn link(parent: &OwnedFd, parent_path: &Path, original: &Path, depth: usize) -> io::Result<()> {
    let name = Path::new(original.file_name().unwrap_or_default());
    let made = if depth == 0 {
        symlinkat(original, parent, name)
    } else {
        mkdirat(parent, name, Mode::RWXU)
    };
    if made != Err(Errno::EXIST) {
        made?;
    }
    if depth == 0 {
        return Ok(());
    }
    let folder = open_folder(parent, name)?;
    let path = parent_path.join(name);
    // A link to a browser that the user has removed would keep the tool from installing it.
    for entry in fs::read_dir(&path)?.flatten() {
        if !entry.path().exists() {
            unlinkat(&folder, entry.file_name(), AtFlags::empty())?;
        }
    }
    for entry in fs::read_dir(original)?.flatten() {
        let is_tools_own = entry.file_name().as_encoded_bytes().starts_with(b".")
            || entry.file_name() == "__dirlock";
        if entry.path().is_dir() && !is_tools_own {
            link(&folder, &path, &entry.path(), depth - 1)?;
        }
    }
    Ok(())
}
