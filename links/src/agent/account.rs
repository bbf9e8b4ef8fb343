//! What agents have in common on the user's machine: their installations, variables and logins.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use pacts::text::digest;
use serde_json::{Map, Value};

/// The folder that an agent gets in place of `users_folder`. Each of those has its own login.
pub(super) fn our_folder(
    env: &BTreeMap<String, String>,
    agent: &str,
    users_folder: &Path,
) -> Option<PathBuf> {
    let cache =
        path_in(env, "XDG_CACHE_HOME").or_else(|| Some(path_in(env, "HOME")?.join(".cache")))?;
    let name = format!("{agent}-{}", &digest([users_folder.as_os_str().as_encoded_bytes()])[..8]);
    Some(cache.join("rituals/agents").join(name))
}

pub(super) fn path_in(env: &BTreeMap<String, String>, variable: &str) -> Option<PathBuf> {
    env.get(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// Whether the agent needs this variable to reach its model.
pub(super) fn is_agent_variable(prefixes: &[&str], name: &str, value: &str) -> bool {
    let proxy_login = name.to_uppercase().ends_with("_PROXY") && value.contains('@');
    proxy_login || prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// The values that are paths of files, such as a certificate or a key.
pub(super) fn named_files<'a>(
    values: impl Iterator<Item = &'a String>,
) -> impl Iterator<Item = PathBuf> {
    values.map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file())
}

/// Our copy of a login. An agent can replace the copy with a link, which is not followed.
pub(super) fn read_login_copy(file: &Path) -> Option<Map<String, Value>> {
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

/// Whether `file` was written at the same time as `other`, or later.
pub(super) fn is_as_recent(file: &Path, other: &Path) -> io::Result<bool> {
    Ok(file.metadata()?.modified()? >= other.metadata()?.modified()?)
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
