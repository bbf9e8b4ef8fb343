//! The pull requests that a heal leaves alone, whatever they need.

use pacts::{
    failure::Result,
    forge::{Home, Label, Pull},
    heal::{Options, Plan, SkipReason},
    project::Project,
    scm::{Destination, Scm},
};

use super::may_commit;
use crate::heal::{patch, refs};

/// Where the pull request's commits are pushed, or why it must be left alone.
pub fn destination(pull: &Pull, project: &Project) -> Result<Destination, SkipReason> {
    let wait_label = &project.heal.wait_label;
    if Label::is_among(wait_label, &pull.labels) {
        return Err(SkipReason::Labelled(wait_label.clone()));
    }
    if pull.in_merge_queue {
        return Err(SkipReason::InMergeQueue);
    }
    let is_a_base = pull.from_default_branch
        || pull.branch == pull.base
        || project.forge.base.as_ref() == Some(&pull.branch);
    match &pull.home {
        Home::Here(_) if is_a_base => Err(SkipReason::BranchIsABase),
        Home::Here(destination) => Ok(destination.clone()),
        Home::Fork { repository, may_push: false, .. } => {
            Err(SkipReason::ForkIsReadOnly(repository.clone()))
        }
        Home::Fork { remote: Some(remote), .. } => Ok(Destination::Remote(remote.clone())),
        Home::Fork { repository, remote: None, .. } => {
            Err(SkipReason::ForkHasNoRemote(repository.clone()))
        }
        Home::Gone => Err(SkipReason::BranchDeleted),
    }
}

/// Why nothing may be pushed to or posted on a pull request that the forge now shows as `now`.
pub fn now(now: Option<&Pull>, project: &Project) -> Option<SkipReason> {
    match now {
        Some(pull) => destination(pull, project).err(),
        None => Some(SkipReason::NoLongerOpen),
    }
}

/// Why carrying out the plan would get in the way of the user's own work on that branch.
pub(super) async fn users_own_work(
    scm: &dyn Scm,
    plan: &Plan,
    options: &Options,
) -> Result<Option<SkipReason>> {
    let Some(pull) = plan.target.pull() else { return Ok(None) };
    let Some(local) = scm.local_branch(&pull.branch).await? else { return Ok(None) };
    if plan.destination == Destination::Local {
        let will_move = may_commit(plan) && !options.no_push;
        if let Some(worktree) = &local.worktree
            && will_move
            && !scm.is_clean(worktree).await?
        {
            return Ok(Some(SkipReason::UncommittedChanges));
        }
        return Ok(None);
    }
    if local.head == pull.head {
        return Ok(None);
    }
    let shared = scm.merge_base(&local.head, &pull.head).await?;
    let has_unpushed_commits = match pull.home {
        // A local branch with the name of a fork's may have nothing to do with that branch.
        Home::Fork { .. } => shared.as_ref() == Some(&pull.head),
        Home::Here(_) | Home::Gone => shared.as_ref() != Some(&local.head),
    };
    if !has_unpushed_commits {
        return Ok(None);
    }
    // The commits of a head that a heal has rebased were pushed, and must not be pushed again.
    for (_, replaced) in scm.kept(&refs::replaced_folder(pull.number)).await? {
        if patch::is_ancestor(scm, &local.head, &replaced).await? {
            return Ok(None);
        }
    }
    Ok(Some(SkipReason::UnpushedCommits))
}
