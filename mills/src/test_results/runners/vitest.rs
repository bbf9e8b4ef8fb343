//! Vitest. A test is named `FILE > SUITE > TEST`.

use pacts::test_results::{Runner::Vitest as VITEST, Totals};

use super::{Parser, jest::is_script, marked, up_to};
use crate::test_results::{
    line::{Line, is_duration},
    name::path,
    tally::{Outcome, Tally},
};

const TESTS: &[(&str, Outcome)] = &[
    ("FAIL ", Outcome::Failed),
    ("✓ ", Outcome::Passed),
    ("↓ ", Outcome::Skipped),
    ("□ ", Outcome::Skipped),
];

pub struct Vitest;

impl Parser for Vitest {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        if let Some((outcome, rest)) = marked(line.text, TESTS) {
            read_test(outcome, rest, tally);
        } else if let Some(rest) = line.text.strip_prefix("Tests  ") {
            if rest == "no tests" || rest.ends_with(')') {
                read_summary(line, tally);
            }
        } else if line.text.starts_with("No test files found, exiting with code") {
            tally.summary(VITEST, Totals::default());
        }
    }
}

fn read_test(outcome: Outcome, text: &str, tally: &mut Tally) {
    // A project's name may stand before the file, in a form that depends on colour.
    let place = up_to(up_to(text, " > "), " [ ");
    let Some(file) = place.rsplit(' ').next() else { return };
    // Vitest 4 can add a line and a column.
    let file = file.trim_end_matches(|c: char| c == ':' || c.is_ascii_digit());
    if !is_script(file) {
        return;
    }
    let rest = &text[place.len()..];
    if rest.starts_with(" [ ") && outcome == Outcome::Failed {
        tally.test(VITEST, outcome, &path(file));
        tally.stopped_early(VITEST);
    } else if rest.starts_with(" > ") {
        let test = match rest.rsplit_once(' ') {
            Some((test, time)) if outcome == Outcome::Passed && is_duration(time) => test,
            _ => rest,
        };
        tally.test(VITEST, outcome, &(path(file) + test));
    }
}

/// `Tests  2 failed | 3 passed (7)`. The last number counts those that a bail left out too.
fn read_summary(line: Line<'_>, tally: &mut Tally) {
    let mut totals = Totals {
        passed: line.count_before(&["passed"]),
        failed: line.count_before(&["failed"]),
        skipped: line.count_before(&["skipped", "todo", "expected"]),
        ..Totals::default()
    };
    totals.not_reached = line.count_after(&["("]).saturating_sub(totals.all());
    if totals.not_reached > 0 {
        tally.stopped_early(VITEST);
    }
    tally.summary(VITEST, totals);
}
