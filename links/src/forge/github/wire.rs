//! What GitHub sends.

use pacts::{
    clock::Timestamp,
    forge::{Author, Check, CheckState, JobId, PullNumber, RunId},
    scm::{Branch, CommitId},
};
use serde::{Deserialize, de::IgnoredAny};

use crate::forge::time::rfc3339;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    page_info: Option<PageInfo>,
    nodes: Vec<Option<T>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

impl<T> Page<T> {
    /// The cursor of the next page, if there is one.
    pub fn next(&self) -> Option<String> {
        self.page_info.as_ref().filter(|info| info.has_next_page)?.end_cursor.clone()
    }

    pub fn into_nodes(self) -> impl Iterator<Item = T> {
        self.nodes.into_iter().flatten()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub number: PullNumber,
    pub url: String,
    pub head_ref_name: Branch,
    pub base_ref_name: Branch,
    pub viewer_did_author: bool,
    pub author: Option<Actor>,
    pub repository: Node,
}

#[derive(Clone, Deserialize)]
pub struct Actor {
    #[serde(rename = "__typename")]
    kind: String,
    login: String,
}

/// A deleted account has no `actor`.
pub fn author(actor: Option<Actor>, is_me: bool) -> Author {
    let is_bot = actor.as_ref().is_some_and(|actor| actor.kind == "Bot");
    let login = actor.map(|actor| actor.login).unwrap_or_default();
    Author { login, is_me, is_bot, can_write: false }
}

#[derive(Deserialize)]
pub struct Node {
    pub id: String,
}

#[derive(Deserialize)]
pub struct Named {
    pub name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pull {
    pub title: String,
    pub url: String,
    pub state: String,
    pub is_draft: bool,
    #[serde(deserialize_with = "rfc3339")]
    pub updated_at: Timestamp,
    pub viewer_did_author: bool,
    pub author: Option<Actor>,
    pub head_ref_name: Branch,
    pub head_ref_oid: CommitId,
    pub head_ref: Option<IgnoredAny>,
    pub is_cross_repository: bool,
    pub head_repository: Option<Repository>,
    maintainer_can_modify: bool,
    repository: Access,
    pub base_ref_name: Branch,
    pub base_ref: Option<Ref>,
    review_decision: Option<String>,
    latest_opinionated_reviews: Option<Page<Review>>,
    pub auto_merge_request: Option<IgnoredAny>,
    #[serde(default)]
    pub is_in_merge_queue: bool,
    pub labels: Page<Named>,
    pub commits: Page<PullCommit>,
}

impl Pull {
    /// GitHub shows an app no permissions. That counts as a yes, and the push itself will tell.
    pub fn may_push(&self) -> bool {
        let writes = |access: &Access| {
            !matches!(access.viewer_permission.as_deref(), Some("READ" | "TRIAGE" | "TRIAGE_PLUS"))
        };
        self.head_repository.as_ref().is_some_and(|fork| writes(&fork.access))
            || self.maintainer_can_modify && writes(&self.repository)
    }

