//! What the stand-in knows, what a test can switch, and the way in for every request.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::SystemTime,
};

use serde_json::{Value, json};

use super::{
    FORK, PROJECT, TOKEN,
    call::{Answer, Call, no_route, not_found, refusal},
    ci::Pipeline,
};
use crate::{
    forge::bare::Git,
    scratch::Scratch,
    web::{Request, Response},
};

/// Each with its role in the project. Its id is its place here, from 1.
const USERS: [(&str, Option<u32>); 5] = [
    ("author", Some(40)),
    ("reviewer", Some(30)),
    ("stranger", Some(20)),
    ("outsider", None),
    ("project_7_bot", Some(30)),
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Edition {
    #[default]
    Premium,
    /// The Enterprise Edition with no licence, as on gitlab.com.
    Free,
    Community,
}

#[derive(Clone, Debug, Default)]
pub struct MergeRequest {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub description: Option<String>,
    pub author: String,
    pub labels: Vec<String>,
    pub closed: bool,
    pub approved: bool,
    pub auto_merge: bool,
    pub on_train: bool,
    /// Its `detailed_merge_status`, if that is not `mergeable`.
    pub merge_status: Option<&'static str>,
    pub in_fork: bool,
    pub allow_collaboration: bool,
    /// It has not yet taken in the pushes after this commit.
    pub lags_at: Option<String>,
    /// The heads that it has been seen with, oldest first.
    pub versions: Vec<String>,
    pub discussions: Vec<Value>,
    /// The user's draft notes.
    pub drafts: Vec<Value>,
}

impl MergeRequest {
    pub fn new(branch: &str, base: &str) -> Self {
        let branch = branch.to_owned();
        let base = base.to_owned();
        Self { branch, base, title: "Change".into(), author: "author".into(), ..Self::default() }
    }
}

pub struct Fork {
    /// The path of its bare repository.
    pub path: String,
    pub deleted: bool,
}

#[derive(Default)]
pub struct State {
    git: Git,
    pub origin: String,
    pub started: String,
    /// The project's path, groups included.
    pub path: String,
    /// The folder that GitLab is served from, with a slash before it.
    pub folder: String,
    pub edition: Edition,
    pub push_rule: Value,
    /// `rebase_merge` or `ff`, if it is not `merge`.
    pub merge_method: Option<&'static str>,
    pub always_squashes: bool,
    /// See "Merge methods": with either, GitLab rebases a branch that is behind.
    pub has_trains: bool,
    pub rebases_automatically: bool,
    /// The settings for approvals and pushes need a maintainer. See `ee/lib/api/project_approvals.rb`.
    pub user_is_developer: bool,
    /// A change of labels is then ignored. See `app/services/issuable/callbacks/labels.rb`.
    pub may_not_label: bool,
    /// Every call for one is then refused. See `app/policies/project_policy.rb`.
    pub merge_requests_are_off: bool,
    pub fork: Option<Fork>,
    /// A merge request's number is its place here, from 1. So is an issue's.
    pub merge_requests: Vec<MergeRequest>,
    pub issues: Vec<Value>,
    /// From, to, and the type.
    pub links: Vec<(u64, u64, String)>,
    pub labels: Vec<Value>,
    pub pipelines: Vec<Pipeline>,
    /// With any, pipelines must succeed, and every other job is allowed to fail.
    pub required: BTreeSet<String>,
    /// No draft can be placed in this file.
    pub unplaceable: Option<String>,
    /// How many reviews were published.
    pub reviews: usize,
    pub quick_actions: Vec<String>,
    /// A request whose path holds the text gets this answer.
    pub faults: Vec<(String, Response)>,
    pub requests: Vec<Request>,
    last_id: u64,
}

pub fn user(name: &str) -> Value {
    let id = USERS.iter().position(|(each, _)| *each == name).unwrap() + 1;
    json!({ "id": id, "username": name, "name": name, "state": "active" })
}

/// Turns a number, counted from 1, into an index below `count`.
pub fn index(number: &str, count: usize) -> Option<usize> {
    number.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < count)
}

