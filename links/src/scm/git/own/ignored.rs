//! Copies of the checkout's ignored files, such as `.env`, which are in no snapshot.
//!
//! They are kept outside the repository, since they often hold secrets. A copy is locked while its
//! call runs, so one that a killed cast has left is compared by the next.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};

use pacts::{checkout::LostFiles, lock::Held};

use super::super::{files_under, invoke::raw_fields};

const PENDING: &str = "ignored-";
const KEPT: &str = "lost-";
const FILES: &str = "files";
/// The paths that were too large to copy, each ended by a NUL.
const NOT_COPIED: &str = "not-copied";

const MOST_BYTES_OF_A_FILE: u64 = 16 << 20;
const MOST_BYTES: u64 = 64 << 20;
const MOST_FILES_IN_A_FOLDER: usize = 200;
const KEPT_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Builds and tests write these again. Each is the name of a folder or a file, or `*` and an ending.
const MADE_BY_TOOLS: &str = "target node_modules build dist out obj _build .build .venv venv .tox \
    .nox .gradle .next .nuxt .turbo .cache .parcel-cache __pycache__ coverage htmlcov .coverage \
    coverage.xml lcov.info .eslintcache .DS_Store *_cache *.egg-info *.pyc *.o *.a *.so *.d *.class \
    *.log *.tsbuildinfo *.profraw";

fn is_made_by_tools(path: &Path) -> bool {
    path.iter().map(OsStr::to_string_lossy).any(|name| {
        MADE_BY_TOOLS.split_whitespace().any(|pattern| match pattern.strip_prefix('*') {
            Some(ending) => name.ends_with(ending),
            None => name == pattern,
        })
    })
}

/// Copies what `listed` names under `root` into a new folder in `store`.
pub fn save(root: &Path, store: &Path, listed: &[u8]) -> io::Result<Held> {
    let mut paths: Vec<_> = raw_fields(listed).map(|it| Path::new(OsStr::from_bytes(it))).collect();
    paths.retain(|path| !is_made_by_tools(path));
    if paths.is_empty() {
        return Ok(Box::new(()));
    }
    // The files come before the folders, and so have first claim on the space.
    paths.sort_by_key(|path| path.as_os_str().as_bytes().ends_with(b"/"));

    let draft = tempfile::tempdir_in(store)?;
    let lock = File::open(draft.path())?;
    lock.lock()?;
    fs::create_dir(draft.path().join(FILES))?;
    let mut not_copied = Vec::new();
    let mut space = MOST_BYTES;
    for path in paths {
        let Some(files) = files_under(&root.join(path), MOST_FILES_IN_A_FOLDER) else {
            not_copied.push(path.to_owned());
            continue;
        };
        for file in files {
            let (Ok(relative), Ok(state)) = (file.strip_prefix(root), file.symlink_metadata())
            else {
                continue;
            };
            if !state.is_file() || is_made_by_tools(relative) {
                continue;
            }
            let copy = draft.path().join(FILES).join(relative);
            fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
            if state.len() <= MOST_BYTES_OF_A_FILE.min(space) && fs::copy(&file, &copy).is_ok() {
                space -= state.len();
            } else {
                crate::remove(&copy)?;
                not_copied.push(relative.to_owned());
            }
        }
    }
    let names = not_copied.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]);
    fs::write(draft.path().join(NOT_COPIED), names.collect::<Vec<_>>().concat())?;
    fs::rename(draft.path(), store.join(format!("{PENDING}{}", uuid::Uuid::new_v4().simple())))?;
    Ok(Box::new(UnlockOnDrop(lock)))
}

/// Closing is not enough, since a program that is being started may hold the descriptor too.
struct UnlockOnDrop(File);

impl Drop for UnlockOnDrop {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Compares each copy whose call has ended with `root`, and keeps only what is lost.
pub fn find_lost(root: &Path, store: &Path) -> io::Result<Vec<LostFiles>> {
    let mut all = Vec::new();
    for entry in fs::read_dir(store).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let age =
            entry.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if name.starts_with(KEPT) && age.is_some_and(|age| age > KEPT_LIFETIME) {
            crate::remove(&entry.path())?;
        }
        let Some(id) = name.strip_prefix(PENDING) else { continue };
        let Ok(lock) = File::open(entry.path()) else { continue };
        if lock.try_lock().is_ok() {
            all.extend(compare(root, &entry.path(), store.join(format!("{KEPT}{id:.8}")))?);
            crate::remove(&entry.path())?;
        }
    }
    Ok(all)
}

fn compare(root: &Path, pending: &Path, keep_in: PathBuf) -> io::Result<Option<LostFiles>> {
    let copies = pending.join(FILES);
    let mut kept = Vec::new();
    for copy in files_under(&copies, usize::MAX).unwrap_or_default() {
        let Ok(relative) = copy.strip_prefix(&copies) else { continue };
        if still_holds(&root.join(relative), &copy) {
            crate::remove(&copy)?;
        } else {
            kept.push(relative.to_string_lossy().into_owned());
        }
    }
    kept.sort();
    let not_copied = fs::read(pending.join(NOT_COPIED)).unwrap_or_default();
    let mut gone = Vec::new();
    for path in raw_fields(&not_copied).map(OsStr::from_bytes) {
        if !root.join(path).exists() {
            gone.push(path.to_string_lossy().into_owned());
        }
    }
    if kept.is_empty() && gone.is_empty() {
        return Ok(None);
    }
    fs::rename(copies, &keep_in)?;
    Ok(Some(LostFiles { kept, folder: keep_in, gone }))
}

/// Nothing is lost of a file that has only grown.
fn still_holds(file: &Path, copy: &Path) -> bool {
    let read_start = |length: usize| {
        let mut start = vec![0; length];
        io::Read::read_exact(&mut File::open(file)?, &mut start).map(|()| start)
    };
    file.is_file()
        && fs::read(copy).is_ok_and(|old| read_start(old.len()).is_ok_and(|it| it == old))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_removed_or_overwritten_is_kept_once_its_call_has_ended() {
        let root = tempfile::tempdir().unwrap();
        let store = tempfile::tempdir().unwrap();
        let root = root.path();
        let store = store.path();
        fs::create_dir(root.join("keys")).unwrap();
        for name in [".env", "keys/one", "keys/two.pyc", "grown", "same"] {
            fs::write(root.join(name), "old").unwrap();
        }
        File::create(root.join("large")).unwrap().set_len(MOST_BYTES).unwrap();
        let call = save(root, store, b".env\0keys/\0grown\0same\0large\0").unwrap();

        fs::write(root.join(".env"), "new").unwrap();
        fs::write(root.join("grown"), "old and new").unwrap();
        fs::remove_dir_all(root.join("keys")).unwrap();
        fs::remove_file(root.join("large")).unwrap();
        assert!(find_lost(root, store).unwrap().is_empty());

        drop(call);
        let lost = find_lost(root, store).unwrap().pop().unwrap();
        assert_eq!(lost.kept, [".env", "keys/one"]);
        assert_eq!(lost.gone, ["large"]);
        assert_eq!(fs::read_to_string(lost.folder.join(".env")).unwrap(), "old");
        assert!(!lost.folder.join("same").exists());
        assert!(find_lost(root, store).unwrap().is_empty());
    }
}
