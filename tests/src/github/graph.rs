//! The stand-in's state, as the objects of GitHub's schema.

use std::{borrow::Cow, collections::BTreeMap};

use pacts::forge::CheckState;
use serde_json::{Value, json};

use super::state::{Job, State};

pub enum FieldError {
    NoSuchField,
    /// The field is null, with an error of this type and message.
    Error(&'static str, String),
}

pub struct Graph<'a> {
    state: &'a State,
    heads: BTreeMap<String, String>,
}

impl<'a> Graph<'a> {
    pub fn of(state: &'a State) -> Self {
        Self { state, heads: state.git.heads(&state.origin) }
    }

    /// Lists hold only numbers, so that thousands of pull requests cost nothing until read.
    pub fn load<'v>(&self, object: &'v Value) -> Cow<'v, Value> {
        object["$pull"].as_u64().map_or(Cow::Borrowed(object), |n| Cow::Owned(self.pull(n)))
    }

    pub fn resolve(
        &self,
        object: &Value,
        field: &str,
        arguments: &Value,
    ) -> Result<Value, FieldError> {
        let not_found =
            |what| FieldError::Error("NOT_FOUND", format!("Could not resolve to a {what}"));
        if self.state.missing_fields.iter().any(|missing| missing == field) {
            return Err(FieldError::NoSuchField);
        }
        if object["$broken"] == field {
            return Err(FieldError::Error("INTERNAL", "Something went wrong".into()));
        }
        match (object["__typename"].as_str().unwrap_or_default(), field) {
            ("Query", "viewer") => Ok(json!({ "__typename": "User", "login": "author" })),
            ("Query", "repository") => {
                let ours = arguments["owner"] == "author" && arguments["name"] == "project";
                let allows = |method| !self.state.merging.forbidden_methods.contains(&method);
                let found = json!({
                    "__typename": "Repository", "id": "R_1", "labels": self.state.labels,
                    "defaultBranchRef": self.branch("main"),
                    "mergeCommitAllowed": allows("MERGE"), "squashMergeAllowed": allows("SQUASH"),
                    "rebaseMergeAllowed": allows("REBASE"),
                });
                if ours { Ok(found) } else { Err(not_found("Repository")) }
            }
            ("Repository", "pullRequest") => {
                let exists = |n: &u64| (1..=self.state.pulls.len() as u64).contains(n);
                let number = arguments["number"].as_u64().filter(exists);
                number.map(|number| self.pull(number)).ok_or(not_found("PullRequest"))
            }
            ("Repository", "ref") => {
                let name = arguments["qualifiedName"].as_str().unwrap();
                Ok(self.branch(name.strip_prefix("refs/heads/").unwrap_or(name)))
            }
            ("Repository", "issue") => {
                let mut issues = self.state.issues.iter();
                let found = issues.find(|issue| issue["number"] == arguments["number"]);
                found.cloned().ok_or(not_found("Issue"))
            }
            ("Repository", "issues") => {
                let filter = &arguments["filterBy"];
                let fits = |issue: &&Value| {
                    ["createdBy", "assignee"]
                        .iter()
                        .all(|role| filter[role].is_null() || filter[role] == issue[role])
                        && filter["states"]
                            .as_array()
                            .is_none_or(|all| all.contains(&issue["state"]))
                };
                Ok(self.state.issues.iter().filter(fits).cloned().collect())
            }
            ("Query", "node") => {
                let id = arguments["id"].as_str().unwrap();
                let mut threads = self.state.pulls.iter().flat_map(|pull| &pull.talk.threads);
                let pull = id.strip_prefix("PR_").map(|number| self.pull(number.parse().unwrap()));
                pull.or_else(|| threads.find(|it| it["id"] == id).cloned()).ok_or(not_found("node"))
            }
            ("Repository", "object") => {
                let oid = arguments["oid"].as_str().unwrap();
                let known = self.heads.values().any(|head| head == oid)
                    || self.state.jobs.iter().any(|job| job.commit == oid);
                Ok(if known { self.commit(oid) } else { Value::Null })
            }
            (of @ ("Repository" | "User"), "pullRequests") => {
                Ok(self.list(of == "User", arguments))
            }
            (_, "isRequired") if arguments["pullRequestNumber"].is_null() => {
                Err(FieldError::Error(
                    "UNPROCESSABLE",
                    "A pull request ID or pull request number is required.".into(),
                ))
            }
            _ => object.get(field).cloned().ok_or(FieldError::NoSuchField),
        }
    }

    fn list(&self, of_user: bool, arguments: &Value) -> Value {
        let branch = arguments["headRefName"].as_str();
        let here = self.state.pulls.iter().zip(1u64..).filter(|(pull, _)| {
            !(pull.closed && arguments["states"] == "OPEN" || of_user && pull.someone_elses)
                && (pull.merged.is_some() || arguments["states"] != "MERGED")
                && branch.is_none_or(|branch| branch == pull.branch)
                && arguments["baseRefName"].as_str().is_none_or(|base| base == pull.base)
        });
        let elsewhere = if of_user && branch.is_none() { self.state.elsewhere } else { 0 };
        let elsewhere = (1..=elsewhere).map(|number| {
            json!({
                "number": number, "url": "https://github.invalid/other", "headRefName": "other",
                "viewerDidAuthor": true, "repository": { "id": "R_2" },
            })
        });
        let mut all: Vec<_> = here.map(|(_, n)| json!({ "$pull": n })).chain(elsewhere).collect();
        if arguments["orderBy"]["direction"] == "DESC" {
            all.reverse();
        }
        all.into()
    }

    fn branch(&self, name: &str) -> Value {
        let Some(oid) = self.heads.get(name) else { return Value::Null };
        let merging = &self.state.merging;
        json!({
            "name": name, "target": { "oid": oid }, "rules": merging.rules,
            "refUpdateRule": { "requiresLinearHistory": merging.linear_history },
        })
    }

    fn pull(&self, number: u64) -> Value {
        let pull = &self.state.pulls[number as usize - 1];
        let of_fork = pull.fork.as_ref().map(|fork| self.state.git.heads(&fork.path));
        let branch = of_fork.as_ref().unwrap_or(&self.heads).get(&pull.branch);
        let last_head = pull.merged.as_ref().map(|[head, _]| head);
        let head = last_head.or(branch).cloned().unwrap_or(format!("{number:040x}"));
        let home = pull.fork.as_ref().map_or("author/project", |fork| &fork.repository);
        let reviews = if pull.approved { json!([{ "state": "APPROVED" }]) } else { json!([]) };
        let auto_merge =
            if pull.auto_merge { json!({ "enabledAt": self.state.started }) } else { Value::Null };
        let permission = if pull.fork_is_read_only { "READ" } else { "WRITE" };
        let merge_commit = pull.merged.as_ref().map(|[_, commit]| json!({ "oid": commit }));
        json!({
            "mergeCommit": merge_commit,
            "id": format!("PR_{number}"),
            "body": pull.talk.description,
            "reviewThreads": pull.talk.threads,
            "reviews": pull.talk.reviews,
            "comments": pull.talk.comments,
            "maintainerCanModify": pull.maintainer_can_modify,
            "__typename": "PullRequest",
            "$broken": pull.broken_field,
            "number": number,
            "repository": { "id": "R_1", "viewerPermission": "WRITE" },
            "title": pull.title,
            "url": format!("https://github.invalid/author/project/pull/{number}"),
            "state": if pull.closed { "CLOSED" } else { "OPEN" },
            "isDraft": pull.draft,
            "updatedAt": self.state.started,
            "viewerDidAuthor": !pull.someone_elses,
            "headRefName": pull.branch,
            "headRefOid": head,
            "headRef": branch.map(|_| json!({ "name": pull.branch })),
            "isCrossRepository": pull.fork.is_some(),
            "headRepository": { "nameWithOwner": home, "viewerPermission": permission },
            "baseRefName": pull.base,
            "baseRef": self.branch(&pull.base),
            "reviewDecision": null,
            "mergeStateStatus": pull.merge_state.unwrap_or("CLEAN"),
            "latestOpinionatedReviews": reviews,
            "autoMergeRequest": auto_merge,
            "isInMergeQueue": pull.in_merge_queue,
            "labels": pull.labels.iter().map(|name| json!({ "name": name })).collect::<Value>(),
            "commits": [{ "commit": self.commit(pull.last_listed_commit.as_ref().unwrap_or(&head)) }],
        })
    }

    fn commit(&self, oid: &str) -> Value {
        let jobs = self.state.jobs.iter().filter(|job| job.commit == oid);
        let contexts: Vec<_> = jobs.map(|job| self.context(job)).collect();
        let rollup =
            if contexts.is_empty() { Value::Null } else { json!({ "contexts": contexts }) };
        json!({ "__typename": "Commit", "oid": oid, "statusCheckRollup": rollup })
    }

    fn context(&self, job: &Job) -> Value {
        let required = self.state.required.contains(&job.check.name);
        let (conclusion, state) = match job.check.state {
            CheckState::Pending => (None, "PENDING"),
            CheckState::Passed => (Some("SUCCESS"), "SUCCESS"),
            CheckState::Failed => (Some("FAILURE"), "FAILURE"),
            CheckState::Skipped => (Some("SKIPPED"), "SUCCESS"),
            CheckState::Cancelled => (Some("CANCELLED"), "ERROR"),
            CheckState::NeedsPerson => (Some("ACTION_REQUIRED"), "PENDING"),
        };
        let Some(workflow) = &job.check.workflow else {
            return json!({
                "__typename": "StatusContext", "context": job.check.name, "state": state,
                "description": null, "targetUrl": null, "createdAt": self.state.started,
                "isRequired": required,
            });
        };
        let path = format!("/author/project/actions/workflows/{workflow}.yml");
        json!({
            "__typename": "CheckRun",
            "databaseId": job.id,
            "name": job.check.name,
            "status": if conclusion.is_some() { "COMPLETED" } else { "IN_PROGRESS" },
            "conclusion": conclusion,
            "title": null,
            "detailsUrl": format!("https://github.invalid/author/project/runs/{}", job.id),
            "isRequired": required,
            "checkSuite": {
                "app": { "slug": "github-actions" },
                "workflowRun": {
                    "databaseId": job.run,
                    "event": "pull_request",
                    "workflow": { "resourcePath": path },
                },
            },
        })
    }
}
