//! Finds the user's open pull requests without the search index, which lags.
//!
//! GitHub lists a repository's pull requests by everybody, and a user's in every repository.
//! Either holds all that we want, so both are read page by page until one of them ends.

use std::collections::BTreeSet;

use pacts::{
    failure::{Failure, Result},
    forge::Pulls,
    scm::Branch,
};
use serde_json::json;

use super::{
    Github,
    wire::{self, Listed, Page},
};

const QUERY: &str = "
query Mine($owner: String!, $name: String!, $branch: String, $here: String, $mine: String) {
  repository(owner: $owner, name: $name) {
    id
    pullRequests(states: OPEN, headRefName: $branch, first: 100, after: $here,
                 orderBy: {field: CREATED_AT, direction: DESC}) { ...Listed }
  }
  viewer {
    pullRequests(states: OPEN, headRefName: $branch, first: 100, after: $mine,
                 orderBy: {field: CREATED_AT, direction: DESC}) { ...Listed }
  }
}";

const ALL_OPEN: &str = "
query AllOpen($owner: String!, $name: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequests(states: OPEN, first: 100, after: $after,
                 orderBy: {field: CREATED_AT, direction: DESC}) { ...Listed }
  }
}";

const LISTED: &str = "
fragment Listed on PullRequestConnection {
  pageInfo { hasNextPage endCursor }
  nodes {
    number url headRefName baseRefName viewerDidAuthor author { __typename login } repository { id }
  }
}";

const MAX_PAGES: usize = 200;

impl Github {
    /// Newest first.
    pub(super) async fn list_by(&self, logins: &[String]) -> Result<Vec<Listed>> {
        let query = [ALL_OPEN, LISTED].concat();
        let mut all: Vec<Listed> =
            self.all(&query, json!({}), &["repository", "pullRequests"]).await?;
        all.retain(|it| {
            !it.viewer_did_author && wire::author(it.author.clone(), false).is_among(logins)
        });
        Ok(all)
    }

    /// Newest first. Stops once there are more than [`Pulls::LIMIT`].
    pub(super) async fn list_mine(&self, branch: Option<&Branch>) -> Result<Vec<Listed>> {
        let mut repository_cursor = None;
        let mut user_cursor = None;
        let mut found = Vec::new();
        let mut seen = BTreeSet::new();
        for _ in 0..MAX_PAGES {
            let variables =
                json!({ "branch": branch, "here": repository_cursor, "mine": user_cursor });
            let answer = self.query(&[QUERY, LISTED].concat(), variables).await?;
            let repository: Option<String> = answer.part(&["repository", "id"])?;
            let of_repository: Page<Listed> = answer
                .part(&["repository", "pullRequests"])?
                .ok_or_else(|| self.site.not_found())?;
            // An organisation may hide its part of this list, and an app has no such list at all.
            let of_user = answer.visible_part(&["viewer", "pullRequests"]).ok().flatten();

            let mut ended = false;
            for (page, cursor) in
                [(Some(of_repository), &mut repository_cursor), (of_user, &mut user_cursor)]
            {
                let Some(page) = page else { continue };
                *cursor = page.next();
                ended |= cursor.is_none();
                found.extend(page.into_nodes().filter(|pull| {
                    pull.viewer_did_author
                        && Some(&pull.repository.id) == repository.as_ref()
                        && seen.insert(pull.number)
                }));
            }
            if ended || found.len() > Pulls::LIMIT {
                found.sort_by_key(|pull| std::cmp::Reverse(pull.number));
                return Ok(found);
            }
        }
        Err(Failure::failed(format!(
            "{} has over {MAX_PAGES} pages of pull requests",
            self.site.name()
        ))
        .hint("name one with `heal.pr --number N`"))
    }
}
