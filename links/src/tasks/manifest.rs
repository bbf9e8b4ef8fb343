//! Reads a project's files. One that is missing, broken or huge simply offers nothing: the tool
//! that owns it will say what is wrong far better than we could.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use pacts::tasks::{LintFix, Linter};
use yaml_rust2::{
    Yaml, YamlLoader,
    scanner::{Scanner, Token, TokenType},
};

const MAX_BYTES: u64 = 4 * 1024 * 1024;

/// Each alias is a copy, so a few more aliases of aliases would fill the memory.
const MAX_YAML_ALIASES: usize = 36;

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

/// The text of the first of these files that can be read.
pub(super) fn first_text(folder: &Path, names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| text(&folder.join(name)))
}

pub(super) fn json(path: &Path) -> Option<serde_json::Value> {
    serde_json::from_str(&text(path)?).ok()
}

pub(super) fn yaml(text: &str) -> Option<Yaml> {
    let is_alias = |token: &Token| matches!(token.1, TokenType::Alias(_));
    if Scanner::new(text.chars()).filter(is_alias).count() > MAX_YAML_ALIASES {
        return None;
    }
    YamlLoader::load_from_str(text).ok()?.into_iter().next()
}

pub(super) fn has_any(folder: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| folder.join(name).exists())
}

pub(super) fn mentions(file: &Path, word: &str) -> bool {
    text(file).is_some_and(|text| text.contains(word))
}

pub(super) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The names of all that is in a folder, sorted.
pub(super) fn entries(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|it| it.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// The command that starts a tool: the project's wrapper script for it, if there is one.
pub(super) fn wrapper_or(folder: &Path, wrapper: &str, program: &str) -> String {
    let path = folder.join(wrapper);
    if is_executable(&path) {
        format!("./{wrapper}")
    } else if path.is_file() {
        format!("bash ./{wrapper}")
    } else {
        program.to_owned()
    }
}

pub(super) fn fix(linter: Linter, command: impl Into<String>) -> LintFix {
    LintFix { linter, command: command.into() }
}
