//! Noticing the loss of a test that no run before the repair came to.
//!
//! A red run may end at a linter, an import error or its first failure, and a gate that was never
//! red has not run at all. So the tests are counted in the unrepaired files. If those cannot be
//! loaded, the commit that the branch starts from stands in for them.

use std::collections::BTreeMap;

use pacts::{
    cast::Cast,
    failure::Result,
    heal::Change,
    land::{Gate, GateFailure},
    scm::CommitId,
    test_results::{Loss, TestResults},
};

use super::{
    diagnose::files_at,
    history::{History, failures_in},
    proof::Doubt,
    test_count,
};
use crate::{
    ci_jobs::overlap,
    land::{gate, selection::Filter},
    test_results::{found_by_runners_of, may_be_partial},
};

/// The first of `gates` that finds fewer tests than before the repair. `results` has their green runs.
pub async fn lost(
    cast: &Cast,
    change: &Change,
    gates: &[Gate],
    results: &BTreeMap<String, TestResults>,
) -> Result<Option<Doubt>> {
    if change.job().is_none() || change.agent_turns().is_empty() {
        return Ok(None);
    }
    let mut cleared_counts = Vec::new();
    for gate in gates {
        let Some(after) = results.get(&gate.command) else { continue };
        let comparison = Comparison { cast, change, gate, after };
        let count = comparison.found_in(after);
        // A job and the gate often start the same suite in different words.
        if count == 0 || cleared_counts.contains(&count) {
            continue;
        }
        if let Some(loss) = comparison.loss().await? {
            return Ok(Some(Doubt::TestsLost(gate.clone(), vec![loss])));
        }
        cleared_counts.push(count);
    }
    Ok(None)
}

struct Comparison<'a> {
    cast: &'a Cast,
    change: &'a Change,
    gate: &'a Gate,
    /// The gate's green run.
    after: &'a TestResults,
}

impl Comparison<'_> {
    fn found_in(&self, run: &TestResults) -> u32 {
        found_by_runners_of(self.after, run)
    }

    async fn loss(&self) -> Result<Option<Loss>> {
        let after = self.found_in(self.after);
        if let Some(before) = self.count_before_repair().await? {
            return Ok((before > after).then_some(Loss::FewerFound { before, after }));
        }
        let Some(fork) = self.fork_point().await? else { return Ok(None) };
        let files = files_at(self.cast, &self.change.work, &fork).await?;
        let run = gate::Run::new(self.cast, self.gate, &files).titled("where the branch starts");
        let before = self.found_in(&self.count(run.shared()).await?);
        Ok((before > after).then_some(Loss::FewerThanAtFork { before, after }))
    }

    /// `None` if no run on the unrepaired files comes to all of their tests.
    async fn count_before_repair(&self) -> Result<Option<u32>> {
        let Self { cast, change, gate, after } = *self;
        if let Some(on_last_commit) = change.work.test_results.get(&gate.command)
            && change.merge().is_none()
        {
            return Ok(Some(self.found_in(on_last_commit)));
        }
        let mut failures = failures_in(change.before_repairs()).into_iter();
        let failure = failures.rfind(|failure| failure.command == gate.command);
        if let Some(failure) = failure {
            let found = self.found_in(&failure.test_results);
            let is_compared = !may_be_partial(test_count::before(change, failure), after);
            if is_compared || found >= self.found_in(after) {
                return Ok(Some(found));
            }
        }

        let tests = Gate { command: overlap::without_linters(&gate.command), ..gate.clone() };
        // What kept the red run from starting a runner would do the same to a count.
        let stops_again = |failure: &GateFailure| {
            failure.test_results.is_empty() || Filter::for_counting(after).is_none()
        };
        if tests == *gate && failure.is_some_and(stops_again) {
            return Ok(None);
        }
        let files = test_count::unrepaired_files(change);
        let run = gate::Run::new(cast, &tests, &files).titled("before the repair");
        let counted = self.count(run).await?;
        let found = self.found_in(&counted);
        let is_complete = found >= self.found_in(after) || !may_be_partial(&counted, after);
        Ok(is_complete.then_some(found))
    }

    /// The tests are run only if the runner cannot count them otherwise.
    async fn count(&self, run: gate::Run<'_>) -> Result<TestResults> {
        if let Some(filter) = Filter::for_counting(self.after) {
            let counted = run.count(&filter).await?;
            // A runner that is left with no test may fail, and so end a script that has more.
            let starts = |results: &TestResults| -> usize {
                results.runners.values().map(|runner| runner.summaries.len()).sum()
            };
            let has_ended_script = !counted.is_empty()
                && !counted.stopped_early()
                && starts(&counted) < starts(self.after);
            if !has_ended_script {
                return Ok(counted);
            }
        }
        Ok(run.run().await?.test_results)
    }

    async fn fork_point(&self) -> Result<Option<CommitId>> {
        let target = self.change.work.target();
        if self.change.merge().is_some() {
            return Ok(Some(target.base_head().clone()));
        }
        let scm = self.cast.services().scm().await?;
        if target.head() == target.base_head() {
            // The base itself is being repaired.
            return Ok(scm.parents(target.head()).await?.into_iter().next());
        }
        scm.merge_base(&self.change.work.tip, target.base_head()).await
    }
}
