//! Buffered writes, and pruning.

use pacts::{
    child::Order,
    clock::Timestamp,
    event::Mark,
    failure::Result,
    journal::{CallKey, CallRecord, CastId, Checkpoint, Durability},
    step::Finish,
};
use rusqlite::{Connection, Transaction, TransactionBehavior::Immediate, params};
use serde::{Deserialize, Serialize};

use super::Json;

/// About what a row takes beside its long columns.
const ROW_BYTES: i64 = 64;

#[derive(Serialize, Deserialize)]
pub(super) enum Write {
    Begin(Box<Order>, Timestamp),
    Checkpoint(CastId, Checkpoint),
    Call(CastId, Box<CallRecord>),
    Discard(CastId, u32, CallKey),
    End { cast: CastId, at: Timestamp, result: Result<Finish>, spilled: u64 },
}

pub(super) fn commit(
    db: &Connection,
    writes: &[Write],
    durability: Durability,
) -> rusqlite::Result<()> {
    if writes.is_empty() {
        return Ok(());
    }
    if durability == Durability::Synced {
        db.execute_batch("PRAGMA synchronous = FULL")?;
        let committed = commit(db, writes, Durability::Written);
        return committed.and(db.execute_batch("PRAGMA synchronous = NORMAL"));
    }
    let transaction = Transaction::new_unchecked(db, Immediate)?;
    writes.iter().try_for_each(|write| write.apply(db))?;
    transaction.commit()
}

impl Write {
    pub fn apply(&self, db: &Connection) -> rusqlite::Result<()> {
        match self {
            Self::Begin(order, at) => {
                db.prepare_cached(
                    "INSERT INTO casts (id, parent, folder, began, request) VALUES (?, ?, ?, ?, ?)
                     ON CONFLICT DO UPDATE SET request = excluded.request, ended = NULL, result = NULL",
                )?
                .execute(params![
                    order.id.as_str(),
                    order.parent.as_ref().map(CastId::as_str),
                    order.project.root.to_string_lossy(),
                    at.0,
                    Json(order),
                ])?;
            }
            Self::Checkpoint(cast, Checkpoint { visit, at, payload, carried }) => {
                let value = Json(&payload.value);
                db.prepare_cached("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?)")?
                    .execute((cast.as_str(), visit, at.0, &payload.step, Json(carried), value))?;
            }
            Self::Call(cast, call) => record_call(db, cast, call)?,
            Self::Discard(cast, visit, key) => {
                db.prepare_cached(
                    "UPDATE calls SET result = NULL WHERE cast_id = ? AND visit = ? AND key = ?",
                )?
                .execute((cast.as_str(), visit, key.as_str()))?;
            }
            Self::End { cast, at, result, spilled } => {
                db.prepare_cached(
                    "UPDATE casts SET ended = ?, finished = ?, result = ? WHERE id = ?",
                )?
                .execute((at.0, result.is_ok(), Json(result), cast.as_str()))?;
                if result.is_ok() {
                    add_to_root_size(db, cast, *spilled)?;
                }
            }
        }
        Ok(())
    }
}

/// Adds what a finished cast takes to its root's size, by which casts are pruned.
fn add_to_root_size(db: &Connection, cast: &CastId, spilled: u64) -> rusqlite::Result<()> {
    db.prepare_cached(
        "UPDATE casts SET bytes = bytes + ?3
             + (SELECT total(?4 + octet_length(payload)) FROM checkpoints WHERE cast_id = ?2)
             + (SELECT total(?4 + octet_length(input) + ifnull(octet_length(result), 0))
                FROM calls WHERE cast_id = ?2)
         WHERE id = ?1",
    )?
    .execute((cast.root().as_str(), cast.as_str(), spilled.cast_signed(), ROW_BYTES))
    .map(drop)
}

fn record_call(db: &Connection, cast: &CastId, call: &CallRecord) -> rusqlite::Result<()> {
    db.prepare_cached(
        "DELETE FROM calls WHERE cast_id = ? AND visit = ? AND key = ? AND mark = ?",
    )?
    .execute((cast.as_str(), call.visit, call.key.as_str(), Json(Mark::Open)))?;
    db.prepare_cached("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
        .execute(params![
            cast.as_str(),
            call.visit,
            call.key.as_str(),
            call.medium,
            call.title,
            call.began.0,
            call.ended.0,
            Json(call.mark),
            call.detail,
            call.spend.agent_calls,
            call.spend.cost.0,
            call.spend.estimated,
            call.spend.unpriced,
            call.input,
            call.result.as_ref().map(Json),
        ])
        .map(drop)
}

pub(super) fn delete(db: &Connection, ids: &[String]) -> rusqlite::Result<()> {
    let transaction = Transaction::new_unchecked(db, Immediate)?;
    let tables = [
        ("casts", "id"),
        ("checkpoints", "cast_id"),
        ("calls", "cast_id"),
        ("questions", "cast_id"),
    ];
    for (table, column) in tables {
        let delete = format!("DELETE FROM {table} WHERE {column} >= ?1 AND {column} < ?1 || '/'");
        let mut delete = db.prepare(&delete)?;
        for id in ids {
            delete.execute([id])?;
        }
    }
    transaction.commit()
}
