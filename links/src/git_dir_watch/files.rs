//! Watches git's config and hooks as plain files. Running git could run a program that they name.

mod snapshot;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    time::UNIX_EPOCH,
};

use pacts::{
    checkout::GitDirWatch,
    failure::{Doing, Result},
    journal::CastId,
};
use serde::{Deserialize, Serialize};

use self::snapshot::Snapshot;

/// The files of a git folder that name programs, point git elsewhere, or hide files from the guard.
const WATCHED: [&str; 6] =
    ["config", "config.worktree", "commondir", "hooks", "info/attributes", "info/exclude"];

/// A larger file is compared by its size and time only, and cannot be restored.
const MAX_FILE_BYTES: u64 = 1024 * 1024;

pub struct FileWatch {
    root: PathBuf,
    folder: PathBuf,
    latest: Mutex<Option<Snapshot>>,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Entry {
    Folder,
    Link(PathBuf),
    File { mode: u32, content: Vec<u8> },
    Other { bytes: u64, modified: u128 },
}

/// By path from the root. A folder sorts before what it holds.
type Entries = BTreeMap<PathBuf, Entry>;

impl FileWatch {
    /// `folder` must be out of reach of confined programs.
    pub fn new(root: PathBuf, folder: PathBuf) -> Self {
        Self { root, folder, latest: Mutex::default() }
    }

    fn latest(&self) -> MutexGuard<'_, Option<Snapshot>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn path_of(&self, cast: &CastId) -> PathBuf {
        self.folder.join(format!("{cast}.json"))
    }

    fn read(&self) -> io::Result<Entries> {
        let mut entries = Entries::new();
        self.read_git_folder(Path::new(".git"), &mut entries)?;
        Ok(entries)
    }

    fn read_git_folder(&self, git: &Path, entries: &mut Entries) -> io::Result<()> {
        let is_folder = self.add_entry(git, entries)?;
        if !is_folder {
            return Ok(());
        }
        for name in WATCHED {
            self.read_all(&git.join(name), entries)?;
        }
        // A submodule's name may have slashes, so its git folder may lie at any depth.
        let mut to_search = vec![git.join("modules"), git.join("worktrees")];
        while let Some(folder) = to_search.pop() {
            for inner in self.children(&folder) {
                let full = self.root.join(&inner);
                if full.join("HEAD").exists() {
                    self.read_git_folder(&inner, entries)?;
                } else if !full.is_symlink() {
                    to_search.push(inner);
                }
            }
        }
        Ok(())
    }

    fn read_all(&self, path: &Path, entries: &mut Entries) -> io::Result<()> {
        if self.add_entry(path, entries)? {
            let runnable = |path: &PathBuf| path.extension().is_none_or(|kind| kind != "sample");
            for child in self.children(path).filter(runnable) {
                self.read_all(&child, entries)?;
            }
        }
        Ok(())
    }

    fn children(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        let listed = fs::read_dir(self.root.join(path)).into_iter().flatten().flatten();
        listed.map(|child| path.join(child.file_name().to_string_lossy().as_ref()))
    }

    /// Adds the entry, and says whether it is a folder.
    fn add_entry(&self, path: &Path, entries: &mut Entries) -> io::Result<bool> {
        let full = self.root.join(path);
        let Ok(metadata) = full.symlink_metadata() else { return Ok(false) };
        let is_small_file = metadata.is_file() && metadata.len() <= MAX_FILE_BYTES;
        let content = if is_small_file { fs::read(&full).ok() } else { None };
        let entry = match content {
            Some(content) => Entry::File { mode: metadata.permissions().mode(), content },
            None if metadata.is_dir() => Entry::Folder,
            None if metadata.is_symlink() => Entry::Link(fs::read_link(&full)?),
            None => {
                let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
                Entry::Other { bytes: metadata.len(), modified: modified.as_nanos() }
            }
        };
        entries.insert(path.to_owned(), entry);
        Ok(metadata.is_dir())
    }

