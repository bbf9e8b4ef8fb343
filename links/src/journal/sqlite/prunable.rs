//! Which casts the journal no longer keeps.

use std::time::Duration;

use pacts::clock::Timestamp;
use rusqlite::{Connection, named_params};

use super::Retention;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// How long an unfinished cast can be resumed. Its refs in git last as long.
const RESUMABLE: Duration = DAY.saturating_mul(30);

/// The newest finished cast always stays.
const FINISHED: &str = "
    SELECT rowid FROM (
        SELECT rowid, row_number() OVER newest AS place, sum(bytes) OVER newest AS total
        FROM casts WHERE parent IS NULL AND finished = 1
        WINDOW newest AS (ORDER BY began DESC, rowid DESC))
    WHERE place > :casts OR (total > :bytes AND place > 1)";

/// The reply of an agent in an unfinished cast may be the only copy of paid work.
const UNFINISHED: &str = "
    SELECT rowid FROM (
        SELECT rowid, id, began, ended, row_number() OVER (ORDER BY began DESC, rowid DESC) AS place
        FROM casts WHERE parent IS NULL AND finished = 0) AS old
    WHERE (place > :casts OR coalesce(ended, began) < :resumable_since)
    AND NOT EXISTS (
        SELECT 1 FROM calls JOIN casts AS caller ON caller.id = calls.cast_id
        WHERE agent_calls > 0 AND cast_id >= old.id AND cast_id < old.id || '/'
        AND caller.finished = 0 AND calls.result LIKE '{\"Ok\":%')";

/// A cast stays while the daily limits count its agent calls.
pub(super) fn casts(
    db: &Connection,
    retention: Retention,
    now: Timestamp,
) -> rusqlite::Result<Vec<String>> {
    let mut query = db.prepare(&format!(
        "SELECT id FROM casts WHERE rowid IN ({FINISHED} UNION ALL {UNFINISHED})
         AND NOT EXISTS (
             SELECT 1 FROM calls WHERE agent_calls > 0
             AND cast_id >= casts.id AND cast_id < casts.id || '/' AND calls.ended > :counted_since)"
    ))?;
    let parameters = named_params! {
        ":casts": retention.casts,
        ":bytes": retention.bytes,
        ":resumable_since": now.minus(RESUMABLE).0,
        ":counted_since": now.minus(DAY).0,
    };
    query.query_map(parameters, |row| row.get(0))?.collect()
}
