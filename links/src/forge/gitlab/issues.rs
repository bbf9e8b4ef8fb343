//! The user's issues, and what blocks an issue.

use std::slice;

use futures_util::future::try_join;
use pacts::{
    failure::Result,
    forge::{
        Issue, IssueNumber, Issues, Lack, Marker, NewIssue, Opened, Subject, Ticket, WriteResult,
    },
};
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{Gitlab, wire, with_query};
use crate::forge::{
    http::{Request, Written},
    rest::opening::{self, Existing},
};

const BLOCKED_BY: &str = "is_blocked_by";
const RELATED: &str = "relates_to";

#[derive(Deserialize)]
struct Linked {
    iid: IssueNumber,
    project_id: u64,
    link_type: String,
}

impl Gitlab {
    /// `role` is `author_id` or `assignee_id`.
    async fn issues(&self, role: &str, state: &str) -> Result<Vec<wire::Issuable<IssueNumber>>> {
        let (user, _) = try_join(self.user(), self.project()).await?;
        let url = with_query(self.url("issues"), &[("state", state), (role, &user.id.to_string())]);
        self.list(url).await
    }

    pub(super) async fn read_ticket(&self, subject: Subject) -> Result<Option<Ticket>> {
        let url = self.subject_url(subject);
        Ok(self.get_if_found(url).await?.map(|found: wire::Issuable<u64>| Ticket {
            open: found.is_open(),
            title: found.title,
            body: found.description.unwrap_or_default(),
            author: found.author.map(|author| author.username).unwrap_or_default(),
            url: Some(found.web_url),
        }))
    }

    pub(super) async fn read_issues(&self) -> Result<Issues> {
        let user = self.user().await?;
        let (written, assigned) =
            try_join(self.issues("author_id", "opened"), self.issues("assignee_id", "opened"))
                .await?;
        let all = written.into_iter().chain(assigned).map(|listed| Issue {
            mine: listed.is_by(user),
            number: listed.iid,
            title: listed.title,
            body: listed.description.unwrap_or_default(),
            url: Some(listed.web_url),
            labels: listed.labels,
        });
        Ok(Issues::newest_of(all.collect()))
    }

    pub(super) async fn find_issue(&self, marker: &Marker) -> Result<Option<Opened<IssueNumber>>> {
        let mine = self.issues("author_id", "all").await?;
        Ok(opening::existing_issue(marker, mine.into_iter().map(Existing::from)))
    }

    pub(super) async fn create_issue(&self, issue: &NewIssue) -> Result<Opened<IssueNumber>> {
        let body = issue.body.body(slice::from_ref(&issue.marker));
        let fields = json!({ "title": issue.title.title(), "description": body });
        let request = Request::post(self.url("issues"), fields);
        self.http.write(&request, || self.find_issue(&issue.marker)).await?.opened()
    }

    fn links_url(&self, issue: IssueNumber) -> Url {
        self.url(&format!("issues/{}/links", issue.0))
    }

    /// The linked issues that are in this project.
    async fn links(&self, issue: IssueNumber) -> Result<Vec<Linked>> {
        let here = self.project().await?.id;
        let mut links: Vec<Linked> = self.get(self.links_url(issue)).await?;
        links.retain(|link| link.project_id == here);
        Ok(links)
    }

    pub(super) async fn blockers(&self, issue: IssueNumber) -> Result<Vec<IssueNumber>> {
        let links = self.links(issue).await?.into_iter();
        Ok(links.filter(|link| link.link_type == BLOCKED_BY).map(|link| link.iid).collect())
    }

    /// GitLab Free refuses a blocking link with a 403, or a 400 in the Community Edition, so the
    /// issues are related instead. Two issues have one link at most, so an existing link stays.
    pub(super) async fn block(&self, issue: IssueNumber, by: IssueNumber) -> Result<WriteResult> {
        let project = self.project().await?.id;
        let find = || async {
            let mut links = self.links(issue).await?.into_iter();
            Ok(links
                .find(|link| link.iid == by && [BLOCKED_BY, RELATED].contains(&&*link.link_type)))
        };
        for (kind, made) in
            [(BLOCKED_BY, WriteResult::Made), (RELATED, WriteResult::Lacking(Lack::Blocking))]
        {
            let fields =
                json!({ "target_project_id": project, "target_issue_iid": by, "link_type": kind });
            match self.http.write(&Request::post(self.links_url(issue), fields), &find).await? {
                Written::Before(_) => return Ok(WriteResult::Needless),
                Written::Answered(reply)
                    if matches!(reply.status, StatusCode::FORBIDDEN | StatusCode::BAD_REQUEST) => {}
                written => return written.change().map(|_| made),
            }
        }
        Ok(WriteResult::Lacking(Lack::Links))
    }
}
