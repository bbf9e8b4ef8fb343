//! Works out, from a project's own CI files, how each job of a pull request is run on this machine.
//!
//! `workflows`, `pipelines` and `circleci` each read a format, and hand a job's steps to a `plan`.
//! That has each `step` examined, by the `purpose` of its commands, and `script` writes the rest.

mod circleci;
mod files;
mod installs;
mod listing;
mod machine_paths;
mod matching;
pub(crate) mod overlap;
mod pipelines;
mod placeholder;
mod plan;
mod purpose;
mod script;
mod shell;
mod step;
#[cfg(test)]
mod tests;
mod uploads;
mod vocabulary;
mod workflows;
pub(crate) mod yaml;

use pacts::{
    ci_jobs::{CiJob, PullFacts, Trigger, WhyNot},
    failure::Result,
    scm::{CommitId, Scm},
};

use self::files::Files;
pub use self::{
    listing::{Rules, reason},
    matching::for_check,
};

/// The jobs that the CI files of `commit` run for `pull`. A file that cannot be read is given as a
/// job that is named after it.
pub async fn read(scm: &dyn Scm, commit: &CommitId, pull: &PullFacts) -> Result<Vec<CiJob>> {
    let paths = scm.changed_paths(&scm.empty_tree().await?, &scm.tree_of(commit).await?).await?;
    let mut files = Files::new(paths);
    loop {
        let jobs = jobs_in(&files, pull);
        let wanted = files.take_wanted();
        if wanted.is_empty() {
            return Ok(jobs);
        }
        let texts =
            scm.files(commit, &wanted.iter().map(String::as_str).collect::<Vec<_>>()).await?;
        files.add(wanted.into_iter().zip(texts));
    }
}

fn jobs_in(files: &Files, pull: &PullFacts) -> Vec<CiJob> {
    let mut jobs = workflows::jobs(files, pull);
    jobs.extend(pipelines::jobs(files, pull));
    jobs.extend(circleci::jobs(files, pull));
    jobs
}

/// What stands for the jobs of a file that cannot be read.
fn unread_file(file: &str, why: WhyNot) -> CiJob {
    CiJob {
        name: file.to_owned(),
        name_fragments: Vec::new(),
        id: String::new(),
        file: file.to_owned(),
        workflow: String::new(),
        trigger: Trigger::PullRequest,
        tests_merge: false,
        local: Err(why),
    }
}
