//! Reads a project's files. One that is missing, broken or huge simply offers nothing: the tool
//! that owns it will say what is wrong far better than we could.

use std::{fs, path::Path};

const MAX_BYTES: u64 = 4 * 1024 * 1024;

pub(super) fn text(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        return None;
    }
    let bytes = fs::read(path).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub(super) fn toml(path: &Path) -> Option<toml::Value> {
    text(path)?.parse().ok().map(toml::Value::Table)
}

/// The value at a dotted path.
pub(super) fn at<'a>(value: &'a toml::Value, path: &str) -> Option<&'a toml::Value> {
    path.split('.').try_fold(value, |value, key| value.get(key))
}

/// Every string in a value, however deep.
pub(super) fn strings(value: &toml::Value) -> Vec<&str> {
    match value {
        toml::Value::String(text) => vec![text],
        toml::Value::Array(items) => items.iter().flat_map(strings).collect(),
        toml::Value::Table(table) => table.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

pub(super) fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}
