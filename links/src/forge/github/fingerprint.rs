//! One query whose answer differs whenever a survey's would.
//!
//! A conditional request cannot do this: no list of pull requests changes when a check finishes.

use pacts::{failure::Result, text::digest};
use serde_json::{Value, json};

use super::{Github, checks::CHECK_FIELDS};

/// A comment, a review, a label or a push changes `updatedAt`. A check does not, and nor does
/// resolving a thread.
const FRAGMENTS: &str = "
fragment State on PullRequestConnection {
  pageInfo { hasNextPage }
  nodes {
    repository { id } number updatedAt headRefOid isInMergeQueue autoMergeRequest { enabledAt }
    reviewThreads(last: 100) { nodes { isResolved } }
    commits(last: 1) { nodes { commit { ...Checks } } }
    baseRef { target { ... on Commit { ...Checks } } }
  }
}
fragment Checks on Commit {
  oid
  checkSuites(last: 30) { nodes { status conclusion updatedAt } }
  statusCheckRollup { contexts(first: 1) {
    checkRunCountsByState { state count } statusContextCountsByState { state count } } }
}";

const OPEN: &str = "pullRequests(states: OPEN, first: 100) { ...State }";

impl Github {
    pub(super) async fn read_fingerprint(&self, of_everybody: bool) -> Result<Option<String>> {
        let (owner, selected) = if of_everybody {
            ("repository", format!("repository(owner: $owner, name: $name) {{ id {OPEN} }}"))
        } else {
            (
                "viewer",
                format!("repository(owner: $owner, name: $name) {{ id }} viewer {{ {OPEN} }}"),
            )
        };
        let query =
            format!("query State($owner: String!, $name: String!) {{ {selected} }} {FRAGMENTS}");
        let answer = self.query(&query, json!({})).await?;
        let path = [owner, "pullRequests"];
        if answer.forbids(&path, &CHECK_FIELDS) {
            return Ok(None);
        }
        let repository: Value = answer.whole(&["repository", "id"])?;
        let list: Value = answer.visible_part(&path)?.unwrap_or_default();
        let (Some(false), Some(pulls)) =
            (list["pageInfo"]["hasNextPage"].as_bool(), list["nodes"].as_array())
        else {
            return Ok(None);
        };
        let here = pulls.iter().filter(|pull| pull["repository"]["id"] == repository);
        Ok(Some(digest(here.map(Value::to_string))))
    }
}
