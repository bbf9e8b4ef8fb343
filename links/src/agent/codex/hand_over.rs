//! Copies a conversation from one folder of sessions to another, such as a call's or the user's.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use serde_json::Value;

use super::super::account::{copy_if_absent, find_file};

/// A conversation's file is stored by year, month and day.
const FOLDER_DEPTH: u32 = 3;
/// An agent can write to these files, so the chain of forks could be a circle.
const LONGEST_CHAIN: u32 = 100;

/// Copies the conversation `id` and those that it was forked from, which hold its earlier turns.
/// A file that is there already is left alone. Gives false if a part is missing.
pub(super) fn copy_conversation(id: &str, from: &Path, to: &Path) -> io::Result<bool> {
    let mut id = id.to_owned();
    for _ in 0..LONGEST_CHAIN {
        let ending = format!("-{id}.jsonl");
        let Some(relative) = find_file(from, FOLDER_DEPTH, &ending) else { return Ok(false) };
        copy_if_absent(&relative, from, to)?;
        match earlier_part(&from.join(relative))? {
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
