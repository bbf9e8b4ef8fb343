//! CTest and GoogleTest.

use pacts::test_results::{Runner, Totals};

use super::{Parser, marked, up_to};
use crate::test_results::{
    line::{Line, leading_number},
    tally::{Outcome, Tally},
};

/// Its summary counts a skipped test as passed, so its lines are counted.
#[derive(Default)]
pub struct Ctest {
    is_running: bool,
    totals: Totals,
    planned: u32,
}

impl Parser for Ctest {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        let text = line.text;
        if text == "No tests were found!!!" {
            tally.summary(Runner::Ctest, Totals::default());
            *self = Self::default();
        } else if let Some((_, rest)) = leading_number(text) {
            if rest.starts_with("% tests passed") {
                self.finish(tally);
            } else if let Some((planned, rest)) = rest.strip_prefix('/').and_then(leading_number)
                && let Some((outcome, test)) = ctest_result(rest)
            {
                tally.test(Runner::Ctest, outcome, test);
                *self = Self { is_running: true, totals: self.totals + outcome.times(1), planned };
            }
        } else if text.starts_with("Test project ") {
            self.is_running = text.contains(['/', '\\']);
        }
    }

    fn is_quoting(&self) -> bool {
        self.is_running
    }

    fn finish(&mut self, tally: &mut Tally) {
        let Self { mut totals, planned, .. } = std::mem::take(self);
        if planned == 0 {
            return;
        }
        totals.not_reached = planned.saturating_sub(totals.all());
        if totals.not_reached > 0 {
            tally.stopped_early(Runner::Ctest);
        }
        tally.summary(Runner::Ctest, totals);
    }
}

/// ` Test  #2: adds ......***Failed    0.01 sec`.
fn ctest_result(text: &str) -> Option<(Outcome, &str)> {
    let (_, rest) = text.strip_prefix(" Test ")?.strip_suffix(" sec")?.split_once(": ")?;
    // Dots pad the name, and the longest name has three.
    let (test, state) = rest.rsplit_once(" ..")?;
    let state = state.trim_start_matches(['.', ' ', '*']);
    let outcome = if state.starts_with("Passed") {
        Outcome::Passed
    } else if state.starts_with("Skipped") || state.contains("(Disabled)") {
        Outcome::Skipped
    } else {
        Outcome::Failed
    };
    Some((outcome, test))
}

const GOOGLE_TESTS: &[(&str, Outcome)] = &[
    ("[       OK ] ", Outcome::Passed),
    ("[  PASSED  ] ", Outcome::Passed),
    ("[  FAILED  ] ", Outcome::Failed),
    ("[  SKIPPED ] ", Outcome::Skipped),
    ("[ DISABLED ] ", Outcome::Skipped),
];

/// A test is named `Cart.Adds`.
#[derive(Default)]
pub struct GoogleTest {
    is_running: bool,
}

impl Parser for GoogleTest {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        if let Some(rest) = line.text.strip_prefix("[==========] ") {
            self.read_rule(rest, tally);
        } else if let Some((outcome, rest)) = marked(line.text, GOOGLE_TESTS) {
            match leading_number(rest) {
                Some((count, rest)) if rest.starts_with(" test") => {
                    tally.extend_summary(Runner::GoogleTest, outcome.times(count));
                }
                _ => {
                    let test = up_to(up_to(rest, ", where "), " (");
                    tally.test(Runner::GoogleTest, outcome, test);
                }
            }
        } else if line.text.starts_with("YOU HAVE ") {
            let disabled = Outcome::Skipped.times(line.count_before(&["DISABLED"]));
            tally.extend_summary(Runner::GoogleTest, disabled);
        }
    }

    fn finish(&mut self, tally: &mut Tally) {
        if self.is_running {
            tally.stopped_early(Runner::GoogleTest);
        }
    }
}

impl GoogleTest {
    /// A rule both starts and ends the run of a binary.
    fn read_rule(&mut self, text: &str, tally: &mut Tally) {
        if text.starts_with("Running ") {
            self.finish(tally);
            self.is_running = true;
        } else {
            tally.summary(Runner::GoogleTest, Totals::default());
            self.is_running = false;
        }
    }
}
