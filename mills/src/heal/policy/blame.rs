//! Before an agent is paid: is a failure the base's, this machine's, the merge's, or a flake?

use std::sync::LazyLock;

use pacts::{
    failure::Cause,
    heal::{
        Change, Diagnosis, FailureSummary, Goal, HistoryEntry, Job, JobDefinition, Move,
        StopReason, Target, TurnKind,
    },
    land::{Fault, GateFailure, Symptom},
};

use regex::Regex;

use crate::{
    heal::{history::History, proof},
    land::{selection::Selection, symptom::Compare},
    log::pattern,
};

static TIMING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)timed? ?out|deadline|connection (reset|refused)|already in use|too slow|flak[ey]",
    )
});

/// Finds out whether the base or this machine is to blame, and stops if either is.
pub fn check_base_and_setup(change: &Change, failure: &GateFailure) -> Option<Move> {
    if failure.fault == Fault::Uncovered || is_from_a_quick_check(change, failure) {
        return None;
    }
    if needs_a_closed_host(change, failure) {
        return Some(Move::StandDown(StopReason::SetUp(failure.into())));
    }
    let heals_the_base = matches!(change.work.target(), Target::Base { .. });
    let is_from_ci_files = is_from_ci_files(change, failure);
    let may_be_this_machine =
        failure.denial.is_some() || (is_from_ci_files && !is_as_in_ci(change, failure));
    if heals_the_base && failure.fault != Fault::Hook && !may_be_this_machine {
        // That the base fails is the very reason for this change.
        if failure.fault == Fault::CannotStart && change.agent_turns().is_empty() {
            return Some(Move::StandDown(StopReason::SetUp(failure.into())));
        }
        return None;
    }
    if is_from_ci_files && never_reached_the_tests(change, failure) {
        return Some(Move::Diagnose(Diagnosis::OtherCommand));
    }
    let Some(on_base) = change.on_base(&failure.command) else {
        if base_lacks(change, failure) {
            return None;
        }
        return Some(Move::Diagnose(Diagnosis::Base));
    };
    let on_base = on_base?;
    // The branch may have the base's failure too, among the tests that were not run.
    if change.failures().iter().all(|seen| seen.is_of_selected_tests) {
        return Some(Move::Diagnose(Diagnosis::WholeRun));
    }
    let is_shared = on_base.symptom.overlaps(&failure.symptom);

    // CI's machine has tools that this one lacks. The gate may show the job's failure all the same.
    let ci_has_it_too = |log: &&Symptom| on_base.symptom.overlaps(log);
    let is_really_inherited = is_shared
        && (is_as_in_ci(change, on_base) || change.ci_symptoms().iter().any(ci_has_it_too));
    let is_unexpected = is_shared || red_only_here(change, on_base).is_some();
    if is_from_ci_files && is_unexpected && !is_really_inherited {
        return Some(Move::Diagnose(Diagnosis::OtherCommand));
    }
    // A test may print what looks like a denial. Only one that the base meets too is the sandbox's.
    if failure.denial.is_some() && on_base.denial.is_some() {
        return Some(Move::StandDown(StopReason::SetUp(failure.into())));
    }
    // What keeps the base from starting would keep any repair from passing.
    if failure.fault == Fault::CannotStart && on_base.fault == Fault::CannotStart && !is_shared {
        return Some(Move::StandDown(StopReason::SetUp(on_base.into())));
    }
    if !is_shared || (heals_the_base && failure.fault != Fault::Hook) {
        return None;
    }
    Some(Move::StandDown(shared_with_base(change, failure, on_base)))
}

/// Whether the base is known not to have `failure`, although the whole command has not run there.
fn base_lacks(change: &Change, failure: &GateFailure) -> bool {
    let failed = &failure.symptom.tests;
    change.history.iter().any(|entry| match entry {
        HistoryEntry::TestsPassOnBase { command, tests } => {
            *command == failure.command && !failed.is_empty() && failed.is_subset(tests)
        }
        HistoryEntry::SetUpHasWorked(command) => {
            *command == failure.command && forge_answers_for_base(change, failure)
        }
        _ => false,
    })
}

