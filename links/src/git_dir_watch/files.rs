//! Watches git's config and hooks as plain files. Asking git would run what is being looked for.

mod note;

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

use self::note::Note;

/// In a git folder: what names programs, points git elsewhere, or hides files from the guard.
const WATCHED: [&str; 6] =
    ["config", "config.worktree", "commondir", "hooks", "info/attributes", "info/exclude"];

/// Larger hooks are programs; they are known by their size and time, and cannot be put back.
const LARGEST: u64 = 1024 * 1024;

pub struct FileWatch {
    root: PathBuf,
    folder: PathBuf,
    latest: Mutex<Option<Note>>,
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

    fn latest(&self) -> MutexGuard<'_, Option<Note>> {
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
        if self.entry(git, entries)? {
            for name in WATCHED {
                self.read_all(&git.join(name), entries)?;
            }
            // A submodule's name may have slashes, so its git folder may lie at any depth.
            let mut holders = vec![git.join("modules"), git.join("worktrees")];
            while let Some(holder) = holders.pop() {
                for inner in self.children(&holder) {
                    match self.root.join(&inner).join("HEAD").exists() {
                        true => self.read_git_folder(&inner, entries)?,
                        false if !self.root.join(&inner).is_symlink() => holders.push(inner),
                        false => {}
                    }
                }
            }
        }
        Ok(())
    }

    fn read_all(&self, path: &Path, entries: &mut Entries) -> io::Result<()> {
        if self.entry(path, entries)? {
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
    fn entry(&self, path: &Path, entries: &mut Entries) -> io::Result<bool> {
        let full = self.root.join(path);
        let Ok(about) = full.symlink_metadata() else { return Ok(false) };
        let content = (about.is_file() && about.len() <= LARGEST).then(|| fs::read(&full).ok());
        let entry = match content.flatten() {
            Some(content) => Entry::File { mode: about.permissions().mode(), content },
            None if about.is_dir() => Entry::Folder,
            None if about.is_symlink() => Entry::Link(fs::read_link(&full)?),
            None => {
                let modified = about.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
                Entry::Other { bytes: about.len(), modified: modified.as_nanos() }
            }
        };
        entries.insert(path.to_owned(), entry);
        Ok(about.is_dir())
    }

    fn put_back(&self, before: &Entries) -> io::Result<Vec<String>> {
        let now = self.read()?;
        // A repository that was made meanwhile is not the user's to be harmed.
        if before.is_empty() || *before == now {
            return Ok(Vec::new());
        }
        let stamp = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        let mut done = Vec::new();
        let paths: BTreeSet<_> = before.keys().chain(now.keys()).collect();
        for path in paths {
            let (old, full) = (before.get(path), self.root.join(path));
            let mut current = Entries::new();
            self.entry(path, &mut current)?;
            if is_harmless(path, old, current.get(path)) {
                continue;
            }
            let mut said =
                format!("{} was changed during the call, and is put back", path.display());
            if current.contains_key(path) {
                // Beside it, since a rename cannot leave the disk. Git runs nothing by this name.
                let aside = full.with_added_extension(format!("set-aside-{stamp}.sample"));
                fs::rename(&full, &aside)?;
                said += &format!("; the change is kept as {}", aside.display());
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
            done.push(said);
        }
        Ok(done)
    }
}

/// What the user's own work in the checkout does meanwhile: tracking a branch, or adding or
/// removing a worktree.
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
        let (path, mut latest) = (self.path_of(cast), self.latest());
        let reused = latest.take().filter(|note| note.path == path && note.entries == entries);
        let posted = reused.map_or_else(|| Note::write(path.clone(), entries), Note::restored);
        *latest = Some(posted.doing(|| format!("write {}", path.display()))?);
        Ok(())
    }

    fn revert_changes(&self, cast: &CastId) -> Result<Vec<String>> {
        let path = self.path_of(cast);
        let done = match self.latest().as_ref().filter(|note| note.path == path) {
            Some(note) if note.stands => self.put_back(&note.entries),
            _ => self.put_back(&Note::read(&path)),
        };
        done.doing(|| format!("put back git's config and hooks in {}", self.root.display()))
    }

    fn release(&self, cast: &CastId) {
        let path = self.path_of(cast);
        let mut latest = self.latest();
        if latest.as_mut().filter(|note| note.path == path).is_none_or(|note| note.void().is_err())
        {
            latest.take_if(|note| note.path == path);
            let _ = fs::remove_file(path);
        }
    }
}
