//! npm's JSON, in which each package has the place where it is installed as its key.

use serde_json::Value;

use super::{Pin, Pins, numbers};

pub fn unite(texts: [&str; 3]) -> Option<String> {
    let [before, ours, theirs] = texts.map(|text| serde_json::from_str::<Value>(text).ok());
    let before = before.unwrap_or_default();
    let ours = ours?;
    let mut lock = theirs?;
    // Version 1 of the format has `dependencies` only.
    let section = ["packages", "dependencies"].into_iter().find(|key| lock.get(key).is_some())?;
    let pins = super::unite([&before, &ours, &lock].map(|lock| read(&lock[section])));
    lock[section] = Value::Object(pins.into_iter().map(|(key, pin)| (key, pin.entry)).collect());
    Some(format!("{lock:#}\n"))
}

fn read(packages: &Value) -> Pins<Value> {
    let pin = |entry: &Value| Pin {
        version: numbers(entry["version"].as_str().unwrap_or_default()),
        entry: entry.clone(),
    };
    packages.as_object().into_iter().flatten().map(|(key, it)| (key.clone(), pin(it))).collect()
}
