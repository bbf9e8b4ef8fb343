//! What GitLab demands before it merges.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use pacts::{
    failure::Result,
    forge::{MergeMethod, MergeRules, Obstacle, PullNumber, UpToDate},
    scm::CommitId,
};
use serde::Deserialize;

use super::{Gitlab, with_query};

#[derive(Deserialize)]
struct Mergeability {
    detailed_merge_status: Option<String>,
    #[serde(default)]
    has_conflicts: bool,
}

#[derive(Deserialize)]
struct Merged {
    sha: Option<CommitId>,
    squash_commit_sha: Option<CommitId>,
}

impl Gitlab {
    pub(super) async fn read_merged_heads(&self) -> Result<BTreeMap<CommitId, CommitId>> {
        let query = [("state", "merged"), ("order_by", "updated_at"), ("per_page", "100")];
        let merged: Vec<Merged> = self.get(with_query(self.url("merge_requests"), &query)).await?;
        Ok(merged.into_iter().filter_map(|it| it.squash_commit_sha.zip(it.sha)).collect())
    }

    pub(super) async fn read_merge_rules(&self) -> Result<MergeRules> {
        let project = self.project().await?;
        // Both "semi-linear history" and "fast-forward merge" want a branch that is rebased.
        let is_linear = matches!(project.merge_method.as_deref(), Some("rebase_merge" | "ff"));
        let method = if project.squash_option.as_deref() == Some("always") {
            MergeMethod::Squash
        } else if is_linear {
            MergeMethod::FastForward
        } else {
            MergeMethod::MergeCommit
        };
        Ok(MergeRules {
            methods: vec![method],
            linear_history: false,
            up_to_date: if is_linear { UpToDate::Required } else { UpToDate::Optional },
        })
    }

    pub(super) async fn read_obstacles(
        &self,
        pulls: &[PullNumber],
    ) -> Result<BTreeMap<PullNumber, Obstacle>> {
        let read = |&pull| self.get_if_found::<Mergeability>(self.pull_url(pull, ""));
        let mut obstacles = BTreeMap::new();
        for (&pull, found) in pulls.iter().zip(try_join_all(pulls.iter().map(read)).await?) {
            let Some(found) = found else { continue };
            if found.detailed_merge_status.as_deref() == Some("need_rebase") {
                obstacles.insert(pull, Obstacle::Behind);
            } else if found.has_conflicts {
                obstacles.insert(pull, Obstacle::Conflict);
            }
        }
        Ok(obstacles)
    }
}
