//! The stand-in's state, as the objects of GitHub's schema.

use std::{borrow::Cow, cell::Cell, collections::BTreeMap, time::Duration};

use serde_json::{Value, json};

use super::{
    checks::FORBIDDEN,
    posts::actor,
    state::{PullRequest, State},
};

pub enum FieldError {
    NoSuchField,
    /// The field is null, with an error of this type and message.
    Error(&'static str, String),
}

pub struct Graph<'a> {
    state: &'a State,
    heads: BTreeMap<String, String>,
    pulls_read: Cell<usize>,
}

impl<'a> Graph<'a> {
    pub fn of(state: &'a State) -> Self {
        Self { state, heads: state.git.heads(&state.origin), pulls_read: Cell::new(0) }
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
        let conditions = &self.state.conditions;
        if conditions.forbidden_fields.contains(&field) {
            return Err(FieldError::Error("FORBIDDEN", FORBIDDEN.into()));
        }
        match (object["__typename"].as_str().unwrap_or_default(), field) {
            ("Query", "viewer") => Ok(json!({ "__typename": "User", "login": "author" })),
            ("Query", "repository")
                if arguments["owner"] == "fork" || arguments["name"] == "copy" =>
            {
                let parent =
                    conditions.has_fork.then(|| json!({ "nameWithOwner": "author/project" }));
                Ok(json!({ "id": "R_3", "parent": parent, "pullRequests": [] }))
            }
            ("Query", "nodes") => {
                let ids = arguments["ids"].as_array().unwrap().iter();
                let job =
                    |id| self.state.jobs.iter().find(|job| id == &json!(format!("CR_{}", job.id)));
                Ok(ids
                    .map(|id| job(id).map_or(Value::Null, |job| self.state.context(job)))
                    .collect())
            }
            ("Repository", "collaborators") => {
                let writes = arguments["login"] == "reviewer";
                Ok(if writes { json!([{ "permission": "WRITE" }]) } else { json!([]) })
            }
            ("Query", "repository") => {
                let ours = arguments["owner"] == "author" && arguments["name"] == "project";
                let allows = |method| !self.state.merging.forbidden_methods.contains(&method);
                let found = json!({
                    "__typename": "Repository", "id": "R_1", "parent": null, "labels": self.state.labels,
                    "defaultBranchRef": self.branch("main"),
                    "viewerPermission": if conditions.is_admin { "ADMIN" } else { "WRITE" },
                    "mergeCommitAllowed": allows("MERGE"), "squashMergeAllowed": allows("SQUASH"),
                    "rebaseMergeAllowed": allows("REBASE"),
                });
                if ours { Ok(found) } else { Err(not_found("Repository")) }
            }
            ("Repository", "pullRequest") => {
                self.pulls_read.set(self.pulls_read.get() + 1);
                if conditions.pulls_within_limits.is_some_and(|most| self.pulls_read.get() > most) {
                    let message = "Resource limits for this query exceeded.".into();
                    return Err(FieldError::Error("RESOURCE_LIMITS_EXCEEDED", message));
                }
                let exists = |n: &u64| (1..=self.state.pulls.len() as u64).contains(n);
                let number = arguments["number"].as_u64().filter(exists);
                number.map(|number| self.pull(number)).ok_or(not_found("PullRequest"))
            }
            ("Repository", "mergeQueue") => {
                let queue = |method| json!({ "configuration": { "mergeMethod": method } });
                Ok(self.state.merging.queue_method.map_or(Value::Null, queue))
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
                Ok(if known { self.state.commit(oid) } else { Value::Null })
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
                "baseRefName": "main", "author": actor("author"),
                "viewerDidAuthor": true, "repository": { "id": "R_2" },
                "updatedAt": self.state.started, "headRefOid": "", "isInMergeQueue": false,
                "autoMergeRequest": null, "commits": [], "baseRef": null, "reviewThreads": [],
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
        let protection = json!({
            "requiresLinearHistory": merging.linear_history,
            "requiresSignatures": merging.requires_signatures,
            "requiresCommitSignatures": merging.requires_signatures,
            "requiredApprovingReviewCount": merging.required_reviews,
            "requiredStatusCheckContexts": if name == "main" { Some(&self.state.required) } else { None },
        });
        let mut branch = json!({
            "name": name, "target": self.state.commit(oid), "rules": merging.rules,
            "refUpdateRule": null, "branchProtectionRule": null,
        });
        let is_admin = self.state.conditions.is_admin;
        branch[if is_admin { "branchProtectionRule" } else { "refUpdateRule" }] = protection;
        branch
    }

    /// A second later for each comment, review and label.
    fn updated_at(&self, pull: &PullRequest) -> String {
        let in_threads = pull.talk.threads.iter().filter_map(|it| it["comments"].as_array());
        let edits = in_threads.map(Vec::len).sum::<usize>()
            + pull.talk.reviews.len()
            + pull.talk.comments.len()
            + pull.labels.len();
        let opened = humantime::parse_rfc3339(&self.state.started).unwrap();
        humantime::format_rfc3339_seconds(opened + Duration::from_secs(edits as u64)).to_string()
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
        let login = if pull.someone_elses { pull.login.unwrap_or("colleague") } else { "author" };
        json!({
            "author": actor(login),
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
            "updatedAt": self.updated_at(pull),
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
            "commits": [{ "commit": self.state.commit(pull.last_listed_commit.as_ref().unwrap_or(&head)) }],
        })
    }
}
