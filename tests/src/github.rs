//! A stand-in for GitHub on loopback, over a real bare repository whose heads it reads live.

mod checks;
mod graph;
mod graphql;
mod posts;
mod rest;
mod state;
mod syntax;
mod writes;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use self::state::State;
pub use self::state::{Conditions, Fault, Fork, Limit, MergeSettings, PullRequest};
use crate::{
    forge::{Ci, Fixture, REPO, Remark, User, bare, init},
    scratch::Scratch,
    web::{Request, Server},
};

pub const TOKEN: &str = "dummy-github-token";
/// The bare repository, in the scratch folder.
pub const ORIGIN: &str = "github/author/project.git";

type Hook = Box<dyn Fn(&Request) + Send + Sync>;

pub struct Github<'a> {
    scratch: &'a Scratch,
    state: Arc<Mutex<State>>,
    before_answer: Arc<OnceLock<Hook>>,
    server: Server,
    /// Job logs are served from another origin, as on GitHub.
    _log_store: Server,
}

impl<'a> Github<'a> {
    pub fn start(scratch: &'a Scratch) -> Self {
        let state = Arc::new(Mutex::new(State::new(scratch)));
        let for_api = state.clone();
        let for_store = state.clone();
        let before_answer = Arc::<OnceLock<Hook>>::default();
        let hook = before_answer.clone();
        let server = Server::start(move |request| {
            let answer = for_api.lock().unwrap().answer(request.clone());
            hook.get().inspect(|hook| hook(&request));
            answer
        });
        let log_store = Server::start(move |request| for_store.lock().unwrap().stored_log(request));
        state.lock().unwrap().log_store = log_store.url();

        let github = Self { scratch, state, before_answer, server, _log_store: log_store };
        init(scratch, Some(&bare::init(scratch, ORIGIN)));
        github.publish("main");
        github
    }

    /// The server's root. Its API is under `/api`, as an Enterprise Server's is.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Changes the pull request from `branch`: `edit("fix", |pull| pull.approved = true)`.
    pub fn edit(&self, branch: &str, change: impl FnOnce(&mut PullRequest)) {
        change(self.state().pulls.iter_mut().rfind(|pull| pull.branch == branch).unwrap());
    }

    /// Opens a pull request and pushes nothing. If its branch is missing, its head is made up.
    pub fn add(&self, pull: PullRequest) -> u64 {
        let mut state = self.state();
        state.pulls.push(pull);
        state.pulls.len() as u64
    }

    /// Pushes the clone's `branch` to the fork `owner/project` alone, and opens a pull request
    /// from there. The clone gets no remote for the fork.
    pub fn open_from_fork(&self, branch: &str, owner: &str) -> (u64, Fork) {
        let repository = format!("{owner}/project");
        let fork = Fork {
            path: bare::init(self.scratch, &format!("github/{repository}.git")),
            repository,
        };
        let source = format!("refs/heads/{branch}");
        let number = self.add(PullRequest { fork: Some(fork.clone()), ..PullRequest::new(branch) });
        let mirrored = format!("{source}:refs/pull/{number}/head");
        self.scratch.git(REPO, &["push", "--quiet", "--no-verify", &fork.path, &source]);
        self.scratch.git(REPO, &["push", "--quiet", "--no-verify", "origin", &mirrored]);
        (number, fork)
    }

    /// Like [`Fixture::review`], in any of GitHub's states. A `login` that ends in `[bot]` is an
    /// app, and an empty one a deleted account.
    pub fn review_as(
        &self,
        branch: &str,
        login: &str,
        state: &str,
        summary: &str,
        remarks: &[Remark],
    ) {
        let mut github = self.state();
        let position = github.pulls.iter().rposition(|pull| pull.branch == branch).unwrap();
        let review = github.comment(login, state, summary);
        github.pulls[position].talk.reviews.push(review);
        for &(path, line, text) in remarks {
            let comment = github.review_comment(login, state, text);
            let threads = &mut github.pulls[position].talk.threads;
            match threads.iter_mut().find(|it| it["path"] == path && it["line"] == line) {
                Some(thread) => posts::push(&mut thread["comments"], comment),
                None => {
                    let mut thread = posts::thread(path, line.into(), comment);
                    thread["comments"][0]["diffHunk"] = self.hunk(branch, path, line).into();
                    threads.push(thread);
                }
            }
        }
    }

