//! Running a failed command on the base, and asking the forge how the base stands there.

use std::slice;

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    forge::{Check, CheckState},
    heal::{Change, HistoryEntry, Target, Work},
    land::{Fault, Gate, GateFailure},
    pool::Checkout,
    scm::CommitId,
};

use super::without_output;
use crate::{
    heal::{history::History, policy, rebase, start::gates_of, survey::checks},
    land::{gate, hooks, selection::Selection, symptom::Compare},
    setup_fault,
};

pub async fn run_failed_command(cast: &Cast, change: &mut Change) -> Result<()> {
    let Some(failure) = change.latest_failure().cloned() else { return Ok(()) };
    let work = &change.work;
    let on_base = if failure.fault == Fault::Hook {
        run_hook(cast, change).await?
    } else if let Target::Base { head, .. } = work.target() {
        // The base itself is red, so the commit before it stands in for a base.
        match cast.services().scm().await?.parents(head).await?.first() {
            Some(parent) => run_gate(cast, &failure.gate(), work, parent).await?,
            None => Some(failure.clone()),
        }
    } else if spare_whole_run(cast, change, &failure).await? {
        return Ok(());
    } else {
        let work = &change.work;
        let on_base = run_gate(cast, &failure.gate(), work, work.target().base_head()).await?;
        if let Some(on_base) = &on_base {
            gate::forget_that_it_worked(cast, &failure.gate()).await?;
            compare_with_forge(cast, change, on_base).await?;
        }
        on_base
    };
    let command = failure.command;
    change.record(HistoryEntry::RanOnBase { command, failure: on_base.map(without_output) });
    Ok(())
}

/// Says whether the forge, or a run of the failed tests alone, has shown that the base lacks
/// `failure`. Until the command has been seen to pass here, only a whole run can clear this machine.
async fn spare_whole_run(cast: &Cast, change: &mut Change, failure: &GateFailure) -> Result<bool> {
    let gate = failure.gate();
    if !has_worked_here(cast, &change.work, &gate).await? {
        return Ok(false);
    }
    if policy::forge_answers_for_base(change, failure) {
        change.record(HistoryEntry::SetUpHasWorked(gate.command));
        return Ok(true);
    }
    let Some(selection) = Selection::of(&failure.test_results) else { return Ok(false) };
    // A test may fail only after others have run, and would then pass alone on any files.
    if !failure.is_of_selected_tests {
        let files = change.checkout();
        let alone = gate::Run::new(cast, &gate, &files).titled("once more");
        let Some(alone) = alone.same_failure(&selection).await? else { return Ok(false) };
        change.record(HistoryEntry::RanAgain(Some(alone)));
    }
    let files = files_at(cast, &change.work, change.work.target().base_head()).await?;
    let run = gate::Run::new(cast, &gate, &files).titled("on the base").shared();
    let passes = selection.passes_in(&run.only(&selection).await?.test_results);
    if passes {
        let tests = selection.tests().clone();
        change.record(HistoryEntry::TestsPassOnBase { command: gate.command, tests });
    }
    Ok(passes)
}

async fn has_worked_here(cast: &Cast, work: &Work, gate: &Gate) -> Result<bool> {
    Ok(!work.options.retry && gate::has_worked_here(cast, gate).await?)
}

/// Looks for a failure that both sides of the merge have, which no resolution could cure. Where the
/// set-up is known to work that is rare, and a resolution is saved until the base is repaired.
pub async fn run_both_sides(cast: &Cast, change: &mut Change) -> Result<()> {
    let work = &rebase::work_before(change);
    let gate = gates_of(cast, change)?.swap_remove(0);
    let mut shared = None;
    if !has_worked_here(cast, work, &gate).await?
        && let Some(on_base) = run_gate(cast, &gate, work, work.target().base_head()).await?
        && !on_base.symptom.is_silent()
        && let Some(on_branch) = gate::Run::new(cast, &gate, &work.checkout()).run().await?.failure
        && on_branch.symptom.is_same_as(&on_base.symptom)
    {
        compare_with_forge(cast, change, &on_base).await?;
        shared = Some(without_output(on_branch));
    }
    change.record(HistoryEntry::RanOnBothSides(shared));
    Ok(())
}

