//! The user's issues, read without the search index, and the links between issues.

use futures_util::future::try_join;
use pacts::{
    failure::Result,
    forge::{Issue, IssueNumber, Issues, Lack, Link, Marker, Opened, Subject, WriteResult},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Github,
    graphql::{PAGE_INFO, lacks_field},
    wire::{Named, Page, Repository},
};
use crate::forge::rest::opening::{self, Existing};

const LOGIN: &str = "
query Login($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) { id }
  viewer { login }
}";

const ISSUES: &str = "
query Issues($owner: String!, $name: String!, $filter: IssueFilters, $after: String) {
  repository(owner: $owner, name: $name) {
    issues(filterBy: $filter, first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes {
        number url state title body viewerDidAuthor
        labels(first: 100) { pageInfo { hasNextPage endCursor } nodes { name } }
      }
    }
  }
}";

const IDS: &str = "
query Ids($owner: String!, $name: String!, $issue: Int!, $other: Int!) {
  repository(owner: $owner, name: $name) {
    issue(number: $issue) { id }
    other: issue(number: $other) { id }
  }
}";

const ADD_PART: &str = "
mutation AddPart($issue: ID!, $other: ID!) {
  addSubIssue(input: {issueId: $issue, subIssueId: $other}) { clientMutationId }
}";

const ADD_BLOCKER: &str = "
mutation AddBlocker($issue: ID!, $other: ID!) {
  addBlockedBy(input: {issueId: $issue, blockingIssueId: $other}) { clientMutationId }
}";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    #[serde(flatten)]
    issue: Existing<IssueNumber>,
    title: String,
    viewer_did_author: bool,
    labels: Page<Named>,
}

#[derive(Deserialize)]
struct Linked {
    number: IssueNumber,
    repository: Repository,
}

impl Github {
    async fn login(&self) -> Result<&String> {
        let ask = || async { self.query(LOGIN, json!({})).await?.whole(&["viewer", "login"]) };
        self.login.get_or_try_init(ask).await
    }

    async fn issues(&self, filter: Value) -> Result<Vec<Listed>> {
        self.all(ISSUES, json!({ "filter": filter }), &["repository", "issues"]).await
    }

    pub(super) async fn read_issues(&self) -> Result<Issues> {
        let login = self.login().await?;
        // GitHub combines filters with "and", so "written or assigned" takes two lists.
        let open = |role: &str| self.issues(json!({ role: login, "states": ["OPEN"] }));
        let (written, assigned) = try_join(open("createdBy"), open("assignee")).await?;
        let mut all = Vec::new();
        for Listed { issue, title, viewer_did_author: mine, labels } in
            written.into_iter().chain(assigned)
        {
            let Existing { number, url, body, .. } = issue;
            let labels = match labels.next() {
                Some(_) => self.labels_of(Subject::Issue(number), None).await?,
                None => labels.into_nodes().map(|label| label.name).collect(),
            };
            all.push(Issue { number, title, body, url: Some(url), mine, labels });
        }
        Ok(Issues::newest_of(all))
    }

    pub(super) async fn find_issue(&self, marker: &Marker) -> Result<Option<Opened<IssueNumber>>> {
        let written = self.issues(json!({ "createdBy": self.login().await? })).await?;
        let mine = written.into_iter().filter(|listed| listed.viewer_did_author);
        Ok(opening::existing_issue(marker, mine.map(|listed| listed.issue)))
    }

    /// `None` on an Enterprise Server that is too old for such links.
    pub(super) async fn read_links(
        &self,
        issue: IssueNumber,
        link: Link,
    ) -> Result<Option<Vec<IssueNumber>>> {
        let field = if link == Link::Part { "subIssues" } else { "blockedBy" };
        let query = format!(
            "query Links($owner: String!, $name: String!, $number: Int!, $after: String) {{
               repository(owner: $owner, name: $name) {{ issue(number: $number) {{
                 {field}(first: 100, after: $after) {{
                   {PAGE_INFO} nodes {{ number repository {{ nameWithOwner }} }} }} }} }} }}"
        );
        let path = ["repository", "issue", field];
        match self.all::<Linked>(&query, json!({ "number": issue }), &path).await {
            Err(failure) if lacks_field(&failure, field) => Ok(None),
            all => {
                let here = all?.into_iter().filter(|linked| {
                    linked.repository.name_with_owner.eq_ignore_ascii_case(&self.site.repository)
                });
                Ok(Some(here.map(|linked| linked.number).collect()))
            }
        }
    }

    pub(super) async fn add_link(
        &self,
        issue: IssueNumber,
        link: Link,
        other: IssueNumber,
    ) -> Result<WriteResult> {
        if self.read_links(issue, link).await?.is_none() {
            return Ok(WriteResult::Lacking(Lack::Links));
        }
        let ids = self.query(IDS, json!({ "issue": issue, "other": other })).await?;
        let id = |alias| ids.whole::<String>(&["repository", alias, "id"]);
        let variables = json!({ "issue": id("issue")?, "other": id("other")? });
        let is_done = || async {
            Ok(self.read_links(issue, link).await?.is_some_and(|all| all.contains(&other)))
        };
        self.mutate(if link == Link::Part { ADD_PART } else { ADD_BLOCKER }, variables, is_done)
            .await
    }
}
