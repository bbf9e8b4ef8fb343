//! `bun test`. A test is named `SUITE > TEST`.

use pacts::test_results::{Runner::Bun as BUN, Totals};

use super::{Parser, marked};
use crate::test_results::{
    line::{Line, without_duration},
    tally::{Outcome, Tally},
};

/// The symbols are for output in colour.
const TESTS: &[(&str, Outcome)] = &[
    ("(pass) ", Outcome::Passed),
    ("(fail) ", Outcome::Failed),
    ("(skip) ", Outcome::Skipped),
    ("(todo) ", Outcome::Skipped),
    ("✓ ", Outcome::Passed),
    ("✗ ", Outcome::Failed),
    ("» ", Outcome::Skipped),
    ("✎ ", Outcome::Skipped),
];

#[derive(Default)]
pub struct Bun {
    /// The counts, each on a line of its own, which `Ran 6 tests across 1 file` confirms.
    totals: Totals,
    has_load_errors: bool,
}

impl Parser for Bun {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        if let Some((count, word)) = line.counted_word() {
            match word {
                "pass" => *self = Self { totals: Outcome::Passed.times(count), ..Self::default() },
                "fail" => self.totals.failed = count,
                "skip" | "todo" => self.totals = self.totals + Outcome::Skipped.times(count),
                "error" | "errors" => self.has_load_errors = true,
                _ => {}
            }
        } else if line.indent > 0 {
            // Other runners indent these symbols.
        } else if let Some((outcome, test)) = marked(line.text, TESTS) {
            tally.possible_test(BUN, outcome, without_duration(test));
        } else if line.text.starts_with("Ran ") && line.text.contains(" across ") {
            tally.summary(BUN, self.totals);
            if self.has_load_errors {
                tally.stopped_early(BUN);
            }
        } else if line.text.starts_with("Bailed out after ") {
            tally.summary(BUN, tally.possible_totals(BUN));
            tally.stopped_early(BUN);
        }
    }
}
