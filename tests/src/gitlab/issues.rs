//! Labels, issues and the links between issues.

use serde_json::{Value, json};

use super::{
    Edition, PROJECT, State,
    call::{Answer, Call, invalid, no_route, not_found, refusal},
    state::{index, user},
};
use crate::web::Response;

impl State {
    /// Makes the label if the project has none with exactly this name, and gives its index.
    pub fn define(&mut self, name: &str) -> usize {
        self.labels.iter().position(|label| label["name"] == name).unwrap_or_else(|| {
            let id = self.next_id();
            self.labels.push(json!({
                "id": id, "name": name, "color": "#6699cc", "description": null,
                "is_project_label": true,
            }));
            self.labels.len() - 1
        })
    }

    pub(super) fn file(&mut self, by: &str, title: &str, body: &str) -> Value {
        let iid = self.issues.len() + 1;
        let issue = json!({
            "id": 5000 + iid, "iid": iid, "project_id": PROJECT, "title": title, "state": "opened",
            "description": if body.is_empty() { None } else { Some(body) }, "author": user(by), "labels": [],
            "assignee": if by == "author" { Value::Null } else { user("author") },
            "web_url": self.web_url(&format!("/-/issues/{iid}")),
        });
        self.issues.push(issue.clone());
        issue
    }

    /// An unknown name makes a new label.
    pub(super) fn relabel(&mut self, call: &Call, mut labels: Vec<String>) -> Answer<Vec<String>> {
        call.takes("", "add_labels remove_labels")?;
        let added = call.text("add_labels");
        let removed = call.text("remove_labels");
        if added.is_none() && removed.is_none() {
            return Err(invalid("at least one parameter must be provided"));
        }
        if self.may_not_label {
            return Ok(labels);
        }
        for name in added.iter().flat_map(|names| names.split(',')) {
            self.define(name);
            labels.push(name.to_owned());
        }
        labels.retain(|label| !removed.iter().any(|names| names.split(',').any(|it| it == label)));
        labels.sort();
        labels.dedup();
        Ok(labels)
    }

    fn update_label(&mut self, call: &Call, index: usize) -> Value {
        for field in ["color", "description"].into_iter().filter(|it| call.text(it).is_some()) {
            self.labels[index][field] = call.value(field).clone();
        }
        self.labels[index].clone()
    }

    fn issue(&self, iid: &str) -> Answer<usize> {
        index(iid, self.issues.len()).ok_or_else(|| refusal(404, "404 Not found"))
    }

    pub(super) fn route_labels_and_issues(&mut self, call: &Call, path: &[&str]) -> Answer {
        if call.text("color").is_some_and(|color| !color.starts_with('#')) {
            return Err(refusal(400, json!({ "color": ["must be a valid color code"] })));
        }
        match (call.method.as_str(), path) {
            ("GET", ["labels"]) => Ok(call.page(self.labels.iter().cloned())),
            ("POST", ["labels"]) => {
                call.takes("name color", "description")?;
                let name = call.text("name").unwrap();
                if self.labels.iter().any(|label| label["name"] == name) {
                    return Err(refusal(409, "Label already exists"));
                } else if name.contains(',') {
                    return Err(refusal(400, json!({ "title": ["is invalid"] })));
                }
                let index = self.define(&name);
                Ok(Response::new(201, self.update_label(call, index)))
            }
            ("PUT", ["labels", id]) => {
                call.takes("", "color description")?;
                let is_wanted = |it: &Value| {
                    it["is_project_label"] == true && it["id"].as_u64() == id.parse().ok()
                };
                let index =
                    self.labels.iter().position(is_wanted).ok_or_else(|| not_found("Label"))?;
                Ok(Response::new(200, self.update_label(call, index)))
            }
            ("GET", ["issues"]) => {
                call.takes("", "state author_id assignee_id")?;
                let state = call.one_of("state", "opened closed all")?;
                let found = self.issues.iter().rev().filter(|it| {
                    (state.as_deref() == Some("all") || call.allows("state", &it["state"]))
                        && call.allows("author_id", &it["author"]["id"])
                        && call.allows("assignee_id", &it["assignee"]["id"])
                });
                Ok(call.page(found.cloned()))
            }
            ("POST", ["issues"]) => {
                call.takes("title", "description")?;
                let body = call.text("description").unwrap_or_default();
                self.record_quick_actions(&body);
                Ok(Response::new(201, self.file("author", &call.text("title").unwrap(), &body)))
            }
            ("GET", ["issues", iid]) => Ok(Response::new(200, &self.issues[self.issue(iid)?])),
            ("PUT", ["issues", iid]) => {
                let n = self.issue(iid)?;
                let labels = serde_json::from_value(self.issues[n]["labels"].clone()).unwrap();
                self.issues[n]["labels"] = self.relabel(call, labels)?.into();
                Ok(Response::new(200, &self.issues[n]))
            }
            ("GET", ["issues", iid, "links"]) => {
                let me = self.issue(iid)? as u64 + 1;
                let linked = self.links.iter().filter_map(|(from, to, kind)| {
                    let (other, kind) = match kind.as_str() {
                        _ if me != *from && me != *to => return None,
                        kind if me == *from => (to, kind),
                        "blocks" => (from, "is_blocked_by"),
                        "is_blocked_by" => (from, "blocks"),
                        kind => (from, kind),
                    };
                    let mut issue = self.issues[*other as usize - 1].clone();
                    issue["link_type"] = kind.into();
                    Some(issue)
                });
                Ok(Response::new(200, linked.collect::<Value>()))
            }
            ("POST", ["issues", iid, "links"]) => self.link(call, iid),
            _ => Err(no_route()),
        }
    }

    fn link(&mut self, call: &Call, iid: &str) -> Answer {
        call.takes("target_project_id target_issue_iid", "link_type")?;
        let kinds = match self.edition {
            Edition::Community => "relates_to",
            Edition::Free | Edition::Premium => "relates_to blocks is_blocked_by",
        };
        let kind = call.one_of("link_type", kinds)?.unwrap_or_else(|| "relates_to".into());
        let project = self.project_id(&call.text("target_project_id").unwrap());
        project.filter(|&id| id == PROJECT).ok_or_else(|| not_found("Project"))?;
        let from = self.issue(iid)? as u64 + 1;
        let to = self.issue(&call.text("target_issue_iid").unwrap())? as u64 + 1;
        if self.edition == Edition::Free && kind != "relates_to" {
            return Err(refusal(403, "Blocked issues not available for current license"));
        }
        if self.links.iter().any(|link| [(from, to), (to, from)].contains(&(link.0, link.1))) {
            return Err(refusal(409, "Issue(s) already assigned"));
        }
        self.links.push((from, to, kind.clone()));
        Ok(Response::new(201, json!({ "link_type": kind })))
    }
}
