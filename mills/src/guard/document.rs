//! YAML, TOML and JSON, each read by its own parser into one kind of tree that knows its lines.

mod json;
mod toml;
mod yaml;

use super::pattern::{Pattern, any};
use crate::specs::GUARD_PARSED_BYTES;

pub struct Node {
    /// Counted from zero.
    pub line: usize,
    pub value: Value,
}

pub enum Value {
    /// A string without its quotes and escapes, or any other scalar as it is written.
    Scalar(String),
    List(Vec<Node>),
    /// In the order of the file.
    Table(Vec<Member>),
}

pub struct Member {
    pub key: String,
    /// The line of the key.
    pub line: usize,
    pub node: Node,
}

/// What the parser said of a file that it could not read.
pub struct Invalid {
    pub line: Option<usize>,
    pub reason: String,
}

impl Invalid {
    fn whole_file(reason: &str) -> Self {
        Self { line: None, reason: reason.to_owned() }
    }
}

/// `None` if the file is in none of the three formats.
pub fn read(path: &str, text: &str) -> Option<Result<Node, Invalid>> {
    static YAML: Pattern = any(&[r"\.ya?ml$"]);
    static TOML: Pattern = any(&[r"\.toml$"]);
    static JSON: Pattern = any(&[r"\.json[c5]?$|(?:^|/)(?:\.(?:c8|nyc)rc|brakeman\.ignore)$"]);
    let parse = match path {
        path if YAML.is_in(path) => yaml::parse,
        path if TOML.is_in(path) => toml::parse,
        path if JSON.is_in(path) => json::parse,
        _ => return None,
    };
    if text.len() > GUARD_PARSED_BYTES {
        return Some(Err(Invalid::whole_file("it is too large")));
    }
    Some(parse(text, &Lines::of(text)))
}

/// The places of a text's line feeds.
struct Lines(Vec<usize>);

impl Lines {
    fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|&end| end < offset)
    }
}
