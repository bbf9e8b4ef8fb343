//! The repair policy: what happens next to a change. It reads the change's history, and nothing else.

mod blame;
#[cfg(test)]
mod tests;

use pacts::{
    forge::Rerun,
    heal::{
        AgentTurn, AutoFixKind, Change, CiState, Diagnosis, Goal, HistoryEntry, Job, JobDefinition,
        JobSource, Judging, LogReading, Move, StopReason, TurnKind, UpdateStyle,
    },
    land::{Fault, GateFailure},
};
use tracing::debug;

pub use self::blame::forge_answers_for_base;
use super::{
    Heal, conflicts,
    history::{History, latest_failure_in},
    post::{answer, suggestion},
    problem, rebase, record, tries, wording,
};
use crate::{
    land::{misformat, symptom::Compare},
    specs,
};

impl Judging for Heal {
    fn next_move(&self, change: &Change) -> Move {
        let next = next_move(change);
        debug!(
            agent_calls = change.agent_turns().len(),
            conflicts = change.conflicts.len(),
            failing = change.latest_failure().map(|failure| failure.command.as_str()),
            "next move: {}",
            wording::next_move(change, &next)
        );
        next
    }
}

fn next_move(change: &Change) -> Move {
    if let Some(no) = problem::rejections_for(change).into_iter().find(|no| !no.is_lifted) {
        return Move::StandDown(StopReason::Rejected(no.commit.id.clone(), no.how));
    }
    let next = move_towards_green(change);
    // After a question, what the agent has made is still tried, and nothing more is made.
    if let Some(question) = change.question()
        && !matches!(next, Move::Land | Move::AutoFix(_) | Move::StandDown(StopReason::Error(..)))
    {
        return Move::StandDown(StopReason::NeedsYou(question));
    }
    if next == Move::TakeMerge && change.work.plan.update.style == UpdateStyle::Rebase {
        return Move::RebaseFirst;
    }
    if let Some(reason) = tries::limit_before(change, &next) {
        return Move::StandDown(reason);
    }
    let lets_an_agent_edit = lets_an_agent_edit(change, &next);
    if lets_an_agent_edit && change.work.has_untried_hook {
        return Move::Diagnose(Diagnosis::Hook);
    }
    let leads_to_a_commit = lets_an_agent_edit || next == Move::Land;
    if leads_to_a_commit && change.work.has_message_hook && !change.has_passing_message {
        return Move::Diagnose(Diagnosis::CommitMessage);
    }
    next
}

fn lets_an_agent_edit(change: &Change, next: &Move) -> bool {
    match next {
        Move::Resolve | Move::Repair => true,
        Move::Respond => answer::may_edit(change),
        _ => false,
    }
}

/// A tool cannot read a hint, and would only make the rejected change again.
fn needs_an_agent(change: &Change) -> bool {
    record::hint(&change.work.plan.record).is_some() && !problem::rejections_for(change).is_empty()
}

fn move_towards_green(change: &Change) -> Move {
    if let Some(reason) = dead_end(change) {
        return Move::StandDown(reason);
    }
    if !change.conflicts.is_empty() {
        return for_conflicts(change);
    }
    if let Some(next) = for_threads(change) {
        return next;
    }
    if has_unchecked_work(change) || should_rerun_for_flakiness(change) {
        return Move::Land;
    }
    match (change.latest_failure(), change.job()) {
        (Some(failure), _) => for_failure(change, failure),
        (None, Some(job)) => for_job_that_passes_here(change, job),
        // The guard has undone a merge or a review fix, so the agent is asked again.
        (None, None) => Move::Repair,
    }
}

