//! What Gitea demands before it merges.

use std::{collections::BTreeMap, time::Duration};

use futures_util::future::try_join_all;
use pacts::{
    failure::{Cause, Result},
    forge::{CommitRules, MergeMethod, MergeRules, Obstacle, PullNumber, UpToDate},
    scm::{Branch, CommitId},
};
use serde::Deserialize;

use super::{Gitea, wire};

/// Gitea says `mergeable: false` while it is still checking, too. That takes a few seconds.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);
const CHECKS: usize = 20;

#[derive(Deserialize)]
struct Styles {
    allow_merge_commits: bool,
    allow_squash_merge: bool,
    allow_rebase: bool,
    allow_rebase_explicit: bool,
    /// Since Gitea 1.22.
    #[serde(default)]
    allow_fast_forward_only_merge: bool,
}

#[derive(Deserialize)]
struct Protected {
    protected: bool,
    /// Empty unless the user is an administrator.
    #[serde(default)]
    effective_branch_protection_name: String,
}

#[derive(Deserialize)]
struct Protection {
    rule_name: String,
    block_on_outdated_branch: bool,
    dismiss_stale_approvals: bool,
    /// Since Gitea 1.22. The approval then stays, and no longer counts.
    #[serde(default)]
    ignore_stale_approvals: bool,
    require_signed_commits: bool,
}

enum Rule {
    None,
    /// Only administrators may read it.
    Hidden,
    Known(Protection),
}

#[derive(Deserialize)]
struct Mergeability {
    mergeable: bool,
    /// A draft is never shown as mergeable.
    #[serde(default)]
    draft: bool,
}

#[derive(Deserialize)]
struct Closed {
    merge_commit_sha: Option<CommitId>,
    head: wire::Side,
}

impl Gitea {
    pub(super) async fn read_merged_heads(&self) -> Result<BTreeMap<CommitId, CommitId>> {
        let mut url = self.site.url(["pulls"]);
        let query = [("state", "closed"), ("sort", "recentupdate"), ("limit", "50")];
        url.query_pairs_mut().extend_pairs(query);
        let closed: Vec<Option<Closed>> = self.unpaged(url).await?;
        let ends = |pull: Closed| Some((pull.merge_commit_sha?, pull.head.sha));
        Ok(closed.into_iter().flatten().filter_map(ends).collect())
    }

    pub(super) async fn read_merge_rules(&self, base: &Branch) -> Result<MergeRules> {
        let styles: Option<Styles> = self.get(self.site.url([])).await?;
        let styles = styles.ok_or_else(|| self.site.not_found())?;
        let allowed = [
            (styles.allow_merge_commits, MergeMethod::MergeCommit),
            (styles.allow_squash_merge, MergeMethod::Squash),
            (styles.allow_rebase || styles.allow_rebase_explicit, MergeMethod::Rebase),
            (styles.allow_fast_forward_only_merge, MergeMethod::FastForward),
        ];
        let methods = allowed.into_iter().filter(|(is_allowed, _)| *is_allowed);
        Ok(MergeRules {
            methods: methods.map(|(_, method)| method).collect(),
            linear_history: false,
            up_to_date: self.up_to_date(base).await?,
        })
    }

    async fn up_to_date(&self, base: &Branch) -> Result<UpToDate> {
        Ok(match self.rule_of(base).await? {
            Rule::Known(rule) if rule.block_on_outdated_branch => UpToDate::Required,
            Rule::Known(_) | Rule::None => UpToDate::Optional,
            Rule::Hidden => UpToDate::Hidden,
        })
    }

    pub(super) async fn dismisses_approvals(&self, base: &Branch) -> Result<bool> {
        Ok(match self.rule_of(base).await? {
            Rule::Known(rule) => rule.dismiss_stale_approvals || rule.ignore_stale_approvals,
            Rule::None => false,
            Rule::Hidden => true,
        })
    }

    pub(super) async fn read_commit_rules(
        &self,
        branch: Option<&Branch>,
        base: &Branch,
    ) -> Result<CommitRules> {
        let mut rules = CommitRules::default();
        // By default Gitea signs not even a squash of unsigned commits, so the base's rule counts.
        for name in branch.into_iter().chain([base]) {
            if let Rule::Known(rule) = self.rule_of(name).await? {
                rules.needs_signature |= rule.require_signed_commits;
            }
        }
        Ok(rules)
    }

    async fn rule_of(&self, name: &Branch) -> Result<Rule> {
        let url = self.site.url(["branches"].into_iter().chain(name.as_str().split('/')));
        let Some(branch) = self.get::<Protected>(url).await?.filter(|it| it.protected) else {
            return Ok(Rule::None);
        };
        let rules: Vec<Protection> = match self.unpaged(self.site.url(["branch_protections"])).await
        {
            Err(failure) if failure.cause == Some(Cause::AccessDenied) => Vec::new(),
            rules => rules?,
        };
        let name = branch.effective_branch_protection_name;
        Ok(rules.into_iter().find(|it| it.rule_name == name).map_or(Rule::Hidden, Rule::Known))
    }

    pub(super) async fn read_obstacles(
        &self,
        pulls: &[PullNumber],
    ) -> Result<BTreeMap<PullNumber, Obstacle>> {
        let conflicts = try_join_all(pulls.iter().map(|&pull| self.sees_conflict(pull))).await?;
        let conflicting = pulls.iter().zip(conflicts).filter(|(_, conflicts)| *conflicts);
        Ok(conflicting.map(|(&pull, _)| (pull, Obstacle::Conflict)).collect())
    }

    async fn sees_conflict(&self, pull: PullNumber) -> Result<bool> {
        for _ in 0..CHECKS {
            let found: Option<Mergeability> =
                self.get(self.site.url(["pulls", &pull.0.to_string()])).await?;
            if found.is_none_or(|found| found.mergeable || found.draft) {
                return Ok(false);
            }
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
        Ok(true)
    }
}
