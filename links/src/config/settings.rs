//! `[settings.<name>]`: tables that authors' rituals read.

use pacts::failure::Result;
use serde_json::Value;

use super::document::Entry;

/// Lays `table` over `settings`, one key at a time.
pub(super) fn add(settings: &mut Value, table: &Entry) -> Result<()> {
    if !settings.is_object() {
        *settings = Value::Object(serde_json::Map::new());
    }
    for entry in table.entries()? {
        match entry.is_table() {
            true => add(&mut settings[entry.name()], &entry)?,
            false => settings[entry.name()] = value(&entry)?,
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
    // A date has no JSON form but its text.
    let is_text = entry.optional_text().is_ok();
    let typed = (!is_text).then(|| serde_json::from_str(text.trim_start_matches('+')).ok());
    Ok(typed.flatten().unwrap_or(Value::String(text)))
}
