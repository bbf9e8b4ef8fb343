//! What one side has done to each line of the fork.

use std::{collections::HashSet, ops::Range};

use super::{is_blank, words};
use crate::{
    guard::line_diff::{self, Hunk},
    specs::{MERGE_LINE_PAIRS, MERGE_SIMILAR_PERCENT},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Kept,
    /// It became the side's line with this index.
    Changed(usize),
    Removed,
}

pub struct Alignment {
    /// One for each line of the fork.
    pub fates: Vec<Fate>,
    /// The side's new lines before each line of the fork, and after the last. Those that replace
    /// removed lines come after them.
    pub added: Vec<Range<usize>>,
}

impl Alignment {
    pub fn of(fork: &[&str], side: &[&str]) -> Self {
        let mut alignment =
            Self { fates: vec![Fate::Kept; fork.len()], added: vec![0..0; fork.len() + 1] };
        let unique = once_in_each(fork.to_vec(), side.to_vec());
        for hunk in joined(settled_hunks(fork, side), fork) {
            alignment.fates[hunk.old.clone()].fill(Fate::Removed);
            let mut next_new = hunk.new.start;
            for (old, new) in
                similar_lines(&fork[hunk.old.clone()], &side[hunk.new.clone()], &unique)
            {
                let old = hunk.old.start + old;
                let new = hunk.new.start + new;
                alignment.added[old] = next_new..new;
                alignment.fates[old] =
                    if fork[old] == side[new] { Fate::Kept } else { Fate::Changed(new) };
                next_new = new + 1;
            }
            alignment.added[hunk.old.end] = next_new..hunk.new.end;
        }
        alignment
    }

    pub fn is_added(&self, side_line: usize) -> bool {
        self.added.iter().any(|lines| lines.contains(&side_line))
    }

    /// The unbroken run of removed lines around `line`.
    pub fn removed_around(&self, line: usize) -> Range<usize> {
        let is_removed = |fate: &&Fate| **fate == Fate::Removed;
        let before = self.fates[..line].iter().rev().take_while(is_removed).count();
        let after = self.fates[line..].iter().take_while(is_removed).count();
        line - before..line + after
    }
}

/// `similar` may misplace the empty range of an addition or a removal, so it is worked out here
/// from the other range.
pub fn exact_hunks(old: &[&str], new: &[&str]) -> Vec<Hunk> {
    let mut hunks = line_diff::hunks(old, new);
    let mut old_end = 0;
    let mut new_end = 0;
    for hunk in &mut hunks {
        if hunk.old.is_empty() {
            let place = old_end + hunk.new.start - new_end;
            hunk.old = place..place;
        } else if hunk.new.is_empty() {
            let place = new_end + hunk.old.start - old_end;
            hunk.new = place..place;
        }
        (old_end, new_end) = (hunk.old.end, hunk.new.end);
    }
    hunks
}

/// A diff may show an addition at any of several places, when it ends as the lines before it do.
/// Each is moved to the last such place, so that the two sides agree on where a place is.
fn settled_hunks(old: &[&str], new: &[&str]) -> Vec<Hunk> {
    let mut settled: Vec<Hunk> = Vec::new();
    for mut hunk in exact_hunks(old, new).into_iter().rev() {
        let limit = settled.last().map_or(old.len(), |next| next.old.start);
        while hunk.old.end < limit && can_slide(&hunk, old, new) {
            hunk.old = hunk.old.start + 1..hunk.old.end + 1;
            hunk.new = hunk.new.start + 1..hunk.new.end + 1;
        }
        match settled.last_mut() {
            Some(next) if next.old.start == hunk.old.end => {
                next.old.start = hunk.old.start;
                next.new.start = hunk.new.start;
            }
            _ => settled.push(hunk),
        }
    }
    settled.reverse();
    settled
}

/// Joins hunks that have only brackets and blank lines between them. A diff matches any such line
/// with any other, and may so take one function for the next.
fn joined(mut hunks: Vec<Hunk>, old: &[&str]) -> Vec<Hunk> {
    hunks.dedup_by(|next, previous| {
        let between = &old[previous.old.end..next.old.start];
        let pairs = (next.old.end - previous.old.start) * (next.new.end - previous.new.start);
        let has_words = between.iter().any(|line| line.contains(char::is_alphanumeric));
        let should_join = !has_words && pairs <= MERGE_LINE_PAIRS;
        if should_join {
            previous.old.end = next.old.end;
            previous.new.end = next.new.end;
        }
        should_join
    });
    hunks
}

