//! Whether GitHub could merge a pull request, and which it has merged.

use std::{collections::BTreeMap, time::Duration};

use pacts::{
    failure::Result,
    forge::{Obstacle, PullNumber},
    scm::CommitId,
};
use serde::Deserialize;
use serde_json::json;

use super::{
    Github,
    wire::{Commit, Page},
};

/// GitHub works out each pull request's state on demand, which is slow.
const BATCH: usize = 25;
/// The first request only starts that work, so a state that is unknown is asked for again.
const STATE_INTERVAL: Duration = Duration::from_secs(1);
const STATE_REQUESTS: usize = 5;

const MERGED: &str = "
query Merged($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) {
    pullRequests(states: MERGED, first: 100, orderBy: {field: UPDATED_AT, direction: DESC}) {
      nodes { headRefOid mergeCommit { oid } }
    }
  }
}";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Merged {
    head_ref_oid: CommitId,
    merge_commit: Option<Commit>,
}

impl Github {
    pub(super) async fn read_merged_heads(&self) -> Result<BTreeMap<CommitId, CommitId>> {
        let answer = self.query(MERGED, json!({})).await?;
        let merged: Page<Merged> = answer.whole(&["repository", "pullRequests"])?;
        let ends = |pull: Merged| Some((pull.merge_commit?.oid, pull.head_ref_oid));
        Ok(merged.into_nodes().filter_map(ends).collect())
    }

    pub(super) async fn read_obstacles(
        &self,
        pulls: &[PullNumber],
    ) -> Result<BTreeMap<PullNumber, Obstacle>> {
        let mut obstacles = BTreeMap::new();
        let mut unknown = pulls.to_vec();
        for request in 0..STATE_REQUESTS {
            if unknown.is_empty() {
                break;
            }
            if request > 0 {
                tokio::time::sleep(STATE_INTERVAL).await;
            }
            let asked = std::mem::take(&mut unknown);
            let states = self.in_batches(&asked, BATCH, |batch| self.merge_states(batch)).await?;
            for (&pull, state) in asked.iter().zip(states) {
                match state?.as_deref() {
                    Some("DIRTY") => obstacles.extend([(pull, Obstacle::Conflict)]),
                    Some("BEHIND") => obstacles.extend([(pull, Obstacle::Behind)]),
                    Some("UNKNOWN") => unknown.push(pull),
                    _ => {}
                }
            }
        }
        obstacles.extend(unknown.into_iter().map(|pull| (pull, Obstacle::Undecided)));
        Ok(obstacles)
    }

    async fn merge_states(&self, pulls: &[PullNumber]) -> Result<Vec<Result<Option<String>>>> {
        let fields = pulls.iter().map(|PullNumber(n)| {
            format!("p{n}: pullRequest(number: {n}) {{ mergeStateStatus }}\n")
        });
        let query = format!(
            "query MergeStates($owner: String!, $name: String!) {{
               repository(owner: $owner, name: $name) {{ {} }} }}",
            fields.collect::<String>()
        );
        let answer = self.query_batch(&query, json!({}), pulls.len()).await?;
        let state = |n| answer.part(&["repository", &format!("p{n}"), "mergeStateStatus"]);
        Ok(pulls.iter().map(|pull| state(pull.0)).collect())
    }
}
