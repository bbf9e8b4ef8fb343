//! File operations in a folder whose contents somebody else has chosen. They follow no link.

use std::{
    fs, io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Component, Path},
};

/// The time of modification that a copy gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Modified {
    /// Build tools see the copy as changed.
    Now,
    /// A build cache stays valid.
    Kept,
}

/// Whether a relative path stays under the folder that it is joined to.
pub fn is_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

pub fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|entry| entry.is_dir())
}

pub fn is_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|entry| entry.is_file())
}

/// The entries of `folder` that can be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode & 0o7777))
}

/// Removes whatever is there, read-only folders included.
pub fn remove(path: &Path) -> io::Result<()> {
    crate::remove(path).or_else(|_| {
        make_writable(path);
        crate::remove(path)
    })
}

/// An error here shows up in the removal that follows.
fn make_writable(path: &Path) {
    if is_folder(path) {
        let _ = set_mode(path, 0o700);
        for entry in entries(path) {
            make_writable(&entry.path());
        }
    }
}

/// Takes `path` out of the worktree. A folder is first moved into `trash`, so that no half of it
/// stays in its place, and so that one which cannot be removed is in nobody's way.
pub fn discard(path: &Path, trash: &Path) -> io::Result<()> {
    if !is_folder(path) {
        return crate::remove(path);
    }
    fs::create_dir_all(trash)?;
    set_mode(path, 0o700)?;
    fs::rename(path, trash.join(uuid::Uuid::new_v4().to_string()))?;
    if let Err(error) = remove(trash) {
        tracing::debug!("{} cannot be emptied: {error}", trash.display());
    }
    Ok(())
}

/// Makes every part of `relative` a real folder under `root`.
pub fn make_folders(root: &Path, relative: &Path) -> io::Result<()> {
    let mut path = root.to_owned();
    for part in relative.components() {
        path.push(part);
        if !is_folder(&path) {
            remove(&path)?;
            fs::create_dir(&path)?;
        }
    }
    Ok(())
}

/// Empties the place `relative` under `root`, and makes the folders that lead to it.
pub fn make_room(root: &Path, relative: &Path) -> io::Result<()> {
    make_folders(root, relative.parent().unwrap_or(Path::new("")))?;
    remove(&root.join(relative))
}

/// Copies a file, link or folder to `to`, where nothing is yet.
pub fn copy(from: &Path, to: &Path, modified: Modified) -> io::Result<()> {
    let Ok(original) = from.symlink_metadata() else { return Ok(()) };
    if original.is_symlink() {
        return symlink(fs::read_link(from)?, to);
    }
    if original.is_file() {
        fs::copy(from, to)?;
    } else if original.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name), modified)?;
        }
    } else {
        return Ok(());
    }
    let time = match modified {
        Modified::Now => std::time::SystemTime::now(),
        Modified::Kept => original.modified()?,
    };
    fs::File::open(to)?.set_modified(time)
}
