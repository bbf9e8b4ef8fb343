//! Jest. A test is named `FILE › SUITE › TEST`.

use pacts::test_results::{Runner::Jest as JEST, Totals};

use super::{Parser, marked};
use crate::test_results::{
    line::{Line, without_duration},
    name::{Outline, path},
    tally::{Outcome, Tally},
};

const FILES: &[(&str, Outcome)] = &[("PASS ", Outcome::Passed), ("FAIL ", Outcome::Failed)];

/// The second of each pair is for Windows.
const TESTS: &[(&str, Outcome)] = &[
    ("✓ ", Outcome::Passed),
    ("√ ", Outcome::Passed),
    ("✕ ", Outcome::Failed),
    ("× ", Outcome::Failed),
    ("○ skipped ", Outcome::Skipped),
    ("✎ todo ", Outcome::Skipped),
];

/// Headings that look like those of failed tests.
const NOTICES: &[&str] = &["Console", "Cannot log after tests are done", "process.exit called"];

#[derive(Default)]
pub struct Jest {
    file: Option<(Outcome, String)>,
    /// The tree of tests, which follows a file's line and ends at an empty one.
    tree: Option<Outline>,
}

impl Parser for Jest {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        let text = line.text;
        if let Some((outcome, rest)) = marked(text, FILES) {
            self.file = script_in(rest).map(|file| (outcome, file));
            self.tree = Some(Outline::default());
        } else if text.starts_with("Test Suites: ") {
            *self = Self::default();
            if text.contains(" of ") && line.count_before(&["failed"]) > 0 {
                tally.stopped_early(JEST);
            }
        } else if text.starts_with("Tests:  ") && text.ends_with(" total") {
            let totals = Totals {
                passed: line.count_before(&["passed"]),
                failed: line.count_before(&["failed"]),
                skipped: line.count_before(&["skipped", "todo"]),
                ..Totals::default()
            };
            tally.summary(JEST, totals);
        } else if text.starts_with("No tests found, exiting with code") {
            tally.summary(JEST, Totals::default());
        } else if let Some((outcome, file)) = &self.file {
            if let Some(heading) = text.strip_prefix("● ") {
                self.tree = None;
                if *outcome == Outcome::Failed && line.indent == 2 {
                    read_failure(file, heading, tally);
                }
            } else if line.indent == 0 {
                self.tree = None;
            } else if let Some(tree) = &mut self.tree {
                read_tree(tree, file, line, tally);
            }
        }
    }
}

fn read_tree(tree: &mut Outline, file: &str, line: Line<'_>, tally: &mut Tally) {
    match marked(line.text, TESTS) {
        Some((outcome, test)) => {
            let test = tree.name(line.indent, without_duration(test));
            tally.test(JEST, outcome, &format!("{file} › {test}"));
        }
        None => tree.open(line.indent, line.text),
    }
}

fn read_failure(file: &str, heading: &str, tally: &mut Tally) {
    let is_notice = |notice: &&str| {
        heading == *notice || (notice.contains(' ') && heading.trim_start().starts_with(notice))
    };
    if heading == "Test suite failed to run" {
        tally.test(JEST, Outcome::Failed, file);
        tally.stopped_early(JEST);
    } else if !NOTICES.iter().any(is_notice) {
        tally.test(JEST, Outcome::Failed, &format!("{file} › {heading}"));
    }
}

/// The file in `client src/a.test.js (5.1 s, 40 MB heap size)`. Vitest's lines say more, and give none.
fn script_in(text: &str) -> Option<String> {
    if text.contains(" > ") || text.ends_with(']') {
        return None;
    }
    text.split(' ').find(|word| is_script(word)).map(path)
}

pub fn is_script(word: &str) -> bool {
    let extensions = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "coffee"];
    word.rsplit_once('.').is_some_and(|(_, extension)| extensions.contains(&extension))
}
