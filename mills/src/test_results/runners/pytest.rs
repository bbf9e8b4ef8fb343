//! pytest, with or without xdist.

use pacts::test_results::{Runner::Pytest as PYTEST, Totals};

use super::{Parser, marked, up_to};
use crate::test_results::{
    line::{Line, leading_number},
    name::path,
    tally::{Outcome, Tally},
};

const OUTCOMES: &[(&str, Outcome)] = &[
    ("PASSED", Outcome::Passed),
    ("XPASS", Outcome::Passed),
    ("FAILED", Outcome::Failed),
    ("ERROR", Outcome::Failed),
    ("SKIPPED", Outcome::Skipped),
    ("XFAIL", Outcome::Skipped),
];

const SUMMARY_WORDS: &[&str] = &[
    "passed",
    "failed",
    "skipped",
    "deselected",
    "xfailed",
    "xpassed",
    "error",
    "errors",
    "warning",
    "warnings",
];

#[derive(Default)]
pub struct Pytest {
    is_running: bool,
    selected: u32,
    stopped_early: bool,
    /// What the summary counts as failed although it is no test of its own, such as a subtest.
    extra_failures: u32,
    /// A verbose line whose outcome comes later, after what the test prints.
    unfinished_test: Option<String>,
    in_reports: bool,
    in_captured_output: bool,
    in_short_summary: bool,
    /// Sessions that a test started, as the tests of a plugin do.
    inner_sessions: u32,
}

impl Parser for Pytest {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        match line.text.as_bytes() {
            [b'=', ..] => self.read_heading(line.text.trim_matches(['=', ' ']), tally),
            _ if self.inner_sessions > 0 || line.indent > 0 => {}
            [b'-', b'-', ..] => {
                self.in_captured_output |= self.in_reports && line.text.contains("- Captured ");
            }
            [b'_', ..] => {
                let is_extra = line.text.contains("_ ERROR at teardown of ");
                self.extra_failures += u32::from(is_extra);
            }
            [b'!', b'!', ..] => {
                let marks = ["stopping after", "Interrupted: ", "KeyboardInterrupt"];
                self.stopped_early |= marks.iter().any(|mark| line.text.contains(mark));
            }
            _ if is_summary(line) => self.read_summary(line, tally),
            _ if self.in_captured_output => {}
            _ => self.read_test(line, tally),
        }
    }

    fn is_quoting(&self) -> bool {
        self.in_captured_output
    }

    fn finish(&mut self, tally: &mut Tally) {
        if self.is_running {
            tally.stopped_early(PYTEST);
        }
    }
}

impl Pytest {
    fn read_heading(&mut self, heading: &str, tally: &mut Tally) {
        let line = Line { indent: 0, text: heading };
        if heading == "test session starts" {
            if self.in_captured_output {
                self.inner_sessions += 1;
            } else {
                self.finish(tally);
                *self = Self { is_running: true, ..Self::default() };
            }
        } else if self.inner_sessions > 0 {
            self.inner_sessions -= u32::from(is_summary(line));
        } else if is_summary(line) {
            self.read_summary(line, tally);
        } else if matches!(heading, "FAILURES" | "ERRORS" | "PASSES") {
            self.in_reports = true;
        } else if heading == "short test summary info" {
            self.in_captured_output = false;
            self.in_short_summary = true;
        }
    }

    fn read_summary(&mut self, line: Line<'_>, tally: &mut Tally) {
        let failed = line.count_before(&["failed", "error", "errors"]);
        let mut totals = Totals {
            passed: line.count_before(&["passed", "xpassed"]),
            failed: failed.saturating_sub(self.extra_failures),
            skipped: line.count_before(&["skipped", "xfailed"]),
            not_reached: 0,
            deselected: line.count_before(&["deselected"]),
        };
        if self.stopped_early {
            totals.not_reached = self.selected.saturating_sub(totals.all());
            tally.stopped_early(PYTEST);
        }
        tally.summary(PYTEST, totals);
        *self = Self::default();
    }

