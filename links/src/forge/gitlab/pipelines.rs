//! Checks: the jobs of a commit's pipelines and of their children, and what outside CI reports.

use std::{cmp::Reverse, collections::BTreeSet};

use futures_util::future::{try_join, try_join_all};
use pacts::{
    clock::Timestamp,
    failure::Result,
    forge::{Check, CheckState, JobId, PullNumber, Rerun, RunId},
    scm::{Branch, CommitId},
};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{Gitlab, wire, with_query};
use crate::forge::{
    address::below,
    http::{Request, Written},
    time::rfc3339,
};

/// The triggers whose pipelines GitLab takes for a ref's status. Scans and the like are not.
const TRIGGERS: [&str; 11] = [
    "api",
    "chat",
    "external",
    "external_pull_request_event",
    "merge_request_event",
    "pipeline",
    "push",
    "schedule",
    "trigger",
    "unknown",
    "web",
];
/// A pipeline, its children and theirs. GitLab allows no more.
const MAX_DEPTH: usize = 3;
/// The failure reasons that a change to the code can cure.
const CODE_FAILURES: [&str; 7] = [
    "script_failure",
    "unknown_failure",
    "job_execution_timeout",
    "job_execution_server_timeout",
    "server_timeout_running",
    "server_timeout_canceling",
    "trace_size_exceeded",
];
/// Those that a retry can cure. Any other needs a person.
const RUNNER_FAILURES: [&str; 12] = [
    "api_failure",
    "data_integrity_failure",
    "job_router_failure",
    "no_updates_canceling",
    "no_updates_running",
    "runner_external_dependency_failure",
    "runner_interrupted",
    "runner_system_failure",
    "scheduler_failure",
    "stuck_or_timeout_failure",
    "stuck_pending_no_matching_runners",
    "stuck_pending_with_matching_runners",
];
/// The name of the check that stands for a whole pipeline.
const PIPELINE: &str = "pipeline";

pub struct PullChecks {
    pub checks: Vec<Check>,
    /// As in [`pacts::forge::Protection::missing_checks`].
    pub missing: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub struct Pipeline {
    id: u64,
    project_id: u64,
    sha: CommitId,
    #[serde(rename = "ref")]
    git_ref: String,
    status: String,
    source: Option<String>,
    name: Option<String>,
    web_url: String,
    #[serde(deserialize_with = "rfc3339")]
    created_at: Timestamp,
}

/// A head that a merge request has had.
#[derive(Deserialize)]
struct Version {
    head_commit_sha: Option<CommitId>,
    #[serde(deserialize_with = "rfc3339")]
    created_at: Timestamp,
}

impl Pipeline {
    /// `head`, `merge` or `train`, if it is a merge request's.
    fn merge_ref(&self) -> Option<&str> {
        Some(self.git_ref.strip_prefix("refs/merge-requests/")?.split_once('/')?.1)
    }

    pub fn is_of_a_train(&self) -> bool {
        self.merge_ref() == Some("train")
    }

    fn trigger(&self) -> &str {
        self.source.as_deref().unwrap_or("unknown")
    }

    /// A newer pipeline with the same label replaces this one, as one that is started by hand
    /// replaces that of the push.
    fn label(&self) -> String {
        let kind = match self.trigger() {
            "merge_request_event" => "merge request",
            trigger @ ("external" | "schedule") => trigger,
            _ => "branch",
        };
        self.name.as_ref().map_or_else(|| kind.to_owned(), |name| format!("{name} ({kind})"))
    }

    /// Its path in the API, which is what a [`RunId`] holds.
    fn path(&self) -> String {
        format!("{}/pipelines/{}", self.project_id, self.id)
    }
}

/// A job, a job that triggers a pipeline, or a status from outside.
#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    status: String,
    allow_failure: Option<bool>,
    failure_reason: Option<String>,
    description: Option<String>,
    web_url: Option<String>,
    target_url: Option<String>,
    pipeline_id: Option<u64>,
    downstream_pipeline: Option<Pipeline>,
}

