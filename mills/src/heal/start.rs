//! The beginning of each repair task.

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::Result,
    forge::Rerun,
    heal::{
        Accomplishment, BlockReason, Change, CiState, Goal, HistoryEntry, Job, JobSource, Note,
        RepairTask, Starting, Work,
    },
    land::{Gate, PassedGate},
    pool::Checkout,
    project::{Project, Task},
};
use tracing::debug;

use super::{Heal, conflicts, give_up, history::History, record};
use crate::land::gate;

#[async_trait]
impl Starting for Heal {
    async fn next_repair(&self, cast: &Cast, work: &mut Work) -> Result<Option<RepairTask>> {
        if let Some(question) = work.plan.record.question.clone()
            && question.head == work.tip
            && !work.plan.repairs.is_empty()
        {
            work.plan.repairs.clear();
            work.note(BlockReason::NeedsYou(question.text));
        }
        while !work.plan.repairs.is_empty() {
            let task = work.plan.repairs.remove(0);
            let key = give_up::key(cast, work.target(), &work.tip, task.job()).await?;
            if record::tries_again(&work.plan.record, &work.options) {
                cast.services().memory().forget(&key);
            }
            let Some(earlier) = give_up::recall(cast, &key) else { return Ok(Some(task)) };
            debug!("an earlier cast gave up on this task, and nothing has changed");
            work.needs(if task.job().is_some() { Task::Ci } else { Task::Merge });
            work.note(Note::GaveUpEarlier(earlier));
        }
        Ok(None)
    }

    async fn merge_base(&self, cast: &Cast, work: &Work) -> Result<Option<Change>> {
        let scm = cast.services().scm().await?;
        let base = work.target().base_head();
        if scm.merge_base(&work.tip, base).await?.as_ref() == Some(base) {
            return Ok(None);
        }
        let merge = scm.merge(&work.tip, base).await?;
        let mut change = Change::new(work.clone(), Goal::Merge(merge));
        // With no gate the merge could never land, so nothing is spent on it.
        gates_of(cast, &change)?;
        conflicts::open_all(cast, &mut change).await?;
        change.conflict_digests = conflicts::digests(cast, &change).await?;
        Ok(Some(change))
    }

    async fn rerun(&self, cast: &Cast, work: &Work, job: &Job) -> Result<Option<CiState>> {
        if work.has_commits() || work.options.no_push {
            return Ok(Some(CiState::MayBeFlaky(job.name())));
        }
        let forge = cast.services().forge(work.options.forge).await?;
        let head = work.target().head();
        let mut answers = Vec::new();
        for check in job.checks() {
            let rerun = forge.rerun(head, check);
            answers.push(cast.medium("rerun", &check.name, (head, check), rerun).await?);
        }
        if answers.contains(&Rerun::NotYet) {
            return Ok(Some(CiState::RerunMustWait(job.name())));
        }
        if answers.contains(&Rerun::Started) {
            return Ok(Some(CiState::RunningAgain(job.name())));
        }
        Ok(None)
    }

    async fn reproduce(&self, cast: &Cast, mut change: Change) -> Result<Change> {
        let gate = gates_of(cast, &change)?.swap_remove(0);
        let is_red_in_ci = change.job().is_some_and(|job| matches!(job.source, JobSource::Ci(_)));
        let pass = PassedGate { command: gate.command.clone(), tree: change.tree.clone() };
        if !change.work.passed.contains(&pass) {
            let run = gate::Run::new(cast, &gate, &change.checkout())
                .remembered(change.work.options.retry)
                .await?;
            // A gate that formats or generates may have made the repair itself.
            let changed_files = run.tree != change.tree;
            if run.failure.is_some() || (is_red_in_ci && changed_files) {
                change.work.needs(Task::Ci);
                change.tree = run.tree;
                change.record(HistoryEntry::Reproduced { failure: run.failure, changed_files });
                return Ok(change);
            }
            change.work.passed.push(pass);
        }
        if !is_red_in_ci || is_fixed_by_earlier_commit(cast, &gate, &change.work).await? {
            change.record(HistoryEntry::AlreadyGreen);
        } else {
            change.record(HistoryEntry::Reproduced { failure: None, changed_files: false });
        }
        Ok(change)
    }
}

/// All that must pass on a change, the job's own command first. Fails if there is nothing.
pub fn gates_of(cast: &Cast, change: &Change) -> Result<Vec<Gate>> {
    let gates = gates_in(cast.project(), change);
    if gates.is_empty() {
        return Err(gate::missing(cast));
    }
    Ok(gates)
}

pub fn gates_in(project: &Project, change: &Change) -> Vec<Gate> {
    let mut gates = Vec::new();
    if let Some(Job { gate: Some(command), measures_coverage, .. }) = change.job() {
        gates.push(Gate { command: command.clone(), measures_coverage: *measures_coverage });
    }
    gates.extend(project.tasks.gate.iter().map(Gate::new));
    gates.dedup_by(|a, b| a.command == b.command);
    gates
}

/// Whether the commits made so far have turned `gate` green. The job's log in CI is then stale.
async fn is_fixed_by_earlier_commit(cast: &Cast, gate: &Gate, work: &Work) -> Result<bool> {
    let is_repair = |note: &Note| {
        matches!(
            note,
            Note::Did(
                Accomplishment::RepairedGate { .. }
                    | Accomplishment::LoadedKeptWork { by_agent: true }
            )
        )
    };
    if work.plan.notes.iter().any(is_repair) {
        return Ok(true);
    }
    if !work.has_commits() {
        return Ok(false);
    }
    let head = work.target().head().clone();
    let tree = cast.services().scm().await?.tree_of(&head).await?;
    let before = Checkout { tree, head, ..work.checkout() };
    let run = gate::Run::new(cast, gate, &before).titled("before the heal");
    Ok(run.remembered(work.options.retry).await?.failure.is_some())
}
