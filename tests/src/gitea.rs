//! A private repository on a real Gitea, and a clone that reaches it over HTTP.

mod runner;
mod server;

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant},
};

use pacts::forge::CheckState;
use serde_json::{Value, json};

use self::{runner::Runner, server::Server};
pub use crate::forge::User;
use crate::{
    forge::{Ci, Fixture, REPO, Remark, init},
    programs::AMPLE,
    scratch::Scratch,
};

/// Started by hand, so that only the checks that a test sets appear.
const WORKFLOW: &str = "on: workflow_dispatch
jobs:
  job:
    runs-on: host
    steps:
      - run: exit 0
";

pub struct Gitea<'a> {
    scratch: &'a Scratch,
    server: Arc<Server>,
    name: String,
    numbers: Mutex<BTreeMap<String, u64>>,
    required: Mutex<Vec<String>>,
    runner: OnceLock<Runner>,
}

impl<'a> Gitea<'a> {
    pub fn start(scratch: &'a Scratch) -> Self {
        static PROJECTS: AtomicU32 = AtomicU32::new(1);
        let server = Server::shared();
        let name = format!("project-{}", PROJECTS.fetch_add(1, Ordering::Relaxed));
        let (numbers, required, runner) = Default::default();
        let gitea = Self { scratch, server, name, numbers, required, runner };

        let project = json!({ "name": gitea.name, "private": true });
        assert_eq!(gitea.server.call(User::Author, "POST", "/user/repos", &project).status, 201);
        gitea.api(User::Author, "PUT", "/collaborators/reviewer", json!({ "permission": "write" }));
        gitea.api(User::Author, "PUT", "/collaborators/stranger", json!({ "permission": "read" }));
        let key = format!("http.{}/.extraHeader", gitea.url());
        let login = format!("Authorization: token {}", gitea.server.token(User::Author));
        scratch.git("", &["config", "--global", &key, &login]);
        scratch.write(format!("{REPO}/.gitea/workflows/manual.yml"), WORKFLOW);
        init(scratch, Some(&format!("{}/author/{}.git", gitea.url(), gitea.name)));
        gitea.publish("main");
        // A push is processed in the background, and until then the repository counts as empty.
        eventually("the first push", || {
            Some(gitea.get("")).filter(|found| found["empty"] == false)
        });
        gitea
    }

    pub fn token(&self, user: User) -> &str {
        self.server.token(user)
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.server.port)
    }

    /// Calls a path under the repository's API, which must succeed.
    #[track_caller]
    pub fn api(&self, user: User, method: &str, path: &str, body: Value) -> Value {
        let path = format!("/repos/author/{}{path}", self.name);
        let response = self.server.call(user, method, &path, &body);
        assert!(response.status < 300, "{method} {path}: {} {}", response.status, response.body);
        response.json()
    }

    pub fn get(&self, path: &str) -> Value {
        self.api(User::Author, "GET", path, Value::Null)
    }

    /// The HTML that a comment with this text is shown as.
    pub fn render(&self, text: &str) -> String {
        let path = format!("/repos/author/{}/markdown", self.name);
        let comment = json!({ "Mode": "comment", "Text": text });
        let response = self.server.call(User::Author, "POST", &path, &comment);
        assert_eq!(response.status, 200, "{}", response.body);
        response.body
    }

    /// Ends the next queued Actions job as `SUCCESS`, `FAILURE`, `CANCELLED` or `SKIPPED`.
    pub fn finish_job(&self, result: &str, log: &str) {
        let register = || {
            let path = "/actions/runners/registration-token";
            let token = &self.api(User::Author, "POST", path, Value::Null)["token"];
            Runner::register(self.server.port, token)
        };
        self.runner.get_or_init(register).finish_next(result, log);
    }

    /// Makes `main` require the checks that `glob` matches.
    pub fn require(&self, glob: &str) {
        let mut required = self.required.lock().unwrap();
        required.push(glob.to_owned());
        let rule = json!({
            "rule_name": "main", "enable_push": true,
            "enable_status_check": true, "status_check_contexts": *required,
        });
        match required.len() {
            1 => self.api(User::Author, "POST", "/branch_protections", rule),
            _ => self.api(User::Author, "PATCH", "/branch_protections/main", rule),
        };
    }

    /// `style` is what Gitea's merge call takes, such as `rebase-merge`.
    pub fn allow_only(&self, style: &str) {
        let settings = json!({
            "has_pull_requests": true,
            "default_merge_style": style,
            "allow_merge_commits": style == "merge",
            "allow_squash_merge": style == "squash",
            "allow_rebase": style == "rebase",
            "allow_rebase_explicit": style == "rebase-merge",
            "allow_fast_forward_only_merge": style == "fast-forward-only",
        });
        self.api(User::Author, "PATCH", "", settings);
    }

    /// Has Gitea merge the pull request, and brings the clone's `main` up to date.
    #[track_caller]
    pub fn merge(&self, branch: &str, style: &str) {
        let path = format!("/repos/author/{}/pulls/{}/merge", self.name, self.number(branch));
        let order = json!({ "Do": style, "head_commit_id": self.published_head(branch) });
        // Gitea answers 405 while it is still checking the pull request.
        let answer = eventually(&format!("Gitea to find {branch} mergeable"), || {
            let answer = self.server.call(User::Author, "POST", &path, &order);
            if answer.status == 405 { None } else { Some(answer) }
        });
        assert_eq!(answer.status, 200, "{branch}: {}", answer.body);
        self.scratch.git(REPO, &["pull", "--quiet", "--ff-only", "origin", "main"]);
    }

    /// Lets the author `read` or `write` one of the reviewer's repositories.
    pub fn share(&self, repository: &str, permission: &str) {
        let path = format!("/repos/{repository}/collaborators/author");
        let access = json!({ "permission": permission });
        assert_eq!(self.server.call(User::Reviewer, "PUT", &path, &access).status, 204);
    }

    fn number(&self, branch: &str) -> u64 {
        let known = self.numbers.lock().unwrap().get(branch).copied();
        known.unwrap_or_else(|| {
            let pulls = self.get("/pulls?limit=50");
            let mut pulls = pulls.as_array().unwrap().iter();
            pulls.find(|pull| pull["head"]["label"] == branch).unwrap()["number"].as_u64().unwrap()
        })
    }

    /// Has a real job on `commit` print `log`, and gives the job's page.
    fn run_job(&self, commit: &str, log: &str) -> String {
        self.api(User::Author, "POST", "/tags", json!({ "tag_name": "job", "target": commit }));
        let dispatch = "/actions/workflows/manual.yml/dispatches";
        self.api(User::Author, "POST", dispatch, json!({ "ref": "refs/tags/job" }));
        self.finish_job("FAILURE", log);
        self.api(User::Author, "DELETE", "/tags/job", Value::Null);
        let jobs = self.get("/actions/jobs?limit=50");
        let newest = jobs["jobs"].as_array().unwrap().iter().max_by_key(|job| job["id"].as_u64());
        newest.unwrap()["html_url"].as_str().unwrap().to_owned()
    }
}

