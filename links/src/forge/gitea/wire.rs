//! What Gitea sends.

use std::collections::BTreeMap;

use pacts::{
    clock::Timestamp,
    forge::{Author, Check, CheckState, JobId, PullNumber, RunId},
    scm::{Branch, CommitId},
};
use serde::Deserialize;

use crate::forge::time::rfc3339;

const RUN_PAGES: &str = "/actions/runs/";

#[derive(Deserialize)]
pub struct User {
    pub id: i64,
    pub login: String,
}

#[derive(Deserialize)]
pub struct Pull {
    pub number: PullNumber,
    pub title: String,
    pub body: String,
    pub html_url: String,
    pub state: String,
    #[serde(default)]
    pub allow_maintainer_edit: bool,
    user: Option<User>,
    #[serde(default)]
    pub draft: bool,
    #[serde(deserialize_with = "rfc3339")]
    pub updated_at: Timestamp,
    pub labels: Option<Vec<Label>>,
    pub head: Side,
    pub base: Side,
}

impl Pull {
    pub fn is_by(&self, user: &User) -> bool {
        self.user.as_ref().is_some_and(|author| author.id == user.id)
    }

    pub fn author(&self, me: &User) -> Author {
        let login = self.user.as_ref().map(|user| user.login.clone()).unwrap_or_default();
        Author { login, is_me: self.is_by(me), ..Author::default() }
    }
}

#[derive(Deserialize)]
pub struct Label {
    pub id: u64,
    pub name: String,
    color: String,
    description: String,
}

impl From<&Label> for pacts::forge::Label {
    fn from(label: &Label) -> Self {
        Self::new(&label.name, &label.color, &label.description)
    }
}

#[derive(Deserialize)]
pub struct Version {
    version: String,
}

impl Version {
    /// Whether the server can resolve threads, which came with Gitea 1.26. Forgejo has its own
    /// version numbers, and puts the matching Gitea version after a `+`.
    pub fn resolves(&self) -> bool {
        let gitea = self.version.rsplit("+gitea-").next().unwrap_or_default();
        let mut numbers = gitea.split('.').map(|number| number.parse().unwrap_or(0));
        (numbers.next(), numbers.next()) >= (Some(1), Some(26))
    }
}

#[derive(Deserialize)]
pub struct Access {
    pub permissions: Permissions,
}

#[derive(Deserialize)]
pub struct Permissions {
    pub push: bool,
}

#[derive(Deserialize)]
pub struct Side {
    /// The branch's name, even after it is deleted.
    pub label: Branch,
    #[serde(rename = "ref")]
    reference: String,
    pub sha: CommitId,
    pub repo_id: i64,
    pub repo: Option<Repository>,
}

impl Side {
    /// With no branch, the reference is `refs/pull/N/head`.
    pub fn is_branch(&self) -> bool {
        self.reference == self.label.as_str()
    }
}

#[derive(Deserialize)]
pub struct Repository {
    pub full_name: String,
    pub default_branch: Branch,
    pub parent: Option<Box<Repository>>,
}

#[derive(Deserialize)]
pub struct BaseBranch {
    pub commit: Commit,
    pub enable_status_check: bool,
    pub status_check_contexts: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct Commit {
    pub id: CommitId,
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    pub user: Option<User>,
    pub state: String,
    pub body: String,
    pub html_url: String,
    pub dismissed: bool,
    /// Its verdict counts towards merging.
    pub official: bool,
    pub comments_count: usize,
}

/// Whether any reviewer's latest verdict is an approval. `reviews` are oldest first.
pub fn is_approved(reviews: &[Review]) -> bool {
    let latest_verdicts: BTreeMap<_, _> = reviews
        .iter()
        .filter(|review| matches!(review.state.as_str(), "APPROVED" | "REQUEST_CHANGES"))
        .map(|review| (review.user.as_ref().map(|user| user.id), review))
        .collect();
    latest_verdicts.values().any(|review| review.state == "APPROVED" && !review.dismissed)
}

#[derive(Deserialize)]
pub struct Event {
    #[serde(rename = "type")]
    kind: String,
}

/// The timeline is the only place where the API shows this.
pub fn is_scheduled_to_merge(timeline: &[Event]) -> bool {
    let last = timeline.iter().rfind(|event| event.kind.ends_with("_scheduled_merge"));
    last.is_some_and(|event| event.kind == "pull_scheduled_merge")
}

#[derive(Deserialize)]
pub struct Status {
    id: u64,
    pub context: String,
    status: String,
    description: String,
    target_url: String,
}

impl From<Status> for Check {
    fn from(status: Status) -> Self {
        let job = page(&status.target_url);
        let run = job.and_then(|job| job.split_once("/jobs/")).map(|(run, _)| run);
        // An Actions job reports as `workflow / job (event)`.
        let actions = run.and_then(|_| {
            let (workflow, rest) = status.context.split_once(" / ")?;
            let (name, event) = rest.rsplit_once(" (")?;
            Some((name.to_owned(), format!("{workflow} ({event}")))
        });
        let state = match (status.status.as_str(), status.description.as_str()) {
            // Actions has more outcomes than a status can hold, and tells them in words.
            (_, "Has been cancelled") if run.is_some() => CheckState::Cancelled,
            (_, text) if run.is_some() && text.starts_with("Canceled after") => {
                CheckState::Cancelled
            }
            (_, "Has been skipped") if run.is_some() => CheckState::Skipped,
            ("success", _) => CheckState::Passed,
            ("failure" | "error", _) => CheckState::Failed,
            ("skipped" | "warning", _) => CheckState::Skipped,
            _ => CheckState::Pending,
        };
        let (name, source) = actions.unwrap_or((status.context, "status".to_owned()));
        Self {
            is_scheduled: source.ends_with("(schedule)"),
            name,
            source,
            state,
            required: false,
            sequence: status.id,
            summary: status.description,
            job: run.and(job).map(JobId::new),
            run: run.map(RunId::new),
            url: Some(status.target_url).filter(|url| !url.is_empty()),
        }
    }
}

/// An Actions run or job.
#[derive(Deserialize)]
pub struct RunOrJob {
    id: u64,
    #[serde(default)]
    html_url: String,
}

/// The API's id for the run or job that has this page.
pub fn id_of_page(all: Option<Vec<RunOrJob>>, wanted: &str) -> Option<String> {
    let found = all?.into_iter().find(|each| page(&each.html_url) == Some(wanted))?;
    Some(found.id.to_string())
}

/// `3` for a run's page, `3/jobs/0` for a job's.
fn page(url: &str) -> Option<&str> {
    url.rsplit_once(RUN_PAGES).map(|(_, page)| page)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_recent_gitea_resolves_threads() {
        let versions = ["1.25.5", "15.0.0+gitea-1.22.0", "dev", "1.26.0-rc1", "26.0.1"];
        let resolves = versions.map(|version| Version { version: version.into() }.resolves());
        assert_eq!(resolves, [false, false, false, true, true]);
    }
}
