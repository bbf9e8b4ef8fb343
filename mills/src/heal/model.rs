//! Which model an agent call on a change takes.

use std::collections::BTreeSet;

use pacts::{
    agent::AgentJob,
    heal::{Change, RepairTask},
};

use super::{conflicts, history::History};
use crate::specs;

/// Words in a check's name that say where or how it runs, and not what it checks.
const INCIDENTAL_WORDS: [&str; 24] = [
    "and", "on", "with", "run", "check", "ci", "ubuntu", "linux", "debian", "alpine", "macos",
    "darwin", "windows", "latest", "x", "arm", "amd", "aarch", "node", "py", "python", "stable",
    "beta", "nightly",
];

/// The stronger model takes a retry, and work that is large from the start.
pub fn job_for(change: &Change) -> AgentJob {
    let escalates = !change.agent_turns().is_empty()
        || conflicts::for_agent(&change.conflicts).len() >= specs::ESCALATE_AT_CONFLICTS
        || kinds_of_red_check(change) >= specs::ESCALATE_AT_RED_CHECKS;
    AgentJob::repair(escalates)
}

/// The red checks of this job and of those that follow, with the jobs of one matrix counted once.
fn kinds_of_red_check(change: &Change) -> usize {
    let Some(job) = change.job() else { return 0 };
    let later_jobs = change.work.plan.repairs.iter().filter_map(RepairTask::job);
    let checks = [job].into_iter().chain(later_jobs).flat_map(|job| job.checks());
    checks.map(|check| kind_of_check(&check.name)).collect::<BTreeSet<_>>().len()
}

/// `test`, for `CI / Test on node 20 (ubuntu-latest)`. Forges do not say which jobs share a matrix.
fn kind_of_check(name: &str) -> Option<String> {
    let name = name.to_lowercase();
    let without_parameters = name.split(['(', '[']).next().unwrap_or_default();
    // The workflow's name comes before the job's.
    without_parameters.rsplit(" / ").find_map(|part| {
        let mut words = part.split(|c: char| !c.is_alphabetic());
        words.find(|word| !word.is_empty() && !INCIDENTAL_WORDS.contains(word)).map(str::to_owned)
    })
}

#[cfg(test)]
mod tests {
    use pacts::heal::{Job, JobSource};

    use super::*;
    use crate::heal::examples::{failed_check, work};

    #[test]
    fn the_jobs_of_one_matrix_are_one_failure() {
        use AgentJob::{Escalated, Fix};
        let cases = [
            (["test (3.11)", "test (3.12)", "test (3.13)"], Fix),
            (["Test on node 20 and ubuntu", "Test on node 20 and macos", "Test on node 22"], Fix),
            (["ubuntu-latest", "macos-14", "windows-2022"], Fix),
            (["linux / unit", "macos / unit", "windows / unit"], Fix),
            (["test: [sqlite]", "test: [mysql]", "test-postgres"], Fix),
            (["lint", "types", "test"], Escalated),
            (["ci / lint (push)", "ci / types (push)", "ci / test (push)"], Escalated),
            (["Run ruff", "Run mypy", "Run tests"], Escalated),
        ];
        for (names, expected) in cases {
            let job = Job::new(JobSource::Ci(names.map(failed_check).into()));
            assert_eq!(job_for(&Change::for_job(work(), job)), expected, "{names:?}");
        }
    }
}
