//! What a whole run tested before a repair, so that the proof can notice a test that is gone.

use std::collections::{BTreeMap, BTreeSet};

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{Change, HistoryEntry},
    land::{Gate, GateFailure},
    pool::Checkout,
    test_results::{Loss, TestResults},
};

use super::{
    history::{History, failures_in},
    proof::Doubt,
};
use crate::{land::gate, test_results::lost};

/// The results to compare with, for a `failure` from before the repairs.
pub fn before<'a>(change: &'a Change, failure: &'a GateFailure) -> &'a TestResults {
    if !failure.is_of_selected_tests {
        return &failure.test_results;
    }
    let counted = change.history.iter().find_map(|entry| match entry {
        HistoryEntry::CountedTests(results) => Some(results),
        _ => None,
    });
    let whole = whole_failure(change, &failure.command).map(|whole| &whole.test_results);
    whole.or(counted).unwrap_or(&failure.test_results)
}

pub fn unrepaired_files(change: &Change) -> Checkout {
    Checkout { tree: change.start_tree().clone(), ..change.checkout() }
}

fn whole_failure<'a>(change: &'a Change, command: &str) -> Option<&'a GateFailure> {
    let mut failures = failures_in(change.before_repairs()).into_iter();
    failures.rfind(|failure| failure.command == command && !failure.is_of_selected_tests)
}

/// If only selected tests were run before the repair, CI's log stands in for the whole run. Where
/// that differs from the green run in `results`, it may be the machines that differ, so the whole
/// run is made after all.
pub async fn complete(
    cast: &Cast,
    change: &mut Change,
    results: &BTreeMap<String, TestResults>,
) -> Result<()> {
    let Some(failure) = failures_in(change.before_repairs()).pop() else { return Ok(()) };
    let Some(after) = results.get(&failure.command) else { return Ok(()) };
    if change.agent_turns().is_empty() || whole_failure(change, &failure.command).is_some() {
        return Ok(());
    }
    let counted = match change.ci_test_results() {
        Some(in_ci) if tests_the_same(in_ci, after) => in_ci.clone(),
        _ => {
            let gate = failure.gate();
            let files = unrepaired_files(change);
            let run = gate::Run::new(cast, &gate, &files).titled("before the repair");
            run.run().await?.test_results
        }
    };
    change.record(HistoryEntry::CountedTests(counted));
    Ok(())
}

/// A red run that ends early counts too few tests to show a loss, but a run of the failed ones does.
/// They may have come back only if a later attempt has seen them fail again.
pub fn failed_tests_gone(change: &Change, gates: &[Gate]) -> Option<Doubt> {
    let mut failed_since = BTreeSet::new();
    let mut is_undone = false;
    for entry in change.history.iter().rev() {
        match entry {
            HistoryEntry::FailedTestsGone { command, tests }
                if !is_undone && !tests.is_subset(&failed_since) =>
            {
                let gate = gates.iter().find(|gate| gate.command == *command)?;
                let losses = tests.iter().cloned().map(Loss::FailedTestGone).collect();
                return Some(Doubt::TestsLost(gate.clone(), losses));
            }
            // An undo goes back only to the last attempt that the guard let through.
            HistoryEntry::Undone { .. } => is_undone = true,
            HistoryEntry::LandingFailed(failure) => {
                is_undone = false;
                failed_since.extend(failure.symptom.tests.clone());
            }
            _ => {}
        }
    }
    None
}

/// More tests than in CI could hide the loss of some, unless CI's run ended at the failure.
fn tests_the_same(in_ci: &TestResults, after: &TestResults) -> bool {
    let counts_all = !in_ci.stopped_early()
        && in_ci.runners.values().chain(after.runners.values()).all(|it| !it.has_uncounted_tests);
    let all = |results: &TestResults| results.totals().map(|totals| totals.all());
    lost(in_ci, after).is_empty() && (!counts_all || all(in_ci) == all(after))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_results::read;

    #[test]
    fn a_log_stands_in_for_a_whole_run_only_if_nothing_could_be_missing() {
        let in_ci = read("FAILED t.py::test_a - no\n1 failed, 97 passed, 2 skipped in 3.01s");
        for (after, is_same) in [
            ("98 passed, 2 skipped in 3.01s", true),
            ("97 passed, 2 skipped in 3.01s", false),
            ("97 passed, 3 skipped in 3.01s", false),
            ("103 passed, 2 skipped in 3.01s", false),
            ("all is well", false),
        ] {
            assert_eq!(tests_the_same(&in_ci, &read(after)), is_same, "{after}");
        }
    }
}
