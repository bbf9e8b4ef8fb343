//! Pipelines, with their jobs, their triggers and the statuses that outside CI adds to them.

use pacts::forge::CheckState;
use serde_json::{Value, json};

use super::{
    PROJECT, State,
    call::{Answer, Call, no_route, not_found, refusal},
    merge_requests::time_of_version,
};
use crate::{forge::Ci, web::Response};

#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub id: u64,
    pub project: u64,
    pub sha: String,
    pub git_ref: String,
    pub source: String,
    pub name: Option<String>,
    pub jobs: Vec<Job>,
    /// The [`Ci::run`] that it was made for.
    pub run: u32,
    /// By `[skip ci]`.
    pub skipped: bool,
}

impl Pipeline {
    pub fn new(source: &str, git_ref: &str, sha: &str, jobs: Vec<Job>) -> Self {
        let source = source.into();
        let git_ref = git_ref.into();
        let sha = sha.into();
        Self { project: PROJECT, source, git_ref, sha, jobs, ..Self::default() }
    }

    /// One with no job had an invalid config.
    fn status(&self) -> &'static str {
        if self.skipped {
            return "skipped";
        }
        let counted = || self.jobs.iter().filter(|job| !job.retried && !job.allow_failure);
        let worst = ["running", "failed", "manual", "canceled"].into_iter();
        let mut worst = worst.filter(|status| counted().any(|job| job.status == *status));
        worst.next().unwrap_or(if self.jobs.is_empty() { "failed" } else { "success" })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub id: u64,
    pub name: String,
    pub status: String,
    pub allow_failure: bool,
    pub failure_reason: Option<String>,
    pub log: String,
    pub retried: bool,
    /// A commit status.
    pub external: bool,
    /// It triggered the pipeline with this id.
    pub downstream: Option<u64>,
}

impl Job {
    pub fn new(name: &str, status: &str) -> Self {
        Self { name: name.into(), status: status.into(), ..Self::default() }
    }
}

impl State {
    /// Adds the pipeline, gives ids to it and its jobs, and returns the pipeline's id.
    pub fn run(&mut self, mut pipeline: Pipeline) -> u64 {
        for job in &mut pipeline.jobs {
            job.id = self.next_id();
        }
        let id = self.next_id();
        self.pipelines.push(Pipeline { id, ..pipeline });
        id
    }

    /// A workflow is a pipeline's name. Only a whole pipeline can be required, so a status that is
    /// required joins the newest one, and the others have one of their own.
    pub(super) fn report(&mut self, commit: &str, check: &Ci) {
        let has_own_pipeline = check.workflow.is_none() && !check.required;
        let fits = |it: &Pipeline| match &check.workflow {
            _ if it.sha != commit => false,
            Some(_) => it.name == check.workflow && it.run == check.run,
            None => (it.source == "external") == has_own_pipeline,
        };
        let index = self.pipelines.iter().rposition(fits).unwrap_or_else(|| {
            let branch = self.heads(PROJECT).into_iter().find(|(_, head)| head == commit);
            let branch = branch.map_or("main".to_owned(), |(branch, _)| branch);
            let source = if has_own_pipeline { "external" } else { "push" };
            let pipeline = Pipeline::new(source, &branch, commit, Vec::new());
            self.run(Pipeline { name: check.workflow.clone(), run: check.run, ..pipeline });
            self.pipelines.len() - 1
        });
        let status = match check.state {
            CheckState::Pending => "running",
            CheckState::Passed => "success",
            CheckState::Failed => "failed",
            CheckState::Skipped => "skipped",
            CheckState::Cancelled => "canceled",
            CheckState::NeedsPerson => "manual",
        };
        let job = Job {
            id: self.next_id(),
            log: check.log.clone().unwrap_or_default(),
            external: check.workflow.is_none(),
            ..Job::new(&check.name, status)
        };
        if check.required {
            self.required.insert(check.name.clone());
        }
        self.pipelines[index].jobs.retain(|job| job.name != check.name);
        self.pipelines[index].jobs.push(job);
    }

    /// A merge request's newest pipeline, even of an earlier commit. Merge request pipelines win.
    pub(super) fn head_pipeline(&self, n: usize) -> Option<Value> {
        let own = format!("refs/merge-requests/{}/", n + 1);
        let all = self.pipelines.iter().filter(|it| {
            it.source != "parent_pipeline"
                && (it.git_ref.starts_with(&own) || it.git_ref == self.merge_requests[n].branch)
        });
        let newest = all.max_by_key(|it| (it.source == "merge_request_event", it.id));
        newest.map(|it| self.pipeline_json(it))
    }

