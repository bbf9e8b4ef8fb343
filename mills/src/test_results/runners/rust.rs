//! `cargo test` and cargo-nextest. They give a test the same name: its path within its binary.

use pacts::test_results::{Runner, Totals};

use super::{Parser, marked, up_to};
use crate::test_results::{
    line::{Line, leading_number},
    name::path,
    tally::{Outcome, Tally},
};

const OUTCOMES: &[(&str, Outcome)] =
    &[("ok", Outcome::Passed), ("FAILED", Outcome::Failed), ("ignored", Outcome::Skipped)];

#[derive(Default)]
pub struct Cargo {
    /// A binary has started, and has not given its summary.
    is_running: bool,
    in_list_of_failures: bool,
    in_captured_output: bool,
    /// Cargo ends at the first binary that fails, unless it goes on to list those that did.
    gave_up: bool,
}

impl Parser for Cargo {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        let text = line.text;
        if self.in_list_of_failures && line.indent == 4 {
            tally.test(Runner::Cargo, Outcome::Failed, &name(text));
            return;
        }
        self.in_list_of_failures = self.is_running && text == "failures:";
        if line.indent > 0 {
            return;
        }
        if let Some(error) = text.strip_prefix("error: ") {
            self.read_error(error, tally);
        } else if text == "failures:" || text == "successes:" {
            self.in_captured_output = false;
        } else if text.starts_with("test result: ") {
            let totals = Totals {
                passed: line.count_before(&["passed"]),
                failed: line.count_before(&["failed"]),
                skipped: line.count_before(&["ignored"]),
                not_reached: 0,
                deselected: line.count_before(&["filtered"]),
            };
            if !self.in_captured_output {
                tally.summary(Runner::Cargo, totals);
                self.is_running = false;
            }
        } else if self.in_captured_output {
            // A test printed this.
        } else if text.starts_with("---- ") && text.ends_with(" stdout ----") {
            self.in_captured_output = self.is_running;
        } else if let Some(rest) = text.strip_prefix("running ") {
            self.is_running |= matches!(leading_number(rest), Some((_, " test" | " tests")));
        } else if let Some(test) = text.strip_suffix(" --- FAILED") {
            tally.test(Runner::Cargo, Outcome::Failed, &name(test));
        } else if let Some(rest) = text.strip_prefix("test ")
            && let Some((test, word)) = rest.split_once(" ... ")
            && let Some((outcome, _)) = marked(word, OUTCOMES)
        {
            tally.test(Runner::Cargo, outcome, &name(test));
        }
    }

    fn is_quoting(&self) -> bool {
        self.in_captured_output
    }

    fn finish(&mut self, tally: &mut Tally) {
        if self.is_running || self.gave_up {
            tally.stopped_early(Runner::Cargo);
        }
    }
}

impl Cargo {
    fn read_error(&mut self, error: &str, tally: &mut Tally) {
        if self.in_captured_output {
            return;
        }
        if error.starts_with("could not compile `") {
            tally.stopped_early(Runner::Cargo);
        } else if error.starts_with("test failed, to rerun pass") {
            self.gave_up = true;
        } else if error.ends_with(" targets failed:") || error.ends_with(" target failed:") {
            self.gave_up = false;
        }
    }
}

fn name(test: &str) -> String {
    match test.split_once(" (line ") {
        // A doc test's line changes with every edit above it.
        Some((doc_test, _)) => path(doc_test.trim_end_matches(" -")),
        None => up_to(test, " - ").trim_end().to_owned(),
    }
}

#[derive(Default)]
pub struct Nextest {
    stage: Stage,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Idle,
    Running,
    /// After the summary, the tests that failed for good are listed again.
    ListingFailures,
}

impl Parser for Nextest {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        let text = line.text;
        if text.starts_with("Starting ") && text.contains(" across ") && text.contains(" binar") {
            self.stage = Stage::Running;
        } else if text.starts_with("Summary [") && text.contains(" run: ") {
            self.read_summary(line, tally);
        } else if self.stage == Stage::Idle {
            // Nothing else is nextest's.
        } else if text == "error: test run failed" {
            self.stage = Stage::Idle;
        } else if let Some((status, rest)) = text.split_once(" [")
            && let Some(outcome) = self.outcome(status)
            && let Some((_, test)) = rest.split_once("] ")
        {
            let test = if test.starts_with('(') { test.split_once(") ") } else { Some(("", test)) };
            if let Some((_binary, test)) = test.and_then(|(_, test)| test.split_once(' ')) {
                tally.test(Runner::Nextest, outcome, test);
            }
        }
    }

    fn is_quoting(&self) -> bool {
        self.stage != Stage::Idle
    }
}

impl Nextest {
    fn outcome(&self, status: &str) -> Option<Outcome> {
        let may_be_retried = status.starts_with("TRY ") && self.stage == Stage::Running;
        match status.rsplit(' ').next()? {
            "PASS" | "LEAK" => Some(Outcome::Passed),
            "SKIP" => Some(Outcome::Skipped),
            _ if may_be_retried => None,
            "FAIL" | "TIMEOUT" | "TMT" | "ABORT" | "LEAK-FAIL" | "XFAIL" => Some(Outcome::Failed),
            signal if signal.starts_with("SIG") => Some(Outcome::Failed),
            _ => None,
        }
    }

    /// `Summary [ 0.1s] 1/4 tests run: 0 passed, 1 failed, 1 skipped`.
    fn read_summary(&mut self, line: Line<'_>, tally: &mut Tally) {
        let mut totals = Totals {
            passed: line.count_before(&["passed"]),
            failed: line.count_before(&["failed", "timed", "exec"]),
            skipped: line.count_before(&["skipped"]),
            ..Totals::default()
        };
        if line.text.contains('/') {
            totals.not_reached = line.count_after(&["/"]).saturating_sub(totals.ran());
            tally.stopped_early(Runner::Nextest);
        }
        tally.summary(Runner::Nextest, totals);
        self.stage = if totals.failed > 0 { Stage::ListingFailures } else { Stage::Idle };
    }
}
