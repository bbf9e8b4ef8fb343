//! Opening the file: privately, at a format that this release knows.

use std::{
    fs::{self, File},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use pacts::failure::{Doing, Failure, Result};
use rusqlite::{Connection, config::DbConfig};

use super::JournalError;

/// Kept in SQLite's `user_version`. Raising it needs a migration from every released format.
const FORMAT: u32 = 1;

/// A writer never holds a reader up. A read waits only while another process creates the file, or
/// recovers it after a crash.
const READ_TIMEOUT: Duration = Duration::from_secs(2);

/// Runs `write` so that it fails at once if another connection holds the write lock.
pub(super) fn without_waiting<T>(
    db: &Connection,
    write: impl FnOnce() -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    db.busy_timeout(Duration::ZERO)?;
    let result = write();
    db.busy_timeout(READ_TIMEOUT)?;
    result
}

pub(super) fn open(path: &Path) -> Result<Connection, JournalError> {
    let folder = path.parent().unwrap_or(path);
    let creating = || format!("create the journal in {}", folder.display());
    crate::private_folder(folder).doing(creating)?;
    // SQLite gives its other files this one's mode. An existing file is left unopened, since
    // closing it would drop this process's locks on it.
    if !path.exists() {
        File::options().create(true).append(true).mode(0o600).open(path).doing(creating)?;
    }

    let db = Connection::open(path)?;
    db.busy_timeout(READ_TIMEOUT)?;
    // A checkpoint at every exit would cost a short cast more than all else that it does.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4000000")?;

    if format(&db)? == 0 {
        // Switching to WAL does not wait for a busy file, so first casts take turns.
        let turn = File::open(folder).doing(creating)?;
        turn.lock().doing(creating)?;
        if format(&db)? == 0 {
            let schema = include_str!("schema.sql");
            // Most commits are a row or two, and each page that they touch is written whole.
            db.execute_batch("PRAGMA page_size = 1024; PRAGMA journal_mode = WAL")?;
            db.execute_batch(&format!("BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT"))?;
        }
    }
    match format(&db)? {
        FORMAT => Ok(db),
        newer => Err(Failure::setup(format!(
            "the journal {} has format {newer}, and this release knows only {FORMAT}",
            path.display()
        ))
        .hint("upgrade rituals, or set XDG_STATE_HOME to another folder")
        .into()),
    }
}

fn format(db: &Connection) -> rusqlite::Result<u32> {
    db.query_row("PRAGMA user_version", [], |row| row.get(0))
}

pub(super) fn set_aside(path: &Path) -> Result<PathBuf> {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    let aside = path.with_extension(format!("damaged-{now}"));
    for side in ["-wal", "-shm"] {
        let named = |path: &Path| format!("{}{side}", path.display());
        // They are there only sometimes.
        let _ = fs::rename(named(path), named(&aside));
    }
    fs::rename(path, &aside)
        .doing(|| format!("set the damaged journal {} aside", path.display()))?;
    Ok(aside)
}
