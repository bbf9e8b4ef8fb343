//! The memory of tasks that were given up, which keeps later casts from paying for them again.

use std::time::Duration;

use pacts::{
    cast::Cast,
    clock::Timestamp,
    failure::{FailureKind, Result},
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
use crate::specs;

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    give_up: StoredReport,
    /// Present if the sandbox may have been the cause, so that other settings get another try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sandbox: Option<SandboxSettings>,
    /// Present if a gate ran into this time limit, so that a longer one gets another try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    gate_timeout: Option<Duration>,
    /// Present if only casts that repeat heed the entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    for_rounds_until: Option<Timestamp>,
}

/// How long a task that was given up is left alone, if nothing changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lifetime {
    Lasting,
    /// The cause may be this machine's, so a cast by hand looks again. One that repeats would only
    /// run the same gates in each round.
    ForRounds(Duration),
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
    let Entry { give_up, sandbox, gate_timeout, for_rounds_until } =
        cast.services().memory().recall(key)?;
    if sandbox.is_some_and(|then| then != cast.project().sandbox)
        || gate_timeout.is_some_and(|then| then != cast.project().heal.gate_timeout)
        || for_rounds_until.is_some_and(|end| cast.round().is_none() || end < cast.now())
    {
        return None;
    }
    Some(give_up)
}

/// `None` if the next cast may well get further.
pub fn lifetime(change: &Change, reason: &StopReason, cast_has_paid: bool) -> Option<Lifetime> {
    let has_paid = match reason {
        StopReason::Error(_, failure)
            if failure.kind == FailureKind::Setup && !failure.is_temporary() =>
        {
            return Some(Lifetime::ForRounds(specs::HOUR));
        }
        // The record has the question, and bounds an agent that keeps failing.
        StopReason::Error(..) | StopReason::NeedsYou(_) | StopReason::LeftToCi(_) => return None,
        StopReason::SetUp(_)
        | StopReason::RedOnlyHere { .. }
        | StopReason::HookFailsOnBase(_)
        | StopReason::HookCannotStart(_)
        | StopReason::FailsOnlyOnMerge(_)
        | StopReason::BothSidesFail(_)
        | StopReason::NoUncoveredLines(_)
        | StopReason::NoUsefulLog { .. }
        | StopReason::InvalidAnswers(_)
        | StopReason::MessageRefused(_)
        | StopReason::TriedEnough { .. } => false,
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
    };
    Some(if has_paid { Lifetime::Lasting } else { Lifetime::ForRounds(specs::DAY) })
}

/// `note` is what later casts report in place of trying the change's task again.
pub async fn remember(cast: &Cast, change: &Change, note: &Note, lifetime: Lifetime) -> Result<()> {
    // Threads are remembered one by one, under refs.
    if matches!(change.goal, Goal::Answers(_)) {
        return Ok(());
    }
    let work = &change.work;
    let key = key(cast, work.target(), &work.tip, change.job()).await?;
    let for_rounds_until = match lifetime {
        Lifetime::Lasting => None,
        Lifetime::ForRounds(span) if cast.round().is_some() => Some(cast.now().plus(span)),
        Lifetime::ForRounds(_) => {
            cast.services().memory().forget(&key);
            return Ok(());
        }
    };
    let give_up = StoredReport {
        expires_soon: lifetime == Lifetime::ForRounds(specs::HOUR),
        outcome: outcome::of_note(note),
        report: cast.services().secrets().hide(&wording::note(note)).into_owned(),
        kept_work: outcome::names_kept_work(note),
    };
    let gate_timeout = cast.has_timed_out().then_some(cast.project().heal.gate_timeout);
    let mut entry = Entry { give_up, sandbox: None, gate_timeout, for_rounds_until };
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
