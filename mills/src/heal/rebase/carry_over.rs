//! Takes a kept rebase over to a branch that has got further commits since.

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{HealCommit, StaleReason, Work},
    pool::Checkout,
};

use super::{add_copy, plan, side_for};
use crate::heal::{base_merge, patch, refs, report};

/// The kept `commits` with the new commits of `work` on top, as one rebase of its head.
pub async fn to_head_of(
    cast: &Cast,
    work: &Work,
    commits: &[HealCommit],
) -> Result<Result<HealCommit, StaleReason>> {
    let scm = cast.services().scm().await?;
    let (old_head, kept_tip) = refs::ends_of(commits)?;
    let Some(kept_rebase) = commits.iter().rfind(|commit| commit.is_rebase) else {
        return Ok(Err(StaleReason::NotNeeded));
    };
    if !patch::is_ancestor(&*scm, old_head, &work.tip).await? {
        return Ok(Err(StaleReason::HistoryChanged));
    }
    let rebase = plan(&*scm, work, std::slice::from_ref(old_head), kept_tip).await?;
    if !rebase.merges.is_empty() {
        return Ok(Err(StaleReason::HistoryChanged));
    }

    let mut tip = rebase.new_tip;
    for commit in rebase.left {
        let Some(side) = side_for(&*scm, &commit, &tip).await? else {
            tip = commit;
            continue;
        };
        let tree = scm.tree_of(&commit).await?;
        let files = Checkout { tree, head: commit.clone(), ..work.checkout() };
        let merge = base_merge::open(cast, &files, &side).await?;
        if !merge.conflicts.is_empty() {
            return Ok(Err(StaleReason::Conflicts(merge.conflicts)));
        }
        tip = add_copy(cast, &commit, &merge.tree, &tip).await?;
    }

    let mut whole = HealCommit { id: tip, parent: work.tip.clone(), ..kept_rebase.clone() };
    for other in commits.iter().filter(|commit| commit.id != kept_rebase.id) {
        whole.by_agent |= other.by_agent;
        whole.account = report::summary(&[whole.account, other.account.clone()]);
        whole.problem.failure = whole.problem.failure.or(other.problem.failure.clone());
        whole.problem.threads.extend(other.problem.threads.iter().cloned());
        whole.checks.extend(other.checks.iter().cloned());
        whole.proofs.extend(other.proofs.iter().cloned());
    }
    Ok(Ok(whole))
}
