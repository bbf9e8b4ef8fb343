//! Notes, threads and drafts.

use serde_json::{Value, json};

use super::{
    MergeRequest, State,
    call::{Answer, Call, invalid, no_route, not_found, refusal},
    state::user,
};
use crate::web::Response;

impl MergeRequest {
    pub fn comment(&mut self, note: Value) {
        let id = format!("{:040x}", note["id"].as_u64().unwrap());
        self.discussions.push(json!({ "id": id, "individual_note": true, "notes": [note] }));
    }

    pub fn start_thread(&mut self, note: Value, position: Option<Value>) {
        self.comment(note);
        let thread = self.discussions.last_mut().unwrap();
        into_thread(thread);
        if let Some(position) = position {
            thread["notes"][0]["type"] = "DiffNote".into();
            thread["notes"][0]["position"] = position;
        }
    }

    /// Adds `note` to the discussion at this index, and gives it as it is kept.
    pub fn reply(&mut self, index: usize, mut note: Value) -> Value {
        let thread = &mut self.discussions[index];
        if thread["individual_note"] == true {
            into_thread(thread);
        }
        for field in ["type", "position", "resolvable", "resolved"] {
            note[field] = thread["notes"][0][field].clone();
        }
        notes_of(thread).push(note.clone());
        note
    }
}

fn into_thread(discussion: &mut Value) {
    discussion["individual_note"] = false.into();
    let first = &mut discussion["notes"][0];
    first["type"] = "DiscussionNote".into();
    first["resolvable"] = true.into();
    first["resolved"] = false.into();
}

fn notes_of(discussion: &mut Value) -> &mut Vec<Value> {
    discussion["notes"].as_array_mut().unwrap()
}

fn has_id(value: &Value, id: &str) -> bool {
    value["id"] == id || value["id"].as_u64().is_some_and(|number| id.parse() == Ok(number))
}

impl State {
    pub fn note(&mut self, by: &str, body: &str) -> Value {
        json!({
            "id": self.next_id(), "type": null, "body": body.trim_end(), "author": user(by),
            "system": false, "resolvable": false, "internal": false,
        })
    }

    fn users_note(&mut self, body: &str) -> Value {
        self.record_quick_actions(body);
        self.note("author", body)
    }

    pub(super) fn notes(&mut self, call: &Call, n: usize, path: &[&str]) -> Answer {
        let thread = |state: &Self, id: &str| {
            let mut all = state.merge_requests[n].discussions.iter();
            all.position(|it| has_id(it, id)).ok_or_else(|| not_found("Discussion"))
        };
        let body = || call.takes("body", "").map(|()| call.text("body").unwrap());
        match (call.method.as_str(), path) {
            ("GET", ["discussions"]) => {
                call.takes("", "")?;
                Ok(call.page(self.merge_requests[n].discussions.iter().cloned()))
            }
            ("POST", ["notes"]) => {
                let note = self.users_note(&body()?);
                self.merge_requests[n].comment(note.clone());
                Ok(Response::new(201, note))
            }
            ("PUT", ["notes", id]) => {
                let body = body()?;
                self.record_quick_actions(&body);
                let mut all = self.merge_requests[n].discussions.iter_mut().flat_map(notes_of);
                let note = all.find(|it| has_id(it, id)).ok_or_else(|| not_found("Note"))?;
                if note["author"] != user("author") {
                    return Err(refusal(403, "403 Forbidden"));
                }
                note["body"] = body.trim_end().into();
                Ok(Response::new(200, note))
            }
            ("POST", ["discussions", id, "notes"]) => {
                let index = thread(self, id)?;
                let note = self.users_note(&body()?);
                Ok(Response::new(201, self.merge_requests[n].reply(index, note)))
            }
            ("PUT", ["discussions", id]) => {
                call.takes("resolved", "")?;
                let index = thread(self, id)?;
                let thread = &mut self.merge_requests[n].discussions[index];
                if thread["individual_note"] == true {
                    return Err(refusal(403, "403 Forbidden"));
                }
                for note in notes_of(thread) {
                    note["resolved"] = call.value("resolved").clone();
                }
                Ok(Response::new(200, thread))
            }
            ("GET", ["draft_notes"]) => {
                Ok(Response::new(200, json!(self.merge_requests[n].drafts)))
            }
            ("POST", ["draft_notes"]) => self.draft(call, n),
            ("DELETE", ["draft_notes", id]) => {
                let drafts = &mut self.merge_requests[n].drafts;
                let index = drafts.iter().position(|it| has_id(it, id));
                drafts.remove(index.ok_or_else(|| not_found("Draft Note"))?);
                Ok(Response::new(204, ""))
            }
            ("POST", ["draft_notes", "bulk_publish"]) => {
                call.takes("", "")?;
                let drafts = std::mem::take(&mut self.merge_requests[n].drafts);
                self.reviews += usize::from(!drafts.is_empty());
                for draft in drafts {
                    let position =
                        Some(draft["position"].clone()).filter(|it| it["new_path"].is_string());
                    // A note that fails its validation is dropped, and nobody is told.
                    if position.is_none() || draft["line_code"].is_string() {
                        let note = self.users_note(draft["note"].as_str().unwrap());
                        self.merge_requests[n].start_thread(note, position);
                    }
                }
                Ok(Response::new(204, ""))
            }
            _ => Err(no_route()),
        }
    }

    fn draft(&mut self, call: &Call, n: usize) -> Answer {
        call.takes("note", "position")?;
        let mut position = call.value("position").clone();
        let mut line_code = None;
        if position.is_null() {
            position = json!({ "position_type": "text", "new_path": null, "new_line": null });
        } else {
            let required = ["base_sha", "start_sha", "head_sha", "position_type"];
            if let Some(name) = required.into_iter().find(|&name| !position[name].is_string()) {
                return Err(invalid(&format!("position[{name}] is missing")));
            }
            line_code = self.line_code(n, &position);
        }
        let draft = json!({
            "id": self.next_id(), "author_id": 1, "note": call.value("note"), "position": position,
            "line_code": line_code, "discussion_id": null, "resolve_discussion": false,
        });
        self.merge_requests[n].drafts.push(draft.clone());
        Ok(Response::new(201, draft))
    }

    /// An added line is named on the new side alone, a removed one on the old, any other on both.
    fn line_code(&self, n: usize, at: &Value) -> Option<String> {
        let nth =
            self.merge_requests[n].versions.iter().position(|head| at["head_sha"] == *head)?;
        let version = self.version(n, nth);
        let file = self.diffs(&version, "-U99999").into_iter().find(|file| {
            (&file["old_path"], &file["new_path"]) == (&at["old_path"], &at["new_path"])
        })?;
        if at["base_sha"] != version["base_commit_sha"] || at["new_path"] == json!(self.unplaceable)
        {
            return None;
        }
        let mut old = 0;
        let mut new = 0;
        for line in file["diff"].as_str()?.lines().skip(1).filter(|line| !line.starts_with('\\')) {
            let in_old = !line.starts_with('+');
            let in_new = !line.starts_with('-');
            old += u64::from(in_old);
            new += u64::from(in_new);
            let old_line = if in_old { Some(old) } else { None };
            let new_line = if in_new { Some(new) } else { None };
            if old_line == at["old_line"].as_u64() && new_line == at["new_line"].as_u64() {
                return Some(format!("{:040x}_{old}_{new}", 0));
            }
        }
        None
    }
}