/// Whether the base's green checks show that it lacks `failure`, on a machine whose set-up works.
/// They may be out of date, so they are not trusted for a second try.
pub fn forge_answers_for_base(change: &Change, failure: &GateFailure) -> bool {
    let is_ordinary = failure.fault == Fault::Failed && failure.denial.is_none();
    let is_green = change.job().is_some_and(|job| job.passes_on_base);
    if !is_ordinary || !is_green || !change.agent_turns().is_empty() {
        return false;
    }
    let in_ci = change.ci_symptoms();
    if in_ci.is_empty() {
        // Nothing shows that this is CI's failure, so the base is run if that is cheap.
        return Selection::of(&failure.test_results).is_none();
    }
    let is_only_that = |log: &&Symptom| log.tests.is_empty() || !failure.symptom.has_more_than(log);
    is_as_in_ci(change, failure) && in_ci.iter().any(is_only_that)
}

/// The sandbox itself has seen the refusal, so the base need not meet it too. But a host that an
/// agent has brought in is the agent's to take out, and a failure that CI shares has another cause.
fn needs_a_closed_host(change: &Change, failure: &GateFailure) -> bool {
    failure.denial.as_ref().is_some_and(|denial| denial.cause == Some(Cause::HostClosed))
        && change.agent_turns().is_empty()
        && !is_as_in_ci(change, failure)
}

fn is_from_a_quick_check(change: &Change, failure: &GateFailure) -> bool {
    change.history.iter().any(|entry| {
        let HistoryEntry::QuickCheckFailed(quick) = entry else { return false };
        quick.command == failure.command && !quick.is_of_selected_tests
    })
}

/// The command was worked out from the CI files, and has not yet been seen to work here.
fn is_from_ci_files(change: &Change, failure: &GateFailure) -> bool {
    let Goal::Job { job, merged_base: None } = &change.goal else { return false };
    matches!(&job.definition, JobDefinition::Runnable { command, .. } if command.script == failure.command)
}

/// CI's log names failed tests, this run names none, and another job's command is at hand.
fn never_reached_the_tests(change: &Change, failure: &GateFailure) -> bool {
    change.job().is_some_and(|job| !job.other_definitions.is_empty())
        && change.agent_turns().is_empty()
        && failure.symptom.tests.is_empty()
        && change.ci_symptoms().iter().any(|log| !log.tests.is_empty())
}

fn is_as_in_ci(change: &Change, failure: &GateFailure) -> bool {
    change.ci_symptoms().iter().any(|log| failure.symptom.accounts_for(log))
}

/// Why to stop, when `on_base`, the same command's failure on the base, accounts for `failure`.
fn shared_with_base(change: &Change, failure: &GateFailure, on_base: &GateFailure) -> StopReason {
    let branch_has_more = failure.symptom.has_more_than(&on_base.symptom);
    let shared = if branch_has_more { on_base } else { failure };
    if on_base.fault == Fault::Hook {
        return StopReason::HookFailsOnBase(failure.into());
    }
    if on_base.denial.is_some() {
        return StopReason::SetUp(on_base.into());
    }
    if let Some(reason) = red_only_here(change, shared) {
        return reason;
    }
    match on_base.fault {
        Fault::CannotStart | Fault::SomethingMissing => StopReason::SetUp(shared.into()),
        _ => StopReason::Inherited { failure: shared.into(), branch_has_more },
    }
}

/// The reason to stop for a failure of the base, if the forge shows the base as green.
pub fn red_only_here(change: &Change, failure: &GateFailure) -> Option<StopReason> {
    change.history.iter().rev().find_map(|entry| match entry {
        HistoryEntry::BaseIsGreenOnForge(cause) => Some(StopReason::RedOnlyHere {
            failure: FailureSummary::from(failure),
            cause: cause.clone(),
        }),
        _ => None,
    })
}

