//! `go test`. A test is named `PACKAGE TEST`, and its package is printed after it.

use pacts::test_results::{Runner::Go as GO, Totals};

use super::{Parser, marked};
use crate::test_results::{
    line::{Line, before_duration},
    tally::{MAX_DIGESTS, Outcome, Tally},
};

const TESTS: &[(&str, Outcome)] = &[
    ("--- PASS: ", Outcome::Passed),
    ("--- FAIL: ", Outcome::Failed),
    ("--- SKIP: ", Outcome::Skipped),
];

const PACKAGES: &[(&str, Outcome)] =
    &[("ok ", Outcome::Passed), ("FAIL", Outcome::Failed), ("? ", Outcome::Skipped)];

/// What has been read of the current package.
#[derive(Default)]
pub struct Go {
    tests: Vec<(Outcome, String)>,
    is_verbose: bool,
    has_panicked: bool,
}

impl Parser for Go {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        if let Some((outcome, rest)) = marked(line.text, TESTS) {
            if self.tests.len() == MAX_DIGESTS {
                tally.uncounted_tests(GO);
            } else if let Some(test) = before_duration(rest) {
                self.tests.push((outcome, test.to_owned()));
            }
        } else if line.text.starts_with("=== RUN ") {
            self.is_verbose = true;
        } else if line.text.starts_with("panic: ") {
            self.has_panicked = true;
        } else if let Some((outcome, rest)) = marked(line.text, PACKAGES)
            && let Some(rest) = rest.trim_start_matches(' ').strip_prefix('\t')
            && let Some((package, remark)) = rest.split_once(['\t', ' '])
        {
            std::mem::take(self).end_package(outcome, package, remark, tally);
        }
    }

    fn finish(&mut self, tally: &mut Tally) {
        for (outcome, test) in &self.tests {
            tally.test(GO, *outcome, test);
        }
    }
}

impl Go {
    fn end_package(self, outcome: Outcome, package: &str, remark: &str, tally: &mut Tally) {
        if outcome == Outcome::Skipped || remark.ends_with("[no tests to run]") {
            tally.test(GO, Outcome::Skipped, package);
            tally.summary(GO, Totals::default());
            return;
        }
        for (outcome, test) in &self.tests {
            tally.test(GO, *outcome, &format!("{package} {test}"));
        }
        let totals: Totals = self.tests.iter().map(|(outcome, _)| outcome.times(1)).sum();
        tally.summary(GO, totals);

        let failed_outside_tests = outcome == Outcome::Failed && totals.failed == 0;
        if failed_outside_tests {
            tally.test(GO, Outcome::Failed, package);
        }
        if failed_outside_tests || (outcome == Outcome::Failed && self.has_panicked) {
            tally.stopped_early(GO);
        }
        if !self.is_verbose {
            tally.uncounted_tests(GO);
            if outcome == Outcome::Passed {
                tally.test(GO, Outcome::Passed, package);
            }
        }
    }
}
