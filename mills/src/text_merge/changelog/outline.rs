//! The headings and entries of a changelog in Markdown, reStructuredText, RDoc or AsciiDoc.

use std::ops::Range;

use crate::{
    guard::pattern::{Pattern, any},
    text_merge::{entries::starts_list_item, indentation, is_blank},
};

static VERSION: Pattern = any(&[r"\d+\.\d+|\d{4}-\d\d"]);
static UNRELEASED: Pattern = any(&[
    r"(?i)unreleas|not (?:yet )?released|in development|upcoming|\((?:next|tbd)\)",
    r"(?i)^\W*(?:v?next|head|main|master|dev|development)(?: release| version)?\W*$",
]);

#[derive(Clone)]
pub struct Heading<'a> {
    /// With the rules under and over it.
    pub lines: Range<usize>,
    pub title: &'a str,
    level: usize,
}

impl Heading<'_> {
    pub fn names_a_version(&self) -> bool {
        VERSION.is_in(self.title)
    }
}

/// What a changelog says of one version.
pub struct Section<'a> {
    pub heading: Heading<'a>,
    pub is_unreleased: bool,
    /// The first has no heading, and may be empty.
    pub groups: Vec<Group<'a>>,
}

/// The entries under a heading such as `Fixed`.
pub struct Group<'a> {
    pub heading: Option<Heading<'a>>,
    pub body: Range<usize>,
    pub entries: Vec<Range<usize>>,
}

pub fn read<'a>(lines: &[&'a str]) -> Vec<Section<'a>> {
    let headings = headings(lines);
    let mut sections: Vec<Section> = Vec::new();
    for (index, heading) in headings.iter().enumerate() {
        let end = headings.get(index + 1).map_or(lines.len(), |next| next.lines.start);
        let body = heading.lines.end..end;
        let group = |heading| Group { heading, body: body.clone(), entries: entries(lines, &body) };
        if let Some(section) = sections.last_mut()
            && heading.level > section.heading.level
        {
            section.groups.push(group(Some(heading.clone())));
            continue;
        }
        // Some projects name the version, and say below it when it was released.
        let first_line = lines[body.clone()].iter().find(|line| !is_blank(line));
        let says_unreleased = first_line.is_some_and(|line| {
            line.trim_matches(|c: char| !c.is_alphabetic()).eq_ignore_ascii_case("unreleased")
        });
        let is_unreleased = UNRELEASED.is_in(heading.title) || says_unreleased;
        if is_unreleased || heading.names_a_version() {
            sections.push(Section {
                heading: heading.clone(),
                is_unreleased,
                groups: vec![group(None)],
            });
        }
    }
    sections
}

fn headings<'a>(lines: &[&'a str]) -> Vec<Heading<'a>> {
    let mut headings: Vec<Heading> = Vec::new();
    let mut is_in_example = false;
    for (index, line) in lines.iter().enumerate() {
        is_in_example ^= line.starts_with("```");
        if is_in_example
            || is_blank(line)
            || !indentation(line).is_empty()
            || starts_list_item(line)
        {
            continue;
        }
        let title = line.trim_start_matches(['#', '=']);
        if title.len() < line.len() && title.starts_with(' ') {
            let level = line.len() - title.len();
            headings.push(Heading { lines: index..index + 1, title: title.trim(), level });
        } else if let Some(level) = lines.get(index + 1).and_then(|next| rule_level(next))
            && rule_level(line).is_none()
        {
            let first_free_line = headings.last().map_or(0, |previous| previous.lines.end);
            let has_overline = index > first_free_line && lines[index - 1] == lines[index + 1];
            let start = if has_overline { index - 1 } else { index };
            headings.push(Heading { lines: start..index + 2, title: line.trim(), level });
        }
    }
    headings
}

/// The level of a heading that `line` underlines.
pub fn rule_level(line: &str) -> Option<usize> {
    let line = line.trim_end();
    let is_rule_of = |sign| line.len() >= 3 && line.chars().all(|c| c == sign);
    ['=', '-', '*', '+', '~', '^'].into_iter().position(is_rule_of).map(|index| index + 1)
}

/// The outermost items of the lists in `body`, each with its further lines.
fn entries(lines: &[&str], body: &Range<usize>) -> Vec<Range<usize>> {
    let mut entries: Vec<Range<usize>> = Vec::new();
    let mut open_depth = None;
    for index in body.clone().filter(|&index| !is_blank(lines[index])) {
        let line = lines[index];
        let depth = indentation(line).len();
        match entries.last_mut() {
            Some(entry) if open_depth.is_some_and(|open| depth > open) => entry.end = index + 1,
            _ if starts_list_item(line) => {
                entries.push(index..index + 1);
                open_depth = Some(depth);
            }
            Some(entry) if entry.end == index => entry.end = index + 1,
            _ => open_depth = None,
        }
    }
    entries
}
