//! What GitLab demands before it merges.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use pacts::{
    failure::Result,
    forge::{CommitRules, MergeMethod, MergeRules, Obstacle, PullNumber, TextRule, UpToDate},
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

#[derive(Deserialize)]
struct ApprovalSettings {
    reset_approvals_on_push: Option<bool>,
    selective_code_owner_removals: Option<bool>,
}

#[derive(Default, Deserialize)]
struct PushRule {
    reject_unsigned_commits: Option<bool>,
    reject_non_dco_commits: Option<bool>,
    commit_message_regex: Option<String>,
    commit_message_negative_regex: Option<String>,
    author_email_regex: Option<String>,
}

impl Gitlab {
    pub(super) async fn resets_approvals(&self) -> Result<bool> {
        if !self.project().await?.has_licence() {
            return Ok(false);
        }
        // Only maintainers are shown the settings.
        let settings = self.get_if_shown::<ApprovalSettings>(self.url("approvals")).await?;
        Ok(settings.is_none_or(|settings| {
            settings.reset_approvals_on_push != Some(false)
                || settings.selective_code_owner_removals == Some(true)
        }))
    }

    /// Push rules are a part of Premium, and hold for every branch. Only maintainers are shown them.
    pub(super) async fn read_commit_rules(&self) -> Result<CommitRules> {
        let url = self.url_in(self.site.push_repository(), "push_rule");
        let rule = self.get_if_shown::<Option<PushRule>>(url).await?.flatten().unwrap_or_default();
        let text_rule = |pattern: Option<String>, is_negated| {
            let pattern = pattern.filter(|pattern| !pattern.is_empty())?;
            // GitLab matches `^` and `$` at each line.
            Some(TextRule { pattern: format!("(?m){pattern}"), is_negated })
        };
        let wanted = text_rule(rule.commit_message_regex, false);
        let unwanted = text_rule(rule.commit_message_negative_regex, true);
        Ok(CommitRules {
            needs_signature: rule.reject_unsigned_commits == Some(true),
            needs_sign_off: rule.reject_non_dco_commits == Some(true),
            message: wanted.into_iter().chain(unwanted).collect(),
            address: text_rule(rule.author_email_regex, false).into_iter().collect(),
            remotes_without_workflow_scope: Vec::new(),
        })
    }

    pub(super) async fn read_merged_heads(&self) -> Result<BTreeMap<CommitId, CommitId>> {
        let query = [("state", "merged"), ("order_by", "updated_at"), ("per_page", "100")];
        let merged: Vec<Merged> = self.get(with_query(self.url("merge_requests"), &query)).await?;
        Ok(merged.into_iter().filter_map(|it| it.squash_commit_sha.zip(it.sha)).collect())
    }

    pub(super) async fn read_merge_rules(&self) -> Result<MergeRules> {
        let project = self.project().await?;
        // Both "semi-linear history" and "fast-forward merge" want a branch that is rebased.
        let is_linear = matches!(project.merge_method.as_deref(), Some("rebase_merge" | "ff"));
        let rebases_by_itself = project.automatic_rebase_enabled == Some(true)
            || project.merge_trains_enabled == Some(true);
        let methods = if project.squash_option.as_deref() == Some("always") {
            vec![MergeMethod::Squash]
        } else if is_linear && rebases_by_itself {
            vec![MergeMethod::Rebase, MergeMethod::FastForward]
        } else if is_linear {
            vec![MergeMethod::FastForward]
        } else {
            vec![MergeMethod::MergeCommit]
        };
        let must_be_rebased = is_linear && !rebases_by_itself;
        Ok(MergeRules {
            methods,
            linear_history: false,
            up_to_date: if must_be_rebased { UpToDate::Required } else { UpToDate::Optional },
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
