//! What agents have in common on the user's machine: their installations, variables and logins.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use pacts::text::digest;
use serde_json::{Map, Value};

/// Our folders for an agent. Each folder of the user's has its own, since it may be another account's.
pub(super) struct OurFolders {
    /// For the conversations of casts, and the folders of running calls.
    pub cache: PathBuf,
    /// For the login that `rituals login` makes.
    pub login: PathBuf,
}

impl OurFolders {
    pub fn of(env: &BTreeMap<String, String>, agent: &str, users_folder: &Path) -> Option<Self> {
        let base = |variable, under_home| {
            path_in(env, variable).or_else(|| Some(path_in(env, "HOME")?.join(under_home)))
        };
        let name =
            format!("{agent}-{}", &digest([users_folder.as_os_str().as_encoded_bytes()])[..8]);
        Some(Self {
            cache: base("XDG_CACHE_HOME", ".cache")?.join("rituals/agents").join(&name),
            login: base("XDG_STATE_HOME", ".local/state")?.join("rituals/logins").join(&name),
        })
    }
}

/// Removes all from `folder` but the plain files `kept`. An agent can write there, and its sign-in
/// runs outside the sandbox, so it must find no settings.
pub(super) fn clear_for_sign_in(folder: &Path, kept: &[&str]) -> io::Result<()> {
    if folder.is_symlink() {
        crate::remove(folder)?;
    }
    crate::private_folder(folder)?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_type()?.is_file() || !kept.iter().any(|name| entry.file_name() == *name) {
            crate::remove(&entry.path())?;
        }
    }
    Ok(())
}

pub(super) fn path_in(env: &BTreeMap<String, String>, variable: &str) -> Option<PathBuf> {
    env.get(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// Whether the agent needs this variable to reach its model.
pub(super) fn is_agent_variable(prefixes: &[&str], name: &str) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// The values that are paths of files, such as a certificate or a key.
pub(super) fn named_files<'a>(
    values: impl Iterator<Item = &'a String>,
) -> impl Iterator<Item = PathBuf> {
    values.map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file())
}

/// A file of the casts' login. An agent can replace it with a link, which is not followed.
pub(super) fn read_login(file: &Path) -> Option<Map<String, Value>> {
    if file.is_symlink() {
        return None;
    }
    read_json(file)
}

pub(super) fn read_json(file: &Path) -> Option<Map<String, Value>> {
    if !file.is_file() {
        return None;
    }
    let text = fs::read_to_string(file).ok()?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()
}

pub(super) fn write_json(file: &Path, json: &Map<String, Value>) -> io::Result<()> {
    crate::write_whole(file, &serde_json::to_vec(json)?, 0o600)
}

/// What a program needs to read of itself: its npm packages, or else the file alone.
pub(super) fn installation(program: &Path) -> Option<PathBuf> {
    let program = program.canonicalize().ok()?;
    let packages = program.ancestors().filter(|it| it.ends_with("node_modules")).last();
    Some(packages.unwrap_or(&program).to_owned())
}

/// The path, from `folder`, of a file whose name has this ending and that is `depth` folders down.
/// An agent can write there, so no link is followed.
pub(super) fn find_file(folder: &Path, depth: u32, ending: &str) -> Option<PathBuf> {
    if folder.is_symlink() {
        return None;
    }
    for entry in fs::read_dir(folder).ok()?.flatten() {
        let name = PathBuf::from(entry.file_name());
        if depth > 0 {
            if let Some(found) = find_file(&entry.path(), depth - 1, ending) {
                return Some(name.join(found));
            }
        } else if name.to_string_lossy().ends_with(ending)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
        {
            return Some(name);
        }
    }
    None
}

/// Copies the file `relative` from one folder to another, unless that has it already.
pub(super) fn copy_if_absent(relative: &Path, from: &Path, to: &Path) -> io::Result<()> {
    let copy = to.join(relative);
    if copy.exists() {
        return Ok(());
    }
    crate::private_folder(copy.parent().unwrap_or(to))?;
    crate::write_whole(&copy, &fs::read(from.join(relative))?, 0o600)
}
