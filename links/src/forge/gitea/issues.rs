//! The user's issues, and what blocks an issue.

use futures_util::future::try_join;
use pacts::{
    failure::Result,
    forge::{Issue, IssueNumber, Issues, Lack, Marker, Opened, WriteResult},
};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{Gitea, paging::Listing, wire};
use crate::forge::{
    http::Request,
    no_such_issue,
    rest::opening::{self, Existing},
};

#[derive(Deserialize)]
struct Listed {
    number: IssueNumber,
    title: String,
    body: String,
    html_url: String,
    state: String,
    user: Option<wire::User>,
    labels: Option<Vec<wire::Label>>,
}

impl Listed {
    fn is_by(&self, user: &wire::User) -> bool {
        self.user.as_ref().is_some_and(|author| author.id == user.id)
    }
}

#[derive(Deserialize)]
struct Blocker {
    number: IssueNumber,
    /// Absent for an issue that the user may not see.
    repository: Option<Repository>,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
}

impl Gitea {
    /// `role` is `created_by` or `assigned_by`, which despite its name means "assigned to".
    async fn issues(&self, role: &str, state: &str) -> Result<Vec<Listed>> {
        let mut url = self.site.url(["issues"]);
        let login = &self.user().await?.login;
        url.query_pairs_mut().extend_pairs([("type", "issues"), ("state", state), (role, login)]);
        self.list(url).await
    }

    pub(super) async fn read_issues(&self) -> Result<Issues> {
        let user = self.user().await?;
        let (written, assigned) =
            try_join(self.issues("created_by", "open"), self.issues("assigned_by", "open")).await?;
        let all = written.into_iter().chain(assigned).map(|listed| Issue {
            mine: listed.is_by(user),
            number: listed.number,
            title: listed.title,
            body: listed.body,
            url: Some(listed.html_url),
            labels: listed.labels.into_iter().flatten().map(|label| label.name).collect(),
        });
        Ok(Issues::newest_of(all.collect()))
    }

    pub(super) async fn find_issue(&self, marker: &Marker) -> Result<Option<Opened<IssueNumber>>> {
        let user = self.user().await?;
        let mine =
            self.issues("created_by", "all").await?.into_iter().filter(|issue| issue.is_by(user));
        let mine = mine.map(|Listed { number, html_url: url, state, body, .. }| Existing {
            number,
            url,
            state,
            body,
        });
        Ok(opening::existing_issue(marker, mine))
    }

    fn blockers_url(&self, issue: IssueNumber) -> Url {
        self.site.url(["issues", &issue.0.to_string(), "dependencies"])
    }

    /// `None` if the repository has dependencies turned off.
    pub(super) async fn blockers(&self, issue: IssueNumber) -> Result<Option<Vec<IssueNumber>>> {
        let Some(all) = Listing::of(self.blockers_url(issue)).read(&self.http).await? else {
            let found = self.get::<Value>(self.site.url(["issues", &issue.0.to_string()])).await?;
            if found.is_none() {
                return Err(no_such_issue(issue));
            }
            return Ok(None);
        };
        let here = all.into_iter().filter_map(|blocker: Blocker| {
            let repository = blocker.repository?.full_name;
            if repository.eq_ignore_ascii_case(&self.site.repository) {
                Some(blocker.number)
            } else {
                None
            }
        });
        Ok(Some(here.collect()))
    }

    pub(super) async fn block(&self, issue: IssueNumber, by: IssueNumber) -> Result<WriteResult> {
        if self.blockers(issue).await?.is_none() {
            return Ok(WriteResult::Lacking(Lack::Links));
        }
        let (owner, name) = self.site.repository.split_once('/').unwrap_or_default();
        let fields = json!({ "owner": owner, "repo": name, "index": by });
        let find = || async { Ok(self.blockers(issue).await?.filter(|all| all.contains(&by))) };
        self.http.write(&Request::post(self.blockers_url(issue), fields), find).await?.change()
    }
}
