//! The journal in SQLite, with long output in files beside it.

mod deferred;
mod open;
mod prunable;
mod read;
mod write;

use std::{
    fs,
    io::{self, Read, Write as _},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use pacts::{
    budget::{Spend, Usd},
    child::Order,
    clock::Timestamp,
    decide::{Answer, Question},
    failure::{Failure, Result},
    journal::{
        AnsweredQuestion, Asked, CallKey, CallRecord, CastFilter, CastId, CastRecord, Checkpoint,
        Durability, Journal, QuestionId,
    },
    step::Finish,
};
use rusqlite::{
    Connection, ErrorCode, ToSql,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};

use self::write::Write;
use crate::private_file;

/// How long a write waits for another program to unlock the journal.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(1);
const MAX_RETRY_DELAY: Duration = Duration::from_millis(25);

/// How much of the past is kept. Unfinished casts are kept whatever these say.
#[derive(Clone, Copy)]
pub struct Retention {
    pub casts: u32,
    pub bytes: i64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { casts: 200, bytes: 1 << 30 }
    }
}

pub type Notice = Box<dyn Fn(&str) + Send + Sync>;

pub struct Sqlite {
    folder: PathBuf,
    retention: Retention,
    notice: Notice,
    state: Mutex<State>,
    /// Writers that wait for the lock go on in the order in which they came.
    writers: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    /// Opened on first use.
    connection: Option<Connection>,
    buffer: Vec<Write>,
}

impl Sqlite {
    pub fn new(folder: PathBuf, retention: Retention, notice: Notice) -> Self {
        Self { folder, retention, notice, state: Mutex::default(), writers: Default::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn file_in(folder: &Path) -> PathBuf {
        folder.join("journal.sqlite")
    }

    fn remove_output(&self, id: &str) {
        // Most casts have no files.
        let _ = fs::remove_dir_all(self.folder.join("output").join(id));
    }

    fn path(&self) -> PathBuf {
        Self::file_in(&self.folder)
    }

    /// Runs `work` on the open file. A damaged file is set aside, so that it blocks no new cast.
    fn with_connection<T>(
        &self,
        work: impl Fn(&Connection, &mut Vec<Write>) -> Result<T, JournalError>,
    ) -> Result<T, JournalError> {
        let mut state = self.state();
        let State { connection, buffer } = &mut *state;
        let mut attempt = |connection: &mut Option<Connection>| {
            let connection = match connection {
                Some(connection) => connection,
                None => connection.insert(open::open(&self.path())?),
            };
            work(connection, buffer)
        };
        match attempt(connection) {
            Err(JournalError::Sql(error)) if is_damage(&error) => {
                *connection = None;
                let old_file = open::set_aside(&self.path())?;
                (self.notice)(&format!(
                    "the journal was damaged, so a new one is begun; the old one is {}",
                    old_file.display()
                ));
                attempt(connection)
            }
            result => result,
        }
    }

    /// Commits what other processes deferred, and then the buffer. Fails at once on a locked file.
    fn flush(
        &self,
        db: &Connection,
        buffer: &mut Vec<Write>,
        durability: Durability,
    ) -> rusqlite::Result<()> {
        let deferred = deferred::files(&self.folder);
        if deferred.is_empty() && buffer.is_empty() {
            return Ok(());
        }
        open::without_waiting(db, || {
            for file in &deferred {
                deferred::apply(db, file)?;
            }
            write::commit(db, buffer, durability)?;
            buffer.clear();
            Ok(())
        })
    }

    fn query<T>(&self, read: impl Fn(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let result =
            self.with_connection(|db, buffer| match self.flush(db, buffer, Durability::Written) {
                Err(error) if !is_locked(&error) => Err(error.into()),
                _ => Ok(read(db)?),
            });
        result.map_err(|error| error.explain(&self.path()))
    }

    /// Commits the buffer, and then makes a change of its own. Fails at once on a locked file.
    fn try_write<T>(
        &self,
        durability: Durability,
        change: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, JournalError> {
        self.with_connection(|db, buffer| {
            self.flush(db, buffer, durability)?;
            Ok(open::without_waiting(db, || change(db))?)
        })
    }

    /// The same, but it waits for the lock. SQLite's own waiting would block the runtime's thread.
    async fn write<T>(
        &self,
        durability: Durability,
        change: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let began = Instant::now();
        // `lock` may yield even when the mutex is free, and an unhindered write should not.
        let _first_in_line = match self.writers.try_lock() {
            Ok(guard) => guard,
            Err(_) => self.writers.lock().await,
        };
        let mut delay = FIRST_RETRY_DELAY;
        loop {
            match self.try_write(durability, &change) {
                Err(error) if error.is_locked() && began.elapsed() < LOCK_TIMEOUT => {}
                result => return result.map_err(|error| error.explain(&self.path())),
            }
            if delay == FIRST_RETRY_DELAY {
                tracing::debug!("waiting for another program to unlock the journal");
            }
            tokio::time::sleep(delay).await;
            delay = MAX_RETRY_DELAY.min(delay * 2);
        }
    }

    /// Deletes casts and their output. On a locked file it deletes nothing: a later prune will.
    fn delete(&self, delete: impl Fn(&Connection) -> rusqlite::Result<Vec<String>>) -> Result<()> {
        match self.try_write(Durability::Written, delete) {
            Ok(ids) => ids.iter().for_each(|id| self.remove_output(id)),
            Err(error) if error.is_locked() => {}
            Err(error) => return Err(error.explain(&self.path())),
        }
        Ok(())
    }
}

enum JournalError {
    Sql(rusqlite::Error),
    Explained(Failure),
}

impl From<rusqlite::Error> for JournalError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sql(error)
    }
}

impl From<Failure> for JournalError {
    fn from(failure: Failure) -> Self {
        Self::Explained(failure)
    }
}

impl JournalError {
    fn is_locked(&self) -> bool {
        matches!(self, Self::Sql(error) if is_locked(error))
    }

    fn explain(self, path: &Path) -> Failure {
        let error = match self {
            Self::Sql(error) => error,
            Self::Explained(failure) => return failure,
        };
        let message = format!("cannot use the journal {}: {error}", path.display());
        if let rusqlite::Error::FromSqlConversionFailure(..) = error {
            return Failure::setup(message).hint("this cast's record is damaged; cast it afresh");
        }
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                Failure::paused(message).hint("free some disk space")
            }
            Some(ErrorCode::DatabaseBusy) => {
                Failure::paused(message).hint("another program holds it")
            }
            _ => Failure::setup(message).hint("set XDG_STATE_HOME to a folder that you can write"),
        }
    }
}