    /// Without its name, which only the project's list has.
    fn pipeline_json(&self, it: &Pipeline) -> Value {
        json!({
            "id": it.id, "project_id": it.project, "sha": it.sha, "ref": it.git_ref,
            "status": it.status(), "source": it.source, "created_at": time_of_version(0),
            "web_url": self.web_url(&format!("/-/pipelines/{}", it.id)),
        })
    }

    fn shown(&self, job: &Job) -> Value {
        let is_optional = !self.required.is_empty() && !self.required.contains(&job.name);
        json!({
            "id": job.id, "name": job.name, "status": job.status,
            "allow_failure": job.allow_failure || is_optional && !job.external,
        })
    }

    fn job(&self, job: &Job) -> Value {
        let mut shown = self.shown(job);
        shown["web_url"] = self.web_url(&format!("/-/jobs/{}", job.id)).into();
        if job.status == "failed" {
            shown["failure_reason"] =
                job.failure_reason.as_deref().unwrap_or("script_failure").into();
        }
        if let Some(downstream) = self.pipelines.iter().find(|it| Some(it.id) == job.downstream) {
            shown["downstream_pipeline"] = self.pipeline_json(downstream);
        }
        shown
    }

    fn find_job(&self, project: u64, id: &str) -> Answer<(usize, usize)> {
        let here = self.pipelines.iter().enumerate().filter(|(_, it)| it.project == project);
        let mut found = here.filter_map(|(n, it)| {
            Some((n, it.jobs.iter().position(|job| !job.external && id.parse() == Ok(job.id))?))
        });
        found.next().ok_or_else(|| not_found("Job"))
    }

    pub(super) fn ci(&mut self, call: &Call, project: u64, path: &[&str]) -> Answer {
        let here = || self.pipelines.iter().filter(move |it| it.project == project);
        let parents = || here().filter(|it| it.source != "parent_pipeline");
        match (call.method.as_str(), path) {
            ("GET", ["pipelines"]) => {
                call.takes("", "sha ref")?;
                let all = parents().rev().map(|it| {
                    let mut shown = self.pipeline_json(it);
                    shown["name"] = json!(it.name);
                    shown
                });
                let fits =
                    |it: &Value| call.allows("sha", &it["sha"]) && call.allows("ref", &it["ref"]);
                Ok(call.page(all.filter(fits)))
            }
            ("GET", ["pipelines", id, kind @ ("jobs" | "bridges")]) => {
                call.takes("", if *kind == "jobs" { "include_retried" } else { "" })?;
                let found = here().find(|it| id.parse() == Ok(it.id));
                let all = found.ok_or_else(|| refusal(404, "404 Not found"))?.jobs.iter().rev();
                let with_retried =
                    call.one_of("include_retried", "true false")?.is_some_and(|it| it == "true");
                let all = all.filter(|job| !job.external && (with_retried || !job.retried));
                let all = all.filter(|job| job.downstream.is_some() == (*kind == "bridges"));
                Ok(call.page(all.map(|job| self.job(job))))
            }
            ("GET", ["repository", "commits", sha, "statuses"]) => {
                call.takes("", "ref pipeline_id")?;
                self.commit(project, sha)?;
                let mut all = Vec::new();
                for it in parents().filter(|it| it.sha == *sha) {
                    if call.allows("ref", &json!(it.git_ref))
                        && call.allows("pipeline_id", &json!(it.id))
                    {
                        all.extend(it.jobs.iter().filter(|job| !job.retried).map(|job| {
                            let mut status = self.shown(job);
                            status["pipeline_id"] = it.id.into();
                            status
                        }));
                    }
                }
                Ok(call.page(all))
            }
            ("GET", ["jobs", id, "trace"]) => {
                let (pipeline, job) = self.find_job(project, id)?;
                Ok(Response::new(200, &self.pipelines[pipeline].jobs[job].log))
            }
            ("POST", ["jobs", id, "retry"]) => {
                let (pipeline, job) = self.find_job(project, id)?;
                let id = self.next_id();
                let old = &mut self.pipelines[pipeline].jobs[job];
                if old.retried || old.status == "running" {
                    return Err(refusal(403, "403 Forbidden - Job is not retryable"));
                }
                let new = Job { id, status: "running".into(), ..old.clone() };
                old.retried = true;
                self.pipelines[pipeline].jobs.push(new.clone());
                Ok(Response::new(201, self.job(&new)))
            }
            _ => Err(no_route()),
        }
    }
}
