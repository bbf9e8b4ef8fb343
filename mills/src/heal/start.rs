//! The beginning of each repair task.

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::Result,
    forge::{Check, Rerun},
    heal::{
        BlockReason, Change, CheckNames, CiState, Goal, HistoryEntry, Job, JobDefinition,
        MergeReason, Note, Proof, RepairTask, Starting, UpdateStyle, Work,
    },
    land::{Gate, PassedGate},
    pool::Checkout,
    project::{Project, Task},
};
use tracing::debug;

use super::{
    Heal, alike_jobs, base_merge, commit_rules, diagnose, give_up, history::History, holds, patch,
    policy, proof, rebase, record, survey, tries,
};
use crate::{ci_jobs::overlap, land::gate};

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
        if !work.plan.repairs.is_empty()
            && let Some(reason) = tries::keeps_hanging(cast, work)
        {
            work.plan.repairs.clear();
            work.note(reason);
        }
        if work.plan.repairs.is_empty() {
            plan_for_new_conflicts(cast, work).await?;
        }
        while !work.plan.repairs.is_empty() {
            let mut task = work.plan.repairs.remove(0);
            if let RepairTask::Job(job) = &mut task
                && !job.was_cancelled()
            {
                alike_jobs::join(cast, work, job).await?;
            }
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
        let has_base = patch::is_ancestor(&*scm, work.target().base_head(), &work.tip).await?;
        let rebases = work.plan.update.style == UpdateStyle::Rebase;
        if has_base && !rebases {
            return Ok(None);
        }
        // With no gate the merge could never land, so nothing is spent on it.
        gates_of(cast, &Change::new(work.clone(), Goal::Rebased))?;
        if let Some(refusal) = base_merge::other_base(cast, work).await? {
            return Err(refusal);
        }
        commit_rules::check_workflow_scope(cast, work).await?;
        if rebases {
            return rebase::begin(cast, work).await;
        }
        let (merge, stand_in) = base_merge::of_base(cast, work).await?;
        base_merge::change(cast, work.clone(), merge, stand_in).await.map(Some)
    }

    async fn rerun(&self, cast: &Cast, work: &Work, job: &Job) -> Result<Option<Note>> {
        if work.has_commits() || work.options.no_push {
            if job.was_cancelled() {
                return Ok(Some(CiState::Cancelled(CheckNames::of(job.checks())).into()));
            }
            return Ok(Some(CiState::MayBeFlaky(job.name()).into()));
        }
        Ok(match rerun_checks(cast, work, job).await? {
            Rerun::NotYet => Some(CiState::RerunMustWait(job.name()).into()),
            Rerun::Started => Some(CiState::RunningAgain(job.name()).into()),
            _ if job.was_cancelled() => Some(BlockReason::StayCancelled(job.name()).into()),
            Rerun::Spent | Rerun::Unsupported => None,
        })
    }

    async fn reproduce(&self, cast: &Cast, mut change: Change) -> Result<Change> {
        let gate = gates_of(cast, &change)?.swap_remove(0);
        let is_red_in_ci = change.job().is_some_and(|job| !job.checks().is_empty());
        if is_red_in_ci && is_already_repaired(cast, &mut change, &gate).await? {
            change.record(HistoryEntry::AlreadyGreen);
            return Ok(change);
        }

        let pass = PassedGate { command: gate.command.clone(), tree: change.tree.clone() };
        if !change.work.passed.contains(&pass) {
            if change.job().is_some_and(policy::has_useful_logs) && change.ci_logs().is_none() {
                diagnose::read_logs(cast, &mut change).await?;
            }
            let in_ci = change.ci_test_results().cloned().unwrap_or_default();
            let run = gate::Run::new(cast, &gate, &change.checkout())
                .expecting(&in_ci, change.work.options.retry)
                .await?;
            // A gate that formats or generates may have made the repair itself.
            let changed_files = run.tree != change.tree;
            if run.failure.is_some() || (is_red_in_ci && changed_files) {
                change.work.needs(Task::Ci);
                change.take_rewritten(run.tree);
                change.record(HistoryEntry::Reproduced { failure: run.failure, changed_files });
                return Ok(change);
            }
            change.work.passed.push(pass);
        }
        if !is_red_in_ci || was_red_before_the_heal(cast, &mut change, gate).await? {
            change.record(HistoryEntry::AlreadyGreen);
        } else {
            change.record(HistoryEntry::Reproduced { failure: None, changed_files: false });
        }
        Ok(change)
    }
}

