//! The files of one commit, as far as they have been read.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use pacts::ci_jobs::WhyNot;
use regex::Regex;
use serde_json::Value;

use super::yaml;

/// CI files name further files. A reader that asks for one that has not been read yet is told that
/// it is missing, and is run again once that file is here.
#[derive(Default)]
pub struct Files {
    paths: BTreeSet<String>,
    texts: BTreeMap<String, Option<String>>,
    wanted: RefCell<BTreeSet<String>>,
}

impl Files {
    pub fn new(paths: impl IntoIterator<Item = String>) -> Self {
        Self { paths: paths.into_iter().collect(), ..Self::default() }
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(String::as_str)
    }

    pub fn has(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    pub fn text(&self, path: &str) -> Result<&str, WhyNot> {
        if !self.has(path) {
            return Err(unreadable(path, "there is no such file"));
        }
        if !self.texts.contains_key(path) {
            self.wanted.borrow_mut().insert(path.to_owned());
        }
        let text = self.texts.get(path).and_then(Option::as_deref);
        text.ok_or_else(|| unreadable(path, "it is not text"))
    }

    pub fn mapping(&self, path: &str) -> Result<Value, WhyNot> {
        yaml::mapping(self.text(path)?).map_err(|error| unreadable(path, error))
    }

    /// The files that were asked for and have not been read.
    pub fn take_wanted(&mut self) -> Vec<String> {
        self.wanted.take().into_iter().collect()
    }

    pub fn add(&mut self, texts: impl IntoIterator<Item = (String, Option<String>)>) {
        self.texts.extend(texts);
    }
}

pub fn unreadable(file: &str, error: impl Into<String>) -> WhyNot {
    WhyNot::Unreadable { file: file.to_owned(), error: error.into() }
}

/// A path from the root, without `.`, `..` and doubled slashes.
pub fn normal_path(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    parts.join("/")
}

/// Whether a path or a branch fits a pattern in which `*` stops at a slash and `**` does not.
/// As in the filters of workflows, `?`, `+` and `[…]` are those of regular expressions.
pub fn fits(pattern: &str, name: &str) -> bool {
    let mut expression = String::from("^");
    let mut rest = pattern;
    while let Some(next) = rest.chars().next() {
        if let Some(after) = rest.strip_prefix("**") {
            expression += ".*";
            rest = after;
            continue;
        }
        match next {
            '*' => expression += "[^/]*",
            '?' | '+' | '[' | ']' | '-' => expression.push(next),
            other => expression += &regex::escape(&other.to_string()),
        }
        rest = &rest[next.len_utf8()..];
    }
    Regex::new(&(expression + "$")).is_ok_and(|expression| expression.is_match(name))
}
