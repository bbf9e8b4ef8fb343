//! Bun's JSON, which has trailing commas, and a copy of each manifest's requirements.

use jsonc_parser::ParseOptions;
use serde_json::{Map, Value};

use super::{Pin, Pins, numbers};

pub fn unite(texts: [&str; 3]) -> Option<String> {
    let [before, ours, theirs] = texts.map(|text| {
        jsonc_parser::parse_to_serde_value::<Value>(text, &ParseOptions::default()).ok()
    });
    let before = before.unwrap_or_default();
    let ours = ours.filter(Value::is_object)?;
    let theirs = theirs.filter(Value::is_object)?;
    let pins = super::unite([&before, &ours, &theirs].map(read));
    // Bun takes the newest version for any requirement that differs from its copy.
    let mut lock = merge([Some(&before), Some(&ours), Some(&theirs)])?;
    lock["packages"] = Value::Object(pins.into_iter().map(|(key, pin)| (key, pin.entry)).collect());
    Some(format!("{lock:#}\n"))
}

/// Each value from the side that changed it, or theirs if both did. `None` stands for no value.
fn merge([before, ours, theirs]: [Option<&Value>; 3]) -> Option<Value> {
    let (Some(Value::Object(our_keys)), Some(Value::Object(their_keys))) = (ours, theirs) else {
        return if theirs == before { ours.cloned() } else { theirs.cloned() };
    };
    let mut merged = Map::new();
    for key in their_keys.keys().chain(our_keys.keys().filter(|key| !their_keys.contains_key(*key)))
    {
        if let Some(value) = merge([before, ours, theirs].map(|object| object?.get(key))) {
            merged.insert(key.clone(), value);
        }
    }
    Some(Value::Object(merged))
}

fn read(lock: &Value) -> Pins<Value> {
    let pin = |entry: &Value| {
        // An entry is a list that starts with `name@version`.
        let version = entry[0].as_str().and_then(|id| id.rsplit('@').next());
        Pin { version: numbers(version.unwrap_or_default()), entry: entry.clone() }
    };
    let packages = lock["packages"].as_object().into_iter().flatten();
    packages.map(|(key, entry)| (key.clone(), pin(entry))).collect()
}
