//! Mocha. A test is named `SUITE › TEST`.

use pacts::test_results::Runner::Mocha as MOCHA;

use super::{Parser, marked};
use crate::test_results::{
    line::{Line, before_duration, without_duration},
    name::Outline,
    tally::{Outcome, Tally},
};

const TESTS: &[(&str, Outcome)] = &[
    ("✔ ", Outcome::Passed),
    ("✓ ", Outcome::Passed),
    ("√ ", Outcome::Passed),
    ("- ", Outcome::Skipped),
];

#[derive(Default)]
pub struct Mocha {
    suites: Outline,
    in_summary: bool,
    /// Failures that the summary counted, and that are still to be listed.
    unlisted: u32,
    /// A failure's title has a line for each suite, and ends with a colon.
    in_title: bool,
}

impl Parser for Mocha {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        if line.indent < 2 || self.read_summary(line, tally) {
            return;
        }
        if self.unlisted > 0
            && line.indent == 2
            && let Some(title) = line.list_item()
        {
            self.unlisted -= 1;
            self.read_title(line.indent, title, tally);
        } else if self.in_title {
            self.read_title(line.indent, line.text, tally);
        } else if let Some((outcome, test)) = marked(line.text, TESTS) {
            let test = self.suites.name(line.indent, without_duration(test));
            tally.possible_test(MOCHA, outcome, &test);
        } else if line.indent.is_multiple_of(2) && !line.text.starts_with("at ") {
            self.suites.open(line.indent, line.text);
        }
    }
}

impl Mocha {
    fn read_summary(&mut self, line: Line<'_>, tally: &mut Tally) -> bool {
        match line.counted_word() {
            Some((count, "passing")) if before_duration(line.text).is_some() => {
                tally.summary(MOCHA, Outcome::Passed.times(count));
                *self = Self { in_summary: true, ..Self::default() };
            }
            Some((count, "pending")) if self.in_summary => {
                tally.extend_summary(MOCHA, Outcome::Skipped.times(count));
            }
            Some((count, "failing")) if self.in_summary => {
                tally.extend_summary(MOCHA, Outcome::Failed.times(count));
                self.unlisted = count;
            }
            _ => self.in_summary = false,
        }
        self.in_summary
    }

    fn read_title(&mut self, indent: usize, text: &str, tally: &mut Tally) {
        let test = text.strip_suffix(':');
        self.in_title = test.is_none();
        let Some(test) = test else { return self.suites.open(indent, text) };
        tally.test(MOCHA, Outcome::Failed, &self.suites.name(indent, test));

        // A hook that fails is counted as a test, and the rest of its suite is left out.
        if test.starts_with('"') && test.contains("\" hook") {
            tally.stopped_early(MOCHA);
            if let Some(totals) = tally.last_summary(MOCHA) {
                totals.failed = totals.failed.saturating_sub(1);
            }
        }
    }
}
