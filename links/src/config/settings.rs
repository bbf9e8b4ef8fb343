//! `[settings.<name>]`: tables that authors' rituals read.

use pacts::failure::Result;
use serde_json::Value;

use super::document::Entry;

/// Merges `table` into `settings`, one key at a time.
pub(super) fn add(settings: &mut Value, table: &Entry) -> Result<()> {
    if !settings.is_object() {
        *settings = Value::Object(serde_json::Map::new());
    }
    for entry in table.entries()? {
        if entry.is_table() {
            add(&mut settings[entry.name()], &entry)?;
        } else {
            settings[entry.name()] = value(&entry)?;
        }
    }
    Ok(())
}

fn value(entry: &Entry) -> Result<Value> {
    if entry.is_list() {
        return entry.items()?.iter().map(value).collect();
    }
    let Some(text) = entry.scalar() else {
        let mut table = Value::Null;
        return add(&mut table, entry).map(|()| table);
    };
    let is_text = entry.optional_text().is_ok();
    if is_text {
        return Ok(Value::String(text));
    }
    // A date is not valid JSON, so it stays text.
    Ok(serde_json::from_str(text.trim_start_matches('+')).unwrap_or(Value::String(text)))
}
