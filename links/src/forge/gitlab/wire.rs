//! What several of GitLab's answers share.

use pacts::{
    failure::{Cause, Failure, Result},
    forge::{Author, Label as OurLabel},
    scm::{Branch, CommitId},
};
use serde::Deserialize;

use crate::forge::rest::opening::Existing;

#[derive(Deserialize)]
pub struct User {
    pub id: u64,
    pub username: String,
}

#[derive(Deserialize)]
pub struct Project {
    pub id: u64,
    pub path_with_namespace: String,
    pub web_url: String,
    /// Absent while the repository is empty.
    pub default_branch: Option<Branch>,
    pub only_allow_merge_if_pipeline_succeeds: Option<bool>,
    pub allow_merge_on_skipped_pipeline: Option<bool>,
    pub builds_access_level: Option<String>,
    pub merge_requests_access_level: Option<String>,
    pub merge_method: Option<String>,
    pub squash_option: Option<String>,
    /// Absent on GitLab Free.
    pub merge_trains_enabled: Option<bool>,
    pub automatic_rebase_enabled: Option<bool>,
    pub forked_from_project: Option<Parent>,
}

impl Project {
    pub fn has_licence(&self) -> bool {
        self.merge_trains_enabled.is_some()
    }

    /// GitLab itself would refuse as it refuses a token that lacks a scope.
    pub fn check_merge_requests(&self) -> Result<()> {
        if self.merge_requests_access_level.as_deref() != Some("disabled") {
            return Ok(());
        }
        let message = format!("merge requests are switched off in {}", self.path_with_namespace);
        Err(Failure::setup(message)
            .hint("switch them on in that project's settings")
            .with_cause(Cause::NotFound))
    }
}

#[derive(Deserialize)]
pub struct Parent {
    pub path_with_namespace: String,
}

/// A branch.
#[derive(Deserialize)]
pub struct Tip {
    pub commit: Commit,
    /// Accounts for the user's role, the branch's protection and `allow_collaboration`.
    pub can_push: bool,
}

#[derive(Deserialize)]
pub struct Commit {
    pub id: CommitId,
    pub parent_ids: Option<Vec<CommitId>>,
}

/// What an issue and a merge request have in common.
#[derive(Deserialize)]
pub struct Issuable<N> {
    pub iid: N,
    pub title: String,
    pub description: Option<String>,
    pub web_url: String,
    pub state: String,
    pub author: Option<User>,
    pub labels: Vec<String>,
}

impl<N> Issuable<N> {
    pub fn is_open(&self) -> bool {
        self.state == "opened"
    }

    pub fn is_by(&self, user: &User) -> bool {
        self.author.as_ref().is_some_and(|author| author.id == user.id)
    }

    pub fn written_by(&self, me: &User) -> Author {
        let login = self.author.as_ref().map(|user| user.username.clone()).unwrap_or_default();
        Author { login, is_me: self.is_by(me), ..Author::default() }
    }
}

impl<N> From<Issuable<N>> for Existing<N> {
    fn from(found: Issuable<N>) -> Self {
        Self {
            state: if found.is_open() { "open".to_owned() } else { found.state },
            number: found.iid,
            url: found.web_url,
            body: found.description.unwrap_or_default(),
        }
    }
}

#[derive(Deserialize)]
pub struct Label {
    pub id: u64,
    pub name: String,
    color: String,
    description: Option<String>,
    pub is_project_label: bool,
}

impl From<&Label> for OurLabel {
    fn from(label: &Label) -> Self {
        Self::new(&label.name, &label.color, label.description.as_deref().unwrap_or_default())
    }
}
