//! Applies the edits of both sides, line by line. Git refuses edits that touch, and this does not.

use std::{collections::HashSet, ops::Range};

use super::{
    Doubt, Versions,
    alignment::{Alignment, Fate},
    checks,
    entries::{self, Addition, Document},
    file_kind::FileKind,
    indentation, is_blank, join_lines, open_brackets, words,
};

struct Side<'a> {
    document: &'a Document<'a>,
    alignment: Alignment,
    /// Its new lines that have words, without their indentation.
    new_lines: HashSet<&'a str>,
}

impl<'a> Side<'a> {
    fn new(fork: &Document, document: &'a Document<'a>) -> Self {
        let alignment = Alignment::of(&fork.lines, &document.lines);
        let added = alignment.added.iter().flat_map(|lines| &document.lines[lines.clone()]);
        let with_words = added.filter(|line| line.contains(char::is_alphanumeric));
        let new_lines = with_words.map(|&line| line.trim()).collect();
        Self { document, alignment, new_lines }
    }

    /// What it adds before this line of the fork.
    fn addition(&self, place: usize) -> Addition<'a> {
        Addition { document: self.document, lines: self.alignment.added[place].clone() }
    }

    /// What it has made of this line of the fork.
    fn line(&self, fork: &[&'a str], line: usize) -> Option<&'a str> {
        match self.alignment.fates[line] {
            Fate::Kept => Some(fork[line]),
            Fate::Changed(index) => Some(self.document.lines[index]),
            Fate::Removed => None,
        }
    }

    /// What it has made of these lines of the fork, with its additions around them.
    fn stretch(&self, fork: &[&'a str], lines: Range<usize>) -> String {
        let mut own = Vec::new();
        for place in lines.start..=lines.end {
            own.extend(&self.document.lines[self.alignment.added[place].clone()]);
            if place < lines.end {
                own.extend(self.line(fork, place));
            }
        }
        join_lines(&own)
    }
}

struct Merger<'a> {
    fork: &'a Document<'a>,
    branch: Side<'a>,
    base: Side<'a>,
}

/// `texts` are plain: see `line_format`.
pub fn merge(path: &str, texts: Versions<&str>) -> Result<String, Doubt> {
    let Versions { fork, branch, base } = &texts.map(|text| Document::new(path, text));
    let [branch, base] = [branch, base].map(|document| Side::new(fork, document));
    debug_assert_eq!(branch.stretch(&fork.lines, 0..fork.lines.len()), texts.branch);
    debug_assert_eq!(base.stretch(&fork.lines, 0..fork.lines.len()), texts.base);
    let merger = Merger { fork, branch, base };

    let mut merged = Vec::new();
    for line in 0..fork.lines.len() {
        merged.extend(merger.additions(line)?);
        merged.extend(merger.line(line)?);
    }
    merged.extend(merger.additions(fork.lines.len())?);
    if fork.kind == FileKind::Code {
        merger.check_local_names()?;
    }
    Ok(join_lines(&merged))
}

impl Merger<'_> {
    fn line(&self, line: usize) -> Result<Option<String>, Doubt> {
        let fork = self.fork.lines[line];
        let has_moved = |side: &Side| side.new_lines.contains(fork.trim());
        match [&self.branch, &self.base].map(|side| side.line(&self.fork.lines, line)) {
            [Some(branch), Some(base)] => {
                words::merge(self.fork.kind, Versions { fork, branch, base }).map(Some)
            }
            [Some(kept), None] | [None, Some(kept)] if kept.trim_end() != fork.trim_end() => {
                Err(Doubt::SameText)
            }
            // The line would come back, in the place to which one side has moved it.
            [None, None] if has_moved(&self.branch) != has_moved(&self.base) => {
                Err(Doubt::SameText)
            }
            _ => Ok(None),
        }
    }

    /// What both sides add before this line of the fork.
    fn additions(&self, place: usize) -> Result<Vec<String>, Doubt> {
        let [branch, base] = [&self.branch, &self.base].map(|side| side.addition(place));
        let owned = |addition: &Addition| addition.text().iter().map(|&line| line.into()).collect();
        if base.includes(&branch) && branch.includes(&base) {
            return Ok(owned(&base));
        }
        let larger = if base.includes(&branch) {
            Some((&self.base, &self.branch))
        } else if branch.includes(&base) {
            Some((&self.branch, &self.base))
        } else {
            None
        };
        if let Some((side, other)) = larger {
            self.check_context(place, side, other)?;
            return Ok(owned(&side.addition(place)));
        }

        let replaces_a_line =
            |side: &Side| place > 0 && side.alignment.fates[place - 1] == Fate::Removed;
        if replaces_a_line(&self.branch) && replaces_a_line(&self.base) {
            return Err(Doubt::SameText);
        }
        self.check_context(place, &self.branch, &self.base)?;
        self.check_context(place, &self.base, &self.branch)?;
        entries::unite(&branch, &base)
    }

    /// Whether what `side` adds at `place` still fits there, after what `other` did to the lines
    /// on either side of it.
    fn check_context(&self, place: usize, side: &Side, other: &Side) -> Result<(), Doubt> {
        let addition = side.addition(place);
        let fork = &self.fork.lines;
        for line in place.saturating_sub(1)..fork.len().min(place + 1) {
            let old = side.line(fork, line).unwrap_or(fork[line]);
            let still_fits = match other.line(fork, line) {
                Some(new) if new == fork[line] || new == old => true,
                Some(new) if !has_same_shape(fork[line], new) => false,
                Some(new) if is_renumbered(fork[line], new) => false,
                // A sentence may go on in the next line, and be wrapped anew.
                Some(new) if self.fork.kind.is_prose() => {
                    let is_before = line < place;
                    edge_word(fork[line], is_before) == edge_word(new, is_before)
                        || addition.is_entries()
                }
                Some(_) => true,
                None => {
                    let removed = other.alignment.removed_around(line);
                    let gone = &fork[removed.clone()];
                    let are_siblings = || {
                        addition.is_entries()
                            && self.fork.are_entries(removed.clone())
                            && !entries::may_be_inside(self.fork.kind, addition.text(), gone)
                    };
                    gone.iter().all(|line| is_blank(line)) || are_siblings()
                }
            };
            if !still_fits {
                return Err(Doubt::ContextChanged);
            }
        }
        Ok(())
    }

    /// A name that is renamed in one function may live on in others, so each unbroken stretch of
    /// edits is checked by itself.
    fn check_local_names(&self) -> Result<(), Doubt> {
        let fork = &self.fork.lines;
        let is_kept = |line: usize| {
            [&self.branch, &self.base].iter().all(|side| side.alignment.fates[line] == Fate::Kept)
        };
        let mut start = 0;
        for end in (0..=fork.len()).filter(|&line| line == fork.len() || is_kept(line)) {
            if start < end {
                let texts = Versions {
                    fork: join_lines(&fork[start..end]),
                    branch: self.branch.stretch(fork, start..end),
                    base: self.base.stretch(fork, start..end),
                };
                let words = texts.map(|text| words::WordCounts::of(text));
                checks::removed_names_are_not_used(self.fork, &words)?;
                checks::abandoned_names_are_not_assigned(&texts, &words)?;
            }
            start = end + 1;
        }
        Ok(())
    }
}

/// Whether the lines around a changed line are still in the same block.
fn has_same_shape(old: &str, new: &str) -> bool {
    let is_as_deep = is_blank(old) || indentation(old) == indentation(new);
    is_as_deep && open_brackets(old) == open_brackets(new)
}

/// Whether an item of a numbered list has a new number, which its neighbours would need too.
fn is_renumbered(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|line| edge_word(line, false).unwrap_or_default());
    old != new && words::is_number(old) && old.ends_with(['.', ')'])
}

fn edge_word(line: &str, is_last: bool) -> Option<&str> {
    let mut words = line.split_whitespace();
    if is_last { words.next_back() } else { words.next() }
}
