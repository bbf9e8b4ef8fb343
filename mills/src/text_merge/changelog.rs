//! Keeps the entries that a branch adds to a changelog under its unreleased heading.

mod outline;

use std::ops::Range;

use self::outline::{Group, Heading, Section};
use super::{
    Versions,
    alignment::Alignment,
    file_kind::FileKind,
    is_blank, join_lines,
    line_format::{self, LineFormat},
    lines, split_lines,
};

pub fn is_changelog(path: &str) -> bool {
    FileKind::of(path) == FileKind::Changelog
}

/// An entry that the branch has added under an unreleased heading.
struct NewEntry<'a> {
    /// The branch's file, which the ranges here are of.
    file: &'a [&'a str],
    lines: Range<usize>,
    section: Heading<'a>,
    group: Option<Heading<'a>>,
    /// The branch put it above older entries.
    is_on_top: bool,
}

impl<'a> NewEntry<'a> {
    fn text(&self) -> &'a [&'a str] {
        &self.file[self.lines.clone()]
    }

    fn is_in(&self, file: &[&str]) -> bool {
        file.windows(self.lines.len()).any(|lines| lines == self.text())
    }
}

/// `merged` with the branch's new entries taken out of any release that the base has made since.
/// `None` if none is in one.
pub fn keep_unreleased(path: &str, texts: Versions<&str>, merged: &str) -> Option<String> {
    if !is_changelog(path) {
        return None;
    }
    let texts = texts.map(|text| line_format::plain(text));
    let files = texts.map(|text| split_lines(text));
    let plain = line_format::plain(merged);
    let file = split_lines(&plain);
    let sections = outline::read(&file);
    let released = sections.iter().filter(|section| !section.is_unreleased);
    let released: Vec<_> = released.flat_map(|it| &it.groups).flat_map(|it| &it.entries).collect();

    let mut slid = Vec::new();
    let mut removed = Vec::new();
    for entry in new_entries(&files.fork, &files.branch) {
        let found = released.iter().find(|lines| file[lines.start..lines.end] == *entry.text());
        // An entry that the base has too was released with it.
        if let Some(&lines) = found
            && !entry.is_in(&files.base)
        {
            removed.push(lines.clone());
            slid.push(entry);
        }
    }
    if slid.is_empty() {
        return None;
    }
    for group in sections.iter().flat_map(|section| &section.groups) {
        if let Some(heading) = &group.heading
            && !group.entries.is_empty()
            && is_emptied(&file, &group.body, &removed)
        {
            removed.push(heading.lines.clone());
        }
    }
    let moved = with_entries(without(&file, &removed), &slid)?;
    Some(LineFormat::of(merged).apply(&moved))
}

/// Merges all but the branch's new entries, and then adds those. This succeeds where both sides
/// added the same headings, or the base made a release just where the branch added an entry.
pub(super) fn merge(path: &str, texts: Versions<&str>) -> Option<String> {
    let files = texts.map(|text| split_lines(text));
    let mut entries = new_entries(&files.fork, &files.branch);
    let mut removed: Vec<_> = entries.iter().map(|entry| entry.lines.clone()).collect();

    let alignment = Alignment::of(&files.fork, &files.branch);
    let base_sections = outline::read(&files.base);
    for section in outline::read(&files.branch).iter().filter(|section| section.is_unreleased) {
        // A version that only the branch plans must keep its heading.
        let is_known = !section.heading.names_a_version()
            || base_sections.iter().any(|other| other.heading.title == section.heading.title);
        let mut parts: Vec<_> = section
            .groups
            .iter()
            .filter_map(|group| Some((group.heading.as_ref()?, group.body.clone())))
            .collect();
        if is_known {
            parts.push((
                &section.heading,
                section.heading.lines.end..section.groups.last()?.body.end,
            ));
        }
        for (heading, body) in parts {
            let has_new_entry = entries.iter().any(|entry| body.contains(&entry.lines.start));
            if has_new_entry
                && alignment.is_added(heading.lines.start)
                && is_emptied(&files.branch, &body, &removed)
            {
                removed.push(heading.lines.clone());
            }
        }
    }

    let rest = without(&files.branch, &removed);
    let has_text = |line: &&str| !is_blank(line);
    let merged = if rest.lines().filter(has_text).eq(texts.fork.lines().filter(has_text)) {
        texts.base.to_owned()
    } else {
        lines::merge(path, Versions { branch: &rest, ..texts }).ok()?
    };
    entries.retain(|entry| !entry.is_in(&files.base));
    with_entries(merged, &entries)
}

