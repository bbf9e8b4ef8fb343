//! Check runs, statuses and workflow runs, in GraphQL and in REST.

use std::collections::BTreeSet;

use pacts::forge::CheckState;
use serde_json::{Value, json};

use super::state::{Job, State};

pub const FORBIDDEN: &str = "Resource not accessible by personal access token";

/// The id of the first run that has no job.
const JOBLESS_RUN: u64 = 1 << 40;

struct Run {
    id: u64,
    workflow: String,
    status: &'static str,
    conclusion: Option<&'static str>,
}

fn status_and_conclusion(state: CheckState) -> (&'static str, Option<&'static str>) {
    let conclusion = match state {
        CheckState::Pending => return ("IN_PROGRESS", None),
        CheckState::Passed => "SUCCESS",
        CheckState::Failed => "FAILURE",
        CheckState::Skipped => "SKIPPED",
        CheckState::Cancelled => "CANCELLED",
        CheckState::NeedsPerson => "ACTION_REQUIRED",
    };
    ("COMPLETED", Some(conclusion))
}

fn workflow_run(id: u64, workflow: &str) -> Value {
    let path = format!("/author/project/actions/workflows/{workflow}.yml");
    json!({ "databaseId": id, "event": event_of(workflow), "workflow": { "resourcePath": path } })
}

fn path_of(workflow: &str) -> String {
    match workflow {
        "codeql" => "dynamic/github-code-scanning/codeql".to_owned(),
        _ => format!(".github/workflows/{workflow}.yml"),
    }
}

fn event_of(workflow: &str) -> &'static str {
    match workflow {
        "nightly" => "schedule",
        "by-hand" => "workflow_dispatch",
        "codeql" => "dynamic",
        _ => "pull_request",
    }
}

impl State {
    pub fn commit(&self, oid: &str) -> Value {
        let jobs = self.jobs.iter().filter(|job| job.commit == oid);
        let contexts: Vec<_> = jobs.map(|job| self.context(job)).collect();
        let rollup =
            if contexts.is_empty() { Value::Null } else { json!({ "contexts": contexts }) };
        let suites = self.runs(oid).into_iter().map(|run| {
            let workflow_run = workflow_run(run.id, &run.workflow);
            self.unless_fine_grained(json!({
                "status": run.status, "conclusion": run.conclusion, "workflowRun": workflow_run,
                "updatedAt": self.started,
            }))
        });
        // An app that is installed and reports nothing leaves its suite queued.
        let idle = json!({
            "status": "QUEUED", "conclusion": null, "workflowRun": null, "updatedAt": self.started,
        });
        let suites: Vec<_> = suites.chain([idle]).collect();
        json!({ "__typename": "Commit", "oid": oid, "statusCheckRollup": rollup, "checkSuites": suites })
    }

    fn unless_fine_grained(&self, object: Value) -> Value {
        if self.conditions.has_fine_grained_token {
            json!({ "$forbidden": FORBIDDEN })
        } else {
            object
        }
    }

    fn runs(&self, commit: &str) -> Vec<Run> {
        let mut seen = BTreeSet::new();
        let mut runs = Vec::new();
        for job in self.jobs.iter().filter(|job| job.commit == commit) {
            let Some(workflow) = job.check.workflow.clone().filter(|_| seen.insert(job.run)) else {
                continue;
            };
            let has = |state: &CheckState| {
                self.jobs.iter().any(|other| other.run == job.run && other.check.state == *state)
            };
            let by_rank = [CheckState::Pending, CheckState::Failed, CheckState::Cancelled];
            let (status, conclusion) =
                status_and_conclusion(by_rank.into_iter().find(has).unwrap_or(CheckState::Passed));
            runs.push(Run { id: job.run, workflow, status, conclusion });
        }
        for (&(status, conclusion), id) in
            self.conditions.runs_without_jobs.iter().zip(JOBLESS_RUN..)
        {
            runs.push(Run { id, workflow: "later".into(), status, conclusion });
        }
        runs
    }

    pub fn context(&self, job: &Job) -> Value {
        let name = job.check.name.as_str();
        let required = self.required.contains(name);
        let suite = match &job.check.workflow {
            Some(workflow) => {
                json!({ "app": { "slug": "github-actions" }, "workflowRun": workflow_run(job.run, workflow) })
            }
            None if self.conditions.apps_checks.contains_key(name) => {
                json!({ "app": { "slug": "other-ci" }, "workflowRun": null })
            }
            None => return self.status(job, required),
        };
        let (status, conclusion) = status_and_conclusion(job.check.state);
        let annotations = self.conditions.annotations.get(name).map(|it| json!({ "message": it }));
        self.unless_fine_grained(json!({
            "__typename": "CheckRun",
            "id": format!("CR_{}", job.id),
            "databaseId": job.id,
            "name": name,
            "status": status,
            "conclusion": conclusion,
            "title": null,
            "annotations": Vec::from_iter(annotations),
            "detailsUrl": format!("https://github.invalid/author/project/runs/{}", job.id),
            "isRequired": required,
            "checkSuite": suite,
        }))
    }

    fn status(&self, job: &Job, required: bool) -> Value {
        let state = match job.check.state {
            CheckState::Pending | CheckState::NeedsPerson => "PENDING",
            CheckState::Passed | CheckState::Skipped => "SUCCESS",
            CheckState::Failed => "FAILURE",
            CheckState::Cancelled => "ERROR",
        };
        json!({
            "__typename": "StatusContext", "context": job.check.name, "state": state,
            "description": null, "targetUrl": null, "createdAt": self.started,
            "isRequired": required,
        })
    }

    /// The REST routes that only read checks. `path` is below the repository.
    pub fn read_checks(&self, path: &str) -> Option<Value> {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let lower = |word: Option<&str>| word.map(str::to_lowercase);
        let job = |id: &str| self.jobs.iter().find(|job| job.id.to_string() == id);
        Some(match path.split('/').collect::<Vec<_>>()[..] {
            ["actions", "runs"] => {
                let commit = query.split('&').find_map(|pair| pair.strip_prefix("head_sha="))?;
                let runs = self.runs(commit).into_iter().map(|run| {
                    json!({
                        "id": run.id, "name": run.workflow, "event": event_of(&run.workflow), "html_url": "",
                        "path": path_of(&run.workflow),
                        "status": lower(Some(run.status)), "conclusion": lower(run.conclusion),
                    })
                });
                json!({ "workflow_runs": runs.collect::<Value>() })
            }
            ["actions", "runs", run, "jobs"] => {
                let jobs = self.jobs.iter().filter(|job| job.run.to_string() == run).map(|job| {
                    let (status, conclusion) = status_and_conclusion(job.check.state);
                    json!({
                        "id": job.id, "name": job.check.name, "html_url": null,
                        "status": lower(Some(status)), "conclusion": lower(conclusion),
                    })
                });
                json!({ "jobs": jobs.collect::<Value>() })
            }
            ["check-runs", id] => {
                let name = job(id)?.check.name.as_str();
                let count = usize::from(self.conditions.annotations.contains_key(name));
                let summary = self.conditions.apps_checks.get(name);
                json!({ "output": { "summary": summary, "text": null, "annotations_count": count } })
            }
            ["check-runs", id, "annotations"] => {
                let message = self.conditions.annotations.get(job(id)?.check.name.as_str())?;
                json!([{ "path": "src/code", "start_line": 1, "annotation_level": "failure", "message": message }])
            }
            _ => return None,
        })
    }
}