fn state(status: &str) -> CheckState {
    match status {
        "success" => CheckState::Passed,
        "failed" => CheckState::Failed,
        "skipped" => CheckState::Skipped,
        "canceled" | "canceling" => CheckState::Cancelled,
        "manual" => CheckState::NeedsPerson,
        _ => CheckState::Pending,
    }
}

/// A pipeline, with the properties that its checks inherit.
struct Run {
    pipeline: Pipeline,
    source: String,
    required: bool,
    may_fail: bool,
    is_scheduled: bool,
}

impl Run {
    fn check(&self, job: Job) -> Check {
        let may_fail = self.may_fail || job.allow_failure == Some(true);
        let if_failed = match job.failure_reason.as_deref() {
            Some(why) if RUNNER_FAILURES.contains(&why) => CheckState::Cancelled,
            Some(why) if !CODE_FAILURES.contains(&why) => CheckState::NeedsPerson,
            _ => CheckState::Failed,
        };
        let reason = job.failure_reason.map(|reason| reason.replace('_', " "));
        Check {
            state: match state(&job.status) {
                CheckState::Failed | CheckState::NeedsPerson if may_fail => CheckState::Skipped,
                CheckState::Failed => if_failed,
                // Its stage comes after a manual job, which has stopped the whole pipeline.
                CheckState::Pending
                    if job.status == "created" && self.pipeline.status == "manual" =>
                {
                    if may_fail {
                        CheckState::Skipped
                    } else {
                        CheckState::NeedsPerson
                    }
                }
                other => other,
            },
            name: job.name,
            source: self.source.clone(),
            required: self.required && !may_fail,
            sequence: job.id,
            summary: job.description.or(reason).unwrap_or_default(),
            url: job.web_url.or(job.target_url),
            job: None,
            run: None,
            is_scheduled: self.is_scheduled,
        }
    }

    fn own_check(&self, job: Job) -> Check {
        let id = JobId::new(format!("{}/jobs/{}", self.pipeline.project_id, job.id));
        Check { job: Some(id), run: Some(RunId::new(self.pipeline.path())), ..self.check(job) }
    }

    /// For a pipeline that shows no job, as when its config is invalid.
    fn as_one_check(&self) -> Check {
        Check {
            name: PIPELINE.to_owned(),
            source: self.source.clone(),
            state: match state(&self.pipeline.status) {
                CheckState::Failed => CheckState::NeedsPerson,
                other => other,
            },
            required: self.required,
            sequence: self.pipeline.id,
            summary: "it shows no job".to_owned(),
            url: Some(self.pipeline.web_url.clone()),
            job: None,
            run: None,
            is_scheduled: self.is_scheduled,
        }
    }

    /// The child pipeline whose jobs stand for this trigger job. Another project's pipeline tests
    /// other code, and one that could not start has no job.
    fn child(&self, trigger: &Job) -> Option<Self> {
        let child = trigger.downstream_pipeline.as_ref()?;
        let may_fail = self.may_fail || trigger.allow_failure == Some(true);
        // With no `strategy`, a trigger passes as soon as its child has started.
        let is_awaited = trigger.status != "success" || child.status == "success";
        if child.project_id != self.pipeline.project_id || child.sha != self.pipeline.sha {
            return None;
        }
        Some(Self {
            pipeline: child.clone(),
            source: format!("{} > {}", self.source, trigger.name),
            required: self.required && is_awaited && !may_fail,
            may_fail,
            is_scheduled: self.is_scheduled,
        })
    }
}

/// The newest pipeline of each label, on each ref.
fn newest(mut pipelines: Vec<Pipeline>) -> Vec<Pipeline> {
    let mut seen = BTreeSet::new();
    pipelines.sort_by_key(|pipeline| Reverse(pipeline.id));
    pipelines.retain(|pipeline| {
        TRIGGERS.contains(&pipeline.trigger())
            && seen.insert((pipeline.label(), pipeline.git_ref.clone()))
    });
    pipelines
}

impl Gitlab {
    /// `id` is a job's or a run's.
    pub(super) fn url_below_id(&self, id: &str, end: &str) -> Url {
        below(&self.site.api, ["projects"].into_iter().chain(id.split('/')).chain([end]))
    }

    fn pipelines_url(&self, project: u64, commit: &CommitId) -> Url {
        with_query(self.url_in(&project.to_string(), "pipelines"), &[("sha", commit.as_str())])
    }

