//! The jobs as `doctor` lists them, and the words for why one cannot run here.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use pacts::{
    ci_jobs::{CiJob, CiJobRules, ListedJob, PullFacts, WhyNot},
    failure::Result,
    forge::{ForgeKind, PullNumber},
    project::JobSettings,
    scm::{Branch, CommitId, Scm},
    text::flat,
};

/// The branch of the pull request that `doctor` imagines.
const EXAMPLE_BRANCH: &str = "example";

pub struct Rules;

#[async_trait]
impl CiJobRules for Rules {
    async fn list(
        &self,
        scm: &dyn Scm,
        forge: ForgeKind,
        base: &Branch,
        commit: &CommitId,
        configured: &BTreeMap<String, JobSettings>,
    ) -> Result<Vec<ListedJob>> {
        let pull = PullFacts {
            forge,
            number: PullNumber(1),
            head: Branch::new(EXAMPLE_BRANCH),
            base: base.clone(),
            base_commit: commit.clone(),
        };
        Ok(listed(super::read(scm, commit, &pull).await?, configured))
    }
}

/// A job that both the pull request and its push start is listed once.
pub(super) fn listed(
    mut jobs: Vec<CiJob>,
    configured: &BTreeMap<String, JobSettings>,
) -> Vec<ListedJob> {
    let mut seen = BTreeSet::new();
    jobs.retain(|job| {
        seen.insert([&job.file, &job.workflow, &job.id, &job.name].map(String::clone))
    });
    jobs.into_iter().map(|job| listed_job(job, configured)).collect()
}

fn listed_job(job: CiJob, configured: &BTreeMap<String, JobSettings>) -> ListedJob {
    let CiJob { name, id, file, local, .. } = job;
    let fitting = configured.iter().filter(|(start, _)| name.starts_with(*start));
    let gate = fitting
        .max_by_key(|(start, _)| start.len())
        .and_then(|(_, settings)| settings.gate.clone());
    let mut listed = ListedJob {
        name: flat(&name),
        id,
        file,
        configured: gate.is_some(),
        command: gate.clone(),
        summary: gate,
        left_out: Vec::new(),
        why_not: None,
    };
    match local {
        _ if listed.configured => {}
        Ok(local) => {
            listed.command = Some(local.script);
            listed.summary = Some(local.shown);
            listed.left_out = local
                .left_out
                .iter()
                .map(|why| format!("a step is left out: {}", reason(why)))
                .collect();
        }
        Err(why) => listed.why_not = Some(reason(&why)),
    }
    listed
}

/// Why a job or a step cannot run here, as a clause.
pub fn reason(why: &WhyNot) -> String {
    match why {
        WhyNot::Action(action) => format!("the action {action} has no local command"),
        WhyNot::Secret(name) => format!("it needs the secret {name}"),
        WhyNot::Publishes => "it publishes or deploys".to_owned(),
        WhyNot::OtherSystem(label) => format!("it runs on {label}"),
        WhyNot::Service(name) => format!("it needs a service ({name})"),
        WhyNot::Container => "it needs Docker".to_owned(),
        WhyNot::Root => "it needs root".to_owned(),
        WhyNot::Artifact => "it needs files that other jobs make".to_owned(),
        WhyNot::OtherRepository(name) => format!("it needs the repository {name}"),
        WhyNot::RemoteFile(name) => format!("it is defined outside the repository, in {name}"),
        WhyNot::Expression(expression) => format!("only CI knows the value of `{expression}`"),
        WhyNot::Unreadable { file, error } => format!("{file} cannot be read: {error}"),
        WhyNot::ChecksNothing => "no step of it checks the code".to_owned(),
    }
}
