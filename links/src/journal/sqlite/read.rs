//! Rows, back into records.

use pacts::{
    budget::{Spend, Usd},
    child::Order,
    clock::Timestamp,
    event::Mark,
    journal::{
        AnsweredQuestion, Asked, CallKey, CallRecord, CastId, CastRecord, Checkpoint, QuestionId,
    },
    step::Payload,
};
use rusqlite::{Connection, Error, Params, Result, Row};
use serde::de::DeserializeOwned;

use super::Json;

fn json<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> Result<T> {
    Ok(row.get::<_, Json<T>>(column)?.0)
}

fn json_or_null<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> Result<Option<T>> {
    Ok(row.get::<_, Option<Json<T>>>(column)?.map(|json| json.0))
}

fn spend(row: &Row<'_>) -> Result<Spend> {
    Ok(Spend {
        agent_calls: row.get("agent_calls")?,
        cost: Usd(row.get("cost")?),
        estimated: row.get("estimated")?,
        unpriced: row.get("unpriced")?,
    })
}

/// An inner error is that of one row that cannot be read.
pub(super) fn casts(
    db: &Connection,
    condition: &str,
    params: impl Params,
) -> Result<Vec<Result<CastRecord>>> {
    let mut casts = db.prepare_cached(&format!("SELECT * FROM casts WHERE {condition}"))?;
    let records = casts.query_map(params, |row| {
        let order: Order = json(row, "request")?;
        let mut paid = db.prepare_cached(
            "SELECT agent_calls, cost, estimated, unpriced FROM calls
             WHERE agent_calls > 0 AND cast_id >= ?1 AND cast_id < ?1 || '/'",
        )?;
        let mut paid = paid.query_map([order.id.as_str()], spend)?;
        let spend = paid.try_fold(Spend::default(), |sum, call| call.map(|call| sum + call))?;
        let ended = row.get::<_, Option<i64>>("ended")?.map(Timestamp);
        let began = Timestamp(row.get("began")?);
        Ok(CastRecord { order, began, ended: ended.zip(json_or_null(row, "result")?), spend })
    })?;
    let rows = records.map(|record| match record {
        Ok(_) | Err(Error::FromSqlConversionFailure(..)) => Ok(record),
        Err(error) => Err(error),
    });
    rows.collect()
}

pub(super) fn checkpoints(db: &Connection, id: &CastId, limit: u32) -> Result<Vec<Checkpoint>> {
    let mut last = db.prepare_cached(
        "SELECT * FROM (SELECT * FROM checkpoints WHERE cast_id = ? ORDER BY visit DESC LIMIT ?)
         ORDER BY visit",
    )?;
    let checkpoints = last.query_map((id.as_str(), limit), |row| {
        Ok(Checkpoint {
            visit: row.get("visit")?,
            at: Timestamp(row.get("at")?),
            payload: Payload { step: row.get("step")?, value: json(row, "payload")? },
            carried: json(row, "carried")?,
        })
    })?;
    checkpoints.collect()
}

pub(super) fn calls(db: &Connection, id: &CastId, from_visit: u32) -> Result<Vec<CallRecord>> {
    let mut calls =
        db.prepare_cached("SELECT * FROM calls WHERE cast_id = ? AND visit >= ? ORDER BY rowid")?;
    let records = calls.query_map((id.as_str(), from_visit), |row| {
        Ok(CallRecord {
            visit: row.get("visit")?,
            key: CallKey::new(row.get::<_, String>("key")?),
            medium: row.get("medium")?,
            title: row.get("title")?,
            input: row.get("input")?,
            began: Timestamp(row.get("began")?),
            ended: Timestamp(row.get("ended")?),
            mark: json(row, "mark")?,
            detail: row.get("detail")?,
            spend: spend(row)?,
            result: json_or_null(row, "result")?,
        })
    })?;
    records.collect()
}

/// A question's key is its call's visit and key.
pub(super) fn unanswered(db: &Connection) -> Result<Vec<Asked>> {
    let mut open = db.prepare_cached(
        "SELECT * FROM questions WHERE answer IS NULL AND EXISTS (
             SELECT 1 FROM calls WHERE calls.cast_id = questions.cast_id AND mark = ?
             AND visit || '-' || calls.key = questions.key)
         ORDER BY id",
    )?;
    let asked = open.query_map([Json(Mark::Open)], |row| {
        Ok(Asked {
            id: QuestionId(row.get("id")?),
            cast: CastId::new(row.get::<_, String>("cast_id")?),
            question: json(row, "question")?,
        })
    })?;
    asked.collect()
}

pub(super) fn answered(db: &Connection, cast: &CastId) -> Result<Vec<AnsweredQuestion>> {
    let mut query = db.prepare_cached(
        "SELECT * FROM questions WHERE cast_id = ? AND answer IS NOT NULL ORDER BY id",
    )?;
    let answered = query.query_map([cast.as_str()], |row| {
        Ok(AnsweredQuestion {
            id: QuestionId(row.get("id")?),
            question: json(row, "question")?,
            answer: json(row, "answer")?,
        })
    })?;
    answered.collect()
}
