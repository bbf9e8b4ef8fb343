//! Maven's Surefire and Failsafe, and Gradle.

use pacts::test_results::{Runner, Totals};

use super::{Parser, up_to};
use crate::test_results::{
    line::Line,
    tally::{Outcome, Tally, out_of},
};

/// A test is named `shop.CartTest.adds`, in whichever form this version of Surefire prints it.
#[derive(Default)]
pub struct Surefire {
    /// The class whose failures are being listed.
    class: String,
}

impl Parser for Surefire {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        let text = without_level(line.text);
        if text.starts_with("Tests run: ") {
            if text.contains("Time elapsed") {
                let class = text.rsplit_once("- in ").map_or("", |(_, class)| class);
                class.clone_into(&mut self.class);
            } else if text.contains(", Failures: ") {
                let failed = line.count_after(&["Failures:", "Errors:"]);
                let all = line.count_after(&["Tests run:"]);
                let totals = out_of(all, failed, line.count_after(&["Skipped:"]));
                tally.summary(Runner::Surefire, totals);
            }
        } else if text.ends_with("<<< FAILURE!") || text.ends_with("<<< ERROR!") {
            let test = up_to(text, " Time elapsed").trim_end_matches([' ', '-']);
            // A class is named when its set-up fails, and then none of its tests run.
            if test == self.class {
                tally.stopped_early(Runner::Surefire);
            }
            tally.test(Runner::Surefire, Outcome::Failed, &self.name(test));
        } else if text == "Tests are skipped." || text == "No tests to run." {
            tally.summary(Runner::Surefire, Totals::default());
        } else if text == "COMPILATION ERROR :" || text.starts_with("After correcting the problems")
        {
            tally.stopped_early(Runner::Surefire);
        }
    }
}

impl Surefire {
    fn name(&self, test: &str) -> String {
        if test.starts_with(&self.class) && !self.class.is_empty() {
            return test.to_owned();
        }
        match test.strip_suffix(')').and_then(|test| test.rsplit_once('(')) {
            Some((method, class)) if class.contains('.') || class == self.class => {
                format!("{class}.{method}")
            }
            _ if self.class.is_empty() || test.contains('.') => test.to_owned(),
            _ => format!("{}.{test}", self.class),
        }
    }
}

fn without_level(text: &str) -> &str {
    if !text.starts_with('[') {
        return text;
    }
    let levels = ["[INFO] ", "[WARNING] ", "[ERROR] "];
    levels.iter().find_map(|level| text.strip_prefix(level)).unwrap_or(text)
}

/// A test is named `CartTest > adds()`. Gradle counts the tests only of a task that fails.
pub struct Gradle;

impl Parser for Gradle {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally) {
        let text = line.text;
        if line.indent > 0 {
            return;
        }
        if let Some(task) = text.strip_prefix("> Task :") {
            read_task(task, tally);
        } else if let Some((all, "test" | "tests")) = line.counted_word()
            && text.contains(" completed, ")
        {
            let (failed, skipped) =
                (line.count_before(&["failed"]), line.count_before(&["skipped"]));
            tally.summary(Runner::Gradle, out_of(all, failed, skipped));
        } else if text.ends_with("ED")
            && let Some((test, word)) = text.rsplit_once(' ')
            && test.contains(" > ")
            && !test.contains("::")
        {
            let outcome = match word {
                "PASSED" => Outcome::Passed,
                "FAILED" => Outcome::Failed,
                "SKIPPED" => Outcome::Skipped,
                _ => return,
            };
            // Karma prints such lines too.
            tally.possible_test(Runner::Gradle, outcome, test);
        } else if text.starts_with("BUILD SUCCESSFUL") {
            let named = tally.possible_totals(Runner::Gradle);
            if named.all() > 0 {
                tally.summary(Runner::Gradle, named);
                tally.uncounted_tests(Runner::Gradle);
            }
        }
    }
}

/// `app:testDebugUnitTest UP-TO-DATE`.
fn read_task(text: &str, tally: &mut Tally) {
    let (path, state) = text.split_once(' ').unwrap_or((text, ""));
    let task = path.rsplit(':').next().unwrap_or(path);
    if task.starts_with("compile") {
        if state == "FAILED" {
            tally.stopped_early(Runner::Gradle);
        }
    } else if task == "test" || task.ends_with("Test") {
        match state {
            "NO-SOURCE" | "SKIPPED" => tally.summary(Runner::Gradle, Totals::default()),
            "FAILED" => {}
            _ => tally.uncounted_tests(Runner::Gradle),
        }
    }
}
