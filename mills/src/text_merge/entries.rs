//! Entries are the parts of a file whose order does not matter: imports, dependencies, definitions
//! and the items of a list. Two sides may add entries at one place, and both are kept.

use std::{cell::OnceCell, ops::Range};

use tree_sitter::Tree;

use super::{Doubt, file_kind::FileKind, indentation, is_blank, split_lines, syntax};
use crate::guard::pattern::{Pattern, any};

pub struct Entry {
    /// Two entries with one name are two versions of the same thing.
    pub name: String,
    pub order: Order,
}

/// How the entries of two sides are put together.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// As formatters keep imports and package managers keep dependencies.
    Sorted,
    BaseFirst,
}

/// One version of the file.
pub struct Document<'a> {
    path: &'a str,
    text: &'a str,
    pub kind: FileKind,
    pub lines: Vec<&'a str>,
    tree: OnceCell<Option<Tree>>,
}

impl<'a> Document<'a> {
    pub fn new(path: &'a str, text: &'a str) -> Self {
        Self {
            path,
            text,
            kind: FileKind::of(path),
            lines: split_lines(text),
            tree: OnceCell::new(),
        }
    }

    pub fn tree(&self) -> Option<&Tree> {
        self.tree.get_or_init(|| syntax::parse(self.path, self.text)).as_ref()
    }

    pub fn is_keyword(&self, word: &str) -> bool {
        self.tree().is_some_and(|tree| tree.language().id_for_node_kind(word, false) != 0)
    }

    /// The names of all entries that a file should not have twice.
    pub fn names(&self) -> Vec<String> {
        match (self.kind, self.tree()) {
            (FileKind::Manifest(format), _) => self
                .lines
                .iter()
                .filter_map(|line| format.entry_name(line))
                .map(Into::into)
                .collect(),
            (_, Some(tree)) => syntax::qualified_names(tree, self.text),
            (_, None) => Vec::new(),
        }
    }

    /// The same addition, shown one line earlier each time, for as long as a diff could show it so.
    fn earlier_places(&self, lines: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::successors(Some(lines), |lines| {
            let earlier = lines.start.checked_sub(1)?..lines.end - 1;
            (self.lines[earlier.start] == self.lines[earlier.end]).then_some(earlier)
        })
    }

    /// Whether `lines`, which were added or removed, are whole entries or blank.
    pub fn are_entries(&self, lines: Range<usize>) -> bool {
        self.earlier_places(lines).any(|lines| self.entries(lines).is_some())
    }

    fn entries(&self, lines: Range<usize>) -> Option<Vec<Entry>> {
        let block = &self.lines[lines.clone()];
        if block.iter().all(|line| is_blank(line)) {
            return Some(Vec::new());
        }
        match self.kind {
            FileKind::Lockfile => None,
            FileKind::Code => syntax::entries(self.tree()?, self.text, lines),
            FileKind::Manifest(format) => {
                let entry = |line: &&str| {
                    Some(Entry { name: format.entry_name(line)?.to_owned(), order: Order::Sorted })
                };
                block.iter().filter(|line| !is_blank(line)).map(entry).collect()
            }
            FileKind::Changelog => list_items(block, &self.lines[lines.end..]),
            FileKind::Prose => {
                let rest = &self.lines[lines.end..];
                list_items(block, rest).or_else(|| sections(block, rest))
            }
        }
    }
}

pub fn starts_list_item(line: &str) -> bool {
    ["- ", "* ", "+ "].iter().any(|bullet| line.trim_start().starts_with(bullet))
}

fn first_text<'a>(lines: &[&'a str]) -> Option<&'a str> {
    lines.iter().copied().find(|line| !is_blank(line))
}

/// The items of a list with no numbers, or the targets of links. `rest` is what follows `block`.
fn list_items(block: &[&str], rest: &[&str]) -> Option<Vec<Entry>> {
    let depth = indentation(first_text(block)?).len();
    let is_continuation = |line: &str| indentation(line).len() > depth;
    if first_text(rest).is_some_and(is_continuation) {
        return None;
    }
    let mut entries = Vec::new();
    for line in block.iter().filter(|line| !is_blank(line) && !is_continuation(line)) {
        let name = match line.split_once("]: ") {
            Some((label, _)) if line.starts_with('[') => label,
            _ if starts_list_item(line) && indentation(line).len() == depth => line.trim(),
            _ => return None,
        };
        entries.push(Entry { name: name.to_owned(), order: Order::BaseFirst });
    }
    Some(entries)
}

/// Whole Markdown sections, at the level of the section that follows them.
fn sections(block: &[&str], rest: &[&str]) -> Option<Vec<Entry>> {
    let (hashes, _) = first_text(block)?.split_once(' ')?;
    let is_heading = |line: &str| line.split_once(' ').is_some_and(|(start, _)| start == hashes);
    // A single `#` also starts a comment in an example.
    let is_level = hashes.len() > 1 && hashes.bytes().all(|byte| byte == b'#');
    if !is_level || !first_text(rest).is_none_or(is_heading) {
        return None;
    }
    let headings = block.iter().filter(|line| is_heading(line));
    Some(
        headings
            .map(|line| Entry { name: line.trim().to_owned(), order: Order::BaseFirst })
            .collect(),
    )
}

/// The lines that one side adds at some place.
pub struct Addition<'a> {
    pub document: &'a Document<'a>,
    pub lines: Range<usize>,
}

