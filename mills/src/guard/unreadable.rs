//! Changed tests and checks that the other rules cannot judge, because they cannot be read.

use std::collections::{HashMap, HashSet};

use pacts::{
    guard::{Finding, FindingSubject, Offence},
    scm::{Content, FileChange},
};

use super::{
    NOT_THE_PROJECTS, Text, configs, document, file_name, finding,
    gate_file::{GATE_FILE, is_shell_script},
    language::{Language, OTHER_LANGUAGE, is_test_path},
    outline::{Outline, Role},
    pattern::{Span, slice},
    quote, shell,
    syntax::{self, Refusal},
    tally::cancel,
};
use crate::specs::{GUARD_PARSED_BYTES, GUARD_STATEMENT_BYTES};

/// One side of a change.
pub struct Side<'a> {
    texts: HashMap<&'a str, &'a Text<'a>>,
    outlines: HashMap<&'a str, &'a Outline<'a>>,
}

impl<'a> Side<'a> {
    pub fn new(texts: &'a [Text<'a>], outlines: &'a [Outline<'a>]) -> Self {
        Self {
            texts: texts.iter().map(|file| (file.path, file)).collect(),
            outlines: outlines.iter().map(|outline| (outline.source.path, outline)).collect(),
        }
    }

    fn text(&self, path: &str) -> Option<&'a str> {
        self.texts.get(path).map(|file| &*file.text)
    }
}

/// Why a file cannot be judged.
struct Obstacle {
    /// Counted from zero.
    line: Option<usize>,
    reason: String,
}

impl Obstacle {
    fn in_whole_file(reason: &str) -> Self {
        Self { line: None, reason: reason.to_owned() }
    }
}

impl From<Refusal> for Obstacle {
    fn from(refusal: Refusal) -> Self {
        Self::in_whole_file(match refusal {
            Refusal::TooLarge => "it is too large",
            Refusal::TooComplex => "it is too hard to parse",
        })
    }
}

pub fn inspect(changes: &[FileChange], before: &Side, after: &Side) -> Vec<Finding> {
    // A file that only moved, or only changed its line ends, has nothing to judge.
    let [old_texts, new_texts] = [before, after].map(|side| {
        side.texts.values().map(|file| (file_name(file.path), &*file.text)).collect::<HashSet<_>>()
    });
    let is_on_both_sides = |path: &str| match (before.text(path), after.text(path)) {
        (Some(old), Some(new)) => old == new,
        (Some(old), None) => new_texts.contains(&(file_name(path), old)),
        (None, Some(new)) => old_texts.contains(&(file_name(path), new)),
        (None, None) => false,
    };
    let mut findings = Vec::new();
    for change in changes {
        let path = &*change.path;
        if NOT_THE_PROJECTS.is_in(path) || is_on_both_sides(path) {
            continue;
        }
        if let Some(Obstacle { line, reason }) = obstacle(change, before, after) {
            let what = format!("the guard cannot judge the change to this file, because {reason}");
            findings.push(finding(path, line, Offence::Unreadable, FindingSubject::File, what));
        }
    }
    findings
}

fn obstacle(change: &FileChange, before: &Side, after: &Side) -> Option<Obstacle> {
    let path = &*change.path;
    let is_check = GATE_FILE.is_in(path) || configs::is_config(path);
    let is_test =
        is_test_path(path) && (Language::of(path).is_some() || OTHER_LANGUAGE.is_in(path));
    let is_opaque = |side: &Option<Content>| matches!(side, Some(Content::Opaque { .. }));
    if (is_check || is_test) && (is_opaque(&change.before) || is_opaque(&change.after)) {
        return Some(Obstacle::in_whole_file("it is binary, too large or not UTF-8"));
    }
    if Language::of(path).is_some() {
        return in_source(path, is_check || is_test, before, after);
    }
    let new = after.texts.get(path)?;
    let old = before.text(path);
    if is_test && old.is_some() && !is_shell_script(new) {
        return Some(Obstacle::in_whole_file(
            "it is a test in a language that the guard does not know",
        ));
    }
    if !is_check {
        return None;
    }
    if new.text.len().max(old.map_or(0, str::len)) > GUARD_PARSED_BYTES {
        return Some(Refusal::TooLarge.into());
    }
    if is_shell_script(new) {
        return in_script(old.unwrap_or_default(), &new.text);
    }
    in_document(path, old, &new.text)
}