impl Fixture for Gitea<'_> {
    fn scratch(&self) -> &Scratch {
        self.scratch
    }

    fn env(&self) -> Vec<(String, String)> {
        vec![("GITEA_TOKEN".into(), self.server.product_token.clone())]
    }

    fn api_url(&self) -> Option<String> {
        Some(format!("{}/api/v1", self.url()))
    }

    fn review(&self, branch: &str, by: User, summary: &str, remarks: &[Remark]) {
        let remarks = remarks.iter();
        let remarks = remarks
            .map(|(path, line, text)| json!({ "path": path, "new_position": line, "body": text }));
        let review =
            json!({ "event": "COMMENT", "body": summary, "comments": remarks.collect::<Value>() });
        self.api(by, "POST", &format!("/pulls/{}/reviews", self.number(branch)), review);
    }

    fn say(&self, branch: &str, by: User, text: &str) {
        let path = format!("/issues/{}/comments", self.number(branch));
        self.api(by, "POST", &path, json!({ "body": text }));
    }

    fn file(&self, by: User, title: &str, body: &str) -> u64 {
        let number =
            self.api(by, "POST", "/issues", json!({ "title": title, "body": body }))["number"]
                .take();
        if by != User::Author {
            let assigned = json!({ "assignees": ["author"] });
            self.api(User::Author, "PATCH", &format!("/issues/{number}"), assigned);
        }
        number.as_u64().unwrap()
    }

    fn close_issue(&self, number: u64) {
        self.api(User::Author, "PATCH", &format!("/issues/{number}"), json!({ "state": "closed" }));
    }

    fn open_onto(&self, branch: &str, base: &str) -> u64 {
        self.publish(branch);
        let pull = json!({ "base": base, "head": branch, "title": "Change" });
        let number = self.api(User::Author, "POST", "/pulls", pull)["number"].as_u64().unwrap();
        self.numbers.lock().unwrap().insert(branch.to_owned(), number);
        number
    }

    fn close(&self, branch: &str) {
        let path = format!("/pulls/{}", self.number(branch));
        self.api(User::Author, "PATCH", &path, json!({ "state": "closed" }));
    }

    fn label(&self, branch: &str, label: &str) {
        let made =
            self.api(User::Author, "POST", "/labels", json!({ "name": label, "color": "#0a0" }));
        let path = format!("/issues/{}/labels", self.number(branch));
        self.api(User::Author, "POST", &path, json!({ "labels": [made["id"]] }));
    }

    /// Posts the status that Actions would. A job with a log is run for real, and linked.
    fn set_check(&self, commit: &str, check: &Ci) {
        let (state, description) = match check.state {
            CheckState::Pending | CheckState::NeedsPerson => ("pending", "Waiting to run"),
            CheckState::Passed => ("success", "Successful in 1s"),
            CheckState::Failed => ("failure", "Failing after 1s"),
            CheckState::Skipped => ("skipped", "Has been skipped"),
            CheckState::Cancelled => ("failure", "Has been cancelled"),
        };
        let (context, page) = match &check.workflow {
            Some(workflow) => {
                let no_log =
                    || format!("/author/{}/actions/runs/900{}/jobs/0", self.name, check.run);
                let page = check.log.as_ref().map_or_else(no_log, |log| self.run_job(commit, log));
                (format!("{workflow} / {} (pull_request)", check.name), page)
            }
            None => (check.name.clone(), String::new()),
        };
        if check.required {
            self.require(&context);
        }
        let status = json!({
            "context": context, "state": state, "description": description, "target_url": page,
        });
        self.api(User::Author, "POST", &format!("/statuses/{commit}"), status);
    }
}

/// Gitea does much of its work in queues.
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < AMPLE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
