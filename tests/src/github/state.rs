//! What the stand-in knows, and what a test can switch.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Instant, SystemTime},
};

use serde_json::Value;

use super::posts::Discussion;
use crate::{
    forge::{Ci, bare::Git},
    scratch::Scratch,
    web::{Request, Response},
};

#[derive(Clone, Debug, Default)]
pub struct PullRequest {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub labels: Vec<String>,
    pub someone_elses: bool,
    /// Who wrote somebody else's. A login that ends in `[bot]` is an app.
    pub login: Option<&'static str>,
    pub closed: bool,
    /// Its last head, and the commit that it became.
    pub merged: Option<[String; 2]>,
    pub draft: bool,
    pub approved: bool,
    pub auto_merge: bool,
    pub in_merge_queue: bool,
    pub fork: Option<Fork>,
    /// The user may only read the fork.
    pub fork_is_read_only: bool,
    pub maintainer_can_modify: bool,
    pub talk: Discussion,
    /// Its list of commits still ends at this one, as just after a push.
    pub last_listed_commit: Option<String>,
    /// This field of it comes back null, with an error beside the data.
    pub broken_field: Option<String>,
    /// Its `mergeStateStatus`, if that is not `CLEAN`.
    pub merge_state: Option<&'static str>,
}

/// The repository's settings for merging. By default, everything is allowed.
#[derive(Clone, Debug, Default)]
pub struct MergeSettings {
    /// Of `MERGE`, `SQUASH` and `REBASE`.
    pub forbidden_methods: Vec<&'static str>,
    /// Branch protection asks for it.
    pub linear_history: bool,
    pub requires_signatures: bool,
    pub required_reviews: u32,
    /// The rules of the rulesets that apply to every branch.
    pub rules: Vec<Value>,
    /// The method of every branch's merge queue. See "About merge methods on GitHub".
    pub queue_method: Option<&'static str>,
}

impl PullRequest {
    pub fn new(branch: &str) -> Self {
        Self {
            branch: branch.into(),
            base: "main".into(),
            title: "Change".into(),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug)]
pub struct Fork {
    /// `owner/name`.
    pub repository: String,
    /// The path of its bare repository.
    pub path: String,
}

/// Ways in which GitHub differs by token, repository and load.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// Such a token may not read check runs. See "Managing your personal access tokens".
    pub has_fine_grained_token: bool,
    /// `refUpdateRule` has only the rules that are enforced on the viewer. See the schema.
    pub is_admin: bool,
    /// The scopes of a classic token, which every answer lists.
    pub scopes: Option<&'static str>,
    /// Fields that come back null, with a `FORBIDDEN` error.
    pub forbidden_fields: Vec<&'static str>,
    /// Past so many pull requests in one query, the rest are null with `RESOURCE_LIMITS_EXCEEDED`.
    /// See "Rate limits and query limits for the GraphQL API".
    pub pulls_within_limits: Option<usize>,
    /// Workflow runs on every commit that have no job yet, each with its status and conclusion. A
    /// job with `needs` has no check run before it can start, nor has a run that awaits approval.
    pub runs_without_jobs: Vec<(&'static str, Option<&'static str>)>,
    /// The annotation of each check of this name. A job at its `timeout-minutes` is cancelled with one.
    pub annotations: BTreeMap<&'static str, &'static str>,
    /// The names of checks that another app reports as check runs, each with its summary.
    pub apps_checks: BTreeMap<&'static str, &'static str>,
    /// The repositories `fork/project` and `author/copy` are forks of this one.
    pub has_fork: bool,
    /// Labels need the triage role. See "Repository roles for an organization".
    pub may_not_label: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Limit {
    /// A 403 with none remaining and a reset time.
    Primary,
    /// A 403 with `retry-after`.
    Secondary,
    /// A 200 whose body holds the error.
    Graphql,
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// Answers this, and does nothing.
    Instead(Response),
    /// Does what was asked, then answers 502.
    AnswerLost,
    /// Lets this request through, so that the next fault meets a later one.
    None,
}

pub struct Job {
    pub id: u64,
    /// The id of its workflow run.
    pub run: u64,
    pub commit: String,
    pub check: Ci,
}

#[derive(Default)]
pub struct State {
    pub git: Git,
    pub origin: String,
    pub log_store: String,
    pub started: String,
    /// A pull request's number is its position here, from 1.
    pub pulls: Vec<PullRequest>,
    pub elsewhere: usize,
    pub merging: MergeSettings,
    pub conditions: Conditions,
    pub labels: Vec<Value>,
    pub issues: Vec<Value>,
    pub jobs: Vec<Job>,
    /// GitHub keeps the logs of a job's earlier attempts.
    pub replaced_jobs: Vec<Job>,
    pub required: BTreeSet<String>,
    /// The runs that were started again.
    pub repeated: BTreeSet<u64>,
    pub reruns: usize,
    pub missing_fields: Vec<String>,
    pub max_pulls_per_query: usize,
    /// The rate limit, with its length in seconds, and its end once it has begun.
    pub limit: Option<(Limit, u64, Option<Instant>)>,
    pub faults: Vec<(String, Fault)>,
    pub requests: Vec<Request>,
    pub log_requests: Vec<Request>,
    last_id: u64,
}

impl State {
    pub fn new(scratch: &Scratch) -> Self {
        Self {
            git: Git::of(scratch),
            origin: scratch.path(super::ORIGIN).display().to_string(),
            started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            max_pulls_per_query: usize::MAX,
            // Real ids no longer fit the 32 bits that the schema declares.
            last_id: 1 << 33,
            ..Self::default()
        }
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn job_with_log(&self, id: u64) -> Option<&Job> {
        self.jobs.iter().chain(&self.replaced_jobs).find(|job| job.id == id)
    }

    /// A second report of one job in one run replaces the first.
    pub fn report(&mut self, commit: &str, check: &Ci) {
        if check.required {
            self.required.insert(check.name.clone());
        }
        let id = self.next_id();
        let in_run = |job: &Job| {
            job.commit == commit
                && job.check.workflow == check.workflow
                && (job.check.run == check.run || check.workflow.is_none())
        };
        let run = self.jobs.iter().find(|job| in_run(job)).map_or(id + (1 << 34), |job| job.run);
        let replaced = self.jobs.extract_if(.., |job| in_run(job) && job.check.name == check.name);
        self.replaced_jobs.extend(replaced);
        self.jobs.push(Job { id, run, commit: commit.to_owned(), check: check.clone() });
    }
}