/// Finds out whether merging the base cures a job, or shows what CI saw. `failure` is the head's.
pub fn check_merge(change: &Change, failure: Option<&GateFailure>) -> Option<Move> {
    let Goal::Job { job, merged_base: None } = &change.goal else { return None };
    if change.before_repairs().len() < change.history.len() {
        return None;
    }
    let Some(trial) = change.merge_trial() else {
        if is_merge_worth_a_run(change, job, failure) {
            return Some(Move::Diagnose(Diagnosis::Merge));
        }
        return None;
    };
    let on_merge = trial?.failure.as_ref();

    let Some(failure) = failure else {
        if job.may_merge {
            return on_merge.map(|_| Move::TakeMerge);
        }
        return Some(Move::StandDown(StopReason::FailsOnlyOnMerge(on_merge?.into())));
    };
    match on_merge {
        Some(left) if !left.symptom.is_part_of(&failure.symptom) => {
            if tests_merge(job) && left.symptom.has_more_than(&failure.symptom) {
                return Some(Move::TakeMerge);
            }
            None
        }
        // A flaky test would make any merge look like a cure.
        _ if needs_a_second_run(change, failure) => Some(Move::Diagnose(Diagnosis::SecondRun)),
        _ => Some(Move::TakeMerge),
    }
}

fn is_merge_worth_a_run(change: &Change, job: &Job, failure: Option<&GateFailure>) -> bool {
    let Some(failure) = failure else { return job.is_behind };
    if !job.is_behind || !job.may_merge || failure.fault == Fault::Hook {
        return false;
    }
    let passes_on_base =
        change.on_base(&failure.command) == Some(None) || base_lacks(change, failure);
    let logs = change.ci_logs().unwrap_or_default();
    let ci_may_have_seen_more =
        tests_merge(job) && !proof::account_for_all(&[&failure.symptom], logs);
    (job.base_may_have_fix && passes_on_base) || ci_may_have_seen_more
}

fn tests_merge(job: &Job) -> bool {
    matches!(job.definition, JobDefinition::Runnable { tests_merge: true, .. })
}

/// Whether `failure`, which is the latest, has been seen only once and so may be a flake.
pub fn needs_a_second_run(change: &Change, failure: &GateFailure) -> bool {
    let is_second_run = |entry| matches!(entry, &HistoryEntry::RanAgain(_));
    if failure.fault != Fault::Failed
        || failure.misformat.is_some()
        || is_from_a_quick_check(change, failure)
        || change.since_agent().iter().any(is_second_run)
    {
        return false;
    }

    let mut other_runs = change.failures();
    other_runs.pop();
    if change.merge().is_none() {
        other_runs.extend(change.merge_trial().flatten().and_then(|it| it.failure.as_ref()));
    }
    if other_runs.iter().any(|other| other.symptom.overlaps(&failure.symptom)) {
        return false;
    }

    // After a repair, a new error from a compiler or a linter is the repair's own doing.
    if change.agent_turns().iter().any(|turn| turn.kind == TurnKind::Repair) {
        return !failure.symptom.tests.is_empty();
    }
    // A red check is a first sighting, unless its log shows that other tests failed there.
    let is_red_in_ci = change.job().is_some_and(|job| !job.checks().is_empty());
    let in_logs = change.ci_symptoms();
    let ci_saw_other_tests =
        !in_logs.is_empty() && in_logs.iter().all(|log| log.has_other_tests_than(&failure.symptom));
    // Such a test may well fail once in CI and once here.
    let depends_on_timing = failure.summary.iter().any(|line| TIMING.is_match(line));
    !is_red_in_ci || ci_saw_other_tests || depends_on_timing
}
