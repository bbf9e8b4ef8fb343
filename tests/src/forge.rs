//! One way to set up pull requests on any forge, for tests that hold on all of them.

pub(crate) mod bare;
pub mod contract;
mod local;
pub mod relay;

use std::{collections::BTreeMap, sync::Arc};

use mills::redact::Redactor;
use pacts::{
    failure::Result,
    forge::{CheckState, Forge, ForgeKind},
    project::Project,
    scm::Remote,
};

pub use self::local::LocalForge;
use crate::{programs::os, scratch::Scratch};

/// The user's clone, in the scratch folder.
pub const REPO: &str = "repo";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum User {
    /// The user: the product has this account's token.
    Author,
    /// Has write access.
    Reviewer,
    /// Has read access.
    Stranger,
}

impl User {
    pub fn name(self) -> &'static str {
        match self {
            Self::Author => "author",
            Self::Reviewer => "reviewer",
            Self::Stranger => "stranger",
        }
    }
}

/// A comment on a line: its path, its line and its text.
pub type Remark<'a> = (&'a str, u32, &'a str);

/// A forge, and a clone at [`REPO`] that is on `main`. Pull requests go by their branch's name.
pub trait Fixture {
    fn scratch(&self) -> &Scratch;

    /// What the binary needs on top of [`Scratch::env`] to find this forge and log in.
    fn env(&self) -> Vec<(String, String)>;

    /// The root of the REST API. The local forge has none.
    fn api_url(&self) -> Option<String>;

    /// Opens a pull request from a branch of the clone to `main`, and gives its number.
    fn open(&self, branch: &str) -> u64 {
        self.open_onto(branch, "main")
    }

    fn open_onto(&self, branch: &str, base: &str) -> u64;

    /// Submits a review by hand. A remark on a line that has a thread is a reply in it.
    fn review(&self, branch: &str, by: User, summary: &str, remarks: &[Remark]);

    /// Posts a plain comment by hand.
    fn say(&self, branch: &str, by: User, text: &str);

    /// Opens an issue by hand, and gives its number. Somebody else's is assigned to the user.
    fn file(&self, by: User, title: &str, body: &str) -> u64;

    fn close_issue(&self, number: u64);

    fn close(&self, branch: &str);

    fn label(&self, branch: &str, label: &str);

    /// Reports a check on a published commit. The local forge has none, and keeps nothing.
    fn set_check(&self, commit: &str, check: &Ci);

    /// How many writes a review with one finding takes before the one that shows it, and after.
    fn writes_around_a_review(&self) -> (usize, usize) {
        (0, 0)
    }

    /// Makes the forge see the clone's `branch` as it is now.
    fn publish(&self, branch: &str) {
        let refspec = format!("refs/heads/{branch}:refs/heads/{branch}");
        self.scratch().git(REPO, &["push", "--quiet", "--no-verify", "origin", &refspec]);
    }

    /// Where the forge has `branch`.
    fn published_head(&self, branch: &str) -> String {
        let name = format!("refs/heads/{branch}");
        let line = self.scratch().git(REPO, &["ls-remote", "origin", &name]);
        line.split('\t').next().unwrap().to_owned()
    }

    /// Commits `files` on `branch`, made from `main` if it is new, and gives the hash. The clone
    /// ends on `main`, and nothing is published.
    fn commit(&self, branch: &str, files: &[(&str, &str)]) -> String {
        let scratch = self.scratch();
        if scratch.git(REPO, &["for-each-ref", &format!("refs/heads/{branch}")]).is_empty() {
            scratch.git(REPO, &["branch", branch, "refs/heads/main"]);
        }
        scratch.git(REPO, &["switch", "--quiet", branch]);
        let commit = scratch.commit(REPO, files);
        scratch.git(REPO, &["switch", "--quiet", "main"]);
        commit
    }
}

/// A check to report.
#[derive(Clone, Debug)]
pub struct Ci {
    pub name: String,
    pub state: CheckState,
    /// Adds the name to those that `main` requires.
    pub required: bool,
    /// The workflow that it is a job of. With none, it is a plain commit status.
    pub workflow: Option<String>,
    /// Which of the workflow's runs on this commit. A later one supersedes an earlier one.
    pub run: u32,
    pub log: Option<String>,
}

impl Ci {
    /// A job in the first run of the workflow `ci`.
    pub fn job(name: &str, state: CheckState) -> Self {
        Self { workflow: Some("ci".into()), ..Self::status(name, state) }
    }

    pub fn status(name: &str, state: CheckState) -> Self {
        Self { name: name.into(), state, required: false, workflow: None, run: 1, log: None }
    }

    #[must_use]
    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    #[must_use]
    pub fn workflow(self, workflow: &str) -> Self {
        Self { workflow: Some(workflow.into()), ..self }
    }

    #[must_use]
    pub fn run(self, run: u32) -> Self {
        Self { run, ..self }
    }

    #[must_use]
    pub fn log(self, log: &str) -> Self {
        Self { log: Some(log.into()), ..self }
    }
}

/// Makes the clone, with one commit on `main`.
pub(crate) fn init(scratch: &Scratch, origin: Option<&str>) {
    scratch.git("", &["init", "--quiet", REPO]);
    scratch.commit(REPO, &[("README.md", "A project.\n")]);
    if let Some(url) = origin {
        scratch.git(REPO, &["remote", "add", "origin", url]);
    }
}

/// What the product is given to choose a forge, which a test may alter before it connects.
pub struct Setup<'a> {
    scratch: &'a Scratch,
    pub project: Project,
    pub kind: Option<ForgeKind>,
    pub remotes: Vec<Remote>,
    pub env: BTreeMap<String, String>,
    pub secrets: Redactor,
    pub notices: Arc<std::sync::Mutex<Vec<String>>>,
}

impl<'a> Setup<'a> {
    pub fn of(fixture: &'a (impl Fixture + ?Sized)) -> Self {
        let scratch = fixture.scratch();
        let env: BTreeMap<_, _> = fixture.env().into_iter().collect();
        let mut project = Project { root: scratch.path(REPO), ..Project::default() };
        project.forge.api_url = env.get("RITUALS_FORGE_API_URL").cloned();
        let names = scratch.git(REPO, &["remote"]);
        let remotes =
            names.lines().map(|n| remote(n, &scratch.git(REPO, &["remote", "get-url", n])));
        Self {
            scratch,
            project,
            kind: None,
            remotes: remotes.collect(),
            env,
            secrets: Redactor::new(&BTreeMap::new()),
            notices: Arc::default(),
        }
    }

    pub async fn connect(&self) -> Result<Arc<dyn Forge>> {
        let notices = self.notices.clone();
        let notice = Arc::new(move |text: &str| notices.lock().unwrap().push(text.to_owned()));
        let (remotes, processes) = (self.remotes.clone(), os(self.scratch));
        let (env, secrets, upstreams) = (&self.env, &self.secrets, &Default::default());
        let surroundings =
            inits::forge::Surroundings { processes, env, secrets, notice, upstreams };
        inits::forge::connect(&self.project, self.kind, remotes, surroundings).await
    }
}

pub fn remote(name: &str, url: &str) -> Remote {
    Remote {
        name: name.into(),
        url: url.into(),
        resolved_url: url.into(),
        push_url: url.into(),
        gh_resolved: None,
    }
}

/// The adapter that the product would choose for this fixture.
pub async fn connect(fixture: &(impl Fixture + ?Sized)) -> Arc<dyn Forge> {
    Setup::of(fixture).connect().await.unwrap()
}