    /// Reviews are checked too, since `review_decision` is set only where the base's rules ask for reviews.
    pub fn is_approved(&self) -> bool {
        let reviews = self.latest_opinionated_reviews.iter().flat_map(|page| &page.nodes).flatten();
        reviews.map(|review| &review.state).chain(&self.review_decision).any(|s| s == "APPROVED")
    }
}

#[derive(Deserialize)]
struct Review {
    state: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Repository {
    pub name_with_owner: String,
    #[serde(flatten)]
    access: Access,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Access {
    viewer_permission: Option<String>,
}

#[derive(Deserialize)]
pub struct Ref {
    pub target: Commit,
}

#[derive(Deserialize)]
pub struct PullCommit {
    pub commit: Commit,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Commit {
    pub oid: CommitId,
    pub status_check_rollup: Option<Rollup>,
    pub check_suites: Option<Page<SuiteState>>,
}

#[derive(Deserialize)]
pub struct Rollup {
    pub contexts: Page<Context>,
}

#[derive(Deserialize)]
#[serde(tag = "__typename")]
pub enum Context {
    CheckRun(CheckRun),
    StatusContext(Status),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckRun {
    pub id: String,
    /// The schema says 32 bits, but ids have outgrown that.
    database_id: u64,
    name: String,
    status: String,
    conclusion: Option<String>,
    title: Option<String>,
    details_url: Option<String>,
    check_suite: Suite,
    #[serde(default)]
    is_required: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suite {
    app: Option<App>,
    workflow_run: Option<WorkflowRun>,
}

#[derive(Deserialize)]
struct App {
    slug: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WorkflowRun {
    database_id: u64,
    event: String,
    workflow: Workflow,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Workflow {
    /// Ends in the file's name, which unlike the workflow's name is unique.
    resource_path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
    #[serde(deserialize_with = "rfc3339")]
    created_at: Timestamp,
    #[serde(default)]
    is_required: bool,
}

impl From<Context> for Check {
    fn from(context: Context) -> Self {
        match context {
            Context::CheckRun(check) => check.into(),
            Context::StatusContext(status) => status.into(),
        }
    }
}

/// GraphQL writes these words in capitals, and REST does not.
pub fn state(status: &str, conclusion: &Option<String>) -> CheckState {
    let conclusion = conclusion.as_deref().unwrap_or_default().to_uppercase();
    match (status.to_uppercase().as_str(), conclusion.as_str()) {
        ("COMPLETED", "SUCCESS") => CheckState::Passed,
        ("COMPLETED", "FAILURE" | "TIMED_OUT") => CheckState::Failed,
        ("COMPLETED", "SKIPPED" | "NEUTRAL") => CheckState::Skipped,
        ("COMPLETED", "CANCELLED" | "STALE") => CheckState::Cancelled,
        // This includes a conclusion that we do not know, which is not for an agent to fix.
        ("COMPLETED" | "WAITING" | "ACTION_REQUIRED", _) => CheckState::NeedsPerson,
        _ => CheckState::Pending,
    }
}

/// A whole workflow run, as one check that is named after the workflow's file.
pub fn run_check(id: u64, workflow_path: &str, event: &str, state: CheckState) -> Check {
    let file = workflow_path.rsplit('/').next().unwrap_or_default();
    Check {
        name: file.to_owned(),
        source: format!("{file} ({event})"),
        state,
        required: false,
        sequence: id,
        summary: String::new(),
        url: None,
        job: None,
        run: Some(RunId::new(id.to_string())),
        is_scheduled: event == "schedule",
    }
}

impl WorkflowRun {
    fn as_check(&self, state: CheckState) -> Check {
        run_check(self.database_id, &self.workflow.resource_path, &self.event, state)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SuiteState {
    status: String,
    conclusion: Option<String>,
    workflow_run: Option<WorkflowRun>,
}

impl SuiteState {
    /// `None` for another app's suite. Those may stay queued for ever.
    pub fn as_check(&self) -> Option<Check> {
        let run = self.workflow_run.as_ref().filter(|run| counts_for_a_pull(&run.event))?;
        Some(run.as_check(state(&self.status, &self.conclusion)))
    }
}

/// GitHub ignores other runs, such as one that was started by hand. See "Troubleshooting required
/// status checks".
pub fn counts_for_a_pull(event: &str) -> bool {
    let events = [
        "push",
        "pull_request",
        "pull_request_review",
        "pull_request_target",
        "deployment",
        "deployment_status",
    ];
    events.contains(&event)
}

impl From<CheckRun> for Check {
    fn from(check: CheckRun) -> Self {
        let state = state(&check.status, &check.conclusion);
        let Suite { app, workflow_run } = check.check_suite;
        let (source, run, is_scheduled) = match workflow_run.map(|run| run.as_check(state)) {
            Some(Self { source, run, is_scheduled, .. }) => (source, run, is_scheduled),
            None => (app.map_or("app".to_owned(), |app| app.slug), None, false),
        };
        Self {
            name: check.name,
            source,
            state,
            required: check.is_required,
            sequence: check.database_id,
            summary: check.title.unwrap_or_default(),
            url: check.details_url,
            // An Actions job and its check run have one id.
            job: Some(JobId::new(check.database_id.to_string())),
            run,
            is_scheduled,
        }
    }
}

impl From<Status> for Check {
    fn from(status: Status) -> Self {
        Self {
            name: status.context,
            source: "status".to_owned(),
            state: match status.state.as_str() {
                "SUCCESS" => CheckState::Passed,
                "FAILURE" | "ERROR" => CheckState::Failed,
                _ => CheckState::Pending,
            },
            required: status.is_required,
            sequence: status.created_at.0.unsigned_abs(),
            summary: status.description.unwrap_or_default(),
            url: status.target_url,
            job: None,
            run: None,
            is_scheduled: false,
        }
    }
}
