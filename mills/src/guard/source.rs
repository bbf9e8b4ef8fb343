//! One version of a source file, in views that share their offsets.

use std::collections::{HashMap, HashSet};

use pacts::guard::{Finding, FindingSubject, Offence};
use tree_sitter::Tree;

use super::{
    Text,
    language::{Language, is_test_path},
    pattern::{Span, slice},
    syntax::Refusal,
    tokens::{StringLiteral, Tokens},
};
use crate::specs::GUARD_STATEMENT_BYTES;

pub struct Source<'a> {
    pub path: &'a str,
    pub language: &'static Language,
    pub text: &'a str,
    /// The text, with spaces in place of comments, docstrings and failure messages.
    pub bare: String,
    /// `bare`, with spaces inside strings too, and with `_` for each byte that is not ASCII.
    pub code: String,
    pub comments: Vec<Span>,
    /// Whether all of the file is tests and their support.
    pub is_test_file: bool,
    pub tree: Tree,
    strings: Vec<StringLiteral>,
    partners: HashMap<usize, usize>,
    line_starts: Vec<usize>,
}

/// A name, or a piece of a literal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Word<'a> {
    pub text: &'a str,
    pub is_literal: bool,
}

const CONSTANTS: [&str; 9] =
    ["true", "false", "True", "False", "None", "nil", "null", "undefined", "NaN"];

impl<'a> Source<'a> {
    /// `None` for a file in no known language, or one that the parser refuses.
    pub fn read(file: &'a Text) -> Option<Self> {
        Self::parse(file, Language::of(file.path)?).ok()
    }

    pub fn parse(file: &'a Text, language: &'static Language) -> Result<Self, Refusal> {
        let text = &*file.text;
        let tree = language.parse(file.path, text)?;
        let mut tokens = Tokens::of(&tree, text, &language.syntax);
        let mut bare = text.as_bytes().to_vec();
        for comment in &tokens.comments {
            bare[comment.clone()].fill(b' ');
        }
        let code = without_text(&bare, &tokens);
        let prose: HashSet<_> = language.prose.spans(&code).map(|lead| lead.end - 1).collect();
        for message in tokens.strings.extract_if(.., |it| prose.contains(&it.span.start)) {
            bare[message.span].fill(b' ');
        }
        let newlines = text.match_indices('\n').map(|(at, _)| at + 1);
        Ok(Self {
            path: file.path,
            language,
            text,
            bare: String::from_utf8_lossy(&bare).into_owned(),
            partners: partners(&code),
            code,
            comments: tokens.comments,
            is_test_file: is_test_path(file.path),
            tree,
            strings: tokens.strings,
            line_starts: [0].into_iter().chain(newlines).collect(),
        })
    }

    /// The whole strings that start in `span`, without docstrings and failure messages.
    pub fn strings(&self, span: &Span) -> &[StringLiteral] {
        let index = |at| self.strings.partition_point(|string| string.span.start < at);
        self.strings.get(index(span.start)..index(span.end)).unwrap_or_default()
    }

    pub fn finding(
        &self,
        at: usize,
        offence: Offence,
        subject: FindingSubject,
        what: String,
    ) -> Finding {
        super::finding(self.path, Some(self.line_index(at)), offence, subject, what)
    }

    /// The text of a match, with the rest of the names, strings and brackets that it cuts.
    pub fn quote(&self, span: &Span) -> String {
        let line = self.line(span.start);
        let is_name = |at: &usize| is_word(self.byte(*at)) || b".@".contains(&self.byte(*at));
        let start = (line.start..span.start).rev().take_while(is_name).last().unwrap_or(span.start);
        let closers = span.clone().filter_map(|at| self.partner(at)).filter(|at| line.contains(at));
        let end = closers.map(|at| at + 1).fold(span.end, usize::max);
        let in_string = self.code(&(start..end)).matches('"').count() % 2 == 1;
        let close = (end..line.end).find(|&at| in_string && self.byte(at) == b'"');
        super::quote(
            slice(self.text, &(start..close.map_or(end, |at| at + 1))).trim_end_matches('('),
        )
    }