/// A repair or a review fix may conflict with the base, although the surveyed head did not.
async fn plan_for_new_conflicts(cast: &Cast, work: &mut Work) -> Result<()> {
    let is_held = holds::need_a_yes(&holds::of(work, work.target().pull(), cast.project()));
    if !work.has_commits()
        || work.target().pull().is_none()
        || work.tasks.contains(&Task::Merge)
        || !survey::may_merge(&work.options, cast.project())
        || is_held
    {
        return Ok(());
    }
    let scm = cast.services().scm().await?;
    let sides = [&work.tip, work.target().base_head()];
    let conflicts = survey::merge_on(&work.plan.destination, &*scm, sides).await?.conflicts.len();
    if conflicts > 0 {
        work.needs(Task::Merge);
        work.plan.repairs.push(RepairTask::Merge(MergeReason::Conflicts(conflicts)));
    }
    Ok(())
}

/// Asks the forge to run each check of the job again, and gives the answer that counts.
pub async fn rerun_checks(cast: &Cast, work: &Work, job: &Job) -> Result<Rerun> {
    let forge = cast.services().forge(work.options.forge).await?;
    let head = work.target().head();
    let mut answers = Vec::new();
    for check in job.checks() {
        let rerun = forge.rerun(head, check);
        answers.push(cast.medium("rerun", &check.name, (head, check), rerun).await?);
    }
    let by_rank = [Rerun::NotYet, Rerun::Started, Rerun::Spent];
    Ok(by_rank.into_iter().find(|answer| answers.contains(answer)).unwrap_or(Rerun::Unsupported))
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
    let own = change.job().and_then(own_command);
    let projects = project.tasks.gate.as_ref().map(Gate::new);
    // What an earlier commit has turned green must still be green on the tree that is pushed.
    let proven = change.work.proofs.iter().map(|proof| proof.gate.clone());
    let mut gates: Vec<Gate> = Vec::new();
    for gate in own.into_iter().chain(projects).chain(proven) {
        if gates.iter().all(|other| other.command != gate.command) {
            gates.push(gate);
        }
    }
    gates
}

/// `gates`, without the commands of the project's gate that the job's own command runs too.
pub fn without_repeats(project: &Project, change: &Change, gates: &[Gate]) -> Vec<Gate> {
    let Some(job) = change.job() else { return gates.to_vec() };
    let in_job = match (&job.gate, &job.definition) {
        (Some(command), _) => overlap::commands_of_gate(command),
        (None, JobDefinition::Runnable { command, .. }) => command.plain_commands.clone(),
        (None, _) => Vec::new(),
    };
    let mut kept = Vec::new();
    for gate in gates {
        let is_projects = project.tasks.gate.as_ref() == Some(&gate.command);
        if is_projects && job.gate != project.tasks.gate {
            kept.extend(overlap::rest_of_gate(&gate.command, &in_job).map(Gate::new));
        } else {
            kept.push(gate.clone());
        }
    }
    kept
}

fn own_command(job: &Job) -> Option<Gate> {
    if let Some(command) = &job.gate {
        return Some(Gate { measures_coverage: job.measures_coverage, ..Gate::new(command) });
    }
    let JobDefinition::Runnable { command, .. } = &job.definition else { return None };
    Some(Gate { ci_summary: Some(command.shown.clone()), ..Gate::new(&command.script) })
}

/// Whether the commits made so far are for this job too, so that its command need not run.
async fn is_already_repaired(cast: &Cast, change: &mut Change, gate: &Gate) -> Result<bool> {
    let Some(job) = change.job() else { return Ok(false) };
    let commits = &change.work.commits;
    let is_for = |check: &Check| commits.iter().any(|commit| commit.checks.contains(&check.name));
    if job.checks().iter().all(is_for) {
        return Ok(true);
    }
    if change.work.proofs.is_empty() || job.measures_coverage {
        return Ok(false);
    }
    if change.ci_logs().is_none() {
        diagnose::read_logs(cast, change).await?;
    }
    Ok(proof::is_given_by_earlier_commits(change, gate))
}

/// `gate` passes on the tip. If it had the job's failure on the head, the commits so far cure the job.
async fn was_red_before_the_heal(cast: &Cast, change: &mut Change, gate: Gate) -> Result<bool> {
    let work = &change.work;
    if !work.has_commits() {
        return Ok(false);
    }
    let head = work.target().head().clone();
    let tree = cast.services().scm().await?.tree_of(&head).await?;
    let before = Checkout { tree, head, ..work.checkout() };
    let run = gate::Run::new(cast, &gate, &before).titled("before the heal");
    let in_ci = change.ci_test_results().cloned().unwrap_or_default();
    let run = run.expecting(&in_ci, work.options.retry).await?;
    let Some(failure) = run.failure else { return Ok(false) };

    let has_ci_file = change.job().is_some_and(|job| job.definition != JobDefinition::NoCiFile);
    if has_ci_file && change.ci_logs().is_none() {
        diagnose::read_logs(cast, change).await?;
    }
    let logs = change.ci_logs().unwrap_or_default();
    if !change.job().is_some_and(|job| proof::is_the_failure_of(job, logs, &[&failure.symptom])) {
        return Ok(false);
    }
    proof::add(&mut change.work.proofs, Proof { gate, symptom: failure.symptom });
    Ok(true)
}
