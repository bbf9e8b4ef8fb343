//! Merges a file that git could not, where no judgement is needed. In doubt, it gives no result.
//!
//! `lines` applies the edits of both sides, with `words` for a line that both changed and `entries`
//! for a place at which both added. `checks` then reads the result, as it does mergiraf's.

mod alignment;
pub mod changelog;
mod checks;
mod entries;
mod file_kind;
mod line_format;
mod lines;
mod syntax;
#[cfg(test)]
mod tests;
mod words;

pub use self::checks::check;
use self::{file_kind::FileKind, line_format::LineFormat};

/// Something of each of the three versions that a merge starts from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Versions<T> {
    /// Where the two sides parted.
    pub fork: T,
    pub branch: T,
    pub base: T,
}

impl<T> Versions<T> {
    pub fn map<'a, U>(&'a self, mut convert: impl FnMut(&'a T) -> U) -> Versions<U> {
        Versions {
            fork: convert(&self.fork),
            branch: convert(&self.branch),
            base: convert(&self.base),
        }
    }
}

impl<T: PartialEq> Versions<T> {
    /// The value of the side that changed it. `None` if they changed it in different ways.
    fn changed(self) -> Option<T> {
        if self.branch == self.fork || self.branch == self.base {
            Some(self.base)
        } else if self.base == self.fork {
            Some(self.branch)
        } else {
            None
        }
    }
}

/// Why a file is left to an agent.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// Only its package manager can write a valid one.
    Lockfile,
    /// Both sides changed the same words, or one changed what the other removed.
    SameText,
    /// Both sides added something at one place, and the order or the overlap may matter.
    SamePlace,
    /// One side added lines beside lines that the other removed or reshaped.
    ContextChanged,
    /// One side uses this name, which the other removed or renamed.
    NameRemoved(String),
    /// Both sides added this, and the result has it twice.
    Duplicate(String),
    /// A side added this word, and the result lacks it.
    AdditionLost(String),
    /// A side removed this word, and the result still has it.
    RemovalLost(String),
    /// Both sides can be parsed, and the result cannot.
    BrokenSyntax,
}

/// The file at `path` with the edits of both sides.
pub fn merge(path: &str, texts: Versions<&str>) -> Result<String, Doubt> {
    let kind = FileKind::of(path);
    if kind == FileKind::Lockfile {
        return Err(Doubt::Lockfile);
    }
    let format = LineFormat::merged(texts.map(|text| LineFormat::of(text)));
    let plain = texts.map(|text| line_format::plain(text));
    let plain = plain.map(String::as_str);
    let merged = match lines::merge(path, plain) {
        Ok(merged) => merged,
        Err(doubt) if kind == FileKind::Changelog => changelog::merge(path, plain).ok_or(doubt)?,
        Err(doubt) => return Err(doubt),
    };
    let merged = format.apply(&merged);
    let merged = changelog::keep_unreleased(path, texts, &merged).unwrap_or(merged);
    check(path, texts, &merged)?;
    Ok(merged)
}

/// The lines of a plain text, without their line feeds.
fn split_lines(text: &str) -> Vec<&str> {
    text.split_terminator('\n').collect()
}

fn join_lines(lines: &[impl AsRef<str>]) -> String {
    lines.iter().flat_map(|line| [line.as_ref(), "\n"]).collect()
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// How many more brackets `line` opens than it closes.
fn open_brackets(line: &str) -> isize {
    line.matches(['(', '[', '{']).count() as isize - line.matches([')', ']', '}']).count() as isize
}