/// Why the last thing that happened ends the change.
fn dead_end(change: &Change) -> Option<StopReason> {
    match change.history.last()? {
        HistoryEntry::Error(activity, failure) => {
            Some(StopReason::Error(activity.clone(), failure.clone()))
        }
        HistoryEntry::MessageRefused(refusal) => Some(StopReason::MessageRefused(refusal.into())),
        HistoryEntry::GateKeepsChangingFiles(command) => {
            Some(StopReason::GateKeepsChangingFiles(command.clone()))
        }
        HistoryEntry::HookCannotStart(failure) => Some(StopReason::HookCannotStart(failure.into())),
        HistoryEntry::HookFailsOnBase(failure) => Some(StopReason::HookFailsOnBase(failure.into())),
        HistoryEntry::RanOnBothSides(Some(failure)) => {
            match blame::red_only_here(change, failure) {
                Some(reason) if failure.denial.is_none() => Some(reason),
                _ => Some(StopReason::BothSidesFail(failure.into())),
            }
        }
        HistoryEntry::Undone { objections, .. } if !may_try_again_after_undo(change) => {
            Some(StopReason::Refused(objections.clone()))
        }
        _ => None,
    }
}

fn may_try_again_after_undo(change: &Change) -> bool {
    let attempts = if change.conflicts.is_empty() {
        change.repair_attempts()
    } else {
        change.resolve_attempts()
    };
    // A hook or a gate would only write the same again, so its edits get no second try.
    let agent_or_tool_edited = change.history.iter().any(|entry| match entry {
        HistoryEntry::Agent(_) => true,
        HistoryEntry::AutoFixed { helped, .. } => !helped.is_empty(),
        _ => false,
    });
    agent_or_tool_edited && attempts < change.work.options.bound && !is_refused_as_before(change)
}

/// The agent was told why its last attempt was undone, and did the same again.
fn is_refused_as_before(change: &Change) -> bool {
    // Each piece is what followed one agent call, the latest first.
    let mut after_calls = change.history.rsplit(|entry| matches!(entry, HistoryEntry::Agent(_)));
    let refusal = |entries: &[HistoryEntry]| {
        entries.iter().rev().find_map(|entry| match entry {
            HistoryEntry::Undone { objections, .. } => {
                Some(objections.iter().map(|objection| objection.key()).collect::<Vec<_>>())
            }
            _ => None,
        })
    };
    let latest = after_calls.next().and_then(refusal);
    let earlier = after_calls.next().and_then(refusal);
    change.agent_turns().len() >= 2 && latest == earlier
}

fn for_conflicts(change: &Change) -> Move {
    let last = change.history.last();
    if last.is_none() && !needs_an_agent(change) {
        return Move::AutoFix(AutoFixKind::Conflicts);
    }
    if matches!(last, Some(HistoryEntry::Agent(_)))
        && conflicts::are_all_lockfiles(&change.conflicts)
    {
        return Move::AutoFix(AutoFixKind::Lockfiles);
    }
    let is_diagnosed = |entry| matches!(entry, &HistoryEntry::RanOnBothSides(_));
    let is_first_call = change.agent_turns().is_empty() && !rebase::has_called_an_agent(change);
    if is_first_call && !change.history.iter().any(is_diagnosed) {
        return Move::Diagnose(Diagnosis::BothSides);
    }
    let attempts = change.resolve_attempts();
    let resolved_nothing = |turn: &AgentTurn| matches!(&turn.kind, TurnKind::Resolve { before, after } if before == after);
    if attempts >= change.work.options.bound || last_turns_all(change, resolved_nothing) {
        let paths = change.conflicts.iter().map(|conflict| conflict.path.clone()).collect();
        return Move::StandDown(StopReason::StillInConflict { paths, attempts });
    }
    Move::Resolve
}

/// The move of a round of answers, until its replies are settled and its fixes are to be landed.
fn for_threads(change: &Change) -> Option<Move> {
    if !matches!(change.goal, Goal::Answers(_)) {
        return None;
    }
    match change.history.last() {
        None if change.threads().iter().any(suggestion::is_accepted) => {
            Some(Move::AutoFix(AutoFixKind::Suggestions))
        }
        None => Some(Move::Respond),
        Some(HistoryEntry::Agent(AgentTurn { kind: TurnKind::Answer(flaws), .. })) => {
            if flaws.is_empty() {
                Some(Move::Approve)
            } else if change.agent_turns().len() == 1 {
                Some(Move::Respond)
            } else {
                Some(Move::StandDown(StopReason::InvalidAnswers(flaws.clone())))
            }
        }
        Some(HistoryEntry::AutoFixed { tried: AutoFixKind::Suggestions, .. }) => {
            let is_done = change.threads().iter().all(|item| item.is_applied);
            Some(if is_done { Move::Approve } else { Move::Respond })
        }
        Some(HistoryEntry::RepliesApproved) if change.is_empty() => Some(Move::Finish),
        // The replies speak of fixes that are gone.
        Some(HistoryEntry::Undone { .. }) if change.is_empty() => Some(Move::Respond),
        Some(_) => None,
    }
}

