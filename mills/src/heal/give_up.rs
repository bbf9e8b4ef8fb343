//! The memory of tasks that were given up, which keeps later casts from paying for them again.

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{
        Change, Goal, HealOutcome, Job, Note, Options, PullStatus, StopReason, StoredReport,
        SurveyResult, Target,
    },
    memory::MemoryKey,
    project::SandboxSettings,
    scm::CommitId,
};
use serde::{Deserialize, Serialize};

use super::{history::History, outcome, rebase, record, refs, survey, wording};

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    give_up: StoredReport,
    /// Present if the sandbox may have been the cause, so that other settings get another try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sandbox: Option<SandboxSettings>,
}

/// Names a job on `tip`, or with no job the merge of the base into `tip`.
pub async fn key(
    cast: &Cast,
    target: &Target,
    tip: &CommitId,
    job: Option<&Job>,
) -> Result<MemoryKey> {
    // The address is preferred, since a CI runner's clone is not in the same folder each time.
    let repository = match target.pull().and_then(|pull| pull.url.clone()) {
        Some(url) => url,
        None => cast.services().scm().await?.location().to_string_lossy().into_owned(),
    };
    let pull = (repository, refs::stored_number(target), target.branch());
    let job = job.map(|job| (job.checks(), &job.gate, job.measures_coverage));
    let tasks = &cast.project().tasks;
    MemoryKey::of("given-up", (pull, tip, target.base_head(), job, &tasks.gate, &tasks.prepare))
}

pub fn recall(cast: &Cast, key: &MemoryKey) -> Option<StoredReport> {
    let Entry { give_up, sandbox } = cast.services().memory().recall(key)?;
    if sandbox.is_some_and(|then| then != cast.project().sandbox) {
        return None;
    }
    Some(give_up)
}

/// Whether another cast would pay for the same attempts, and get no further. Trouble with the
/// set-up, the agent's program or the forge may be over by then.
pub fn is_worth_remembering(change: &Change, reason: &StopReason, cast_has_paid: bool) -> bool {
    match reason {
        StopReason::Error(..)
        | StopReason::SetUp(_)
        | StopReason::RedOnlyHere { .. }
        | StopReason::HookFailsOnBase(_)
        | StopReason::HookCannotStart(_)
        | StopReason::FailsOnlyOnMerge(_)
        | StopReason::LeftToCi(_)
        | StopReason::BothSidesFail(_)
        | StopReason::NoUncoveredLines(_)
        | StopReason::NoUsefulLog { .. }
        | StopReason::InvalidAnswers(_)
        | StopReason::MessageRefused(_) => false,
        // The record has the question.
        StopReason::NeedsYou(_) => false,
        // This change has made no call, but an earlier job has paid for the same failure.
        StopReason::SameAsEarlierJob(_) => cast_has_paid,
        StopReason::Inherited { .. }
        | StopReason::OutOfAttempts { .. }
        | StopReason::NoProgress { .. }
        | StopReason::StillInConflict { .. }
        | StopReason::Refused(_)
        | StopReason::Rejected(..)
        | StopReason::GateKeepsChangingFiles(_)
        | StopReason::NothingToChange(_) => {
            !change.agent_turns().is_empty() || rebase::has_called_an_agent(change)
        }
    }
}

/// `note` is what later casts report in place of trying the change's task again.
pub async fn remember(cast: &Cast, change: &Change, note: &Note) -> Result<()> {
    // Threads are remembered one by one, under refs.
    if matches!(change.goal, Goal::Answers(_)) {
        return Ok(());
    }
    let work = &change.work;
    let key = key(cast, work.target(), &work.tip, change.job()).await?;
    let give_up = StoredReport {
        outcome: outcome::of_note(note),
        report: cast.services().secrets().hide(&wording::note(note)).into_owned(),
        kept_work: outcome::names_kept_work(note),
    };
    let mut entry = Entry { give_up, sandbox: None };
    if change.latest_failure().is_some_and(|failure| failure.denial.is_some()) {
        entry.sandbox = Some(cast.project().sandbox.clone());
    }
    cast.services().memory().remember(&key, &entry);
    Ok(())
}

/// Takes out of the plans those pull requests whose every task an earlier cast has given up.
pub async fn skip_given_up_plans(
    cast: &Cast,
    options: &Options,
    survey: &mut SurveyResult,
) -> Result<()> {
    for plan in std::mem::take(&mut survey.plans) {
        if record::tries_again(&plan.record, options) || plan.record.kept.is_some() {
            survey.plans.push(plan);
            continue;
        }
        let mut earlier = Vec::new();
        for task in &plan.repairs {
            let key = key(cast, &plan.target, plan.target.head(), task.job()).await?;
            earlier.extend(recall(cast, &key).map(Note::GaveUpEarlier));
        }
        if earlier.is_empty() || earlier.len() < plan.repairs.len() || !plan.posts.is_empty() {
            survey.plans.push(plan);
            continue;
        }
        let notes = [plan.notes.clone(), earlier].concat();
        let outcome = outcome::of_notes(&notes).max(HealOutcome::Waiting);
        let status = PullStatus::of(&plan.target, outcome, notes);
        survey.others.push(PullStatus { tasks: survey::tasks_of(&plan), ..status });
    }
    Ok(())
}
