//! Merge requests, their approvals, trains and diffs.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    Edition, FORK, MergeRequest, PROJECT, State,
    call::{Answer, Call, no_route, refusal},
    state::{index, user},
};
use crate::web::Response;

impl State {
    pub(super) fn route_merge_requests(&mut self, call: &Call, path: &[&str]) -> Answer {
        match (call.method.as_str(), path) {
            _ if self.merge_requests_are_off => Err(refusal(403, "403 Forbidden")),
            ("GET", ["merge_trains"]) => {
                call.takes("", "scope sort")?;
                call.one_of("scope", "active complete")?;
                match self.edition {
                    Edition::Premium => {}
                    Edition::Free => return Err(refusal(403, "403 Forbidden")),
                    Edition::Community => return Err(no_route()),
                }
                let cars = self.merge_requests.iter().zip(1..).filter(|(it, _)| it.on_train);
                Ok(call.page(cars.map(|(_, iid)| json!({ "merge_request": { "iid": iid } }))))
            }
            ("GET", ["approvals" | "push_rule"])
                if self.user_is_developer && self.edition != Edition::Community =>
            {
                Err(refusal(403, "403 Forbidden"))
            }
            // Both are settings of Premium. See "Merge request approvals API" and "Project push rules API".
            ("GET", ["approvals"]) if self.edition == Edition::Premium => {
                Ok(Response::new(200, json!({ "reset_approvals_on_push": true })))
            }
            ("GET", ["push_rule"]) if self.edition == Edition::Premium => {
                Ok(Response::new(200, &self.push_rule))
            }
            ("GET", ["merge_requests"]) => {
                call.takes("", "state author_id source_branch target_branch order_by")?;
                let state = call.one_of("state", "opened closed locked merged all")?;
                let heads = self.heads(PROJECT);
                let all = (0..self.merge_requests.len()).rev().map(|n| self.listed(n, &heads));
                Ok(call.page(all.filter(|it| {
                    (state.as_deref() == Some("all") || call.allows("state", &it["state"]))
                        && call.allows("author_id", &it["author"]["id"])
                        && call.allows("source_branch", &it["source_branch"])
                        && call.allows("target_branch", &it["target_branch"])
                })))
            }
            ("POST", ["merge_requests"]) => self.create_request(call),
            (_, ["merge_requests", iid, rest @ ..]) => {
                let found = index(iid, self.merge_requests.len());
                self.in_request(call, found.ok_or_else(|| refusal(404, "404 Not found"))?, rest)
            }
            _ => Err(no_route()),
        }
    }

    fn create_request(&mut self, call: &Call) -> Answer {
        call.takes("source_branch target_branch title", "description target_project_id")?;
        let [branch, base, title] =
            ["source_branch", "target_branch", "title"].map(|name| call.text(name).unwrap());
        if !self.heads(PROJECT).contains_key(&branch) {
            return Err(refusal(400, json!({ "source_branch": ["does not exist"] })));
        }
        if self.merge_requests.iter().any(|it| !it.closed && it.branch == branch && it.base == base)
        {
            let why = "Another open merge request already exists for this source branch";
            return Err(refusal(409, json!([why])));
        }
        let description = call.text("description");
        self.record_quick_actions(description.as_deref().unwrap_or_default());
        self.open(MergeRequest { title, description, ..MergeRequest::new(&branch, &base) });
        Ok(Response::new(201, self.whole(self.merge_requests.len() - 1)))
    }