fn in_source(path: &str, is_watched: bool, before: &Side, after: &Side) -> Option<Obstacle> {
    for side in [after, before] {
        if let Some(text) = side.text(path)
            && !side.outlines.contains_key(path)
        {
            let is_large = text.len() > GUARD_PARSED_BYTES;
            return Some(if is_large { Refusal::TooLarge } else { Refusal::TooComplex }.into());
        }
    }
    let [old, new] = [before, after].map(|side| side.outlines.get(path).copied());
    let [mut old_errors, mut new_errors] = [old, new].map(|outline| match outline {
        Some(outline) => errors_near_tests(outline, is_watched),
        None => Vec::new(),
    });
    cancel(&mut old_errors, &mut new_errors, |error| error.lines);
    if let Some(error) = new_errors.first() {
        return Some(
            error.obstacle("it has a syntax error, or syntax that the guard does not know"),
        );
    }
    // The tests in a part that could not be parsed are unknown, so their loss would go unseen.
    let hiding = old_errors.iter().find(|error| error.is_in_several_lines)?;
    Some(hiding.obstacle("its old version has a syntax error in the part that changed"))
}

/// In a file of the product, only an error that may hide a test counts.
fn errors_near_tests<'a>(outline: &Outline<'a>, is_watched: bool) -> Vec<SyntaxError<'a>> {
    let source = &outline.source;
    let is_near_tests = |error: &Span| {
        let in_test = outline.around(error.start).any(|(_, block)| block.role == Role::Test);
        is_watched
            || in_test
            || source.path.ends_with(".rs") && source.code(error).contains("test]")
    };
    let errors = syntax::errors(&source.tree).into_iter().filter(is_near_tests);
    errors.map(|span| SyntaxError::at(source.text, span)).collect()
}

fn in_script(old: &str, new: &str) -> Option<Obstacle> {
    let errors = |text| {
        let spans = syntax::errors(&shell::parse(text)?);
        Ok::<Vec<_>, Refusal>(spans.into_iter().map(|span| SyntaxError::at(text, span)).collect())
    };
    let (mut old_errors, mut new_errors) = match (errors(old), errors(new)) {
        (Ok(old), Ok(new)) => (old, new),
        (Err(refusal), _) | (_, Err(refusal)) => return Some(refusal.into()),
    };
    cancel(&mut old_errors, &mut new_errors, |error| error.lines);
    Some(
        new_errors
            .first()?
            .obstacle("it has a syntax error, or syntax that the guard does not know"),
    )
}

/// A file that was rejected at the same line before, such as a template, is still read leniently.
fn in_document(path: &str, old: Option<&str>, new: &str) -> Option<Obstacle> {
    let invalid = document::read(path, new)?.err()?;
    let rejected_before = old.and_then(|old| {
        let line = document::read(path, old)?.err()?.line?;
        old.lines().nth(line)
    });
    let rejected_now = invalid.line.and_then(|line| new.lines().nth(line));
    if rejected_now.is_some() && rejected_now == rejected_before {
        return None;
    }
    let reason = format!("its parser says {}", quote(&invalid.reason));
    Some(Obstacle { line: invalid.line, reason })
}

struct SyntaxError<'a> {
    /// The text before the error.
    before: &'a str,
    /// The lines that it touches. They identify it in another version of the file.
    lines: &'a str,
    is_in_several_lines: bool,
}

impl<'a> SyntaxError<'a> {
    fn at(text: &'a str, span: Span) -> Self {
        let (before, rest) = text.split_at(text.floor_char_boundary(span.start));
        let (inside, after) = rest.split_at(rest.floor_char_boundary(span.len()));
        let in_line = |byte: &u8| *byte != b'\n';
        let lead = before.bytes().rev().take(GUARD_STATEMENT_BYTES).take_while(in_line).count();
        let tail = after.bytes().take(GUARD_STATEMENT_BYTES).take_while(in_line).count();
        let start = text.floor_char_boundary(before.len() - lead);
        let end = text.floor_char_boundary(before.len() + inside.len() + tail);
        Self {
            before,
            lines: slice(text, &(start..end)),
            is_in_several_lines: inside.trim().contains('\n'),
        }
    }

    fn obstacle(&self, reason: &str) -> Obstacle {
        Obstacle { line: Some(self.before.matches('\n').count()), reason: reason.to_owned() }
    }
}
