//! Merges one line that both sides have changed, in different parts of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use super::{Doubt, Versions, alignment::exact_hunks, file_kind::FileKind, is_blank};

/// Splits text into words, runs of white space and single signs. A number such as `1.2.3-rc1` or
/// `2020-01-31` is one word, since a mix of two versions or dates is neither.
pub fn tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let end = if first.is_whitespace() {
            rest.len() - rest.trim_start().len()
        } else if is_number(rest) {
            let end = rest.find(|c| !is_word_char(c) && !matches!(c, '.' | '-' | '+'));
            rest[..end.unwrap_or(rest.len())].trim_end_matches(['.', '-', '+']).len()
        } else if is_word_char(first) {
            rest.find(|c| !is_word_char(c)).unwrap_or(rest.len())
        } else {
            first.len_utf8()
        };
        let (token, after) = rest.split_at(end);
        tokens.push(token);
        rest = after;
    }
    tokens
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(is_word_char)
}

pub fn is_number(text: &str) -> bool {
    text.strip_prefix('v').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit())
}

/// How often each word is in a text.
pub struct WordCounts<'a>(BTreeMap<&'a str, usize>);

impl<'a> WordCounts<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut counts = BTreeMap::new();
        for word in tokens(text).into_iter().filter(|token| is_word(token)) {
            *counts.entry(word).or_default() += 1;
        }
        Self(counts)
    }

    pub fn times(&self, word: &str) -> usize {
        self.0.get(word).copied().unwrap_or_default()
    }

    pub fn words(&self) -> impl Iterator<Item = &'a str> {
        self.0.keys().copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.words().filter(|word| !is_number(word))
    }
}

#[derive(PartialEq)]
struct Edit<'a> {
    /// The fork's tokens that it replaces.
    old: Range<usize>,
    new: Vec<&'a str>,
}

pub fn merge(kind: FileKind, line: Versions<&str>) -> Result<String, Doubt> {
    if let Some(line) = line.changed() {
        return Ok(line.to_owned());
    }
    // One side has put another package in this one's place, and the other's edit is not for that.
    if let FileKind::Manifest(format) = kind
        && format.entry_name(line.branch) != format.entry_name(line.base)
    {
        return Err(Doubt::SameText);
    }
    let fork = tokens(line.fork);
    let mut on_branch = edits(&fork, line.branch);
    let mut on_base = edits(&fork, line.base);
    let shared: Vec<_> = on_branch.extract_if(.., |edit| on_base.contains(edit)).collect();
    on_base.retain(|edit| !shared.contains(edit));

    for one in &on_branch {
        if on_base.iter().any(|other| !are_apart(kind, &fork, one, other)) {
            return Err(Doubt::SameText);
        }
    }
    // Two changes to the logic of one line are often two cures for one fault, and one is enough.
    let changes_logic = |edits: &[Edit]| edits.iter().any(|edit| changes_logic(&fork, edit));
    if kind == FileKind::Code && changes_logic(&on_branch) && changes_logic(&on_base) {
        return Err(Doubt::SameText);
    }
    // Both sides may have added the same argument or item, each at another place in the list.
    let added_on_base = new_words(&fork, &on_base);
    if !kind.is_prose()
        && let Some(word) = new_words(&fork, &on_branch).intersection(&added_on_base).next()
    {
        return Err(Doubt::Duplicate((*word).to_owned()));
    }

    let mut all: Vec<_> = [shared, on_branch, on_base].into_iter().flatten().collect();
    all.sort_by_key(|edit| (edit.old.start, edit.old.end));
    let mut merged = String::new();
    let mut next = 0;
    for edit in all {
        merged += &fork[next..edit.old.start].concat();
        merged += &edit.new.concat();
        next = edit.old.end;
    }
    Ok(merged + &fork[next..].concat())
}

fn edits<'a>(fork: &[&str], side: &'a str) -> Vec<Edit<'a>> {
    let side = tokens(side);
    let mut hunks = exact_hunks(fork, &side);
    // A space that two phrases happen to share does not make two edits of one.
    hunks.dedup_by(|next, previous| {
        let is_one_edit = fork[previous.old.end..next.old.start].iter().all(|it| is_blank(it));
        if is_one_edit {
            previous.old.end = next.old.end;
            previous.new.end = next.new.end;
        }
        is_one_edit
    });
    hunks.into_iter().map(|hunk| Edit { old: hunk.old, new: side[hunk.new].to_vec() }).collect()
}

fn new_words<'a>(fork: &[&str], edits: &[Edit<'a>]) -> BTreeSet<&'a str> {
    let added = edits.iter().flat_map(|edit| edit.new.iter().copied());
    added.filter(|token| is_word(token) && !fork.contains(token)).collect()
}

/// Whether two edits are in different phrases, arguments or values.
fn are_apart(kind: FileKind, fork: &[&str], one: &Edit, other: &Edit) -> bool {
    let (first, second) =
        if one.old.start <= other.old.start { (one, other) } else { (other, one) };
    let Some(between) = fork.get(first.old.end..second.old.start) else { return false };
    if first.old.start == second.old.start {
        return false;
    }
    let is_spacing = |edit| touched(fork, edit).all(is_blank);
    if is_spacing(first) || is_spacing(second) {
        return true;
    }
    between.iter().any(|token| {
        let is_delimiter =
            token.starts_with([',', ';', '=', '(', ')', '[', ']', '{', '}', '"', '\'']);
        is_delimiter || (kind.is_prose() && is_word(token))
    })
}

fn changes_logic(fork: &[&str], edit: &Edit) -> bool {
    touched(fork, edit).any(|token| {
        let is_operator =
            token.starts_with(['<', '>', '=', '!', '+', '-', '*', '/', '%', '|', '&', '?']);
        is_operator
            || is_number(token)
            || matches!(token, "not" | "and" | "or" | "true" | "false" | "True" | "False")
    })
}

/// The tokens that an edit removes or adds.
fn touched<'a>(fork: &'a [&str], edit: &'a Edit) -> impl Iterator<Item = &'a str> {
    fork[edit.old.clone()].iter().chain(&edit.new).copied()
}
