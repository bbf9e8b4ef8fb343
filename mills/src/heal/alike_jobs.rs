//! Joins the red jobs whose logs show the same failure, as those of one matrix usually do.
//!
//! The joined job is run, repaired and proven once. Each of its commands can stand for it.

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{Job, JobDefinition, JobSource, LogReading, RepairTask, Work},
};

use super::diagnose;
use crate::{land::symptom::Compare, specs};

/// Takes the jobs that fail as `job` does out of the plan, and adds them to `job`.
pub async fn join(cast: &Cast, work: &mut Work, job: &mut Job) -> Result<()> {
    let has_others = work.plan.repairs.iter().filter_map(RepairTask::job).any(is_from_ci_files);
    if !has_others || !matches!(job.definition, JobDefinition::Runnable { .. }) {
        return Ok(());
    }
    let own_logs = diagnose::logs_of(cast, work, job).await?;
    for task in std::mem::take(&mut work.plan.repairs) {
        if let RepairTask::Job(other) = &task
            && is_from_ci_files(other)
            && fail_alike(&own_logs, &diagnose::logs_of(cast, work, other).await?)
        {
            add(job, other);
        } else {
            work.plan.repairs.push(task);
        }
    }
    Ok(())
}

fn is_from_ci_files(job: &Job) -> bool {
    matches!(job.definition, JobDefinition::Runnable { .. } | JobDefinition::NotRunnable(_))
}

/// Every log could be read, and has just the failure of the first of `own`.
fn fail_alike(own: &[LogReading], others: &[LogReading]) -> bool {
    let Some(LogReading::Failure { symptom: first, .. }) = own.first() else { return false };
    others.iter().all(|log| match log {
        LogReading::Failure { symptom, .. } => !symptom.is_silent() && symptom.is_same_as(first),
        LogReading::CiBroke(_) | LogReading::Withheld(_) | LogReading::Unavailable => false,
    })
}

fn add(job: &mut Job, other: &Job) {
    job.source = JobSource::Ci([job.checks(), other.checks()].concat());
    if matches!(other.definition, JobDefinition::Runnable { .. })
        && job.other_definitions.len() < specs::OTHER_JOB_COMMANDS
    {
        job.other_definitions.push(other.definition.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heal::examples::ci_log;

    #[test]
    fn jobs_fail_alike_only_if_every_log_shows_the_same_tests() {
        const A: &str = "FAILED t.py::test_a - no\n1 failed in 0.1s";
        let cases = [
            (ci_log("FAILED t.py::test_a - other words\n1 failed in 9.0s"), true),
            (ci_log("FAILED t.py::test_a - no\nFAILED t.py::test_b - no\n2 failed in 1.0s"), false),
            (ci_log("a.py:3: error: unused import"), false),
            (LogReading::Unavailable, false),
        ];
        for (log, expected) in cases {
            assert_eq!(fail_alike(&[ci_log(A)], &[ci_log(A), log]), expected);
        }
    }
}
