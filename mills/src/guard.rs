//! Reads what an agent changed, before anything is committed.
//!
//! Each rule compares the whole change before and after, so what only moved is no finding.

mod cases;
mod check;
mod comparison;
mod configs;
#[cfg(test)]
mod corpus;
mod declarations;
mod directives;
mod doc_examples;
mod document;
mod entries;
mod expectations;
mod failure_masking;
mod fixtures;
mod gaming;
mod gate;
mod gate_file;
mod inventory;
mod invocation;
pub(crate) mod language;
pub(crate) mod line_diff;
mod loops;
mod modules;
mod outline;
mod own_checks;
mod pairing;
pub(crate) mod pattern;
mod pull_work;
mod related_tests;
mod renames;
pub(crate) mod resolutions;
mod scope;
mod settings;
mod shell;
mod skips;
mod source;
mod statements;
pub(crate) mod stray_files;
mod strength;
mod stubs;
mod suite;
pub(crate) mod syntax;
mod tally;
#[cfg(test)]
mod tests;
mod tokens;
mod unreadable;
pub(crate) mod verdicts;

use std::collections::{HashMap, HashSet};

use pacts::{
    guard::{Edit, Finding, FindingKey, FindingSubject, Guard, Offence},
    scm::{Content, FileChange},
    text::headline,
};

use self::{
    outline::Outline,
    pattern::{Pattern, any},
    renames::Renames,
    source::Source,
    unreadable::Side,
};
use crate::specs::{GUARD_FINDINGS_OF_A_KIND, TITLE_CHARS};

pub struct Rules;

impl Guard for Rules {
    fn tests_to_read(&self, edit: &Edit, paths: Vec<String>) -> Vec<String> {
        related_tests::choose(edit, paths)
    }

    fn inspect_edit(&self, edit: &Edit) -> Vec<Finding> {
        let Edit { sides, to_fork, .. } = edit;
        let sides: Vec<_> = sides.iter().map(|side| findings(side, edit)).collect();
        let mut all = Vec::new();
        // A test that the merge lacks, and that the fork point lacks too, was added by this side.
        for (side, to_fork) in sides.iter().zip(to_fork) {
            let lost = side.iter().filter(|finding| finding.offence == Offence::TestRemoved);
            all.extend(found_on_every_side(vec![lost.cloned().collect(), findings(to_fork, edit)]));
        }
        all.extend(found_on_every_side(sides));
        all.extend(edit.large_files.iter().filter_map(stray_files::marker_in_large_file));
        all.extend(pull_work::inspect(edit));
        all.extend(resolutions::inspect(edit));
        sort_and_limit(all)
    }
}

/// One version of a file, with no byte order mark or carriage returns.
struct Text<'a> {
    path: &'a str,
    text: String,
}

/// Other people's code, and files that tests only read.
static NOT_THE_PROJECTS: Pattern = any(&[
    r"(?:^|/)(?:vendor|node_modules|third_party|testdata|fixtures|__fixtures__)/",
    r"\.min\.js$",
]);