    async fn pipelines(&self, project: u64, commit: &CommitId) -> Result<Vec<Pipeline>> {
        self.list_if_shown(self.pipelines_url(project, commit)).await
    }

    pub(super) async fn checks_of_commit(
        &self,
        commit: &CommitId,
        branch: Option<&Branch>,
    ) -> Result<Vec<Check>> {
        let mut all = self.pipelines(self.project().await?.id, commit).await?;
        all.retain(|pipeline| branch.is_none_or(|branch| branch.as_str() == pipeline.git_ref));
        self.checks_of_all(newest(all), None).await
    }

    /// `source` is the project that has `branch`, and `deciding` the merge request's own pipeline.
    pub(super) async fn checks_of_pull(
        &self,
        number: PullNumber,
        source: u64,
        branch: &Branch,
        head: &CommitId,
        deciding: Option<&Pipeline>,
    ) -> Result<PullChecks> {
        let detached = format!("refs/merge-requests/{}/head", number.0);
        let project = self.project().await?;
        let has_ci = project.builds_access_level.as_deref() != Some("disabled");
        let mut in_project = None;
        if has_ci && deciding.is_none() {
            // Nothing else would show that the project's pipelines are hidden from this account.
            in_project = Some(self.list(self.pipelines_url(project.id, head)).await?);
        }
        let mut all = match in_project {
            Some(all) if source == project.id => all,
            _ => self.pipelines(source, head).await?,
        };
        all.retain(|pipeline| pipeline.git_ref == branch.as_str() || pipeline.git_ref == detached);
        if let Some(deciding) = deciding
            && all.iter().all(|pipeline| pipeline.id != deciding.id)
            && self.ran_on(deciding, number, head).await?
        {
            // The deciding pipeline is on a merged result, or runs in this project for a fork.
            all.retain(|pipeline| pipeline.git_ref != detached);
            all.push(deciding.clone());
        }
        let must_pass = project.only_allow_merge_if_pipeline_succeeds == Some(true);
        let required = if must_pass { deciding.map(|pipeline| pipeline.id) } else { None };
        let mut missing = Vec::new();
        let takes_skipped = project.allow_merge_on_skipped_pipeline == Some(true);
        let has_run = |pipeline: &Pipeline| {
            Some(pipeline.id) == required && (takes_skipped || pipeline.status != "skipped")
        };
        if must_pass && !all.iter().any(has_run) {
            missing.push(PIPELINE.to_owned());
        }
        Ok(PullChecks { checks: self.checks_of_all(newest(all), required).await?, missing })
    }

    /// Whether `pipeline` tested `head`. After a push, a merge request keeps
    /// its old pipeline until it has a new one.
    async fn ran_on(
        &self,
        pipeline: &Pipeline,
        number: PullNumber,
        head: &CommitId,
    ) -> Result<bool> {
        if pipeline.is_of_a_train() {
            // A train may squash or rebase the head, so only the times can tell.
            let versions: Vec<Version> = self.get(self.pull_url(number, "versions")).await?;
            let of_head =
                versions.iter().take_while(|it| it.head_commit_sha.as_ref() == Some(head));
            return Ok(of_head.last().is_some_and(|it| it.created_at <= pipeline.created_at));
        }
        if pipeline.merge_ref() != Some("merge") {
            return Ok(pipeline.sha == *head);
        }
        let path = format!("repository/commits/{}", pipeline.sha);
        let url = self.url_in(&pipeline.project_id.to_string(), &path);
        let merged: Option<wire::Commit> = self.get_if_shown(url).await?;
        Ok(merged.and_then(|commit| commit.parent_ids).is_some_and(|all| all.contains(head)))
    }

