//! The regular expressions of the guard's tables, each compiled when it is first needed.

use std::{ops::Range, sync::OnceLock};

use regex::bytes::{Regex, RegexBuilder};

pub type Span = Range<usize>;

/// Matches where any of its alternatives does. Classes are ASCII, and `^` and `$` mean a line.
pub struct Pattern {
    alternatives: &'static [&'static str],
    compiled: OnceLock<Regex>,
}

pub const fn any(alternatives: &'static [&'static str]) -> Pattern {
    Pattern { alternatives, compiled: OnceLock::new() }
}

impl Pattern {
    fn regex(&self) -> Option<&Regex> {
        if self.alternatives.is_empty() {
            return None;
        }
        let compile = || {
            let groups: Vec<_> = self.alternatives.iter().map(|one| format!("(?:{one})")).collect();
            let regex =
                RegexBuilder::new(&groups.join("|")).unicode(false).multi_line(true).build();
            regex.expect("the guard's patterns are valid")
        };
        Some(self.compiled.get_or_init(compile))
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.regex().is_some_and(|regex| regex.is_match(text.as_bytes()))
    }

    pub fn spans(&self, text: &str) -> impl Iterator<Item = Span> {
        let found = self.regex().into_iter().flat_map(|regex| regex.find_iter(text.as_bytes()));
        found.map(|found| found.range())
    }

    /// Each match, with the first group that took part in it.
    pub fn captures(&self, text: &str) -> impl Iterator<Item = (Span, Option<Span>)> {
        let found = self.regex().into_iter().flat_map(|regex| regex.captures_iter(text.as_bytes()));
        found.map(|groups| {
            let group = groups.iter().skip(1).flatten().next();
            (groups.get_match().range(), group.map(|group| group.range()))
        })
    }

    pub fn capture<'a>(&self, text: &'a str) -> Option<&'a str> {
        text.get(self.captures(text).next()?.1?)
    }
}

/// The text of `span`. It is empty if the span is backwards or splits a character.
pub fn slice<'a>(text: &'a str, span: &Span) -> &'a str {
    text.get(span.clone()).unwrap_or_default()
}
