//! A skill: a Markdown file that replaces the built-in instructions of a prompt.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pacts::{failure::Result, heal::Skill};

use super::{
    document::{Entry, Owner},
    draft::Draft,
};

const MAX_BYTES: u64 = 256 * 1024;

/// Where skills are installed, under the home folder.
const INSTALLED: [&str; 2] = [".claude/skills", ".claude/plugins"];

pub(super) fn read(draft: &Draft, entry: &Entry) -> Result<Skill> {
    let Some(named) = entry.optional_text()? else { return Ok(None) };
    let path = match (Path::new(&named).strip_prefix("~"), &draft.home) {
        (Ok(below), Some(home)) => home.join(below),
        _ => draft.project.root.join(&named),
    };
    Ok(Some(text_at(&path, draft, entry.owner()).map_err(|why| {
        entry
            .refuse(format!("names {named}, which cannot be used: {why}"))
            .hint("correct the path, or remove the key to use the built-in method")
    })))
}

fn text_at(path: &Path, draft: &Draft, owner: Owner) -> Result<String, String> {
    let real = path.canonicalize().map_err(|error| error.to_string())?;
    if owner == Owner::Repository && !repository_may_name(path, &real, draft) {
        return Err("a repository may name only Markdown of its own or of your skills".into());
    }
    if !real.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_BYTES) {
        return Err(format!("it is not a file of at most {} KiB", MAX_BYTES / 1024));
    }
    let text = fs::read_to_string(real).map_err(|error| error.to_string())?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if text.trim().is_empty() { Err("it is empty".into()) } else { Ok(text) }
}

/// The text goes into a prompt whose answer is posted, so any other file could leak that way.
fn repository_may_name(path: &Path, real: &Path, draft: &Draft) -> bool {
    let installed: Vec<PathBuf> =
        draft.home.iter().flat_map(|home| INSTALLED.map(|folder| home.join(folder))).collect();
    // Links among the installed skills are the user's own, and may lead anywhere.
    let is_installed = installed.iter().any(|folder| path.starts_with(folder))
        && path.components().all(|part| part.as_os_str() != "..");
    let is_markdown = real.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"));
    is_markdown && (is_installed || real.starts_with(&draft.project.root))
}