fn can_slide(hunk: &Hunk, old: &[&str], new: &[&str]) -> bool {
    let is_one_sided = hunk.old.is_empty() || hunk.new.is_empty();
    is_one_sided && old.get(hunk.old.start) == new.get(hunk.new.start)
}

/// The pairs of an old and a new line, in order, that together are most alike. A line of `unique`
/// is in both files, so it has moved, and is no edit of another line.
fn similar_lines<'a>(
    old: &[&'a str],
    new: &[&'a str],
    unique: &HashSet<&str>,
) -> Vec<(usize, usize)> {
    if old.len() * new.len() > MERGE_LINE_PAIRS {
        return Vec::new();
    }
    let [old_tokens, new_tokens] =
        [old, new].map(|lines| lines.iter().map(|line| Tokens::of(line)).collect::<Vec<_>>());
    let all = |lines: &[Tokens<'a>]| lines.iter().flat_map(|line| line.sorted.clone()).collect();
    let telling = once_in_each(all(&old_tokens), all(&new_tokens));
    let score = |i: usize, j: usize| {
        let has_moved = old[i] != new[j] && (unique.contains(old[i]) || unique.contains(new[j]));
        if has_moved { 0 } else { old_tokens[i].score(&new_tokens[j], &telling) }
    };
    // `best[i][j]` is the most that `old[i..]` and `new[j..]` can score.
    let mut best = vec![vec![0; new.len() + 1]; old.len() + 1];
    for i in (0..old.len()).rev() {
        for j in (0..new.len()).rev() {
            let paired = best[i + 1][j + 1] + score(i, j);
            best[i][j] = paired.max(best[i + 1][j]).max(best[i][j + 1]);
        }
    }
    let mut pairs = Vec::new();
    let mut i = 0;
    let mut j = 0;
    while i < old.len() && j < new.len() {
        let score = score(i, j);
        if score > 0 && best[i][j] == best[i + 1][j + 1] + score {
            pairs.push((i, j));
            i += 1;
            j += 1;
        } else if best[i][j] == best[i + 1][j] {
            i += 1;
        } else {
            j += 1;
        }
    }
    pairs
}

fn once_in_each<'a>(old: Vec<&'a str>, new: Vec<&'a str>) -> HashSet<&'a str> {
    let [old, new] = [old, new].map(|mut items| -> HashSet<_> {
        items.sort_unstable();
        items.chunk_by(PartialEq::eq).filter(|same| same.len() == 1).map(|same| same[0]).collect()
    });
    &old & &new
}

const FIRST_WORD_BONUS: usize = 100;
/// One pair with a telling token outweighs several pairs that are only alike.
const TELLING_BONUS: usize = 2_000;

/// The words and signs of a line.
struct Tokens<'a> {
    sorted: Vec<&'a str>,
    first_word: Option<&'a str>,
}

impl<'a> Tokens<'a> {
    fn of(line: &'a str) -> Self {
        let mut tokens = words::tokens(line);
        tokens.retain(|token| !is_blank(token));
        let first_word = tokens.iter().copied().find(|token| words::is_word(token));
        tokens.sort_unstable();
        Self { sorted: tokens, first_word }
    }

    /// The percentage of their tokens that two lines share, or zero if that is too little. The
    /// lines of a list are all alike, so more is given for the same first word, and for each
    /// `telling` token, which no other line has.
    fn score(&self, other: &Self, telling: &HashSet<&str>) -> usize {
        let total = self.sorted.len() + other.sorted.len();
        if total == 0 {
            // Blank lines pair up, but never at the cost of other lines.
            return 1;
        }
        let mut shared = 0;
        let mut bonus = if self.first_word == other.first_word { FIRST_WORD_BONUS } else { 0 };
        let mut rest = &other.sorted[..];
        for token in &self.sorted {
            rest = &rest[rest.partition_point(|other| other < token)..];
            if rest.first() == Some(token) {
                shared += 1;
                if telling.contains(token) {
                    bonus += TELLING_BONUS;
                }
                rest = &rest[1..];
            }
        }
        let percent = 200 * shared / total;
        if percent >= MERGE_SIMILAR_PERCENT { percent + bonus } else { 0 }
    }
}