fn is_locked(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// A column that holds JSON.
struct Json<T>(T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, column: Assign<'_>) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.to_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        pacts::json::from_text(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

#[async_trait]
impl Journal for Sqlite {
    fn new_id(&self) -> CastId {
        CastId::new(&uuid::Uuid::new_v4().simple().to_string()[..8])
    }

    fn begin(&self, order: &Order, at: Timestamp) {
        self.state().buffer.push(Write::Begin(Box::new(order.clone()), at));
    }

    fn checkpoint(&self, cast: &CastId, checkpoint: Checkpoint) {
        self.state().buffer.push(Write::Checkpoint(cast.clone(), checkpoint));
    }

    fn call(&self, cast: &CastId, call: CallRecord) {
        self.state().buffer.push(Write::Call(cast.clone(), Box::new(call)));
    }

    fn discard(&self, cast: &CastId, visit: u32, key: &CallKey) {
        self.state().buffer.push(Write::Discard(cast.clone(), visit, key.clone()));
    }

    fn end(&self, cast: &CastId, at: Timestamp, result: &Result<Finish>) {
        let files = fs::read_dir(self.spill_folder(cast)).into_iter().flatten().flatten();
        let spilled = files.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        let end = Write::End { cast: cast.clone(), at, result: result.clone(), spilled };
        self.state().buffer.push(end);
    }

    async fn commit(&self, durability: Durability) -> Result<()> {
        self.write(durability, |_| Ok(())).await
    }

    fn commit_or_defer(&self) -> Result<()> {
        match self.try_write(Durability::Written, |_| Ok(())) {
            Err(error) if error.is_locked() => {
                deferred::save(&self.folder, &mut self.state().buffer)
            }
            result => result.map_err(|error| error.explain(&self.path())),
        }
    }

    fn cast(&self, id: &CastId) -> Result<Option<CastRecord>> {
        self.query(|db| read::casts(db, "id = ?1", [id.as_str()])?.pop().transpose())
    }

    fn casts(&self, filter: &CastFilter) -> Result<Vec<CastRecord>> {
        let condition = "parent IS NULL AND (?1 IS NULL OR instr(id, ?1) = 1)
            AND (?2 IS NULL OR folder = ?2) AND finished <= NOT ?3
            AND NOT (?4 AND ended IS NOT NULL) ORDER BY rowid DESC LIMIT ?5";
        let CastFilter { id_prefix, root, unfinished, open, limit } = filter;
        let root = root.as_ref().map(|root| root.to_string_lossy());
        let rows = self
            .query(|db| read::casts(db, condition, (id_prefix, &root, unfinished, open, limit)))?;
        if !open && rows.iter().any(Result::is_err) {
            (self.notice)("a cast whose record is damaged is left out");
        }
        Ok(rows.into_iter().flatten().collect())
    }

    fn children(&self, id: &CastId) -> Result<Vec<CastRecord>> {
        self.query(|db| {
            read::casts(db, "parent = ?1 ORDER BY rowid", [id.as_str()])?.into_iter().collect()
        })
    }

    fn checkpoints(&self, id: &CastId, limit: u32) -> Result<Vec<Checkpoint>> {
        self.query(|db| read::checkpoints(db, id, limit))
    }

    fn calls(&self, id: &CastId, from_visit: u32) -> Result<Vec<CallRecord>> {
        self.query(|db| read::calls(db, id, from_visit))
    }

    fn spend_since(&self, since: Timestamp) -> Result<Spend> {
        // What was spent on a worker counts there.
        let query = "SELECT coalesce(sum(agent_calls), 0), total(cost) FROM calls
            WHERE agent_calls > 0 AND ended >= ?1 AND medium != 'worker'";
        self.query(|db| {
            db.query_row(query, [since.0], |row| {
                Ok(Spend { agent_calls: row.get(0)?, cost: Usd(row.get(1)?), ..Spend::default() })
            })
        })
    }

    fn revision(&self) -> Result<i64> {
        self.query(|db| db.query_row("PRAGMA data_version", [], |row| row.get(0)))
    }

    async fn ask(&self, cast: &CastId, key: &str, question: &Question) -> Result<QuestionId> {
        let upsert = "INSERT INTO questions (cast_id, key, question) VALUES (?1, ?2, ?3)
            ON CONFLICT DO UPDATE SET question = ?3 RETURNING id";
        self.write(Durability::Written, |db| {
            db.query_row(upsert, (cast.as_str(), key, Json(question)), |row| {
                row.get(0).map(QuestionId)
            })
        })
        .await
    }

    async fn answer(&self, id: QuestionId, answer: &Answer) -> Result<bool> {
        let update = "UPDATE questions SET answer = ?2 WHERE id = ?1 AND answer IS NULL";
        self.write(Durability::Written, |db| Ok(db.execute(update, (id.0, Json(answer)))? == 1))
            .await
    }

    fn answer_to(&self, id: QuestionId) -> Result<Option<Answer>> {
        let query = "SELECT answer FROM questions WHERE id = ?1";
        let answer: Option<Json<_>> =
            self.query(|db| db.query_row(query, [id.0], |row| row.get(0)))?;
        Ok(answer.map(|answer| answer.0))
    }

    fn unanswered(&self) -> Result<Vec<Asked>> {
        self.query(read::unanswered)
    }

    fn answered(&self, cast: &CastId) -> Result<Vec<AnsweredQuestion>> {
        self.query(|db| read::answered(db, cast))
    }

    fn spill_folder(&self, id: &CastId) -> PathBuf {
        self.folder.join("output").join(id.root().as_str()).join(id.as_str())
    }

    fn spill(&self, file: &Path, text: &str) -> io::Result<()> {
        private_file(file)?.write_all(text.as_bytes())
    }

    fn spilled(&self, file: &Path) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(fs::File::open(file)?))
    }

    fn prune(&self, now: Timestamp, is_in_use: &dyn Fn(&CastId) -> bool) -> Result<()> {
        self.delete(|db| {
            let mut ids = prunable::casts(db, self.retention, now)?;
            ids.retain(|id| !is_in_use(&CastId::new(id)));
            if !ids.is_empty() {
                write::delete(db, &ids)?;
            }
            Ok(ids)
        })
    }

    fn forget(&self, id: &CastId) -> Result<()> {
        self.delete(|db| {
            let ids = vec![id.to_string()];
            write::delete(db, &ids)?;
            Ok(ids)
        })
    }
}
