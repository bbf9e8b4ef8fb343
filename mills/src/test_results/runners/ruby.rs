//! RSpec and minitest.

use pacts::test_results::Runner;

use super::{Parser, up_to};
use crate::test_results::{
    line::Line,
    tally::{Outcome, Tally, out_of},
};

/// An example is named by its full description, since its line changes with edits.
#[derive(Default)]
pub struct Rspec {
    in_pending: bool,
}

impl Parser for Rspec {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        let text = line.text;
        if line.indent == 0 && !text.is_empty() {
            self.in_pending = text.starts_with("Pending: (Failures listed here");
        }
        if self.in_pending {
            if let Some(example) = line.list_item() {
                tally.test(Runner::Rspec, Outcome::Skipped, example);
            }
        } else if let Some(rest) = text.strip_prefix("rspec ") {
            if let Some((place, example)) = rest.split_once(" # ")
                && place.contains(".rb")
            {
                tally.test(Runner::Rspec, Outcome::Failed, example);
            }
        } else if let Some((all, "example" | "examples")) = line.counted_word()
            && text.contains(" failure")
        {
            let failed = line.count_before(&["failure", "failures"]);
            tally.summary(Runner::Rspec, out_of(all, failed, line.count_before(&["pending"])));
            if text.ends_with("outside of examples") {
                tally.stopped_early(Runner::Rspec);
            }
        }
    }
}

/// A test is named `CartTest#test_adds`.
#[derive(Default)]
pub struct Minitest {
    /// From a heading such as `1) Failure:`, which the test's name follows.
    announced: Option<Outcome>,
}

impl Parser for Minitest {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        let text = line.text;
        if let Some(outcome) = self.announced.take()
            && text.contains("#test_")
        {
            let test = text.rsplit_once(" [").map_or(text, |(test, _place)| test);
            tally.test(Runner::Minitest, outcome, test.trim_end_matches(':'));
            return;
        }
        match text.as_bytes() {
            [.., b':'] => {
                self.announced = match line.list_item().unwrap_or(text) {
                    "Failure:" | "Error:" => Some(Outcome::Failed),
                    "Skipped:" => Some(Outcome::Skipped),
                    _ => None,
                };
            }
            [.., b's', b' ', b'=', b' ', mark] if text.contains("#test_") => {
                let outcome = match mark {
                    b'.' => Outcome::Passed,
                    b'S' => Outcome::Skipped,
                    _ => Outcome::Failed,
                };
                tally.test(Runner::Minitest, outcome, up_to(text, " = "));
            }
            _ => {
                if let Some((all, "runs" | "tests")) = line.counted_word()
                    && text.contains(" assertions, ")
                    && text.ends_with(" skips")
                {
                    let failed = line.count_before(&["failures", "errors"]);
                    let skipped = line.count_before(&["skips"]);
                    tally.summary(Runner::Minitest, out_of(all, failed, skipped));
                }
            }
        }
    }
}