/// Whether something has been made that landing has not yet seen.
fn has_unchecked_work(change: &Change) -> bool {
    for entry in change.history.iter().rev() {
        match entry {
            HistoryEntry::Agent(AgentTurn { kind: TurnKind::Resolve { .. }, .. })
            | HistoryEntry::Agent(AgentTurn { changed_files: true, .. })
            | HistoryEntry::Reproduced { changed_files: true, .. }
            | HistoryEntry::MergedBase(None)
            | HistoryEntry::RepliesApproved => return true,
            HistoryEntry::AutoFixed { helped, .. } if !helped.is_empty() => return true,
            HistoryEntry::RanAgain(None) | HistoryEntry::DroppedJobCommand => {
                return !change.is_empty();
            }
            HistoryEntry::Reproduced { .. }
            | HistoryEntry::RanAgain(Some(_))
            | HistoryEntry::MergedBase(Some(_))
            | HistoryEntry::QuickCheckFailed(_)
            | HistoryEntry::LandingFailed(_)
            | HistoryEntry::Undone { .. } => return false,
            _ => {}
        }
    }
    matches!(change.goal, Goal::Merge(_) | Goal::Rebased)
}

/// A repair has failed the gate, and the agent has then changed nothing. A test may be flaky, so
/// the gate is run again, once.
fn should_rerun_for_flakiness(change: &Change) -> bool {
    let changed_nothing = |entry: &HistoryEntry| {
        matches!(
            entry,
            HistoryEntry::Agent(AgentTurn { kind: TurnKind::Repair, changed_files: false, .. })
        )
    };
    let has_rerun = change.history.windows(2).any(|pair| {
        changed_nothing(&pair[0])
            && matches!(pair[1], HistoryEntry::LandingFailed(_) | HistoryEntry::QuickCheckFailed(_))
    });
    change.history.last().is_some_and(changed_nothing) && change.has_edits() && !has_rerun
}

fn for_failure(change: &Change, failure: &GateFailure) -> Move {
    let is_untried = change.agent_turns().is_empty();
    if is_untried && was_given_up_for_another_job(change, failure) {
        return Move::StandDown(StopReason::SameAsEarlierJob(failure.command.clone()));
    }
    if change.job().is_some_and(has_useful_logs) && change.ci_logs().is_none() {
        return Move::Diagnose(Diagnosis::CiLogs);
    }
    if let Some(next) = blame::check_base_and_setup(change, failure) {
        return next;
    }
    if let Some(next) = blame::check_merge(change, Some(failure)) {
        return next;
    }
    if let Some(misformat) = &failure.misformat
        && !change.has_formatted_since_agent()
        && !(is_untried && needs_an_agent(change))
    {
        return Move::AutoFix(AutoFixKind::Format(misformat.clone()));
    }

    let attempts = change.repair_attempts();
    if attempts >= change.work.options.bound {
        return Move::StandDown(StopReason::OutOfAttempts { failure: failure.into(), attempts });
    }
    if makes_no_progress(change, failure) {
        return Move::StandDown(StopReason::NoProgress { failure: failure.into(), attempts });
    }
    if blame::needs_a_second_run(change, failure) {
        return Move::Diagnose(Diagnosis::SecondRun);
    }
    Move::Repair
}

fn was_given_up_for_another_job(change: &Change, failure: &GateFailure) -> bool {
    failure.fault != Fault::Uncovered && change.work.given_up.contains(&failure.symptom)
}

/// A coverage job's log says less than its command does here.
pub fn has_useful_logs(job: &Job) -> bool {
    matches!(job.source, JobSource::Ci(_)) && !job.measures_coverage
}

