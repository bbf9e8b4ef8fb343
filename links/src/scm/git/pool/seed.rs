//! Fills a new slot from a warm one, so that it need not install and compile all over again.
//!
//! A copy that still named its source would have a gate test another worktree's files. So whatever
//! names the source is rewritten, or left for its tool to make again.

use std::{
    ffi::OsStr,
    fs, io,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
    time::Duration,
};

use memchr::memmem;
use tracing::debug;

use super::{
    affinity::LastCheckout,
    caches::{self, Keep},
    files::{self, Modified},
    inventory::{Origin, Record},
    scan::FileState,
    slot::SLOT_VARIABLE,
    worktree::Worktree,
};

/// The managers of these may keep a venv outside the worktree, under a name made of its path.
const PYTHON_LOCKFILES: [&str; 3] = ["poetry.lock", "Pipfile.lock", "pdm.lock"];

/// What build scripts make for the compiler alone. Anything else may be opened by its old path.
const COMPILER_INPUTS: [&str; 6] = ["a", "c", "d", "h", "o", "rmeta"];

/// Python keeps the bytecode of a source with the same size and the same time in whole seconds.
const OUTDATES_BYTECODE: Duration = Duration::from_secs(2);

impl Worktree {
    /// Copies what it can from `source`, in which no program may be running. Says whether anything
    /// was copied. The tracked files are written later, so they are newer than any cache.
    pub fn seed_from(&mut self, source: &Self) -> io::Result<bool> {
        self.empty()?;
        let mut is_seeded = false;
        if source.has_movable_output() {
            match self.copy_prepared(source) {
                Ok(()) => is_seeded = true,
                Err(error) => {
                    debug!("prepare must run again: {error}");
                    self.empty()?;
                }
            }
        }
        is_seeded |= self.copy_cargo_cache(source)?;
        if is_seeded {
            self.inventory.summary.caches_are_trusted = true;
            self.inventory.save(&self.slot)?;
            // Without this record, which is therefore written last, a slot is emptied before use.
            LastCheckout::copy(&source.slot, &self.slot)?;
        }
        Ok(is_seeded)
    }

    /// Whether `prepare` has run, and shows no sign of having done work outside the worktree.
    fn has_movable_output(&self) -> bool {
        let command = self.prepare_command();
        let Some(inputs) = self.inventory.summary.prepared.inputs_of_copy(command) else {
            return false;
        };
        let made: Vec<_> =
            self.inventory.made_by(Origin::Prepare).map(|(path, _)| Path::new(path)).collect();
        let has_venv = made.iter().any(|path| path.ends_with("pyvenv.cfg"));
        let works_elsewhere = |input: &String| {
            let file = self.root.join(input);
            let needs_venv = PYTHON_LOCKFILES.iter().any(|name| file.ends_with(name));
            (needs_venv && !has_venv) || mentions(&file, SLOT_VARIABLE.as_ref())
        };
        !made.is_empty() && !command.contains(SLOT_VARIABLE) && !inputs.iter().any(works_elsewhere)
    }

    fn copy_prepared(&mut self, source: &Self) -> io::Result<()> {
        let mut made: Vec<_> = source.inventory.made_by(Origin::Prepare).collect();
        made.sort_unstable_by_key(|(path, _)| Path::new(*path));
        for (path, recorded) in made {
            let from = source.root.join(path);
            let to = self.root.join(path);
            if !FileState::at(&from)?.is_same_as(recorded) {
                return Err(refusal(&from, "is no longer as prepare made it"));
            }
            let parent = Path::new(path).parent().unwrap_or(Path::new(""));
            if self.inventory.origin_of(parent.as_os_str()).is_none() {
                files::make_folders(&self.root, parent)?;
            }
            if recorded.is_folder() {
                fs::create_dir(&to)?;
                files::set_mode(&to, recorded.mode)?;
            } else if recorded.is_file() {
                self.copy_file(source, &from, &to)?;
            } else {
                let target = fs::read_link(&from)?;
                let inside = target.strip_prefix(&source.slot);
                symlink(inside.map_or(target.clone(), |it| self.slot.join(it)), &to)?;
            }
            let record = Record { origin: Origin::Prepare, state: FileState::at(&to)? };
            self.inventory.records.insert(path.to_owned(), record);
        }
        self.inventory.summary.prepared = source.inventory.summary.prepared.clone();
        self.inventory.summary.included = source.inventory.summary.included.clone();
        self.keep_spares()
    }

    /// Text, such as the first line of a script in a venv, is made to name this slot.
    fn copy_file(&self, source: &Self, from: &Path, to: &Path) -> io::Result<()> {
        // Bytecode names its source, which Python corrects as it loads that.
        let is_bytecode = from.extension().is_some_and(|extension| extension == "pyc");
        let [old, new] = [source, self].map(|worktree| worktree.slot.join(""));
        if is_bytecode || !mentions(from, old.as_os_str()) {
            return files::copy(from, to, Modified::Kept);
        }
        let text = fs::read_to_string(from).ok().filter(|text| !text.contains('\0'));
        let (Some(text), Some(old), Some(new)) = (text, old.to_str(), new.to_str()) else {
            return Err(refusal(from, "names its worktree, and is not text"));
        };
        fs::write(to, text.replace(old, new))?;
        let original = from.metadata()?;
        fs::File::open(to)?.set_modified(original.modified()? + OUTDATES_BYTECODE)?;
        fs::set_permissions(to, original.permissions())
    }

    /// Of the known caches, only Cargo's is made to be moved.
    fn copy_cargo_cache(&self, source: &Self) -> io::Result<bool> {
        let from = source.gates_cache(Path::new(caches::CARGO_TARGET));
        let to = self.root.join(caches::CARGO_TARGET);
        let is_kept = matches!(self.shared.keep, Keep::KnownCaches);
        if !is_kept || !caches::is_cargos(&from) || to.symlink_metadata().is_ok() {
            return Ok(false);
        }
        files::copy(&from, &to, Modified::Kept)?;
        for run in build_script_runs(&to) {
            if depends_on_its_place(&run.join("out"), &source.slot) {
                files::remove(&run)?;
            }
        }
        Ok(true)
    }
}

fn refusal(path: &Path, reason: &str) -> io::Error {
    io::Error::other(format!("{} {reason}", path.display()))
}

/// A file that cannot be read may mention anything.
fn mentions(file: &Path, text: &OsStr) -> bool {
    files::is_file(file)
        && fs::read(file).map_or(true, |bytes| memmem::find(&bytes, text.as_bytes()).is_some())
}

/// The folders under `folder` that hold what one run of a build script made.
fn build_script_runs(folder: &Path) -> Vec<PathBuf> {
    if files::is_file(&folder.join("root-output")) {
        return vec![folder.to_owned()];
    }
    let inner = files::entries(folder).map(|entry| entry.path());
    inner.filter(|path| files::is_folder(path)).flat_map(|path| build_script_runs(&path)).collect()
}

fn depends_on_its_place(output: &Path, slot: &Path) -> bool {
    if files::is_folder(output) {
        return files::entries(output).any(|entry| depends_on_its_place(&entry.path(), slot));
    }
    match output.extension().and_then(OsStr::to_str) {
        Some("rs") => mentions(output, slot.as_os_str()),
        Some(extension) => !COMPILER_INPUTS.contains(&extension),
        None => true,
    }
}
