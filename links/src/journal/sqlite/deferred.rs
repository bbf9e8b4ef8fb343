//! Writes that a process could not commit before it ended, because the journal was locked.
//!
//! They wait in a file beside the journal. Whoever next gets the lock applies them first.

use std::{
    fs,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use pacts::failure::{Doing, Result};
use rusqlite::{Connection, Transaction, TransactionBehavior::Immediate};

use super::write::Write;

const FOLDER: &str = "deferred";
const EXTENSION: &str = "json";

/// Moves `buffer` to a new file.
pub(super) fn save(journal_folder: &Path, buffer: &mut Vec<Write>) -> Result<()> {
    if buffer.is_empty() {
        return Ok(());
    }
    let folder = journal_folder.join(FOLDER);
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let file = folder.join(format!("{now:020}-{}.{EXTENSION}", std::process::id()));
    let saving = || format!("write {}", file.display());
    crate::private_folder(&folder).doing(saving)?;
    crate::write_whole(&file, &serde_json::to_vec(buffer)?, 0o600).doing(saving)?;
    buffer.clear();
    Ok(())
}

/// Oldest first.
pub(super) fn files(journal_folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(journal_folder.join(FOLDER)) else { return Vec::new() };
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == EXTENSION));
    files.sort();
    files
}

/// Commits the writes in `file`, and removes it.
pub(super) fn apply(db: &Connection, file: &Path) -> rusqlite::Result<()> {
    // Another process may just have applied the file.
    let Ok(content) = fs::read(file) else { return Ok(()) };
    let Ok(writes) = pacts::json::from_text::<Vec<Write>>(&content) else {
        // A damaged file must block no cast. The cast that wrote it reads as killed.
        let _ = fs::rename(file, file.with_extension("damaged"));
        return Ok(());
    };
    let transaction = Transaction::new_unchecked(db, Immediate)?;
    // The name is committed with the writes, so a file that outlives a crash is not applied twice.
    db.execute_batch("CREATE TABLE IF NOT EXISTS applied_files (name TEXT PRIMARY KEY)")?;
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    if db.execute("INSERT OR IGNORE INTO applied_files VALUES (?)", [name])? == 1 {
        for write in &writes {
            write.apply(db)?;
        }
    }
    transaction.commit()?;
    let _ = fs::remove_file(file);
    Ok(())
}
