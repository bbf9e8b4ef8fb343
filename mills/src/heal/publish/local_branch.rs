//! The user's own copy of a branch, after a push to the forge.

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{WaitReason, Work},
    queue::Route,
    scm::{CommitId, Destination, Pushed},
};

use crate::heal::{patch, record};

/// Moves the branch if that is wanted and safe. Gives the reason if it is left behind.
pub async fn follow(cast: &Cast, work: &Work) -> Option<WaitReason> {
    if !may_have_a_copy(cast, work) {
        return None;
    }
    let moved = if record::has_rebase(&work.commits) {
        after_rebase(cast, work).await
    } else if work.options.move_local_branch {
        fast_forward(cast, work).await
    } else {
        return None;
    };
    moved.unwrap_or_else(|failure| Some(WaitReason::LocalBranchNotMoved(failure)))
}

/// Moves back a branch that had followed a rebase which is now undone, unless it is checked out.
pub async fn follow_undo(
    cast: &Cast,
    work: &Work,
    rebased: &CommitId,
    old: &CommitId,
) -> Result<()> {
    let scm = cast.services().scm().await?;
    let branch = work.target().branch();
    if may_have_a_copy(cast, work)
        && scm.local_branch(branch).await?.is_some_and(|local| local.worktree.is_none())
    {
        scm.replace(&Destination::Local, branch, rebased, old).await?;
    }
    Ok(())
}

fn may_have_a_copy(cast: &Cast, work: &Work) -> bool {
    // A worker's local branches are not the user's.
    let is_on_worker = matches!(cast.route(), Route::Worker { .. });
    !is_on_worker && work.plan.destination != Destination::Local
}

async fn fast_forward(cast: &Cast, work: &Work) -> Result<Option<WaitReason>> {
    let scm = cast.services().scm().await?;
    let branch = work.target().branch();
    let Some(local) = scm.local_branch(branch).await? else { return Ok(None) };
    if !patch::is_ancestor(&*scm, &local.head, &work.tip).await? {
        return Ok(Some(WaitReason::LocalBranchHasOwnCommits));
    }
    let _delay = cast.delay_stop();
    scm.push(&Destination::Local, branch, &local.head, &work.tip).await?;
    Ok(None)
}

/// A copy that keeps the old commits would bring them back with its next pull and push. So one that
/// is not checked out is moved under any ritual.
async fn after_rebase(cast: &Cast, work: &Work) -> Result<Option<WaitReason>> {
    let scm = cast.services().scm().await?;
    let target = work.target();
    let Some(local) = scm.local_branch(target.branch()).await? else { return Ok(None) };
    // One that has none of the pull request's commits may only share its name, as a fork's can.
    let Some(shared) = scm.merge_base(&local.head, target.head()).await? else { return Ok(None) };
    if local.head == work.tip || patch::is_ancestor(&*scm, &shared, target.base_head()).await? {
        return Ok(None);
    }
    let may_move = match &local.worktree {
        Some(worktree) => work.options.move_local_branch && scm.is_clean(worktree).await?,
        None => true,
    };
    if may_move && shared == local.head {
        let _delay = cast.delay_stop();
        let moved = scm.replace(&Destination::Local, target.branch(), &local.head, &work.tip).await;
        if moved == Ok(Pushed::Arrived) {
            return Ok(None);
        }
    }
    Ok(Some(WaitReason::LocalBranchNeedsRebase {
        branch: target.branch().clone(),
        old: target.head().clone(),
        new: work.tip.clone(),
    }))
}
