//! Elixir's ExUnit. A test is named `test adds (CartTest)`.

use pacts::test_results::Runner::ExUnit as EXUNIT;

use super::{Parser, up_to};
use crate::test_results::{
    line::{Line, before_duration},
    tally::{Outcome, Tally, out_of},
};

const KINDS: &[&str] = &["test", "tests", "doctest", "doctests", "property", "properties"];

#[derive(Default)]
pub struct ExUnit {
    /// With `--trace`, a line such as `CartTest [test/cart_test.exs]` heads a module's tests.
    module: String,
}

impl Parser for ExUnit {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        let text = line.text;
        if let Some(test) = line.list_item() {
            if KINDS.contains(&up_to(test, " ")) && test.ends_with(')') {
                tally.possible_test(EXUNIT, Outcome::Failed, test);
            }
        } else if text.ends_with(".exs]") {
            up_to(text, " [").clone_into(&mut self.module);
        } else if let Some(rest) = text.strip_prefix("* ") {
            self.read_traced_test(up_to(rest, " [L#"), tally);
        } else if text.starts_with("== Compilation error in file ") {
            tally.stopped_early(EXUNIT);
        } else if line.counted_word().is_some_and(|(_, word)| KINDS.contains(&word))
            && text.contains(" failure")
            && !text.contains(" assertions")
        {
            read_summary(line, tally);
        }
    }
}

impl ExUnit {
    fn read_traced_test(&self, text: &str, tally: &mut Tally) {
        let skipped = text.strip_suffix(" (skipped)").or_else(|| text.strip_suffix(" (excluded)"));
        let (outcome, test) = match (skipped, before_duration(text)) {
            (Some(test), _) => (Outcome::Skipped, test),
            // A test that failed has this line too, and is then listed as a failure.
            (None, Some(test)) => (Outcome::Passed, test),
            (None, None) => return,
        };
        tally.possible_test(EXUNIT, outcome, &format!("{test} ({})", self.module));
    }
}

fn read_summary(line: Line<'_>, tally: &mut Tally) {
    // Excluded tests are a part of the total, except where they stand in brackets.
    let line = Line { text: up_to(line.text, " ("), ..line };
    let failed = line.count_before(&["failure", "failures", "invalid"]);
    let skipped = line.count_before(&["skipped", "excluded"]);
    tally.summary(EXUNIT, out_of(line.count_before(KINDS), failed, skipped));
}
