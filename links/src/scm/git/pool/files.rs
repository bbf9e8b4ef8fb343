//! File operations in a folder whose contents somebody else has chosen. They follow no link.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Component, Path, PathBuf},
};

use crate::remove;

/// Whether a relative path stays under the folder that it is joined to.
pub fn is_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

pub fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|entry| entry.is_dir())
}

/// The entries of `folder` that can be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Removes each path by first renaming it to `spare`. If the process ends meanwhile, no half of a
/// folder stays in its place, where it could pass for a whole one.
pub fn remove_atomically(paths: &[PathBuf], spare: &Path) -> io::Result<()> {
    remove(spare)?;
    for path in paths {
        match fs::rename(path, spare) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            renamed => renamed?,
        }
        remove(spare)?;
    }
    Ok(())
}

/// Like [`copy`], but builds a folder at `spare` and then renames it, for the same reason.
pub fn copy_atomically(from: &Path, to: &Path, spare: &Path) -> io::Result<()> {
    if !is_folder(from) {
        return copy(from, to);
    }
    copy(from, spare)?;
    remove(to)?;
    fs::rename(spare, to)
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

/// Puts a copy of a file, link or folder in place of `to`.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    remove(to)?;
    let Ok(kind) = from.symlink_metadata().map(|entry| entry.file_type()) else { return Ok(()) };
    if kind.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if kind.is_file() {
        fs::copy(from, to)?;
    } else if kind.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name))?;
        }
    }
    Ok(())
}