    fn in_request(&mut self, call: &Call, n: usize, path: &[&str]) -> Answer {
        let body = match (call.method.as_str(), path) {
            ("GET", []) => self.whole(n),
            ("PUT", []) => {
                let labels = self.merge_requests[n].labels.clone();
                self.merge_requests[n].labels = self.relabel(call, labels)?;
                self.whole(n)
            }
            ("GET", ["approvals"]) => {
                let approved = self.merge_requests[n].approved;
                let by = if approved { json!([{ "user": user("reviewer") }]) } else { json!([]) };
                // On Premium it says that no rule is unmet.
                json!({ "approved": approved || self.edition == Edition::Premium, "approved_by": by })
            }
            ("GET", ["versions"]) => {
                self.whole(n);
                let count = self.merge_requests[n].versions.len();
                return Ok(call.page((0..count).rev().map(|nth| self.version(n, nth))));
            }
            ("GET", ["versions", id]) => {
                let nth = index(id, self.merge_requests[n].versions.len()).ok_or_else(no_route)?;
                let mut version = self.version(n, nth);
                version["diffs"] = self.diffs(&version, "-U3").into();
                version
            }
            _ => return self.notes(call, n, path),
        };
        Ok(Response::new(200, body))
    }

    fn listed(&self, n: usize, heads: &BTreeMap<String, String>) -> Value {
        let it = &self.merge_requests[n];
        let (source, head) = match &self.fork {
            Some(fork) if it.in_fork => {
                let source = if fork.deleted { None } else { Some(FORK) };
                (source, self.heads(FORK).remove(&it.branch))
            }
            _ => (Some(PROJECT), heads.get(&it.branch).cloned()),
        };
        let mut listed = json!({
            "id": 9000 + n, "iid": n + 1, "project_id": PROJECT, "title": it.title,
            "description": it.description, "state": if it.closed { "closed" } else { "opened" },
            "updated_at": self.started, "source_branch": it.branch, "target_branch": it.base,
            "author": user(&it.author), "source_project_id": source, "target_project_id": PROJECT,
            "labels": it.labels, "draft": it.title.starts_with("Draft:"),
            "detailed_merge_status": it.merge_status.unwrap_or("mergeable"),
            "has_conflicts": it.merge_status == Some("conflict"),
            "merge_when_pipeline_succeeds": it.auto_merge || it.on_train,
            "sha": it.lags_at.clone().or(head).or(it.versions.last().cloned()),
            "web_url": self.web_url(&format!("/-/merge_requests/{}", n + 1)),
        });
        if it.in_fork {
            listed["allow_collaboration"] = it.allow_collaboration.into();
        }
        listed
    }

    fn whole(&mut self, n: usize) -> Value {
        let mut whole = self.listed(n, &self.heads(PROJECT));
        whole["head_pipeline"] = self.head_pipeline(n).into();
        let versions = &mut self.merge_requests[n].versions;
        if let Some(head) = whole["sha"].as_str().filter(|head| !versions.iter().any(|v| v == head))
        {
            versions.push(head.to_owned());
        }
        whole
    }

    pub(super) fn version(&self, n: usize, nth: usize) -> Value {
        let request = &self.merge_requests[n];
        let head = &request.versions[nth];
        let start = &self.heads(PROJECT)[&request.base];
        let base = self.git(PROJECT, &["merge-base", start, head]);
        json!({
            "id": nth + 1, "head_commit_sha": head, "base_commit_sha": base.trim(),
            "start_commit_sha": start, "state": "collected", "created_at": time_of_version(nth),
        })
    }

    /// Each file's hunks, with no header.
    pub(super) fn diffs(&self, version: &Value, context: &str) -> Vec<Value> {
        let [base, head] =
            ["base", "head"].map(|end| version[format!("{end}_commit_sha")].as_str().unwrap());
        let listed = self.git(PROJECT, &["diff", "--name-status", "-z", "-M", base, head]);
        let mut words = listed.split_terminator('\0');
        let mut diffs = Vec::new();
        while let (Some(status), Some(old)) = (words.next(), words.next()) {
            let new = if status.starts_with('R') { words.next().unwrap() } else { old };
            let diff = self.git(PROJECT, &["diff", "-M", context, base, head, "--", old, new]);
            let hunks = diff.find("\n@@ ").map_or("", |at| &diff[at + 1..]);
            diffs.push(json!({ "old_path": old, "new_path": new, "diff": hunks }));
        }
        diffs
    }
}

/// Versions are a minute apart.
pub(super) fn time_of_version(nth: usize) -> String {
    format!("2030-01-01T00:{nth:02}:00.000Z")
}
