//! PHPUnit. A test is named `Shop\CartTest::testAdds`, or by its sentence with `--testdox`.

use pacts::test_results::{Runner::PhpUnit as PHPUNIT, Totals};

use super::{Parser, marked, up_to};
use crate::test_results::{
    line::Line,
    tally::{Outcome, Tally, out_of},
};

const TESTDOX: &[(&str, Outcome)] = &[
    ("✔ ", Outcome::Passed),
    ("☢ ", Outcome::Passed),
    ("⚠ ", Outcome::Passed),
    ("✘ ", Outcome::Failed),
    ("↩ ", Outcome::Skipped),
    ("∅ ", Outcome::Skipped),
];

#[derive(Default)]
pub struct PhpUnit {
    is_running: bool,
    /// What the current list is of, from a heading such as `There were 3 failures:`.
    listing: Option<Outcome>,
    testdox_class: String,
}

impl Parser for PhpUnit {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        let text = line.text;
        if text.starts_with("PHPUnit ") {
            self.is_running |= text.contains(" by ");
        } else if let Some(totals) = summary(line) {
            tally.summary(PHPUNIT, totals);
            *self = Self::default();
        } else if text.starts_with("There w") && text.ends_with(':') {
            self.listing = match text.split(' ').nth(3).map(|word| word.trim_end_matches(':')) {
                Some("error" | "errors" | "failure" | "failures") => Some(Outcome::Failed),
                Some("skipped" | "incomplete") => Some(Outcome::Skipped),
                _ => None,
            };
        } else if let Some(outcome) = self.listing {
            if let Some(test) = line.list_item()
                && test.contains("::")
            {
                // A data set's values follow in brackets, and may hold paths and addresses.
                tally.test(PHPUNIT, outcome, up_to(test, " ("));
            }
        } else if !self.is_running || text.is_empty() {
            // The rest is for `--testdox`.
        } else if line.indent == 0 {
            text.clone_into(&mut self.testdox_class);
        } else if let Some((outcome, test)) = marked(text, TESTDOX) {
            tally.possible_test(PHPUNIT, outcome, &format!("{} › {test}", self.testdox_class));
        }
    }
}

fn summary(line: Line<'_>) -> Option<Totals> {
    let text = line.text;
    if text.starts_with("OK (") && text.contains(" assertion") {
        Some(Outcome::Passed.times(line.count_before(&["test", "tests"])))
    } else if text.starts_with("Tests: ") && text.contains(", Assertions: ") {
        let failed = line.count_after(&[", Errors:", ", Failures:"]);
        let skipped = line.count_after(&[", Skipped:", ", Incomplete:"]);
        Some(out_of(line.count_after(&["Tests:"]), failed, skipped))
    } else if text == "No tests executed!" {
        Some(Totals::default())
    } else {
        None
    }
}
