//! AVA. A rule ends the list of tests, and the details of failures and the summary follow it.

use std::collections::BTreeSet;

use pacts::test_results::Runner::Ava as AVA;

use super::{Parser, marked};
use crate::test_results::{
    line::{Line, without_duration},
    tally::{MAX_FAILED_NAMES, Outcome, Tally},
};

const TESTS: &[(&str, Outcome)] = &[
    ("✔ [expected fail] ", Outcome::Skipped),
    ("✔ ", Outcome::Passed),
    ("✘ [fail]: ", Outcome::Failed),
    ("- [skip] ", Outcome::Skipped),
    ("- [todo] ", Outcome::Skipped),
];

#[derive(Default)]
pub struct Ava {
    /// Each has a title, and perhaps an error's message. The details give the title alone.
    failure_lines: BTreeSet<String>,
    after_rule: bool,
}

impl Parser for Ava {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        if line.indent != 2 {
            return;
        }
        if line.text == "─" {
            self.after_rule = true;
        } else if let Some((outcome, test)) = marked(line.text, TESTS) {
            if outcome != Outcome::Failed {
                tally.possible_test(AVA, outcome, without_duration(test));
            } else if self.failure_lines.len() <= MAX_FAILED_NAMES {
                self.failure_lines.insert(format!("{test} "));
            }
        } else if !self.after_rule {
            // Nothing else before the rule is a result.
        } else if let Some((_, "test" | "tests")) = line.counted_word() {
            self.read_count(line, tally);
        } else if self.is_title_of_failure(line.text) {
            tally.test(AVA, Outcome::Failed, line.text);
        }
    }
}

impl Ava {
    fn is_title_of_failure(&self, text: &str) -> bool {
        let title = format!("{text} ");
        let next = self.failure_lines.range(title.clone()..).next();
        next.is_some_and(|line| line.starts_with(&title))
    }

    /// A summary that has failures leaves out how many passed, so the lines are counted.
    fn read_count(&mut self, line: Line<'_>, tally: &mut Tally) {
        let Some((count, _)) = line.counted_word() else { return };
        let mut totals = tally.possible_totals(AVA);
        match line.text.rsplit(' ').next() {
            Some("failed") => totals.failed = count,
            Some("passed") => totals.passed = count,
            Some("skipped" | "todo") => {}
            _ => return,
        }
        tally.summary(AVA, totals);
        *self = Self::default();
    }
}
