//! A branch's head, and the pull requests that have been made from it.

use std::slice;

use pacts::{
    failure::Result,
    forge::{BranchHead, Forge, NewPull, Opened, PullNumber},
    scm::Branch,
};
use serde::Deserialize;
use serde_json::json;

use super::{Github, wire};
use crate::forge::rest::opening::{self, Existing};

const HEAD: &str = "
query Head($owner: String!, $name: String!, $ref: String!) {
  repository(owner: $owner, name: $name) {
    named: ref(qualifiedName: $ref) { name target { oid } }
    default: defaultBranchRef { name target { oid } }
  }
}";

const FROM_BRANCH: &str = "
query FromBranch($owner: String!, $name: String!, $branch: String!, $base: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequests(headRefName: $branch, baseRefName: $base, first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { number url state body viewerDidAuthor isCrossRepository headRepository { nameWithOwner } }
    }
  }
}";

const PARENT: &str = "
query Parent($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) { parent { nameWithOwner } }
}";

#[derive(Deserialize)]
struct Head {
    name: Branch,
    target: wire::Commit,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FromBranch {
    #[serde(flatten)]
    existing: Existing<PullNumber>,
    viewer_did_author: bool,
    is_cross_repository: bool,
    head_repository: Option<wire::Repository>,
}

impl Github {
    pub(super) async fn read_parent(&self) -> Result<Option<String>> {
        self.query(PARENT, json!({})).await?.visible_part(&[
            "repository",
            "parent",
            "nameWithOwner",
        ])
    }

    pub(super) async fn read_branch(&self, name: Option<&Branch>) -> Result<Option<BranchHead>> {
        let full = format!("refs/heads/{}", name.map_or("HEAD", Branch::as_str));
        let answer = self.query(HEAD, json!({ "ref": full })).await?;
        let found =
            answer.part(&["repository", if name.is_some() { "named" } else { "default" }])?;
        let Some(Head { name: branch, target }) = found else { return Ok(None) };
        let checks = self.checks(slice::from_ref(&target.oid)).await?.into_values().flatten();
        Ok(Some(BranchHead { branch, head: target.oid, checks: checks.collect() }))
    }

    pub(super) async fn find_pull(&self, pull: &NewPull) -> Result<Option<Opened<PullNumber>>> {
        let variables = json!({ "branch": pull.branch, "base": pull.base });
        let same = self.all(FROM_BRANCH, variables, &["repository", "pullRequests"]).await?;
        let is_from_us = |found: &FromBranch| match (&self.site.own_fork, &found.head_repository) {
            (None, _) => !found.is_cross_repository,
            (Some((_, fork)), Some(home)) => home.name_with_owner.eq_ignore_ascii_case(fork),
            (Some(_), None) => false,
        };
        let mine = same
            .into_iter()
            .filter(|found| is_from_us(found) && found.viewer_did_author)
            .map(|found| found.existing);
        Ok(opening::existing_pull(&pull.marker, mine))
    }
}
