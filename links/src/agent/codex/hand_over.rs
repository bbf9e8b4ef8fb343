//! Copies a conversation to the user's own Codex folder, the only place where their Codex finds it.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::Path,
};

use serde_json::Value;

use super::super::account::find_file;

/// A conversation's file is stored by year, month and day.
const FOLDER_DEPTH: u32 = 3;
/// An agent can write to these files, so the chain of forks could be a circle.
const LONGEST_CHAIN: u32 = 100;

/// Copies the conversation `id` and those that it was forked from, which hold its earlier turns.
/// A file that the user has already is left alone. Gives false if a part is missing.
pub(super) fn copy_conversation(id: &str, ours: &Path, theirs: &Path) -> io::Result<bool> {
    let mut id = id.to_owned();
    for _ in 0..LONGEST_CHAIN {
        let ending = format!("-{id}.jsonl");
        let Some(relative) = find_file(ours, FOLDER_DEPTH, &ending) else { return Ok(false) };
        let original = ours.join(&relative);
        let copy = theirs.join(&relative);
        if !copy.exists() {
            crate::private_folder(copy.parent().unwrap_or(theirs))?;
            crate::write_whole(&copy, &fs::read(&original)?, 0o600)?;
        }
        match earlier_part(&original)? {
            Some(earlier) => id = earlier,
            None => return Ok(true),
        }
    }
    Ok(false)
}

/// The id of the conversation whose file holds the turns before those in `file`.
fn earlier_part(file: &Path) -> io::Result<Option<String>> {
    let mut first_line = String::new();
    BufReader::new(File::open(file)?).read_line(&mut first_line)?;
    let header: Value = serde_json::from_str(&first_line)?;
    Ok(header["payload"]["history_base"]["thread_id"].as_str().map(str::to_owned))
}
