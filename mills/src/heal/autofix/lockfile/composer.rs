//! Composer's JSON, which has one list of packages for production and one for development.

use serde_json::Value;

use super::{Pin, Pins, numbers};

const LISTS: [&str; 2] = ["packages", "packages-dev"];

/// Composer sorts the packages into the two lists again, and writes a new `content-hash`.
pub fn unite(texts: [&str; 3]) -> Option<String> {
    let [before, ours, theirs] = texts.map(|text| serde_json::from_str::<Value>(text).ok());
    let before = before.unwrap_or_default();
    let ours = ours?;
    let mut lock = theirs.filter(Value::is_object)?;
    let pins = [&before, &ours, &lock].map(read);
    if super::is_contested(&pins) {
        return None;
    }
    lock[LISTS[0]] = super::unite(pins).into_values().map(|pin| pin.entry).collect();
    lock[LISTS[1]] = Value::Array(Vec::new());
    lock["content-hash"] = "".into();
    Some(format!("{lock:#}\n"))
}

fn read(lock: &Value) -> Pins<Value> {
    let packages = LISTS.iter().filter_map(|list| lock[list].as_array()).flatten();
    let pin = |entry: &Value| {
        let version = numbers(entry["version"].as_str()?.trim_start_matches('v'));
        Some((entry["name"].as_str()?.to_owned(), Pin { version, entry: entry.clone() }))
    };
    packages.filter_map(pin).collect()
}