    fn restore(&self, before: &Entries) -> io::Result<Vec<String>> {
        let now = self.read()?;
        // If there was no repository before the call, the user had nothing there to protect.
        if before.is_empty() || *before == now {
            return Ok(Vec::new());
        }
        let stamp = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        let mut messages = Vec::new();
        let paths: BTreeSet<_> = before.keys().chain(now.keys()).collect();
        for path in paths {
            let old = before.get(path);
            let full = self.root.join(path);
            let mut current = Entries::new();
            self.add_entry(path, &mut current)?;
            if is_harmless(path, old, current.get(path)) {
                continue;
            }
            let mut message =
                format!("{} was changed during the call, and is put back", path.display());
            if current.contains_key(path) {
                // In the same folder, since a rename cannot cross disks. Git runs no `.sample`.
                let aside = full.with_added_extension(format!("set-aside-{stamp}.sample"));
                fs::rename(&full, &aside)?;
                message += &format!("; the change is kept as {}", aside.display());
            }
            match old {
                Some(Entry::Folder) => fs::create_dir(&full)?,
                Some(Entry::Link(target)) => symlink(target, &full)?,
                Some(Entry::File { mode, content }) => {
                    fs::write(&full, content)?;
                    fs::set_permissions(&full, fs::Permissions::from_mode(*mode))?;
                }
                Some(Entry::Other { .. }) | None => {}
            }
            messages.push(message);
        }
        Ok(messages)
    }
}

/// Whether the user's own work in the checkout makes such a change: tracking a branch, or adding
/// or removing a worktree.
fn is_harmless(path: &Path, old: Option<&Entry>, new: Option<&Entry>) -> bool {
    match (old, new) {
        _ if old == new => true,
        (None, Some(Entry::Folder)) => true,
        (Some(_), None) => path.starts_with(".git/worktrees"),
        (None, Some(Entry::File { content, .. })) => {
            path.ends_with("commondir")
                && path.starts_with(".git/worktrees")
                && content == b"../..\n"
        }
        (Some(Entry::File { content: old, .. }), Some(Entry::File { content: new, .. })) => {
            path.ends_with("config") && without_tracking(old) == without_tracking(new)
        }
        _ => false,
    }
}

fn without_tracking(config: &[u8]) -> Vec<String> {
    let is_name = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
    let mut in_branch = false;
    let config = String::from_utf8_lossy(config);
    let kept = config.lines().filter(|line| {
        let line = line.trim();
        if line.contains('[') {
            let name = line.strip_prefix("[branch \"").and_then(|rest| rest.strip_suffix("\"]"));
            in_branch = name.is_some_and(|name| !name.contains(['"', '\\']));
            return !in_branch;
        }
        !(in_branch
            && line.split_once(" = ").is_some_and(|(key, value)| {
                is_name(key) && is_name(value) && (value == "." || !value.starts_with(['/', '.']))
            }))
    });
    kept.map(str::to_owned).collect()
}

impl GitDirWatch for FileWatch {
    fn snapshot(&self, cast: &CastId) -> Result<()> {
        let entries = self.read().doing(|| format!("read {}/.git", self.root.display()))?;
        if entries.is_empty() {
            return Ok(());
        }
        let path = self.path_of(cast);
        let mut latest = self.latest();
        let saved = match latest.take() {
            Some(snapshot) if snapshot.path == path && snapshot.entries == entries => {
                snapshot.reactivate()
            }
            outdated => {
                // Dropping an inactive snapshot removes its file, so that must come first.
                drop(outdated);
                Snapshot::write(path.clone(), entries)
            }
        };
        *latest = Some(saved.doing(|| format!("write {}", path.display()))?);
        Ok(())
    }

    fn revert_changes(&self, cast: &CastId) -> Result<Vec<String>> {
        let path = self.path_of(cast);
        let messages = match self.latest().as_ref().filter(|snapshot| snapshot.path == path) {
            Some(snapshot) if snapshot.is_active => self.restore(&snapshot.entries),
            _ => self.restore(&Snapshot::read(&path)),
        };
        messages.doing(|| format!("put back git's config and hooks in {}", self.root.display()))
    }

    fn release(&self, cast: &CastId) {
        let path = self.path_of(cast);
        let mut latest = self.latest();
        if let Some(snapshot) = latest.as_mut()
            && snapshot.path == path
            && snapshot.deactivate().is_ok()
        {
            return;
        }
        latest.take_if(|snapshot| snapshot.path == path);
        let _ = fs::remove_file(path);
    }
}
