//! Picks the few lines of each failed test that come before any ranking, so that one test's long
//! report cannot crowd out another's assertion.

use std::collections::{HashMap, HashSet};

use super::{Line, assertions::Role, steps::StepResult};

/// A test's name, values and cut marks need about this much. Tests beyond that are only ranked.
const BYTES_PER_TEST: usize = 160;

const LINES_PER_ROLE: usize = 4;
const HEADING_LINES: usize = 2;

#[derive(Clone, Copy)]
pub struct KeyLine {
    /// The index of the line.
    pub at: usize,
    pub role: Role,
}

pub struct KeyLines {
    /// By role. Within a role, every test's first line comes before any test's second.
    pub lines: Vec<KeyLine>,
    pub tests: usize,
}

pub fn key_lines(lines: &[Line], text: &str, budget: usize) -> KeyLines {
    let mut reports: Vec<_> = reports(lines).iter().map(|report| shortened(report)).collect();
    reports.retain(|report| !report.is_empty());
    let text_up_to = |last_role: Role, report: &[KeyLine]| -> Vec<&str> {
        let keys = report.iter().filter(|key| key.role <= last_role);
        keys.map(|key| &text[lines[key.at].text.clone()]).collect()
    };
    // Some runners print every report again in a summary.
    let mut seen = HashSet::new();
    reports.retain(|report| seen.insert(text_up_to(Role::Detail, report)));
    let max_tests = budget / BYTES_PER_TEST;
    if reports.len() > max_tests {
        // Not all can be shown, so one test stands for those that fail in the same words.
        let mut seen = HashSet::new();
        reports.retain(|report| seen.insert(text_up_to(Role::Message, report)));
        reports.truncate(max_tests);
    }
    let mut turns = Vec::new();
    for report in &reports {
        for same_role in report.chunk_by(|a, b| a.role == b.role) {
            turns.extend(same_role.iter().copied().enumerate());
        }
    }
    turns.sort_by_key(|&(turn, key)| (key.role, turn));
    KeyLines { lines: turns.into_iter().map(|(_, key)| key).collect(), tests: reports.len() }
}

/// The labelled lines of each test that has a heading, in the order of the headings.
fn reports(lines: &[Line]) -> Vec<Vec<KeyLine>> {
    let has_failed_step = lines.iter().any(|line| line.step_result == StepResult::Failed);
    let mut by_test: HashMap<u32, Vec<KeyLine>> = HashMap::new();
    let mut headings = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        let Some(label) = line.label else { continue };
        let is_relevant = match line.step_result {
            StepResult::Failed | StepResult::Running => true,
            StepResult::Unknown => !has_failed_step,
            StepResult::Passed => false,
        };
        if !is_relevant {
            continue;
        }
        by_test.entry(label.test).or_default().push(KeyLine { at, role: label.role });
        if label.role == Role::Heading {
            headings.push(label.test);
        }
    }
    headings.iter().filter_map(|test| by_test.remove(test)).collect()
}

/// A few lines of each role, sorted by role. Empty if the report has nothing but a heading.
fn shortened(report: &[KeyLine]) -> Vec<KeyLine> {
    let with_role = |role| report.iter().copied().filter(move |key| key.role == role);
    let mut kept = first_and_last(with_role(Role::Value).collect());
    kept.extend(first_and_last(with_role(Role::Message).collect()));
    let mut details: Vec<KeyLine> = with_role(Role::Detail).collect();
    if kept.is_empty() {
        // Go does not tell a failure from a log line, and a test tends to stop at its failure.
        let Some(last) = details.pop() else { return Vec::new() };
        kept.push(KeyLine { role: Role::Message, ..last });
    }
    kept.extend(with_role(Role::Heading).take(HEADING_LINES));
    kept.extend(first_and_last(details));
    kept
}

/// The last counts too, since a chain of exceptions or a test's own log ends in the failure.
fn first_and_last(mut lines: Vec<KeyLine>) -> Vec<KeyLine> {
    if lines.len() > LINES_PER_ROLE {
        lines.drain(LINES_PER_ROLE - 1..lines.len() - 1);
    }
    lines
}