    fn read_test(&mut self, line: Line<'_>, tally: &mut Tally) {
        let text = without_worker(line.text);
        if let Some((outcome, rest)) = marked(text, OUTCOMES) {
            self.read_outcome_first(outcome, rest, tally);
        } else if text.starts_with("SUBFAIL") {
            self.extra_failures += u32::from(self.in_short_summary);
            if let Some(id) = text.split(' ').find(|word| is_test_id(word)) {
                tally.test(PYTEST, Outcome::Failed, &name(id));
            }
        } else if !self.is_running {
            // Verbose lines come only after the session's heading.
        } else if text.starts_with("collect") || text.ends_with(" items]") {
            let all = line.text.replace(['[', ']'], " ");
            let all = Line { indent: 0, text: &all }.count_before(&["item", "items"]);
            self.selected = all.saturating_sub(line.count_before(&["deselected"]));
        } else if is_test_id(text) {
            let (id, rest) = split_id(text);
            self.unfinished_test = Some(name(id));
            // An inherited test is followed by `<- the/file.py`.
            let word = rest.split(' ').find_map(|word| marked(word, OUTCOMES));
            if let Some((outcome, "")) = word {
                self.finish_test(outcome, tally);
            }
        }
    }

    fn read_outcome_first(&mut self, outcome: Outcome, rest: &str, tally: &mut Tally) {
        let rest = rest.trim_start();
        let (id, _) = split_id(rest);
        if is_test_id(id) {
            self.unfinished_test = None;
            tally.test(PYTEST, outcome, &name(id));
        } else if self.in_short_summary && outcome == Outcome::Failed && !id.is_empty() {
            // A file that could not be collected.
            self.extra_failures += 1;
            self.stopped_early = true;
            tally.test(PYTEST, outcome, &path(id));
        } else if rest.is_empty() || rest.starts_with('(') || rest.ends_with("%]") {
            self.finish_test(outcome, tally);
        }
    }

    fn finish_test(&mut self, outcome: Outcome, tally: &mut Tally) {
        if let Some(test) = self.unfinished_test.take() {
            tally.test(PYTEST, outcome, &test);
        }
    }
}

/// `1 failed, 2 passed in 0.04s`, perhaps followed by `(0:01:03)`.
fn is_summary(line: Line<'_>) -> bool {
    let has_counts = line.counted_word().is_some_and(|(_, word)| SUMMARY_WORDS.contains(&word));
    let has_none =
        ["no tests ran", "no tests collected"].iter().any(|it| line.text.starts_with(it));
    if !has_counts && !has_none {
        return false;
    }
    let time = line.text.rsplit_once(" in ").and_then(|(_, time)| leading_number(time));
    time.is_some_and(|(_, rest)| rest.starts_with('.') && rest.contains('s'))
}

/// xdist starts a line with `[gw0] [ 15%] `.
fn without_worker(mut text: &str) -> &str {
    if text.starts_with("[gw") {
        while text.starts_with('[')
            && let Some((_, rest)) = text.split_once("] ")
        {
            text = rest;
        }
    }
    text
}

/// Whether the first word is like `tests/test_a.py::test_b`.
fn is_test_id(text: &str) -> bool {
    up_to(text, " ").split_once("::").is_some_and(|(file, _)| file.contains('.'))
}

/// A test's id and what follows it. Only the parameters, in brackets, can hold a space.
fn split_id(text: &str) -> (&str, &str) {
    let mut depth = 0_usize;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'[' => depth += 1,
            b']' => depth = depth.saturating_sub(1),
            b' ' if depth == 0 && !is_inside_parameters(text, at) => return text.split_at(at),
            _ => {}
        }
    }
    // A parameter has a bracket that it does not close.
    text.find("] ").map_or((text, ""), |at| text.split_at(at + 1))
}

/// A parameter may close a bracket that it did not open: `test[a] b]`.
fn is_inside_parameters(text: &str, at: usize) -> bool {
    let id = &text[..at];
    let rest = &text[at + 1..];
    let is_ended = rest.starts_with(['-', '<', ' ']) || marked(rest, OUTCOMES).is_some();
    id.contains('[') && !is_ended && rest.contains(']')
}

fn name(id: &str) -> String {
    // xdist adds `@group` when it schedules by groups.
    let id = match id.rsplit_once('@') {
        Some((id, group)) if !group.contains([']', ':']) => id,
        _ => id,
    };
    match id.split_once("::") {
        Some((file, test)) => format!("{}::{test}", path(file)),
        None => id.to_owned(),
    }
}
