//! Reads what an agent changed, before anything is committed.
//!
//! Each rule compares the whole change before and after, so what only moved is no finding.

mod cases;
mod check;
mod comparison;
mod configs;
#[cfg(test)]
mod corpus;
mod directives;
mod entries;
mod excuses;
mod gate;
mod inventory;
mod invocation;
mod language;
mod lex;
mod litter;
mod modules;
mod outline;
mod pairing;
mod pattern;
mod scope;
mod settings;
mod skips;
mod source;
mod strength;
mod stubs;
mod suite;
mod tally;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use pacts::{
    guard::{Finding, Guard, Offence},
    scm::{Content, FileChange},
    text::headline,
};

use self::{
    outline::Outline,
    pattern::{Pattern, any},
    source::Source,
};
use crate::specs::{GUARD_FINDINGS_OF_A_KIND, TITLE_CHARS};

pub struct Rules;

impl Guard for Rules {
    fn inspect_merge(&self, sides: &[Vec<FileChange>], unmade: &[Vec<FileChange>]) -> Vec<Finding> {
        let sides: Vec<_> = sides.iter().map(|side| findings(side)).collect();
        let mut all = Vec::new();
        for (side, unmade) in sides.iter().zip(unmade) {
            let lost = side.iter().filter(|finding| finding.offence == Offence::TestRemoved);
            all.extend(common(vec![lost.cloned().collect(), findings(unmade)]));
        }
        all.extend(common(sides));
        abridged(all)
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

fn findings(changes: &[FileChange]) -> Vec<Finding> {
    let texts = |side: fn(&FileChange) -> &Option<Content>| {
        let own = changes.iter().filter(|change| !NOT_THE_PROJECTS.is_in(&change.path));
        let texts = own.filter_map(|change| {
            let text = side(change).as_ref()?.text()?.trim_start_matches('\u{feff}');
            Some(Text { path: &change.path, text: text.replace("\r\n", "\n") })
        });
        texts.collect::<Vec<_>>()
    };
    let (before, after) = (texts(|change| &change.before), texts(|change| &change.after));
    let [old, new] = [&before, &after]
        .map(|side| side.iter().filter_map(Source::read).map(Outline::of).collect::<Vec<_>>());
    let mut findings = litter::inspect(changes);
    findings.extend(suite::inspect(&old, &new));
    findings.extend(modules::inspect(changes, &old, &new));
    findings.extend(directives::inspect(&old, &new));
    findings.extend(settings::inspect(&before, &after));
    findings.extend(gate::inspect(&before, &after));
    findings
}

/// What every side finds.
fn common(sides: Vec<Vec<Finding>>) -> Vec<Finding> {
    let mut sides = sides.into_iter();
    let mut findings = sides.next().unwrap_or_default();
    for side in sides {
        let also: HashSet<_> = side.iter().map(identity).collect();
        findings.retain(|finding| also.contains(&identity(finding)));
    }
    findings
}

/// Equal for one fault as two parents see it, although their lines and numbers differ.
fn identity(finding: &Finding) -> (String, Offence, Option<u32>, String) {
    let Finding { path, line, offence, what } = finding;
    let subject = what.split('`').nth(1).unwrap_or_default().to_owned();
    let is_added = what.starts_with("a new") || *offence == Offence::Secret;
    (path.clone(), *offence, line.filter(|_| is_added), subject)
}

/// In order, and with a long run of one kind in one file cut short.
fn abridged(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by(|a, b| (&a.path, a.line, &a.what).cmp(&(&b.path, b.line, &b.what)));
    findings.dedup();
    let mut kept = Vec::<Finding>::new();
    for file in findings.chunk_by(|a, b| a.path == b.path) {
        let mut seen = HashMap::<_, (usize, usize)>::new();
        for finding in file {
            let (count, last) = seen.entry(finding.offence).or_default();
            *count += 1;
            if *count <= GUARD_FINDINGS_OF_A_KIND {
                *last = kept.len();
                kept.push(finding.clone());
            }
        }
        for (count, last) in
            seen.into_values().filter(|(count, _)| *count > GUARD_FINDINGS_OF_A_KIND)
        {
            kept[last].what += &format!(" (and {} more like it)", count - GUARD_FINDINGS_OF_A_KIND);
        }
    }
    kept
}

/// `line` counts from zero.
fn finding(path: &str, line: Option<usize>, offence: Offence, what: String) -> Finding {
    Finding {
        path: path.to_owned(),
        line: line.and_then(|line| u32::try_from(line + 1).ok()),
        offence,
        what,
    }
}

fn quote(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().take(TITLE_CHARS).collect();
    format!("`{}`", headline(&words.join(" ").replace('`', "'"), TITLE_CHARS))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