    /// As for a new file. GitHub's hunk ends at the line that the comment is on.
    fn hunk(&self, branch: &str, path: &str, line: u32) -> String {
        let mut show = self.scratch.command("git", REPO);
        let text = show.args(["show", &format!("{branch}:{path}")]).output().unwrap().stdout;
        let text = String::from_utf8_lossy(&text);
        let added: Vec<_> = text.lines().take(line as usize).map(|it| format!("+{it}")).collect();
        format!("@@ -0,0 +1,{} @@\n{}", text.lines().count(), added.join("\n"))
    }

    pub fn set_merging(&self, settings: MergeSettings) {
        self.state().merging = settings;
    }

    pub fn set_conditions(&self, conditions: Conditions) {
        self.state().conditions = conditions;
    }

    /// Makes `main` require a check, which need not have reported.
    pub fn require(&self, name: &str) {
        self.state().required.insert(name.to_owned());
    }

    pub fn allow_only_rebases(&self) {
        let forbidden_methods = vec!["MERGE", "SQUASH"];
        self.set_merging(MergeSettings { forbidden_methods, ..MergeSettings::default() });
    }

    /// Gives the user this many open pull requests in other repositories.
    pub fn open_elsewhere(&self, count: usize) {
        self.state().elsewhere = count;
    }

    /// Takes a field out of the schema, as on an older Enterprise Server.
    pub fn forget_field(&self, field: &str) {
        self.state().missing_fields.push(field.to_owned());
    }

    /// Makes a query for more pull requests than this end in a 502, as one that is too slow does.
    pub fn time_out_above(&self, pulls: usize) {
        self.state().max_pulls_per_query = pulls;
    }

    /// Turns every request away for this long, counted from the next one.
    pub fn rate_limit(&self, limit: Limit, seconds: u64) {
        self.state().limit = Some((limit, seconds, None));
    }

    /// Queues a fault for the next request whose method, path or query holds `text`.
    pub fn inject(&self, text: &str, fault: Fault) {
        self.state().faults.push((text.to_owned(), fault));
    }

    /// Drops the refusals that no request has met.
    pub fn recover(&self) {
        self.state().faults.retain(|(_, fault)| !matches!(fault, Fault::Instead(_)));
    }

    /// Calls `hook` when a request has had its effect, and its answer is not yet sent.
    pub fn before_each_answer(&self, hook: impl Fn(&Request) + Send + Sync + 'static) {
        assert!(self.before_answer.set(Box::new(hook)).is_ok(), "there is one hook at most");
    }

    /// How many reruns were started.
    pub fn reruns(&self) -> usize {
        self.state().reruns
    }

    /// Every request to the API so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.state().requests.clone()
    }

    pub fn request_count(&self) -> usize {
        self.state().requests.len()
    }

    /// Every request to the store of logs.
    pub fn log_requests(&self) -> Vec<Request> {
        self.state().log_requests.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Fixture for Github<'_> {
    fn scratch(&self) -> &Scratch {
        self.scratch
    }

    fn env(&self) -> Vec<(String, String)> {
        let api = self.api_url().unwrap();
        vec![("GH_TOKEN".into(), TOKEN.into()), ("RITUALS_FORGE_API_URL".into(), api)]
    }

    fn api_url(&self) -> Option<String> {
        Some(format!("{}/api/v3", self.url()))
    }

    fn open_onto(&self, branch: &str, base: &str) -> u64 {
        self.publish(branch);
        self.add(PullRequest { base: base.into(), ..PullRequest::new(branch) })
    }

    fn review(&self, branch: &str, by: User, summary: &str, remarks: &[Remark]) {
        self.review_as(branch, by.name(), "COMMENTED", summary, remarks);
    }

    fn say(&self, branch: &str, by: User, text: &str) {
        let comment = self.state().comment(by.name(), "", text);
        self.edit(branch, |pull| pull.talk.comments.push(comment));
    }

    fn file(&self, by: User, title: &str, body: &str) -> u64 {
        self.state().file(by.name(), title, body)
    }

    fn close_issue(&self, number: u64) {
        self.state().issue(number).unwrap()["state"] = "CLOSED".into();
    }

    fn close(&self, branch: &str) {
        self.edit(branch, |pull| pull.closed = true);
    }

    fn label(&self, branch: &str, label: &str) {
        self.state().ensure_label(label);
        self.edit(branch, |pull| pull.labels.push(label.to_owned()));
    }

    fn set_check(&self, commit: &str, check: &Ci) {
        self.state().report(commit, check);
    }
}