/// Whether the last attempts have all changed no file, or all left the failure as it was.
fn makes_no_progress(change: &Change, failure: &GateFailure) -> bool {
    if last_turns_all(change, |turn| turn.kind == TurnKind::Repair && !turn.changed_files) {
        return true;
    }
    // A silent failure cannot show progress, and neither can a coverage gap, which is all numbers.
    if failure.symptom.is_silent() || failure.fault == Fault::Uncovered {
        return false;
    }
    let mut fruitless = 0;
    for (index, entry) in change.history.iter().enumerate().rev() {
        if matches!(entry, HistoryEntry::Agent(_)) {
            match latest_failure_in(&change.history[..index]) {
                Some(before) if failure.symptom.shows_no_progress_since(&before.symptom) => {
                    fruitless += 1;
                }
                _ => break,
            }
        }
    }
    fruitless >= specs::FRUITLESS_ATTEMPTS
}

/// Whether there have been enough agent calls to judge by, and each of the last ones `is_fruitless`.
fn last_turns_all(change: &Change, is_fruitless: impl Fn(&AgentTurn) -> bool) -> bool {
    let turns = change.agent_turns();
    turns.into_iter().rev().take_while(|turn| is_fruitless(turn)).count()
        >= specs::FRUITLESS_ATTEMPTS
}

/// The job's command passes here. If CI is red all the same, its logs are all that is known.
fn for_job_that_passes_here(change: &Change, job: &Job) -> Move {
    if job.source == JobSource::LocalGate || change.history.contains(&HistoryEntry::AlreadyGreen) {
        return Move::Finish;
    }
    if job.measures_coverage {
        return Move::StandDown(StopReason::NoUncoveredLines(job.gate.clone().unwrap_or_default()));
    }
    let Some(logs) = change.ci_logs() else { return Move::Diagnose(Diagnosis::CiLogs) };
    if let Some(next) = blame::check_merge(change, None) {
        return next;
    }

    let mut texts = Vec::new();
    let mut ci_error = None;
    let mut withheld = None;
    for log in logs {
        match log {
            LogReading::Failure { log, .. } => texts.push(&log.text),
            LogReading::CiBroke(line) => ci_error = Some(line.clone()),
            LogReading::Withheld(why) => withheld = Some(why.clone()),
            LogReading::Unavailable => {}
        }
    }
    // A formatter's complaint is no flake, so CI is not asked again for one.
    if change.agent_turns().is_empty()
        && !change.has_formatted_since_agent()
        && let Some(misformat) = texts.iter().find_map(|text| misformat::read(text))
    {
        return Move::AutoFix(AutoFixKind::Format(misformat));
    }
    if let Some(next) = leave_to_ci(change, job, !texts.is_empty()) {
        return next;
    }
    if texts.is_empty() {
        let definition = Box::new(job.definition.clone());
        return Move::StandDown(StopReason::NoUsefulLog {
            job: job.name(),
            definition,
            ci_error,
            withheld,
        });
    }
    if matches!(change.history.last(), Some(HistoryEntry::Agent(_))) {
        return Move::StandDown(StopReason::NothingToChange(job.name()));
    }
    Move::Repair
}

/// CI has seen the failure once, and nothing else has. So CI runs the job again before any agent.
fn leave_to_ci(change: &Change, job: &Job, log_shows_a_failure: bool) -> Option<Move> {
    let wait_for = |state| Some(Move::StandDown(StopReason::LeftToCi(state)));
    if change.work.has_commits() {
        let has_run_here =
            matches!(job.definition, JobDefinition::Runnable { .. } | JobDefinition::NoCiFile);
        // Their push runs the job again.
        if has_run_here || !log_shows_a_failure {
            return wait_for(CiState::MayBeFlaky(job.name()));
        }
        return None;
    }
    let answer = change.history.iter().find_map(|entry| match entry {
        HistoryEntry::AskedForRerun(answer) => Some(answer),
        _ => None,
    });
    match answer {
        None => Some(Move::Diagnose(Diagnosis::RerunOnForge)),
        Some(Rerun::Started) => wait_for(CiState::RunningAgain(job.name())),
        Some(Rerun::NotYet) if change.work.options.no_push => {
            wait_for(CiState::MayBeFlaky(job.name()))
        }
        Some(Rerun::NotYet) => wait_for(CiState::RerunMustWait(job.name())),
        Some(Rerun::Spent | Rerun::Unsupported) => None,
    }
}
