//! Workflow runs and their jobs, over REST.

use futures_util::future::try_join_all;
use pacts::{
    failure::{Failure, Result},
    forge::{Check, JobId, Rerun},
    scm::CommitId,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::Url;

use super::{Github, wire};
use crate::forge::http::Request;

const PAGE: usize = 100;
const MAX_PAGES: usize = 10;
/// The runs of CodeQL's default setup have the event `dynamic`, and can be required all the same.
const DEFAULT_CODE_SCANNING: &str = "dynamic/github-code-scanning/";

#[derive(Deserialize)]
struct RunAttempt {
    run_attempt: Option<u32>,
    status: Option<String>,
    conclusion: Option<String>,
}

impl RunAttempt {
    fn is_over(&self) -> bool {
        self.status.as_deref() == Some("completed")
    }
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    name: Option<String>,
    path: String,
    event: String,
    status: Option<String>,
    conclusion: Option<String>,
    html_url: String,
}

impl Run {
    fn as_check(&self) -> Check {
        // The path of a workflow may end in `@` and a ref.
        let file = self.path.split('@').next().unwrap_or_default();
        let state = wire::state(self.status.as_deref().unwrap_or_default(), &self.conclusion);
        let check = wire::run_check(self.id, file, &self.event, state);
        let name = self.name.clone().unwrap_or(check.name);
        Check { name, url: Some(self.html_url.clone()), ..check }
    }
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    status: String,
    conclusion: Option<String>,
    html_url: Option<String>,
}

impl Github {
    /// The commit's runs and their jobs, for a token that may not read check runs.
    pub(super) async fn runs_and_jobs(
        &self,
        commit: &CommitId,
        is_of_a_pull: bool,
    ) -> Result<[Vec<Check>; 2]> {
        let mut url = self.site.url(["actions", "runs"]);
        url.query_pairs_mut().append_pair("head_sha", commit.as_str());
        let mut runs: Vec<Run> = self.list(url, "workflow_runs").await?;
        let counts = |run: &Run| {
            wire::counts_for_a_pull(&run.event) || run.path.starts_with(DEFAULT_CODE_SCANNING)
        };
        runs.retain(|run| !is_of_a_pull || counts(run));
        let jobs = try_join_all(runs.iter().map(|run| self.jobs_of(run))).await?;
        Ok([runs.iter().map(Run::as_check).collect(), jobs.concat()])
    }

    async fn jobs_of(&self, run: &Run) -> Result<Vec<Check>> {
        let url = self.site.url(["actions", "runs", &run.id.to_string(), "jobs"]);
        let jobs: Vec<Job> = self.list(url, "jobs").await?;
        let checks = jobs.into_iter().map(|job| Check {
            state: wire::state(&job.status, &job.conclusion),
            name: job.name,
            sequence: job.id,
            url: job.html_url,
            job: Some(JobId::new(job.id.to_string())),
            ..run.as_check()
        });
        Ok(checks.collect())
    }

    async fn list<T: DeserializeOwned>(&self, url: Url, field: &str) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let mut url = url.clone();
            url.query_pairs_mut()
                .append_pair("per_page", &PAGE.to_string())
                .append_pair("page", &page.to_string());
            let body: Value = self.http.read(&Request::get(url)).await?.json()?;
            let items = Vec::<T>::deserialize(&body[field])?;
            let is_last = items.len() < PAGE;
            all.extend(items);
            if is_last {
                return Ok(all);
            }
        }
        Err(Failure::failed(format!("{} has over {MAX_PAGES} pages", url.path())))
    }

    async fn workflow_run(&self, id: &str) -> Result<Option<RunAttempt>> {
        self.http.read(&Request::get(self.site.url(["actions", "runs", id]))).await?.json_if_found()
    }

    /// The wait for a maintainer's approval takes the first attempt, and runs nothing.
    async fn is_repeat(&self, id: &str, run: &RunAttempt) -> Result<bool> {
        if run.run_attempt != Some(2) {
            return Ok(run.run_attempt > Some(2));
        }
        let url = self.site.url(["actions", "runs", id, "attempts", "1"]);
        let first: Option<RunAttempt> =
            self.http.read(&Request::get(url)).await?.json_if_found()?;
        Ok(first.is_none_or(|first| first.conclusion.as_deref() != Some("action_required")))
    }

    /// Reruns all the run's failed jobs at once, since GitHub refuses a second job while the
    /// first is running. The run's attempt number is the record that makes this happen once.
    pub(super) async fn rerun_failed_jobs(&self, check: &Check) -> Result<Rerun> {
        let Some(id) = check.run.as_ref().map(|run| run.as_str()) else {
            return Ok(Rerun::Unsupported);
        };
        let Some(run) = self.workflow_run(id).await? else { return Ok(Rerun::Unsupported) };
        if self.is_repeat(id, &run).await? {
            return Ok(if run.is_over() { Rerun::Spent } else { Rerun::Started });
        }
        if !run.is_over() {
            return Ok(Rerun::NotYet);
        }
        let url = self.site.url(["actions", "runs", id, "rerun-failed-jobs"]);
        let is_later = |now: &RunAttempt| now.run_attempt > run.run_attempt;
        let find = || async { Ok(self.workflow_run(id).await?.filter(is_later)) };
        self.http.write(&Request::post(url, json!({})), find).await?.rerun(&self.notice)
    }
}