fn new_entries<'a>(fork: &[&str], branch: &'a [&'a str]) -> Vec<NewEntry<'a>> {
    let alignment = Alignment::of(fork, branch);
    // An entry that the branch has only reworded stays where it is.
    let is_new = |lines: &Range<usize>| {
        lines.clone().all(|line| is_blank(branch[line]) || alignment.is_added(line))
    };
    let mut entries = Vec::new();
    for section in outline::read(branch).into_iter().filter(|section| section.is_unreleased) {
        for group in &section.groups {
            let first_old = group.entries.iter().position(|lines| !is_new(lines));
            for (index, lines) in group.entries.iter().enumerate() {
                let entry = NewEntry {
                    file: branch,
                    lines: lines.clone(),
                    section: section.heading.clone(),
                    group: group.heading.clone(),
                    is_on_top: first_old.is_some_and(|first_old| index < first_old),
                };
                if is_new(lines) && !entry.is_in(fork) {
                    entries.push(entry);
                }
            }
        }
    }
    entries
}

fn is_emptied(file: &[&str], body: &Range<usize>, removed: &[Range<usize>]) -> bool {
    body.clone().all(|line| is_blank(file[line]) || removed.iter().any(|it| it.contains(&line)))
}

/// The file without these lines, and without the blank lines that set them apart.
fn without(file: &[&str], removed: &[Range<usize>]) -> String {
    let mut kept: Vec<&str> = Vec::new();
    let mut follows_removal = false;
    for (index, &line) in file.iter().enumerate() {
        let is_spare =
            follows_removal && is_blank(line) && kept.last().is_none_or(|it| is_blank(it));
        follows_removal = is_spare || removed.iter().any(|lines| lines.contains(&index));
        if !follows_removal {
            kept.push(line);
        }
    }
    if follows_removal {
        kept.pop_if(|line| is_blank(line));
    }
    join_lines(&kept)
}

/// `None` if the text has no versions, and so no place for an unreleased section.
fn with_entries(mut text: String, entries: &[NewEntry]) -> Option<String> {
    let (on_top, at_end): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.is_on_top);
    for entry in on_top.into_iter().rev().chain(at_end) {
        text = with_entry(&text, entry)?;
    }
    Some(text)
}

fn with_entry(text: &str, entry: &NewEntry) -> Option<String> {
    let file = split_lines(text);
    let sections = outline::read(&file);
    let unreleased = || sections.iter().filter(|section| section.is_unreleased);
    let same = unreleased().find(|section| section.heading.title == entry.section.title);

    let mut paragraphs = Vec::new();
    if let Some(heading) = &entry.group {
        paragraphs.push(join_lines(&entry.file[heading.lines.clone()]));
    }
    let own = join_lines(entry.text());
    let Some(section) = same.or_else(|| unreleased().next()) else {
        paragraphs.insert(0, unreleased_heading(entry));
        paragraphs.push(own);
        return Some(with_paragraphs(&file, sections.first()?.heading.lines.start, &paragraphs));
    };
    let Some(group) = group_for(section, entry) else {
        paragraphs.push(own);
        return Some(with_paragraphs(&file, end_of(&file, section.groups.last()?), &paragraphs));
    };
    let place = match group.entries.first() {
        None => return Some(with_paragraphs(&file, end_of(&file, group), &[own])),
        Some(first) if entry.is_on_top => first.start,
        Some(_) => end_of(&file, group),
    };
    Some(join_lines(&file[..place]) + &own + &join_lines(&file[place..]))
}

fn group_for<'s, 'a>(section: &'s Section<'a>, entry: &NewEntry) -> Option<&'s Group<'a>> {
    let wanted = entry.group.as_ref().map(|heading| heading.title);
    section.groups.iter().find(|group| group.heading.as_ref().map(|it| it.title) == wanted)
}

/// The line after a group's last entry, or else after its text.
fn end_of(file: &[&str], group: &Group) -> usize {
    if let Some(entry) = group.entries.last() {
        return entry.end;
    }
    let last_text = group.body.clone().rfind(|&line| !is_blank(file[line]));
    last_text.map_or(group.body.start, |line| line + 1)
}

/// Adds paragraphs before the line `place`, with a blank line around each.
fn with_paragraphs(file: &[&str], place: usize, paragraphs: &[String]) -> String {
    let (before, after) = file.split_at(place);
    let gap =
        |line: Option<&&str>| if line.is_some_and(|line| !is_blank(line)) { "\n" } else { "" };
    let middle = paragraphs.join("\n");
    [&join_lines(before), gap(before.last()), &middle, gap(after.first()), &join_lines(after)]
        .concat()
}

/// The branch's own heading, but without the number of a version that is now released.
fn unreleased_heading(entry: &NewEntry) -> String {
    const TITLE: &str = "Unreleased";
    let heading = &entry.section;
    let lines = &entry.file[heading.lines.clone()];
    if !heading.names_a_version() {
        return join_lines(lines);
    }
    let retitled = lines.iter().map(|line| match outline::rule_level(line) {
        Some(_) => line[..1].repeat(TITLE.len()),
        None => line.replace(heading.title, TITLE),
    });
    join_lines(&retitled.collect::<Vec<_>>())
}