    fn line_index(&self, at: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= at) - 1
    }

    /// The line around `at`, or as much of it as a statement may take.
    pub fn line(&self, at: usize) -> Span {
        let index = self.line_index(at);
        let end = self.line_starts.get(index + 1).map_or(self.text.len(), |next| next - 1);
        let start = self.line_starts[index].max(at.saturating_sub(GUARD_STATEMENT_BYTES));
        start..end.min(at + GUARD_STATEMENT_BYTES)
    }

    pub fn lines(&self) -> impl Iterator<Item = Span> {
        let ends = self.line_starts.iter().skip(1).copied().chain([self.text.len()]);
        self.line_starts.iter().zip(ends).map(|(&start, end)| start..end)
    }

    pub fn code(&self, span: &Span) -> &str {
        slice(&self.code, span)
    }

    /// The byte of `code` at `at`, or zero past the end.
    pub fn byte(&self, at: usize) -> u8 {
        self.code.as_bytes().get(at).copied().unwrap_or(0)
    }

    /// The bracket that pairs with the one at `at`.
    pub fn partner(&self, at: usize) -> Option<usize> {
        if !b"()[]{}".contains(&self.byte(at)) {
            return None;
        }
        self.partners.get(&at).copied()
    }

    /// The place after the byte at `at`, or after the whole group that it opens.
    pub fn step(&self, at: usize) -> usize {
        self.partner(at).unwrap_or(at).max(at) + 1
    }

    pub fn skip_space(&self, at: usize) -> usize {
        (at..).find(|&at| !self.byte(at).is_ascii_whitespace()).unwrap_or(at)
    }

    pub fn trim(&self, span: Span) -> Span {
        let code = self.code(&span);
        let start = span.start + code.len() - code.trim_start().len();
        start..start + code.trim().len()
    }

    /// The places in `span` that are outside its groups, and those where a group opens.
    pub fn top_level(&self, span: Span) -> impl Iterator<Item = usize> {
        let places = std::iter::successors(Some(span.start), |&at| Some(self.step(at)));
        places.take_while(move |&at| at < span.end)
    }

    /// From `start` to the end of the statement.
    pub fn statement(&self, start: usize) -> Span {
        let mut end = start;
        let mut last = 0;
        for _ in 0..GUARD_STATEMENT_BYTES {
            let at = self.skip_space(end);
            let runs_on = b",\\.=&+<".contains(&last)
                || self.code[..end].ends_with("||")
                || b".>".contains(&self.byte(at));
            if b";)]}\0".contains(&self.byte(at))
                || !runs_on && self.code(&(end..at)).contains('\n')
            {
                break;
            }
            end = self.step(at);
            last = self.byte(at);
        }
        start..end
    }

    /// The parts of `span` between its own commas.
    pub fn items(&self, span: Span) -> Vec<Span> {
        let commas = self.top_level(span.clone()).filter(|&at| self.byte(at) == b',');
        let mut start = span.start;
        let items = commas.chain([span.end]).map(|end| std::mem::replace(&mut start, end + 1)..end);
        items.map(|item| self.trim(item)).filter(|item| !item.is_empty()).collect()
    }

    /// What stands inside the group that opens at `at`.
    pub fn inside(&self, at: usize) -> Option<Span> {
        self.partner(at).filter(|&close| close > at).map(|close| at + 1..close)
    }

    /// The code with each group's content as `_`, and single spaces.
    pub fn skeleton(&self, span: &Span) -> String {
        let mut skeleton = String::new();
        for at in self.top_level(span.clone()) {
            match (self.byte(at), self.inside(at)) {
                (open, Some(inside)) => {
                    skeleton.push(open.into());
                    if self.skip_space(inside.start) < inside.end {
                        skeleton.push('_');
                    }
                    skeleton.push(self.byte(inside.end).into());
                }
                (byte, _) if !byte.is_ascii_whitespace() => skeleton.push(byte.into()),
                _ if skeleton.ends_with(' ') => {}
                _ => skeleton.push(' '),
            }
        }
        skeleton
    }

    /// The text without what a formatter may change.
    pub fn squashed(&self, span: &Span) -> String {
        let kept =
            slice(&self.bare, span).chars().filter(|c| !c.is_whitespace() && !",;".contains(*c));
        kept.map(|c| if c == '\'' { '"' } else { c }).collect()
    }

    pub fn words(&self, span: &Span) -> impl Iterator<Item = (usize, Word<'_>)> {
        let bytes = self.bare.as_bytes();
        let end = span.end;
        let mut at = span.start;
        std::iter::from_fn(move || {
            let is_empty_string = |at: usize| {
                self.code.get(at..at + 2) == Some("\"\"") && b"\"'".contains(&bytes[at])
            };
            let start = (at..end).find(|&at| is_word(bytes[at]) || is_empty_string(at))?;
            if !is_word(bytes[start]) {
                at = start + 2;
                return Some((start, Word { text: "\"\"", is_literal: true }));
            }
            let is_number = bytes[start].is_ascii_digit();
            let is_point = |at: usize| {
                is_number && bytes[at] == b'.' && bytes.get(at + 1).is_some_and(u8::is_ascii_digit)
            };
            at = (start..end).find(|&at| !is_word(bytes[at]) && !is_point(at)).unwrap_or(end);
            let is_negative = is_number && bytes[..start].ends_with(b"-");
            let text = slice(&self.bare, &(start - usize::from(is_negative)..at));
            let is_literal = is_number || !is_word(self.byte(start)) || CONSTANTS.contains(&text);
            Some((start, Word { text, is_literal }))
        })
    }

    pub fn literals(&self, span: &Span) -> impl Iterator<Item = &str> {
        self.words(span).filter(|(_, word)| word.is_literal).map(|(_, word)| word.text)
    }
}

pub fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The view that `Source::code` describes. Markup is blanked as a string is.
fn without_text(bare: &[u8], tokens: &Tokens) -> String {
    let mut code: Vec<_> = bare.iter().map(|&b| if b.is_ascii() { b } else { b'_' }).collect();
    for span in tokens.strings.iter().map(|string| &string.span).chain(&tokens.markup) {
        let blanked = &mut code[span.clone()];
        blanked.fill(b' ');
        if let [first, .., last] = blanked {
            *first = b'"';
            *last = b'"';
        }
    }
    String::from_utf8_lossy(&code).into_owned()
}

fn partners(code: &str) -> HashMap<usize, usize> {
    let mut partners = HashMap::new();
    let mut open = Vec::new();
    for (at, byte) in code.bytes().enumerate() {
        match byte {
            b'(' => open.push((at, b')')),
            b'[' => open.push((at, b']')),
            b'{' => open.push((at, b'}')),
            b')' | b']' | b'}' => {
                // Looking a few deep keeps one stray bracket from unpairing the whole file.
                if let Some(depth) = open.iter().rev().take(3).position(|open| open.1 == byte) {
                    let index = open.len() - 1 - depth;
                    partners.extend([(at, open[index].0), (open[index].0, at)]);
                    open.truncate(index);
                }
            }
            _ => {}
        }
    }
    partners
}
