//! Trying an agent's repair on the part that failed, before the whole gate is spent on it.

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{AgentTurn, Change, HistoryEntry, TurnKind},
    land::{Fault, Gate, GateFailure},
};

use super::history::History;
use crate::land::{gate, selection::Selection, symptom::Compare};

/// What a quick run has shown. After `QuickCheckFailed`, `gates` need not run.
pub async fn run(cast: &Cast, change: &Change, gates: &[Gate]) -> Result<Option<HistoryEntry>> {
    let is_after_a_repair = matches!(
        change.history.last(),
        Some(HistoryEntry::Agent(AgentTurn { kind: TurnKind::Repair, changed_files: true, .. }))
    );
    if !is_after_a_repair {
        return Ok(None);
    }
    let Some(failure) = change.latest_failure() else { return Ok(None) };
    if let Some(quick) = quick_command(change, failure)
        && gates.iter().all(|gate| gate.command != quick.command)
    {
        let run = gate::Run::new(cast, &quick, &change.checkout()).run().await?;
        if let Some(failure) = run.failure {
            return Ok(Some(HistoryEntry::QuickCheckFailed(failure)));
        }
    }
    run_failed_tests(cast, change, failure).await
}

fn quick_command(change: &Change, failure: &GateFailure) -> Option<Gate> {
    let job = change.job();
    let fast = job.and_then(|job| job.fast.clone());
    let command = match failure.fault {
        Fault::Hook => None,
        // A quick measurement may miss lines that the full one reaches, so it does not get to
        // fail the last attempt.
        Fault::Uncovered if is_last_attempt(change) => None,
        Fault::Uncovered => fast,
        Fault::Failed | Fault::CannotStart | Fault::SomethingMissing => {
            failure.quick_command.clone().or(fast)
        }
    };
    let measures_coverage = job.is_some_and(|job| job.measures_coverage);
    Some(Gate { measures_coverage, ..Gate::new(command?) })
}

fn is_last_attempt(change: &Change) -> bool {
    change.repair_attempts() >= change.work.options.bound
}

/// A test may need others to run before it, so a repair is never given up on this run's word.
async fn run_failed_tests(
    cast: &Cast,
    change: &Change,
    before: &GateFailure,
) -> Result<Option<HistoryEntry>> {
    let shows_selection_to_work =
        |seen: &&GateFailure| seen.is_of_selected_tests && seen.command == before.command;
    if !change.failures().iter().any(shows_selection_to_work) {
        return Ok(None);
    }
    let Some(selection) = Selection::of(&before.test_results) else { return Ok(None) };
    let run = gate::Run::new(cast, &before.gate(), &change.checkout()).only(&selection).await?;
    if selection.has_lost_tests_in(&run.test_results) {
        let tests = selection.tests().clone();
        return Ok(Some(HistoryEntry::FailedTestsGone { command: before.command.clone(), tests }));
    }
    let Some(failure) = run.failure else { return Ok(None) };

    let failed = &failure.symptom.tests;
    let is_selected = !failed.is_empty() && failed.is_subset(selection.tests());
    let is_stuck =
        change.repair_attempts() > 1 && failure.symptom.shows_no_progress_since(&before.symptom);
    if !is_selected || is_stuck || is_last_attempt(change) {
        return Ok(None);
    }
    Ok(Some(HistoryEntry::QuickCheckFailed(GateFailure { is_of_selected_tests: true, ..failure })))
}
