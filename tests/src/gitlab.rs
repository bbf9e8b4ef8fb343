//! A stand-in for GitLab on loopback, over a real bare repository whose heads it reads live.
//!
//! It follows GitLab's API documentation and `lib/api`. It is stricter in one way: a parameter that
//! an endpoint does not have is refused, where GitLab would ignore it.

mod call;
mod ci;
mod issues;
mod merge_requests;
mod notes;
mod state;

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::json;

pub use self::{
    ci::{Job, Pipeline},
    state::{Edition, Fork, MergeRequest, State},
};
use crate::{
    forge::{Ci, Fixture, REPO, Remark, User, bare, init},
    scratch::Scratch,
    web::Server,
};

pub const TOKEN: &str = "dummy-gitlab-token";
/// The ids of the project and of its one fork.
pub const PROJECT: u64 = 7;
pub const FORK: u64 = 8;

pub struct Gitlab<'a> {
    scratch: &'a Scratch,
    state: Arc<Mutex<State>>,
    server: Server,
}

impl<'a> Gitlab<'a> {
    pub fn start(scratch: &'a Scratch) -> Self {
        let origin = bare::init(scratch, "gitlab/author/project.git");
        let state = Arc::new(Mutex::new(State::new(scratch, &origin)));
        let shared = state.clone();
        let server = Server::start(move |request| shared.lock().unwrap().answer(request));
        let gitlab = Self { scratch, state, server };
        init(scratch, Some(&origin));
        gitlab.publish("main");
        gitlab
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Drop the guard before the product is called, or the server cannot answer.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Changes the merge request from `branch`.
    pub fn edit(&self, branch: &str, change: impl FnOnce(&mut MergeRequest)) {
        change(self.state().request(branch));
    }

    /// Pushes the clone's `branch` to `stranger/project` alone, and opens the stranger's merge
    /// request from there. The clone gets no remote for the fork.
    pub fn open_from_fork(&self, branch: &str) -> u64 {
        let fork =
            Fork { path: bare::init(self.scratch, "gitlab/stranger/project.git"), deleted: false };
        let source = format!("refs/heads/{branch}");
        self.scratch.git(REPO, &["push", "--quiet", "--no-verify", &fork.path, &source]);
        let request = MergeRequest::new(branch, "main");
        let number =
            self.state().open(MergeRequest { author: "stranger".into(), in_fork: true, ..request });
        let mirrored = format!("{source}:refs/merge-requests/{number}/head");
        self.scratch.git(REPO, &["push", "--quiet", "--no-verify", "origin", &mirrored]);
        self.state().fork = Some(fork);
        number
    }
}

impl Fixture for Gitlab<'_> {
    fn scratch(&self) -> &Scratch {
        self.scratch
    }

    fn env(&self) -> Vec<(String, String)> {
        let api = self.api_url().unwrap();
        vec![("GITLAB_TOKEN".into(), TOKEN.into()), ("RITUALS_FORGE_API_URL".into(), api)]
    }

    fn api_url(&self) -> Option<String> {
        Some(format!("{}{}/api/v4", self.url(), self.state().folder))
    }

    fn open_onto(&self, branch: &str, base: &str) -> u64 {
        self.publish(branch);
        self.state().open(MergeRequest::new(branch, base))
    }

    fn review(&self, branch: &str, by: User, summary: &str, remarks: &[Remark]) {
        let mut state = self.state();
        if !summary.is_empty() {
            let note = state.note(by.name(), summary);
            state.request(branch).start_thread(note, None);
        }
        for &(path, line, text) in remarks {
            let note = state.note(by.name(), text);
            let request = state.request(branch);
            let position = json!({
                "position_type": "text", "old_path": path, "new_path": path, "old_line": null,
                "new_line": line,
            });
            match request.discussions.iter().position(|it| it["notes"][0]["position"] == position) {
                Some(thread) => drop(request.reply(thread, note)),
                None => request.start_thread(note, Some(position)),
            }
        }
    }

    fn say(&self, branch: &str, by: User, text: &str) {
        let mut state = self.state();
        let note = state.note(by.name(), text);
        state.request(branch).comment(note);
    }

    fn file(&self, by: User, title: &str, body: &str) -> u64 {
        self.state().file(by.name(), title, body)["iid"].as_u64().unwrap()
    }

    fn close_issue(&self, number: u64) {
        self.state().issues[number as usize - 1]["state"] = "closed".into();
    }

    fn close(&self, branch: &str) {
        self.edit(branch, |request| request.closed = true);
    }

    fn label(&self, branch: &str, label: &str) {
        self.state().define(label);
        self.edit(branch, |request| request.labels.push(label.to_owned()));
    }

    fn set_check(&self, commit: &str, check: &Ci) {
        self.state().report(commit, check);
    }

    /// A draft for the finding and one for the summary; then the summary is resolved.
    fn writes_around_a_review(&self) -> (usize, usize) {
        (2, 1)
    }
}
