//! Whether a change that has passed its gates is proven to cure what was red.
//!
//! A repair is proven when the job's command was seen to fail before it, and passes after it. The
//! gate can stand in for a job that has no command here, if it shows the failure in CI's log.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use pacts::{
    heal::{Change, HistoryEntry, Job, JobDefinition, JobName, LogReading, Proof},
    land::{Fault, Gate, GateFailure, Symptom},
    tasks::{Language, Tasks},
    test_results::{Loss, TestResults},
};

use super::{
    history::{History, failures_in},
    test_count,
};
use crate::{land::symptom::Compare, tasks::untested_languages, test_results::lost};

/// Why a green change is not proven.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// Nothing failed here before the change.
    NeverFailedHere(JobName, JobDefinition),
    /// What failed here is not known to be what failed in CI.
    OtherFailure(JobName, JobDefinition),
    /// The gate showed the job's failure, and the job has more checks than the one that failed.
    UnseenChecks(JobName, JobDefinition),
    /// This command passes now, and runs fewer tests than when it failed.
    TestsLost(Gate, Vec<Loss>),
    /// The gate was detected, and tests none of these languages, which are all that were changed.
    LanguagesNotTested(Vec<Language>),
}

/// What is known of a change whose `gates` have passed. `results` has those that have just run.
pub fn of(
    change: &Change,
    gates: &[Gate],
    results: &BTreeMap<String, TestResults>,
) -> Result<Vec<Proof>, Doubt> {
    let failures = cured_failures(change, gates);
    let mut proofs = Vec::new();
    for (gate, failure) in &failures {
        if let Some(after) = results.get(&failure.command)
            && !change.agent_turns().is_empty()
        {
            let before = test_count::before(change, failure);
            let mut losses = lost(before, after);
            // A script that has named only failures has nothing to say when there are none.
            if before.totals().is_none_or(|totals| totals.passed == 0) {
                losses.retain(|loss| !matches!(loss, Loss::NoResults { .. }));
            }
            if !losses.is_empty() {
                return Err(Doubt::TestsLost((*gate).clone(), losses));
            }
        }
        proofs.push(Proof { gate: (*gate).clone(), symptom: failure.symptom.clone() });
    }
    // A command that formats or generates shows a fault by rewriting files, and not by failing.
    let rewrote_files = HistoryEntry::Reproduced { failure: None, changed_files: true };
    if proofs.is_empty() && change.history.contains(&rewrote_files) {
        let proof = |gate: &Gate| Proof { gate: gate.clone(), symptom: Symptom::default() };
        proofs.extend(gates.first().map(proof));
    }

    // A merge or a review fix needs only the gate.
    let Some(job) = change.job() else { return Ok(proofs) };
    if proofs.is_empty() {
        return Err(Doubt::NeverFailedHere(job.name(), job.definition.clone()));
    }
    // Before the base was merged in, the same command may have shown more.
    let seen = failures_in(change.before_repairs());
    let mut symptoms: Vec<_> = seen.iter().map(|failure| &failure.symptom).collect();
    symptoms.extend(proofs.iter().map(|proof| &proof.symptom));
    if !is_the_failure_of(job, change.ci_logs().unwrap_or_default(), &symptoms) {
        return Err(Doubt::OtherFailure(job.name(), job.definition.clone()));
    }
    if job.has_unseen_checks {
        return Err(Doubt::UnseenChecks(job.name(), job.definition.clone()));
    }
    Ok(proofs)
}

/// The doubt about a change to `paths` that has nothing but a detected gate to speak for it.
pub fn check_languages(tasks: &Tasks, paths: &[String], proofs: &[Proof]) -> Result<(), Doubt> {
    let languages = untested_languages(tasks, paths);
    let has_other_proof = proofs.iter().any(|it| Some(&it.gate.command) != tasks.gate.as_ref());
    if languages.is_empty() || has_other_proof {
        return Ok(());
    }
    Err(Doubt::LanguagesNotTested(languages))
}

/// The last failure of each of `gates` before any repair. A later one may be the repair's own doing.
pub fn cured_failures<'a>(
    change: &'a Change,
    gates: &'a [Gate],
) -> Vec<(&'a Gate, &'a GateFailure)> {
    let failures = failures_in(change.before_repairs());
    let mut cured = Vec::new();
    for (index, gate) in gates.iter().enumerate() {
        // A failed `prepare` is a failure of the first command, which it has kept from running.
        let is_its_own = |failure: &&&GateFailure| {
            let is_prepare = failure.fault == Fault::CannotStart && failure.ci_summary.is_none();
            failure.command == gate.command || (index == 0 && is_prepare)
        };
        cured.extend(failures.iter().rfind(is_its_own).map(|failure| (gate, *failure)));
    }
    cured
}

/// Whether `seen`, the failures of the job's command here, are what made the job red in CI.
pub fn is_the_failure_of(job: &Job, logs: &[LogReading], seen: &[&Symptom]) -> bool {
    let mut in_logs = logs.iter().filter_map(symptom_in);
    match &job.definition {
        JobDefinition::NoCiFile => true,
        JobDefinition::Runnable { command, .. } if command.left_out.is_empty() => {
            in_logs.all(|log| seen.iter().any(|here| !here.has_other_tests_than(log)))
        }
        JobDefinition::Runnable { .. } | JobDefinition::NotInCiFiles => {
            in_logs.all(|log| seen.iter().any(|here| here.accounts_for(log)))
        }
        JobDefinition::NotRunnable(_) | JobDefinition::FailsOnThisMachine(_) => {
            account_for_all(seen, logs)
        }
    }
}

/// Whether every log could be read, and shows no failure that is not among `seen`.
pub fn account_for_all(seen: &[&Symptom], logs: &[LogReading]) -> bool {
    let is_accounted_for = |log: &LogReading| match log {
        LogReading::Failure { symptom, .. } => seen.iter().any(|here| here.accounts_for(symptom)),
        LogReading::CiBroke(_) => true,
        LogReading::Withheld(_) | LogReading::Unavailable => false,
    };
    logs.iter().any(|log| symptom_in(log).is_some()) && logs.iter().all(is_accounted_for)
}

fn symptom_in(log: &LogReading) -> Option<&Symptom> {
    match log {
        LogReading::Failure { symptom, .. } => Some(symptom),
        LogReading::CiBroke(_) | LogReading::Withheld(_) | LogReading::Unavailable => None,
    }
}

/// Whether the commits made so far have cured the job already. `gate` is the job's command.
pub fn is_given_by_earlier_commits(change: &Change, gate: &Gate) -> bool {
    let Some(job) = change.job() else { return false };
    let logs = change.ci_logs().unwrap_or_default();
    let proofs = &change.work.proofs;
    let all: Vec<_> = proofs.iter().map(|proof| &proof.symptom).collect();
    let own = proofs.iter().filter(|proof| proof.gate.command == gate.command);
    let own: Vec<_> = own.map(|proof| &proof.symptom).collect();
    // Jobs that fail alike, as in a matrix of systems, share one proof.
    account_for_all(&all, logs) || (!own.is_empty() && is_the_failure_of(job, logs, &own))
}

/// Adds `proof`, unless its command has one.
pub fn add(proofs: &mut Vec<Proof>, proof: Proof) {
    if proofs.iter().all(|other| other.gate.command != proof.gate.command) {
        proofs.push(proof);
    }
}

/// The commands, as a heal's result gives them.
pub fn commands<'a>(proofs: impl IntoIterator<Item = &'a Proof>) -> Vec<String> {
    proofs.into_iter().map(|proof| proof.gate.shown().to_owned()).collect()
}