    async fn checks_of_all(&self, all: Vec<Pipeline>, required: Option<u64>) -> Result<Vec<Check>> {
        let mut reads = Vec::new();
        for pipeline in all {
            let source = pipeline.label();
            let required = required == Some(pipeline.id);
            let is_scheduled = pipeline.trigger() == "schedule";
            reads.push(self.checks_of(Run {
                pipeline,
                source,
                required,
                may_fail: false,
                is_scheduled,
            }));
        }
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    async fn checks_of(&self, top: Run) -> Result<Vec<Check>> {
        let (mut outside, (jobs, triggers)) =
            try_join(self.statuses(&top.pipeline), self.jobs(&top.pipeline)).await?;
        // The statuses hold the jobs too, and nothing in one says which it is.
        outside.retain(|status| jobs.iter().chain(&triggers).all(|job| job.id != status.id));
        let mut checks: Vec<_> = outside.into_iter().map(|status| top.check(status)).collect();
        if checks.is_empty() && jobs.is_empty() && triggers.is_empty() {
            // A pipeline that `[skip ci]` stopped says nothing, and must not count as green.
            if top.pipeline.status == "skipped" {
                return Ok(Vec::new());
            }
            return Ok(vec![top.as_one_check()]);
        }
        let whole =
            Check { summary: "not all its jobs are shown".to_owned(), ..top.as_one_check() };
        let mut generation = vec![(top, (jobs, triggers))];
        for levels_left in (0..MAX_DEPTH).rev() {
            let mut children = Vec::new();
            for (run, (jobs, triggers)) in generation {
                checks.extend(jobs.into_iter().map(|job| run.own_check(job)));
                for trigger in triggers {
                    match run.child(&trigger) {
                        Some(child) if levels_left > 0 => children.push(child),
                        _ => checks.push(run.check(trigger)),
                    }
                }
            }
            let read =
                try_join_all(children.iter().map(|child| self.jobs(&child.pipeline))).await?;
            generation = children.into_iter().zip(read).collect();
            for (child, (jobs, triggers)) in &generation {
                if jobs.is_empty() && triggers.is_empty() && !child.may_fail {
                    checks.push(child.as_one_check());
                }
            }
        }
        // What has failed or is running may be hidden from this account.
        let is_clear =
            |check: &Check| matches!(check.state, CheckState::Passed | CheckState::Skipped);
        if !is_clear(&whole) && checks.iter().all(is_clear) {
            checks.push(whole);
        }
        Ok(checks)
    }

    /// The jobs that run a script, and those that trigger a pipeline. Retried ones are left out.
    async fn jobs(&self, pipeline: &Pipeline) -> Result<(Vec<Job>, Vec<Job>)> {
        let path = pipeline.path();
        let jobs = self.list_if_shown(self.url_below_id(&path, "jobs"));
        try_join(jobs, self.list_if_shown(self.url_below_id(&path, "bridges"))).await
    }

    async fn statuses(&self, pipeline: &Pipeline) -> Result<Vec<Job>> {
        let path = format!("repository/commits/{}/statuses", pipeline.sha);
        let url = self.url_in(&pipeline.project_id.to_string(), &path);
        let url = with_query(
            url,
            &[("ref", &pipeline.git_ref), ("pipeline_id", &pipeline.id.to_string())],
        );
        let mut statuses: Vec<Job> = self.list_if_shown(url).await?;
        // An older server ignores the filter.
        statuses.retain(|status| status.pipeline_id.is_none_or(|id| id == pipeline.id));
        Ok(statuses)
    }

    /// A retry is a new job of the same name, and that is the record that makes it happen once.
    pub(super) async fn retry(&self, check: &Check) -> Result<Rerun> {
        let (Some(job), Some(run)) = (&check.job, &check.run) else {
            return Ok(Rerun::Unsupported);
        };
        let find = || async {
            let url =
                with_query(self.url_below_id(run.as_str(), "jobs"), &[("include_retried", "true")]);
            let mut tries: Vec<Job> = self.list(url).await?;
            tries.retain(|job| job.name == check.name);
            if tries.len() < 2 {
                return Ok(None);
            }
            let last = tries.iter().max_by_key(|job| job.id);
            Ok(last.map(|job| state(&job.status)))
        };
        let request = Request::post(self.url_below_id(job.as_str(), "retry"), json!({}));
        match self.http.write(&request, find).await? {
            Written::Before(CheckState::Pending) => Ok(Rerun::Started),
            Written::Before(_) => Ok(Rerun::Spent),
            written => written.rerun(&self.notice),
        }
    }
}
