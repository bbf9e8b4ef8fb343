//! The lines in which two texts differ.

use std::ops::Range;

use pacts::scm::Content;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::text_of;

/// The most lines that are compared one by one. A longer stretch counts as one hunk.
const MOST_LINES: usize = 20_000;

/// The lines `old` of one text became the lines `new` of the other.
#[derive(Clone, Debug, PartialEq)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl Hunk {
    /// Whether both change the same place in the old text, or places that meet.
    pub fn touches(&self, other: &Self) -> bool {
        self.old.start <= other.old.end && other.old.start <= self.old.end
    }
}

pub fn hunks(old: &[&str], new: &[&str]) -> Vec<Hunk> {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let old = &old[start..];
    let new = &new[start..];
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    let old = &old[..old.len() - end];
    let new = &new[..new.len() - end];
    let hunk = |old: Range<usize>, new: Range<usize>| Hunk {
        old: old.start + start..old.end + start,
        new: new.start + start..new.end + start,
    };
    if old.len() + new.len() > MOST_LINES {
        return vec![hunk(0..old.len(), 0..new.len())];
    }
    let operations = capture_diff_slices(Algorithm::Patience, old, new);
    let changes = operations.iter().filter(|operation| operation.tag() != DiffTag::Equal);
    changes.map(|change| hunk(change.old_range(), change.new_range())).collect()
}

/// The lines of a file that are not blank, without their indentation.
pub fn lines(content: &Option<Content>) -> Vec<&str> {
    let lines = text_of(content).lines().map(str::trim);
    lines.filter(|line| !line.is_empty()).collect()
}
