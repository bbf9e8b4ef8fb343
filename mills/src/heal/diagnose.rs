//! Finding out whether a failure is worth an agent. `policy` draws the conclusions.

mod base;
mod ci;
mod hooks;

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::Result,
    heal::{
        Change, Diagnosing, Diagnosis, Goal, HistoryEntry, Job, JobDefinition, MergeReason,
        MergeTrial, RepairTask, Starting, WaitReason, Work,
    },
    land::{GateFailure, PassedGate},
    pool::Checkout,
    project::Task,
    test_results::TestResults,
};

pub(super) use self::{
    base::files_at,
    ci::{logs_of, read_logs},
};
use super::{Heal, base_merge, history::History, proof, start};
use crate::land::gate;

#[async_trait]
impl Diagnosing for Heal {
    async fn diagnose(&self, cast: &Cast, mut change: Change, what: Diagnosis) -> Result<Change> {
        match what {
            Diagnosis::CiLogs => read_logs(cast, &mut change).await?,
            Diagnosis::RerunOnForge => ci::ask_for_rerun(cast, &mut change).await?,
            Diagnosis::Base => base::run_failed_command(cast, &mut change).await?,
            Diagnosis::BothSides => base::run_both_sides(cast, &mut change).await?,
            Diagnosis::Merge => {
                let trial = run_on_merge(cast, &change).await?;
                change.record(HistoryEntry::RanOnMerge(trial));
            }
            Diagnosis::SecondRun => {
                let expected = results_of_latest_failure(&change);
                run_again(cast, &mut change, &expected).await?;
            }
            Diagnosis::WholeRun => run_again(cast, &mut change, &TestResults::default()).await?,
            Diagnosis::OtherCommand => {
                drop_job_command(&mut change);
                if change.agent_turns().is_empty() {
                    return self.reproduce(cast, change).await;
                }
            }
            Diagnosis::Hook => hooks::try_pre_commit(cast, &mut change).await?,
            Diagnosis::CommitMessage => hooks::try_messages(cast, &mut change).await?,
        }
        Ok(change)
    }

    fn take_merge(&self, mut change: Change) -> Change {
        let Some(MergeTrial { merge, stand_in, failure, tree }) =
            change.merge_trial().flatten().cloned()
        else {
            return change;
        };
        change.stand_in = stand_in;
        change.guarded_tree = merge.tree.clone();
        change.tree = merge.tree.clone();
        if failure.is_none() {
            change.take_rewritten(tree);
        }
        if let Goal::Job { merged_base, .. } = &mut change.goal {
            *merged_base = Some(merge);
        }
        change.work.needs(Task::Merge);
        change.work.needs(Task::Ci);
        change.record(HistoryEntry::MergedBase(failure));
        change
    }

    fn rebase_first(&self, change: Change) -> Work {
        let mut work = change.work;
        if let Goal::Job { job, .. } = change.goal {
            // If the rebase is given up, the job must not ask for it again.
            let job = Job { is_behind: false, may_merge: false, base_may_have_fix: false, ..job };
            let tasks = [RepairTask::Merge(MergeReason::Behind), RepairTask::Job(job)];
            work.plan.repairs.splice(0..0, tasks);
            work.needs(Task::Merge);
        }
        work
    }
}

/// No agent is shown such a failure, so the history need not carry its output.
fn without_output(mut failure: GateFailure) -> GateFailure {
    failure.evidence.text.clear();
    failure.test_results = TestResults::default();
    failure
}

/// `None` if the merge conflicts, brings nothing in, or would reach another base.
async fn run_on_merge(cast: &Cast, change: &Change) -> Result<Option<MergeTrial>> {
    let work = &change.work;
    let (merge, stand_in) = base_merge::of_base(cast, work).await?;
    if !merge.conflicts.is_empty()
        || merge.tree == work.tree
        || base_merge::other_base(cast, work).await?.is_some()
    {
        return Ok(None);
    }
    let side = stand_in.as_ref().unwrap_or(work.target().base_head()).clone();
    let files = Checkout { tree: merge.tree.clone(), merging: Some(side), ..work.checkout() };
    let gate = start::gates_of(cast, change)?.swap_remove(0);
    let run = gate::Run::new(cast, &gate, &files).titled("with the base merged");
    // If CI may have seen more than fails on the branch, the merge must be able to show that.
    let seen: Vec<_> = change.failures().into_iter().map(|failure| &failure.symptom).collect();
    let in_ci = change.ci_logs().unwrap_or_default();
    let run = if in_ci.is_empty() || proof::account_for_all(&seen, in_ci) {
        run.expecting(&results_of_latest_failure(change), work.options.retry).await?
    } else {
        run.remembered(work.options.retry).await?
    };
    Ok(Some(MergeTrial { merge, stand_in, failure: run.failure, tree: run.tree }))
}

fn results_of_latest_failure(change: &Change) -> TestResults {
    change.latest_failure().map(|failure| failure.test_results.clone()).unwrap_or_default()
}

async fn run_again(cast: &Cast, change: &mut Change, expected: &TestResults) -> Result<()> {
    let Some(gate) = change.latest_failure().map(GateFailure::gate) else { return Ok(()) };
    let files = change.checkout();
    let run = gate::Run::new(cast, &gate, &files).titled("once more");
    let run = run.expecting(expected, true).await?;
    if run.failure.is_none() {
        change.work.note(WaitReason::MayBeFlaky);
        // After an agent's edits, landing reads the results of a run of its own.
        if run.tree == change.tree && change.agent_turns().is_empty() {
            change.work.passed.push(PassedGate { command: gate.command, tree: run.tree });
        }
    }
    change.record(HistoryEntry::RanAgain(run.failure));
    Ok(())
}

fn drop_job_command(change: &mut Change) {
    let Some(failure) = change.latest_failure() else { return };
    let failure = change.on_base(&failure.command).flatten().unwrap_or(failure).into();
    // After an agent's edits, no other command could be seen to fail.
    let is_untouched = change.agent_turns().is_empty();
    if let Goal::Job { job, .. } = &mut change.goal {
        if is_untouched && !job.other_definitions.is_empty() {
            job.definition = job.other_definitions.remove(0);
        } else {
            if let JobDefinition::Runnable { command, .. } = &job.definition {
                job.has_unseen_checks = command.has_several_checks;
            }
            job.definition = JobDefinition::FailsOnThisMachine(Box::new(failure));
        }
    }
    if is_untouched {
        // The command may have rewritten files before it failed.
        change.tree = change.work.tree.clone();
        change.guarded_tree = change.work.tree.clone();
        change.rewrites.clear();
    }
    change.record(HistoryEntry::DroppedJobCommand);
}