/// The base's files at `commit`. They are the same for every pull request on that base.
pub async fn files_at(cast: &Cast, work: &Work, commit: &CommitId) -> Result<Checkout> {
    Ok(Checkout {
        tree: cast.services().scm().await?.tree_of(commit).await?,
        head: commit.clone(),
        branch: work.target().base().clone(),
        ..work.checkout()
    })
}

/// This run is never taken from the memory, since it also shows whether this machine is at fault.
async fn run_gate(
    cast: &Cast,
    gate: &Gate,
    work: &Work,
    commit: &CommitId,
) -> Result<Option<GateFailure>> {
    let files = files_at(cast, work, commit).await?;
    let run = gate::Run::new(cast, gate, &files).titled("on the base").shared();
    Ok(run.run().await?.failure)
}

async fn run_hook(cast: &Cast, change: &Change) -> Result<Option<GateFailure>> {
    let is_clean_merge = change.merge().is_some() && !change.had_conflicts() && !change.has_edits();
    let work = &change.work;
    let mut files = files_at(cast, work, work.target().base_head()).await?;
    hooks::on_files(cast, is_clean_merge, &mut files).await
}

/// The base has just failed here. If it is green on the forge, this machine is at fault.
async fn compare_with_forge(cast: &Cast, change: &mut Change, on_base: &GateFailure) -> Result<()> {
    let forge = cast.services().forge(change.work.options.forge).await?;
    if forge.remote().is_none() {
        return Ok(());
    }
    let base = change.work.target().base_head();
    let read = async { Ok(forge.checks(slice::from_ref(base)).await?.remove(base)) };
    let on_forge: Option<Vec<Check>> = cast.medium("read", "the base's checks", base, read).await?;
    let red_checks = change.job().map_or(&[][..], |job| job.checks());
    if is_green(&on_forge.unwrap_or_default(), red_checks) {
        let ignored = cast.services().pool().await?.ignored_files().await?;
        let fault = setup_fault::diagnose(on_base, &cast.project().root, &ignored);
        let cause = fault.map(|fault| Failure::setup(fault.cause()).hint(fault.fix()));
        change.record(HistoryEntry::BaseIsGreenOnForge(cause));
    }
    Ok(())
}

/// Whether the base has passed `red_checks`, or all of its own checks if there are none.
fn is_green(on_base: &[Check], red_checks: &[Check]) -> bool {
    let has_passed =
        |check: &Check| checks::state_among(check, on_base) == Some(CheckState::Passed);
    if !red_checks.is_empty() {
        return red_checks.iter().all(has_passed);
    }
    let is_clear = |check: &Check| has_passed(check) || check.state == CheckState::Skipped;
    on_base.iter().any(has_passed) && on_base.iter().all(is_clear)
}

#[cfg(test)]
mod tests {
    use CheckState::{Failed, Passed, Pending, Skipped};

    use super::*;
    use crate::heal::examples::check;

    #[test]
    fn a_base_is_green_only_by_checks_that_have_passed_on_it() {
        let red = [check("test", Failed)];
        let cases: [(&[Check], &[Check], bool); 7] = [
            (&[check("test", Passed), check("docs", Failed)], &red, true),
            (&[check("docs", Passed)], &red, false),
            (&[check("test", Pending)], &red, false),
            (&[check("test", Passed), check("docs", Skipped)], &[], true),
            (&[check("test", Passed), check("docs", Failed)], &[], false),
            (&[check("docs", Skipped)], &[], false),
            (&[], &[], false),
        ];
        for (on_base, red, expected) in cases {
            assert_eq!(is_green(on_base, red), expected, "{on_base:?}");
        }
    }
}
