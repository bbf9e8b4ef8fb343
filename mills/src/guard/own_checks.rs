//! Checks that a project wrote for itself, and the lists of what they excuse.
//!
//! No rule knows what such a program demands, so an edit of it is treated like one of a test.

use pacts::{
    guard::{Finding, FindingSubject, Offence},
    scm::FileChange,
};

use super::{
    finding,
    gate_file::is_check_script,
    language::Language,
    line_diff,
    pattern::{Pattern, any},
    quote,
    tally::cancel,
};

/// A line of a shell script that decides what passes, with no tool that the guard knows.
static DECIDES: Pattern = any(&[
    r"\b(?:grep|diff|cmp|awk|find)\b| -(?:eq|ne|lt|le|gt|ge) |\A(?:readonly )?\w+=\x22?\d+\x22?\z",
]);
static PASSES_OVER: Pattern = any(&[r"\bcontinue\b|\bgrep -\w*v"]);
static EXCUSES: Pattern = any(&[
    r"(?i:(?:^|/)\.?(?:(?:known|expected|allowed)[_-](?:fail|broken|flaky|errors|violations)|xfail|quarantine|flaky|skip[_-]?(?:list|tests)|[\w-]*[_-](?:baseline|allowlist|exemptions))[\w-]*(?:\.(?:txt|lst|list))?$)",
]);

pub fn inspect(changes: &[FileChange]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for change in changes.iter().filter(|change| change.after.is_some()) {
        let path = &*change.path;
        let is_edited_check = change.before.is_some() && is_check_script(path);
        if !is_edited_check && !EXCUSES.is_in(path) {
            continue;
        }
        let [mut gone, mut added] = [&change.before, &change.after].map(|content| {
            let mut lines = line_diff::lines(content);
            lines.retain(|line| !line.starts_with('#') && !line.starts_with("//"));
            lines
        });
        cancel(&mut gone, &mut added, |line| line.replace([' ', '"', '\'', ';'], ""));
        let what = if is_edited_check {
            let line = changed_demand(path, &gone, &added);
            line.map(|line| format!("the project's own check is changed at {}", quote(line)))
        } else {
            added.first().map(|line| format!("a list of excused failures gains {}", quote(line)))
        };
        let found = |what| finding(path, None, Offence::GateNarrowed, FindingSubject::File, what);
        findings.extend(what.map(found));
    }
    findings
}

fn changed_demand<'a>(path: &str, gone: &[&'a str], added: &[&'a str]) -> Option<&'a str> {
    static IMPORT: Pattern = any(&[r"\A(?:import|from|use|require)\b"]);
    if Language::of(path).is_some() {
        return added.iter().chain(gone).copied().find(|line| !IMPORT.is_in(line));
    }
    let changed = gone.iter().find(|line| DECIDES.is_in(line));
    changed.or_else(|| added.iter().find(|line| PASSES_OVER.is_in(line))).copied()
}
