//! Collects what the parsers find, within bounds.

use std::collections::BTreeMap;

use pacts::test_results::{Runner, RunnerResults, TestResults, Totals};

use super::name::normalised;

/// For each runner. Results are journaled, so they must stay small.
pub const MAX_FAILED_NAMES: usize = 500;
pub const MAX_DIGESTS: usize = 100_000;
const MAX_SUMMARIES: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
}

impl Outcome {
    pub fn times(self, count: u32) -> Totals {
        match self {
            Self::Passed => Totals { passed: count, ..Totals::default() },
            Self::Failed => Totals { failed: count, ..Totals::default() },
            Self::Skipped => Totals { skipped: count, ..Totals::default() },
        }
    }
}

/// For a summary that gives the number of all tests, and not of those that passed.
pub fn out_of(all: u32, failed: u32, skipped: u32) -> Totals {
    let passed = all.saturating_sub(failed).saturating_sub(skipped);
    Totals { passed, failed, skipped, ..Totals::default() }
}

/// The tests that a runner named.
#[derive(Default)]
struct Named {
    results: RunnerResults,
    /// By lines, since two tests may have one name.
    lines: Totals,
}

impl Named {
    fn add(&mut self, outcome: Outcome, name: &str) {
        let results = &mut self.results;
        let name = normalised(name);
        match outcome {
            Outcome::Failed => {
                results.failed.insert(name);
                // The first by name are kept, so that the order of the run does not matter.
                if results.failed.len() > MAX_FAILED_NAMES {
                    results.failed.pop_last();
                    results.has_more_failures = true;
                }
            }
            Outcome::Passed if results.passed.len() < MAX_DIGESTS => results.passed.insert(&name),
            Outcome::Skipped if results.skipped.len() < MAX_DIGESTS => {
                results.skipped.insert(&name);
            }
            Outcome::Passed | Outcome::Skipped => {}
        }
        self.lines = self.lines + outcome.times(1);
    }
}

#[derive(Default)]
pub struct Tally {
    runners: BTreeMap<Runner, Named>,
    unconfirmed: BTreeMap<Runner, Vec<(Outcome, String)>>,
    has_unread_output: bool,
}

impl Tally {
    /// A test, from a line that only this runner prints.
    pub fn test(&mut self, runner: Runner, outcome: Outcome, name: &str) {
        self.runners.entry(runner).or_default().add(outcome, name);
    }

    /// A test, from a line that any program might print. It counts if this runner's summary is next.
    pub fn possible_test(&mut self, runner: Runner, outcome: Outcome, name: &str) {
        let tests = self.unconfirmed.entry(runner).or_default();
        if tests.len() < MAX_DIGESTS {
            tests.push((outcome, normalised(name).to_string()));
        }
    }

    /// The numbers of this runner's possible tests.
    pub fn possible_totals(&self, runner: Runner) -> Totals {
        let tests = self.unconfirmed.get(&runner).into_iter().flatten();
        tests.map(|(outcome, _)| outcome.times(1)).sum()
    }

    pub fn drop_unconfirmed(&mut self) {
        self.unconfirmed.clear();
    }

    pub fn summary(&mut self, runner: Runner, totals: Totals) {
        for (outcome, name) in self.unconfirmed.remove(&runner).unwrap_or_default() {
            self.test(runner, outcome, &name);
        }
        self.drop_unconfirmed();
        let summaries = &mut self.results(runner).summaries;
        if summaries.len() < MAX_SUMMARIES {
            summaries.push(totals);
        } else {
            self.extend_summary(runner, totals);
        }
    }

    /// Adds to the last summary, for runners that spread one over several lines.
    pub fn extend_summary(&mut self, runner: Runner, totals: Totals) {
        if let Some(last) = self.last_summary(runner) {
            *last = *last + totals;
        }
    }

    pub fn last_summary(&mut self, runner: Runner) -> Option<&mut Totals> {
        self.runners.get_mut(&runner)?.results.summaries.last_mut()
    }

    pub fn stopped_early(&mut self, runner: Runner) {
        self.results(runner).stopped_early = true;
    }

    pub fn uncounted_tests(&mut self, runner: Runner) {
        self.results(runner).has_uncounted_tests = true;
    }

    pub fn note_unread_output(&mut self) {
        self.has_unread_output = true;
    }

    pub fn finish(self) -> TestResults {
        let mut runners = BTreeMap::new();
        for (runner, Named { mut results, lines }) in self.runners {
            results.has_uncounted_tests |= self.has_unread_output;
            if results.summaries.is_empty() {
                results.stopped_early |= !results.has_uncounted_tests;
                results.summaries.push(lines);
            }
            results.names_every_pass = !results.has_uncounted_tests
                && results.passed.len() < MAX_DIGESTS
                && lines.passed >= results.totals().passed;
            for test in &results.failed {
                results.passed.remove(test);
            }
            runners.insert(runner, results);
        }
        TestResults { runners }
    }

    fn results(&mut self, runner: Runner) -> &mut RunnerResults {
        &mut self.runners.entry(runner).or_default().results
    }
}