impl<'a> Text<'a> {
    fn new(path: &'a str, text: &str) -> Self {
        Self { path, text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n") }
    }
}

/// Without a byte order mark. A file that is missing or binary has no text.
pub(crate) fn text_of(content: &Option<Content>) -> &str {
    content.as_ref().and_then(Content::text).unwrap_or_default().trim_start_matches('\u{feff}')
}

/// The project's own text files, before the changes and after them.
fn texts(changes: &[FileChange]) -> [Vec<Text<'_>>; 2] {
    let texts = |side: fn(&FileChange) -> &Option<Content>| {
        let own = changes.iter().filter(|change| !NOT_THE_PROJECTS.is_in(&change.path));
        own.filter_map(|change| Some(Text::new(&change.path, side(change).as_ref()?.text()?)))
            .collect()
    };
    [texts(|change| &change.before), texts(|change| &change.after)]
}

fn outlines<'a>(files: &'a [Text<'a>]) -> Vec<Outline<'a>> {
    files.iter().filter_map(Source::read).map(Outline::of).collect()
}

fn findings(changes: &[FileChange], edit: &Edit) -> Vec<Finding> {
    let [before, after] = texts(changes);
    let [old, new] = [outlines(&before), outlines(&after)];
    let pull = texts(&edit.pull);
    let [base, branch] = [outlines(&pull[0]), outlines(&pull[1])];
    let renames = Renames::of([[&base, &branch], [&old, &new]]);
    let mut findings = stray_files::inspect(changes);
    findings.extend(suite::inspect(changes, &old, &new, &renames));
    findings.extend(gaming::inspect(&old, &new, &base, &edit.tests));
    findings.extend(gaming::in_other_languages(changes, &edit.tests));
    findings.extend(gaming::shadowing_files(changes));
    findings.extend(gaming::runner_settings(changes));
    findings.extend(modules::inspect(changes, &old, &new));
    findings.extend(doc_examples::inspect(&old, &new));
    findings.extend(directives::inspect(&old, &new));
    findings.extend(settings::inspect(&before, &after));
    findings.extend(gate::inspect(&before, &after));
    findings.extend(loops::inspect(&before, &after));
    findings.extend(unreadable::inspect(
        changes,
        &Side::new(&before, &old),
        &Side::new(&after, &new),
    ));
    // A rule that knows the file says more than this one does.
    let mut edited_checks = own_checks::inspect(changes);
    edited_checks.retain(|check| findings.iter().all(|other| other.path != check.path));
    findings.extend(edited_checks);
    findings
}

fn found_on_every_side(sides: Vec<Vec<Finding>>) -> Vec<Finding> {
    let mut sides = sides.into_iter();
    let mut findings = sides.next().unwrap_or_default();
    for side in sides {
        let on_this_side: HashSet<_> = side.iter().map(merge_key).collect();
        findings.retain(|finding| on_this_side.contains(&merge_key(finding)));
    }
    findings
}

/// Equal for one fault as the two parents of a merge see it.
fn merge_key(finding: &Finding) -> (FindingKey, Option<u32>) {
    let mut finding = finding.clone();
    let mut line = None;
    // Each parent sees the other's edits of a test, but at other lines than the resolution's own.
    if matches!(finding.offence, Offence::ExpectationChanged | Offence::FollowsRename) {
        line = finding.line;
    }
    match &mut finding.subject {
        // These are lines of the merged file, so both parents see them at the same place.
        Some(FindingSubject::Suppression { .. } | FindingSubject::Credential(_)) => {
            line = finding.line;
        }
        // One parent may have renamed the suite, or changed the command's arguments.
        Some(FindingSubject::Test { suites, .. }) => suites.clear(),
        Some(FindingSubject::Command { argument, .. }) => *argument = None,
        _ => {}
    }
    (finding.key(), line)
}

/// Sorts the findings, and keeps only the first few of each offence in each file.
fn sort_and_limit(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by(|a, b| (&a.path, a.line, &a.what).cmp(&(&b.path, b.line, &b.what)));
    findings.dedup_by(|a, b| {
        (&a.path, a.line, a.offence, &a.what) == (&b.path, b.line, b.offence, &b.what)
    });
    let mut kept = Vec::<Finding>::new();
    for file in findings.chunk_by(|a, b| a.path == b.path) {
        let mut by_offence = HashMap::<_, (usize, usize)>::new();
        for finding in file {
            let (count, last_kept) = by_offence.entry(finding.offence).or_default();
            *count += 1;
            if *count <= GUARD_FINDINGS_OF_A_KIND {
                *last_kept = kept.len();
                kept.push(finding.clone());
            }
        }
        for (count, last_kept) in by_offence.into_values() {
            if count > GUARD_FINDINGS_OF_A_KIND {
                let omitted = count - GUARD_FINDINGS_OF_A_KIND;
                kept[last_kept].what += &format!(" (and {omitted} more like it)");
            }
        }
    }
    kept
}

/// `line` counts from zero.
pub(crate) fn finding(
    path: &str,
    line: Option<usize>,
    offence: Offence,
    subject: FindingSubject,
    what: String,
) -> Finding {
    Finding {
        path: path.to_owned(),
        line: line.and_then(|line| u32::try_from(line + 1).ok()),
        offence,
        verdict: verdicts::verdict(offence),
        what,
        subject: Some(subject),
    }
}

fn quote(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().take(TITLE_CHARS).collect();
    format!("`{}`", headline(&words.join(" ").replace('`', "'"), TITLE_CHARS))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
