//! Python's unittest, which Django uses too.

use pacts::test_results::Runner::Unittest as UNITTEST;

use super::{Parser, marked};
use crate::test_results::{
    line::{Line, leading_number},
    tally::{Outcome, Tally, out_of},
};

const HEADINGS: &[(&str, Outcome)] = &[
    ("FAIL: ", Outcome::Failed),
    ("ERROR: ", Outcome::Failed),
    ("UNEXPECTED SUCCESS: ", Outcome::Failed),
];

/// What is reported in the place of tests that could not be started.
const NOT_TESTS: &[&str] = &["unittest.loader._FailedTest", ".setUpClass", ".setUpModule"];

#[derive(Default)]
pub struct Unittest {
    /// A verbose line whose outcome comes later, after its doc string or what the test prints.
    unfinished_test: Option<String>,
    after_rule: bool,
    /// From `Ran 6 tests`, which the verdict follows.
    ran: Option<u32>,
}

impl Parser for Unittest {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        let text = line.text;
        if text.is_empty() {
            return;
        }
        let after_rule = std::mem::replace(&mut self.after_rule, text.starts_with("======"));
        if let Some(ran) = self.ran
            && ["OK", "FAILED", "NO TESTS RAN"].iter().any(|verdict| text.starts_with(verdict))
        {
            read_verdict(line, ran, tally);
            *self = Self::default();
        } else if let Some(rest) = text.strip_prefix("Ran ") {
            if let Some((ran, rest)) = leading_number(rest)
                && (rest.starts_with(" tests in ") || rest.starts_with(" test in "))
            {
                self.ran = Some(ran);
            }
        } else if after_rule && let Some((outcome, rest)) = marked(text, HEADINGS) {
            if let Some(test) = name(rest) {
                if NOT_TESTS.iter().any(|mark| test.contains(mark)) {
                    tally.stopped_early(UNITTEST);
                }
                tally.test(UNITTEST, outcome, &test);
            }
        } else {
            self.read_verbose(text, tally);
        }
    }
}

impl Unittest {
    fn read_verbose(&mut self, text: &str, tally: &mut Tally) {
        if text.starts_with("test")
            && let Some(test) = name(text)
        {
            self.unfinished_test = Some(test);
        }
        if self.unfinished_test.is_none() {
            return;
        }
        let outcome = match text.rsplit_once(" ... ").map_or(text, |(_, word)| word) {
            "ok" => Outcome::Passed,
            "FAIL" | "ERROR" => Outcome::Failed,
            "expected failure" => Outcome::Skipped,
            word if word.starts_with("skipped ") => Outcome::Skipped,
            _ => return,
        };
        if let Some(test) = self.unfinished_test.take() {
            tally.test(UNITTEST, outcome, &test);
        }
    }
}

fn read_verdict(line: Line<'_>, ran: u32, tally: &mut Tally) {
    let skipped = line.count_after(&["skipped=", "expected failures="]);
    let failed = line.count_after(&["(failures=", "errors=", "unexpected successes="]);
    // Each subtest that fails is counted, though only its test is among those that ran.
    let failed = failed.min(ran.saturating_sub(skipped));
    tally.summary(UNITTEST, out_of(ran, failed, skipped));
}

/// `test_a (shop.Tests.test_a)`. Before Python 3.11 it was `test_a (shop.Tests)`.
fn name(text: &str) -> Option<String> {
    let (method, rest) = text.split_once(' ')?;
    let (place, _) = rest.strip_prefix('(')?.split_once(')')?;
    if place.is_empty() || !place.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.')) {
        return None;
    }
    let class = place.strip_suffix(method).and_then(|class| class.strip_suffix('.'));
    Some(format!("{}.{method}", class.unwrap_or(place)))
}