impl<'a> Addition<'a> {
    pub fn text(&self) -> &'a [&'a str] {
        &self.document.lines[self.lines.clone()]
    }

    pub fn is_entries(&self) -> bool {
        self.document.are_entries(self.lines.clone())
    }

    /// Whether it starts or ends with all of `other`, as when both sides took the same patch, and
    /// its further lines do not part `other` from what that belongs to.
    pub fn includes(&self, other: &Self) -> bool {
        let [own, shared] = [self, other]
            .map(|addition| addition.text().iter().map(|line| line.trim_end()).collect::<Vec<_>>());
        let Some(last_shared) = shared.iter().rfind(|line| !is_blank(line)) else {
            return own.starts_with(&shared) || own.ends_with(&shared);
        };
        if own.starts_with(&shared) {
            return own == shared || !may_describe_next_line(last_shared) || other.is_entries();
        }
        own.ends_with(&shared)
            && depth(&own) == depth(&shared)
            && self.document.are_entries(self.lines.start..self.lines.end - shared.len())
    }
}

/// Whether `line` looks like an attribute, a decorator, a comment or a heading.
fn may_describe_next_line(line: &str) -> bool {
    ["@", "#", "[", "//", "/*", "*/", "<!--"].iter().any(|sign| line.trim_start().starts_with(sign))
}

/// The least indentation of these lines. `None` if all are blank.
fn depth(lines: &[&str]) -> Option<usize> {
    lines.iter().filter(|line| !is_blank(line)).map(|line| indentation(line).len()).min()
}

/// Whether `inner` may be a part of `outer`, as a method is of its class or an item of its section.
pub fn may_be_inside(kind: FileKind, inner: &[&str], outer: &[&str]) -> bool {
    let Some(first) = first_text(inner) else { return false };
    let heading_level = |line: &str| line.len() - line.trim_start_matches('#').len();
    let is_heading_over_it = |line: &&str| {
        let level = heading_level(line);
        let own_level = heading_level(first);
        level > 0 && (own_level == 0 || level < own_level)
    };
    depth(inner) > depth(outer) || (kind.is_prose() && outer.iter().any(is_heading_over_it))
}

/// The entries of both sides, which add them at the same place.
pub fn unite(branch: &Addition, base: &Addition) -> Result<Vec<String>, Doubt> {
    let places = |addition: &Addition| -> Vec<_> {
        addition.document.earlier_places(addition.lines.clone()).collect()
    };
    let (on_branch, on_base) = places(branch)
        .into_iter()
        .zip(places(base))
        .find_map(|(one, other)| branch.document.entries(one).zip(base.document.entries(other)))
        .ok_or(Doubt::SamePlace)?;
    if depth(branch.text()).zip(depth(base.text())).is_some_and(|(one, other)| one != other) {
        return Err(Doubt::SamePlace);
    }

    let is_line_by_line =
        on_branch.len() == branch.lines.len() && on_base.len() == base.lines.len();
    let mut branch_lines = branch.text().to_vec();
    if is_line_by_line {
        branch_lines.retain(|line| !base.text().iter().any(|other| bare(other) == bare(line)));
    }
    let repeated = on_branch.iter().filter(|entry| on_base.iter().any(|it| it.name == entry.name));
    if repeated.count() != branch.lines.len() - branch_lines.len() {
        return Err(Doubt::SamePlace);
    }
    if is_line_by_line
        && base.document.kind == FileKind::Code
        && share_a_number(&branch_lines, base.text())
    {
        return Err(Doubt::SamePlace);
    }

    let is_sorted = on_branch.iter().chain(&on_base).all(|entry| entry.order == Order::Sorted);
    let blocks = if is_line_by_line && is_sorted {
        interleave(base.text(), &branch_lines)
    } else {
        vec![base.text(), &branch_lines]
    };
    let previous = base.lines.start.checked_sub(1).map(|line| base.document.lines[line]);
    let ends_list_with_no_comma = !base.document.kind.is_prose()
        && previous.is_some_and(ends_in_comma)
        && base.text().last().is_some_and(|line| !ends_in_comma(line) && !is_blank(line));
    Ok(join(&blocks, ends_list_with_no_comma))
}

/// Each side may have taken the next free id or error code, for different things.
fn share_a_number(one: &[&str], other: &[&str]) -> bool {
    static NUMBER: Pattern = any(&[r"[=:]\s*(\d\w*)\s*(?:[,;]|$)"]);
    let mut numbers = one.iter().filter_map(|line| NUMBER.capture(line));
    numbers.any(|number| other.iter().any(|line| NUMBER.capture(line) == Some(number)))
}

fn ends_in_comma(line: &str) -> bool {
    line.trim_end().ends_with(',')
}

/// An entry's line without what only separates it from the next.
fn bare(line: &str) -> &str {
    line.trim().trim_end_matches([',', ';'])
}

/// Each line as a block, sorted as far as that keeps the order of each side.
fn interleave<'a>(mut one: &'a [&'a str], mut other: &'a [&'a str]) -> Vec<&'a [&'a str]> {
    let mut blocks = Vec::new();
    while !one.is_empty() || !other.is_empty() {
        let is_one_next =
            other.is_empty() || one.first().is_some_and(|it| bare(it) <= bare(other[0]));
        let next = if is_one_next { &mut one } else { &mut other };
        blocks.push(&next[..1]);
        *next = &next[1..];
    }
    blocks
}

/// With `separate`, each block but the last ends in a comma, as JSON requires.
fn join(blocks: &[&[&str]], separate: bool) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for block in blocks.iter().filter(|block| !block.is_empty()) {
        if let Some(last) = lines.last_mut()
            && separate
            && !ends_in_comma(last)
        {
            last.insert(last.trim_end().len(), ',');
        }
        lines.extend(block.iter().map(|&line| line.to_owned()));
    }
    lines
}
