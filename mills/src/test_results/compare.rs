//! Comparing two runs by their tests.

use pacts::test_results::{Loss, Runner, RunnerResults, TestName, TestResults, Totals};

/// What the green run `after` no longer tests, of all that the red run `before` did.
pub fn lost(before: &TestResults, after: &TestResults) -> Vec<Loss> {
    if after.is_empty() {
        // With `-q`, Maven and Gradle print nothing when they pass.
        let is_never_silent = |runner| !matches!(runner, Runner::Surefire | Runner::Gradle);
        let expected = before.runners.iter().filter(|(runner, _)| is_never_silent(**runner));
        let ran = expected.map(|(_, results)| results.totals()).sum::<Totals>().ran();
        return if ran > 0 { vec![Loss::NoResults { before: ran }] } else { Vec::new() };
    }
    let mut losses = Vec::new();
    for (&runner, before) in &before.runners {
        // A runner that only the red run shows may have been quoted in a failed test's output.
        if let Some(after) = after.runners.get(&runner) {
            let runs = Runs { runner, before, after };
            losses.extend(runs.still_failing());
            losses.extend(runs.lost_failed_tests());
            losses.extend(runs.lost_passed_tests());
            losses.extend(runs.fewer_ran());
            losses.extend(runs.more_skipped());
        }
    }
    losses
}

/// How many tests `run` shows for those runners that count theirs in `after`.
pub fn found_by_runners_of(after: &TestResults, run: &TestResults) -> u32 {
    let results = counting_runners(after).filter_map(|(runner, _)| run.runners.get(&runner));
    results.map(RunnerResults::totals).sum::<Totals>().found()
}

/// Whether `before` may have ended before it came to some of the tests that `after` counts.
pub fn may_be_partial(before: &TestResults, after: &TestResults) -> bool {
    counting_runners(after).any(|(runner, after)| match before.runners.get(&runner) {
        Some(before) => Runs { runner, before, after }.before_may_be_partial(),
        None => true,
    })
}

fn counting_runners(results: &TestResults) -> impl Iterator<Item = (Runner, &RunnerResults)> {
    let runners = results.runners.iter().map(|(runner, results)| (*runner, results));
    runners.filter(|(_, results)| !results.has_uncounted_tests)
}

/// Two runs of one runner.
struct Runs<'a> {
    runner: Runner,
    before: &'a RunnerResults,
    after: &'a RunnerResults,
}

impl Runs<'_> {
    /// A runner that retries names a test as failed, and then counts it as passed.
    fn still_failing(&self) -> Vec<Loss> {
        if self.after.totals().failed == 0 {
            return Vec::new();
        }
        self.before.failed.intersection(&self.after.failed).cloned().map(Loss::StillFails).collect()
    }

    fn lost_failed_tests(&self) -> Vec<Loss> {
        let mut losses = Vec::new();
        for test in &self.before.failed {
            if self.after.passed.contains(test) || self.after.failed.contains(test) {
                continue;
            }
            if self.after.skipped.contains(test) {
                losses.push(Loss::FailedTestSkipped(test.clone()));
            } else if self.absent_means_gone() || self.has_empty_package(test) {
                losses.push(Loss::FailedTestGone(test.clone()));
            }
        }
        losses
    }

    fn lost_passed_tests(&self) -> Vec<Loss> {
        let not_passing = self.before.passed.without(&self.after.passed);
        let absent = not_passing.without(&self.after.skipped);
        // Of two tests with one name, one may pass while the other is always skipped.
        let skipped = not_passing.without(&absent).without(&self.before.skipped);
        let mut losses = Vec::new();
        if !skipped.is_empty() {
            losses.push(Loss::PassedTestsSkipped { count: skipped.len() });
        }
        if !absent.is_empty() && self.absent_means_gone() {
            losses.push(Loss::PassedTestsGone { count: absent.len() });
        }
        losses
    }

    /// A name that is missing is taken for a renamed test, unless there are fewer tests too.
    fn absent_means_gone(&self) -> bool {
        // The red run may have ended before some binaries or commands, whose tests would hide a fall.
        let comparable = self.after.summaries.iter().take(self.before.summaries.len());
        let has_fallen = comparable.copied().sum::<Totals>().all() < self.before.totals().all();
        self.after.names_every_pass && !self.after.passed.is_empty() && has_fallen
    }

    /// A Go test's name starts with its package, and a package without tests counts as skipped.
    fn has_empty_package(&self, test: &TestName) -> bool {
        let package = test.as_str().split(' ').next().unwrap_or_default();
        self.runner == Runner::Go && self.after.skipped.contains(&TestName::new(package))
    }

    fn fewer_ran(&self) -> Option<Loss> {
        let before = self.before.totals().ran();
        let after = self.after.totals().ran();
        if self.after.has_uncounted_tests || after >= before {
            return None;
        }
        Some(if after == 0 { Loss::NoneRan { before } } else { Loss::FewerRan { before, after } })
    }

    fn more_skipped(&self) -> Option<Loss> {
        let before = self.before.totals();
        let after = self.after.totals();
        if after.skipped <= before.skipped || self.before_may_be_partial() {
            return None;
        }
        Some(Loss::MoreSkipped { before: before.skipped, after: after.skipped })
    }

    fn before_may_be_partial(&self) -> bool {
        let tells_of_every_stop = matches!(
            self.runner,
            Runner::Cargo | Runner::Nextest | Runner::Pytest | Runner::Vitest
        );
        let more_ran = self.after.totals().ran() > self.before.totals().ran();
        self.before.stopped_early
            || self.before.has_uncounted_tests
            || self.before.summaries.len() < self.after.summaries.len()
            || (more_ran && !tells_of_every_stop)
    }
}
