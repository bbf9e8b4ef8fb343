//! `dotnet test`, with VSTest or with Microsoft.Testing.Platform.

use pacts::test_results::{Runner::Dotnet as DOTNET, Totals};

use super::{Parser, marked};
use crate::test_results::{
    line::{Line, before_duration, without_duration},
    tally::{Outcome, Tally},
};

const TESTS: &[(&str, Outcome)] = &[
    ("Passed ", Outcome::Passed),
    ("Failed ", Outcome::Failed),
    ("Skipped ", Outcome::Skipped),
    ("passed ", Outcome::Passed),
    ("failed ", Outcome::Failed),
    ("skipped ", Outcome::Skipped),
];

#[derive(Default)]
pub struct Dotnet {
    /// In a summary that has each count on a line of its own.
    in_summary: bool,
}

impl Parser for Dotnet {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        let text = line.text;
        if let Some((outcome, rest)) = marked(text, TESTS) {
            if outcome == Outcome::Skipped || before_duration(rest).is_some() {
                tally.possible_test(DOTNET, outcome, without_duration(rest));
            }
        } else if self.in_summary && (line.indent > 0 || text.is_empty()) {
            tally.extend_summary(DOTNET, counts(line));
        } else if matches!(text.as_bytes(), [b'T' | b'P' | b'F' | b'S' | b'N', ..]) {
            self.read_summary(line, tally);
        } else {
            self.in_summary = false;
        }
    }
}

impl Dotnet {
    fn read_summary(&mut self, line: Line<'_>, tally: &mut Tally) {
        let starts_with_any = |starts: &[&str]| starts.iter().any(|s| line.text.starts_with(s));
        self.in_summary = starts_with_any(&["Total tests: ", "Test run summary: "]);
        let is_whole = starts_with_any(&["Passed! ", "Failed! ", "Skipped! ", "Test summary: "])
            && (line.text.contains(", Total: ") || line.text.contains(" total: "));
        if self.in_summary || is_whole {
            tally.summary(DOTNET, counts(line));
        } else if starts_with_any(&["No test is available in ", "No test matches the given "]) {
            tally.summary(DOTNET, Totals::default());
        } else if starts_with_any(&["Test Run Aborted"]) {
            tally.stopped_early(DOTNET);
        }
    }
}

fn counts(line: Line<'_>) -> Totals {
    Totals {
        passed: line.count_after(&["Passed:", "succeeded:"]),
        failed: line.count_after(&["Failed:", "failed:"]),
        skipped: line.count_after(&["Skipped:", "skipped:"]),
        ..Totals::default()
    }
}
