mod checks;
mod circleci;
mod pipelines;
mod steps;
mod workflows;

use pacts::{
    ci_jobs::{CiJob, PullFacts, WhyNot},
    forge::{ForgeKind, PullNumber},
    scm::{Branch, CommitId},
};

use super::{files::Files, jobs_in};

const WORKFLOW: &str = ".github/workflows/ci.yml";

fn pull(forge: ForgeKind) -> PullFacts {
    PullFacts {
        forge,
        number: PullNumber(7),
        head: Branch::new("feature/cart"),
        base: Branch::new("main"),
        base_commit: CommitId::new("ba5e"),
    }
}

fn jobs_for(pull: &PullFacts, texts: &[(&str, &str)]) -> Vec<CiJob> {
    let mut files = Files::new(texts.iter().map(|(path, _)| (*path).to_owned()));
    files.add(texts.iter().map(|(path, text)| ((*path).to_owned(), Some((*text).to_owned()))));
    jobs_in(&files, pull)
}

fn workflow(text: &str) -> Vec<CiJob> {
    jobs_for(&pull(ForgeKind::Github), &[(WORKFLOW, text)])
}

/// The job with these keys, in YAML's flow style, and a checkout before these steps.
fn job(keys: &str, steps: &str) -> CiJob {
    let steps = format!("steps: [{{uses: actions/checkout@v4}}, {steps}]");
    let keys = if keys.is_empty() { steps } else { format!("{keys}, {steps}") };
    workflow(&format!("on: pull_request\njobs:\n  one: {{{keys}}}\n")).remove(0)
}

fn names(jobs: &[CiJob]) -> Vec<&str> {
    jobs.iter().map(|job| job.name.as_str()).collect()
}

fn shown(job: &CiJob) -> Result<&str, WhyNot> {
    job.local.as_ref().map(|local| local.shown.as_str()).map_err(Clone::clone)
}

fn script(job: &CiJob) -> &str {
    &job.local.as_ref().unwrap().script
}