impl State {
    pub(super) fn new(scratch: &Scratch, origin: &str) -> Self {
        Self {
            git: Git::of(scratch),
            origin: origin.to_owned(),
            started: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            path: "author/project".into(),
            last_id: 1 << 33,
            ..Self::default()
        }
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn open(&mut self, request: MergeRequest) -> u64 {
        self.merge_requests.push(request);
        self.merge_requests.len() as u64
    }

    /// The newest merge request from `branch`.
    pub fn request(&mut self, branch: &str) -> &mut MergeRequest {
        self.merge_requests.iter_mut().rfind(|request| request.branch == branch).unwrap()
    }

    pub(super) fn web_url(&self, path: &str) -> String {
        format!("https://gitlab.invalid/{}{path}", self.path)
    }

    fn git_dir(&self, project: u64) -> &str {
        match &self.fork {
            Some(fork) if project == FORK => &fork.path,
            _ => &self.origin,
        }
    }

    pub(super) fn git(&self, project: u64, args: &[&str]) -> String {
        self.git.run(self.git_dir(project), args)
    }

    pub(super) fn heads(&self, project: u64) -> BTreeMap<String, String> {
        self.git.heads(self.git_dir(project))
    }

    pub(super) fn commit(&self, project: u64, id: &str) -> Answer<Value> {
        let line = self.git(project, &["log", "-1", "--format=%H %P", id, "--"]);
        let mut ids = line.split_whitespace();
        let id = ids.next().ok_or_else(|| not_found("Commit"))?;
        Ok(json!({ "id": id, "parent_ids": ids.collect::<Vec<_>>() }))
    }

    /// Records the quick actions in a text, as GitLab would run them.
    pub(super) fn record_quick_actions(&mut self, text: &str) {
        let text = text.replace('\r', "");
        let is_action = |line: &&str| {
            line.strip_prefix('/').is_some_and(|name| name.starts_with(char::is_alphabetic))
        };
        self.quick_actions.extend(text.lines().filter(is_action).map(str::to_owned));
    }

    pub(super) fn answer(&mut self, request: Request) -> Response {
        self.requests.push(request.clone());
        let answer = self.route(&request).unwrap_or_else(|refusal| refusal);
        answer.header("x-gitlab-meta", r#"{"correlation_id":"0","version":"1"}"#)
    }

    fn route(&mut self, request: &Request) -> Answer {
        let call = Call::parse(request, &format!("{}/api/v4/", self.folder))
            .ok_or_else(|| Response::new(404, "<!DOCTYPE html>"))?;
        if request.authorization != Some(format!("Bearer {TOKEN}")) {
            return Err(refusal(401, "401 Unauthorized"));
        }
        if let Some((_, fault)) = self.faults.iter().find(|(text, _)| request.path.contains(text)) {
            return Err(fault.clone());
        }
        let path: Vec<_> = call.path.iter().map(String::as_str).collect();
        match (call.method.as_str(), &path[..]) {
            ("GET", ["user"]) => Ok(Response::new(200, user("author"))),
            ("GET", ["users", id]) => {
                let (name, _) = USERS[index(id, USERS.len()).ok_or_else(|| not_found("User"))?];
                let mut account = user(name);
                account["bot"] = name.ends_with("_bot").into();
                Ok(Response::new(200, account))
            }
            (_, ["projects", project, rest @ ..]) => {
                let project = self.project_id(project).ok_or_else(|| not_found("Project"))?;
                self.in_project(&call, project, rest)
            }
            _ => Err(no_route()),
        }
    }

    pub(super) fn project_id(&self, name: &str) -> Option<u64> {
        if name == self.path || name == PROJECT.to_string() {
            return Some(PROJECT);
        }
        self.fork.as_ref().filter(|fork| !fork.deleted && name == FORK.to_string()).map(|_| FORK)
    }

    fn in_project(&mut self, call: &Call, project: u64, path: &[&str]) -> Answer {
        let ok = |body: Value| Ok(Response::new(200, body));
        match (call.method.as_str(), path) {
            ("GET", []) => ok(self.project(project)),
            ("GET", ["members", "all", id]) => {
                let (name, role) = USERS[index(id, USERS.len()).ok_or_else(no_route)?];
                let mut member = user(name);
                member["access_level"] = role.ok_or_else(|| refusal(404, "404 Not found"))?.into();
                ok(member)
            }
            ("GET", ["repository", "branches", name]) => {
                let head = self.heads(project).remove(*name).ok_or_else(|| not_found("Branch"))?;
                let invites = |it: &MergeRequest| it.branch == *name && it.allow_collaboration;
                let can_push = project == PROJECT || self.merge_requests.iter().any(invites);
                ok(json!({ "name": name, "commit": { "id": head }, "can_push": can_push }))
            }
            ("GET", ["repository", "commits", id]) => ok(self.commit(project, id)?),
            (_, ["pipelines" | "jobs" | "repository", ..]) => self.ci(call, project, path),
            _ if project != PROJECT => Err(no_route()),
            (_, ["merge_requests" | "merge_trains" | "approvals" | "push_rule", ..]) => {
                self.route_merge_requests(call, path)
            }
            _ => self.route_labels_and_issues(call, path),
        }
    }

    fn project(&self, id: u64) -> Value {
        let path = if id == PROJECT { self.path.as_str() } else { "stranger/project" };
        let mut project = json!({
            "id": id, "path_with_namespace": path, "default_branch": "main",
            "web_url": format!("https://gitlab.invalid/{path}"),
            "only_allow_merge_if_pipeline_succeeds": !self.required.is_empty(),
            "merge_method": self.merge_method.unwrap_or("merge"),
            "squash_option": if self.always_squashes { "always" } else { "default_off" },
            "merge_requests_access_level": if self.merge_requests_are_off { "disabled" } else { "enabled" },
            "automatic_rebase_enabled": self.rebases_automatically,
        });
        if self.edition == Edition::Premium {
            project["merge_trains_enabled"] = self.has_trains.into();
        }
        project
    }
}
