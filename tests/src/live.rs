//! A scratch repository on any GitHub or Gitea, reached with one account's token.

use std::{collections::BTreeMap, sync::Mutex};

use pacts::forge::CheckState;
use reqwest::Method;
use serde_json::{Value, json};
use url::Url;

use crate::{
    forge::{Ci, Fixture, REPO, Remark, User, contract},
    scratch::Scratch,
};

/// Only a repository whose description is this is ever emptied.
pub const DESCRIPTION: &str = "Scratch for cargo xtask live";

#[derive(Clone)]
pub struct Target {
    /// Its address for git, over HTTP or HTTPS.
    pub repository: Url,
    /// The root of the REST API.
    pub api: String,
    pub token: String,
}

impl Target {
    fn is_gitea(&self) -> bool {
        self.api.ends_with("/api/v1")
    }

    /// The contract's tests are async and its fixtures are not, so each call gets a thread.
    fn call(&self, method: Method, path: &str, body: Value) -> Value {
        let name = self.repository.path().trim_end_matches(".git");
        let url = format!("{}/repos{name}{path}", self.api);
        let exchange = async {
            let client = reqwest::Client::builder().user_agent("rituals-live").build().unwrap();
            let mut request = client.request(method, &url).bearer_auth(&self.token);
            if !body.is_null() {
                request = request.json(&body);
            }
            let response = request.send().await.unwrap();
            let (status, text) = (response.status(), response.text().await.unwrap());
            assert!(status.is_success(), "{url}: {status} {text}");
            serde_json::from_str(&text).unwrap_or_default()
        };
        let runtime =
            || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::scope(|scope| scope.spawn(|| runtime().block_on(exchange)).join().unwrap())
    }
}

struct Live<'a> {
    scratch: &'a Scratch,
    target: &'a Target,
    numbers: Mutex<BTreeMap<String, u64>>,
}

impl<'a> Live<'a> {
    /// Closes what is open, and replaces `main`. Other branches stay, because Gitea closes a deleted
    /// branch's pull requests a little later, and so would close the next test's.
    async fn start(scratch: &'a Scratch, target: &'a Target) -> Self {
        let mut remote = target.repository.clone();
        remote.set_username("rituals").unwrap();
        let helper = format!("!f() {{ echo password={}; }}; f", target.token);
        scratch.git("", &["config", "--global", "credential.helper", &helper]);
        crate::forge::init(scratch, Some(remote.as_str()));
        let live = Self { scratch, target, numbers: Mutex::default() };
        // The adapter sets TLS up, for these calls too.
        crate::forge::connect(&live).await.labels().await.unwrap();
        let description = &target.call(Method::GET, "", Value::Null)["description"];
        assert_eq!(description, DESCRIPTION, "a scratch repository must have this description");

        let open =
            target.call(Method::GET, "/issues?state=open&per_page=100&limit=50", Value::Null);
        for issue in open.as_array().unwrap() {
            live.close_issue(issue["number"].as_u64().unwrap());
        }
        // Checks stay with their commit, so each test has commits of its own.
        scratch.commit(REPO, &[("README.md", &scratch.path("").display().to_string())]);
        live.publish("main");
        live
    }

    fn post(&self, path: &str, body: Value) -> Value {
        self.target.call(Method::POST, path, body)
    }

    fn number(&self, branch: &str) -> u64 {
        self.numbers.lock().unwrap()[branch]
    }
}

/// There is one account, so it plays every user.
impl Fixture for Live<'_> {
    fn scratch(&self) -> &Scratch {
        self.scratch
    }

    fn env(&self) -> Vec<(String, String)> {
        let name = if self.target.is_gitea() { "GITEA_TOKEN" } else { "GH_TOKEN" };
        let api = ("RITUALS_FORGE_API_URL".into(), self.target.api.clone());
        vec![(name.into(), self.target.token.clone()), api]
    }

    fn api_url(&self) -> Option<String> {
        Some(self.target.api.clone())
    }

    fn publish(&self, branch: &str) {
        let refspec = format!("+refs/heads/{branch}:refs/heads/{branch}");
        self.scratch.git(REPO, &["push", "--quiet", "origin", &refspec]);
    }

    fn open_onto(&self, branch: &str, base: &str) -> u64 {
        self.publish(branch);
        let opened =
            self.post("/pulls", json!({ "title": "Change", "head": branch, "base": base }));
        let number = opened["number"].as_u64().unwrap();
        self.numbers.lock().unwrap().insert(branch.to_owned(), number);
        number
    }

    fn review(&self, branch: &str, _by: User, summary: &str, remarks: &[Remark]) {
        let line_field = if self.target.is_gitea() { "new_position" } else { "line" };
        let remark =
            |(path, line, text): &Remark| json!({ "path": path, line_field: line, "body": text });
        let comments: Value = remarks.iter().map(remark).collect();
        let review = json!({ "event": "COMMENT", "body": summary, "comments": comments });
        self.post(&format!("/pulls/{}/reviews", self.number(branch)), review);
    }

    fn say(&self, branch: &str, _by: User, text: &str) {
        self.post(&format!("/issues/{}/comments", self.number(branch)), json!({ "body": text }));
    }

    fn file(&self, _by: User, title: &str, body: &str) -> u64 {
        self.post("/issues", json!({ "title": title, "body": body }))["number"].as_u64().unwrap()
    }

    fn close_issue(&self, number: u64) {
        self.target.call(Method::PATCH, &format!("/issues/{number}"), json!({ "state": "closed" }));
    }

    fn close(&self, branch: &str) {
        self.close_issue(self.number(branch));
    }

    fn label(&self, branch: &str, label: &str) {
        let known = self.target.call(Method::GET, "/labels", Value::Null);
        if known.as_array().unwrap().iter().all(|known| known["name"] != label) {
            self.post("/labels", json!({ "name": label, "color": "ededed" }));
        }
        self.post(&format!("/issues/{}/labels", self.number(branch)), json!({ "labels": [label] }));
    }

    /// Only an app may make a check run, so every check is a commit status.
    fn set_check(&self, commit: &str, check: &Ci) {
        let state = match check.state {
            CheckState::Passed => "success",
            CheckState::Failed => "failure",
            _ => "pending",
        };
        self.post(&format!("/statuses/{commit}"), json!({ "context": check.name, "state": state }));
    }
}

/// Runs the tests of the contract that need one account, no CI, and no new repository each time.
pub async fn run_contract(target: &Target) {
    macro_rules! each {
        ($($name:ident)*) => {$(
            println!("{}", stringify!($name));
            let scratch = Scratch::default();
            contract::$name(&Live::start(&scratch, target).await).await;
        )*};
    }
    each! {
        a_pull_request_is_read_whole
        heads_are_where_the_branches_are_now
        any_branch_name_can_be_asked_for
        closed_and_unknown_pull_requests_are_absent
        an_unknown_commit_has_no_checks
        a_stacked_pull_request_has_its_parent_as_base
        by_default_a_branch_that_is_behind_can_be_merged
        a_branch_has_the_checks_of_its_head
        a_new_head_never_shows_the_old_heads_checks
        a_thread_is_answered_once_and_waits_again_for_a_new_comment
        a_review_is_one_submission_with_unanchored_findings_in_its_body
        an_issue_or_a_pull_request_is_read_by_its_number
    }
}
