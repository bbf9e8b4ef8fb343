//! TAP, and the `spec` reporter of `node --test`, which gives the same names: `SUITE › TEST`.

use pacts::test_results::{Runner::Tap as TAP, Totals};

use super::{Parser, marked};
use crate::test_results::{
    line::{Line, before_duration, leading_number, without_duration},
    name::Outline,
    tally::{Outcome, Tally},
};

const POINTS: &[(&str, Outcome)] = &[("ok ", Outcome::Passed), ("not ok ", Outcome::Failed)];

const SPEC_TESTS: &[(&str, Outcome)] = &[
    ("✔ ", Outcome::Passed),
    ("✖ ", Outcome::Failed),
    ("﹣ ", Outcome::Skipped),
    ("⚠ ", Outcome::Skipped),
];

const COUNTS: &[(&str, Outcome)] = &[
    ("pass ", Outcome::Passed),
    ("fail ", Outcome::Failed),
    ("cancelled ", Outcome::Failed),
    ("skipped ", Outcome::Skipped),
    ("todo ", Outcome::Skipped),
];

#[derive(Default)]
pub struct Tap {
    suites: Outline,
    /// The indentation of the last result. One that is indented less is that of a suite.
    last_indent: usize,
    /// That of the last failure whose suite has not ended.
    failure_indent: usize,
    /// Tape has a comment for a test, and a result for each of its assertions.
    comment: Option<String>,
    has_version: bool,
    has_plan: bool,
    in_summary: bool,
    /// The `spec` reporter lists the failures again at the end, without their suites.
    in_recap: bool,
}

impl Parser for Tap {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        let text = line.text;
        if let Some(remark) = text.strip_prefix("# ").or_else(|| text.strip_prefix("ℹ ")) {
            self.read_remark(line.indent, remark, tally);
        } else if let Some((outcome, rest)) = marked(text, POINTS) {
            if let Some((_, rest)) = leading_number(rest) {
                self.read_point(line.indent, outcome, rest, tally);
            }
        } else if text == "✖ failing tests:" {
            self.in_recap = true;
        } else if let Some((outcome, rest)) = marked(text, SPEC_TESTS) {
            let (outcome, test) = split_spec_directive(outcome, rest);
            if let Some(test) = before_duration(test)
                && !(self.in_recap && outcome == Outcome::Failed)
            {
                self.in_recap = false;
                self.read_result(line.indent, outcome, test, tally);
            }
        } else if let Some(suite) = text.strip_prefix("▶ ") {
            self.in_recap = false;
            match before_duration(suite) {
                // Node 18 ends a suite with this mark too.
                Some(_) => self.last_indent = line.indent,
                None => self.suites.open(line.indent, suite),
            }
        } else if line.indent > 0 {
            // The rest concerns a whole stream.
        } else if text.starts_with("TAP version ") {
            self.finish(tally);
            *self = Self { has_version: true, ..Self::default() };
        } else if text.starts_with("Bail out!") {
            tally.stopped_early(TAP);
        } else if let Some(count) = text.strip_prefix("1..") {
            self.has_plan |= leading_number(count).is_some();
        }
    }

    /// Plain TAP has no summary, so its lines are counted.
    fn finish(&mut self, tally: &mut Tally) {
        let totals = tally.possible_totals(TAP);
        if (self.has_plan || self.has_version) && totals.all() > 0 {
            tally.summary(TAP, totals);
            if !self.has_plan {
                tally.stopped_early(TAP);
            }
        }
    }
}

impl Tap {
    fn read_remark(&mut self, indent: usize, remark: &str, tally: &mut Tally) {
        let number = |text: &str| text.trim_start().parse::<u32>().ok();
        if let Some(suite) = remark.strip_prefix("Subtest: ") {
            self.suites.open(indent, &unescaped(suite));
        } else if indent > 0 {
            // Only the outermost summary counts.
        } else if remark.strip_prefix("tests ").and_then(number).is_some() {
            tally.summary(TAP, Totals::default());
            *self = Self { in_summary: true, ..Self::default() };
        } else if self.in_summary
            && let Some((outcome, count)) = marked(remark, COUNTS)
        {
            tally.extend_summary(TAP, outcome.times(number(count).unwrap_or(0)));
        } else if self.has_version {
            self.comment = Some(remark.to_owned());
        }
    }

    /// `text` follows the test's number: ` - adds # SKIP slow`.
    fn read_point(&mut self, indent: usize, outcome: Outcome, text: &str, tally: &mut Tally) {
        let (description, directive) = text.split_once(" # ").unwrap_or((text, ""));
        let directive = directive.to_ascii_uppercase();
        let is_skipped = directive.starts_with("SKIP") || directive.starts_with("TODO");
        let outcome = if is_skipped { Outcome::Skipped } else { outcome };
        let test = match (description.strip_prefix(" - "), &self.comment) {
            (Some(test), _) => unescaped(test),
            (None, Some(comment)) => format!("{comment} ›{description}"),
            (None, None) => description.trim_start().to_owned(),
        };
        self.read_result(indent, outcome, without_duration(&test), tally);
    }

    fn read_result(&mut self, indent: usize, outcome: Outcome, test: &str, tally: &mut Tally) {
        self.in_summary = false;
        let is_suite = indent < std::mem::replace(&mut self.last_indent, indent);
        let failed_by_itself = outcome == Outcome::Failed && self.failure_indent <= indent;
        if outcome == Outcome::Failed {
            self.failure_indent = indent;
        }
        if !is_suite || failed_by_itself {
            tally.possible_test(TAP, outcome, &self.suites.name(indent, test));
        }
        self.suites.close(indent);
    }
}

/// `skips (0.1ms) # SKIP`. A reason may stand in the place of `SKIP` or `TODO`.
fn split_spec_directive(outcome: Outcome, text: &str) -> (Outcome, &str) {
    match text.find("ms) # ") {
        Some(at) => (Outcome::Skipped, &text[..at + "ms)".len()]),
        None => (outcome, text),
    }
}

fn unescaped(text: &str) -> String {
    text.replace("\\#", "#").replace("\\\\", "\\")
}
