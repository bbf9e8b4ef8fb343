//! Whether a new change brings back one to which the user has said no.
//!
//! A failure can look new and still lead an agent to the same place, and an agent seldom writes
//! the same text twice. So until the user asks for another try, any edit of the same lines counts.
//! After that, only the very same change does.

use pacts::{
    failure::Result,
    heal::{Change, HealCommit, Rejection},
    scm::{CommitId, Scm},
};

use super::{
    base_merge,
    history::History,
    patch::{self, Presence},
};

pub async fn brought_back_by<'a>(
    scm: &dyn Scm,
    change: &'a Change,
) -> Result<Option<&'a CommitId>> {
    for Rejection { commit, is_lifted, .. } in &change.work.plan.record.rejections {
        if !patch::is_available(scm, &commit.id).await? {
            continue;
        }
        let likeness = match &commit.merges {
            Some(base) => of_resolution(scm, commit, base, change).await?,
            None => of_repair(scm, commit, change).await?,
        };
        if likeness == Likeness::SameChange || (likeness == Likeness::SamePlace && !is_lifted) {
            return Ok(Some(&commit.id));
        }
    }
    Ok(None)
}

#[derive(PartialEq)]
enum Likeness {
    None,
    SamePlace,
    SameChange,
}

async fn of_repair(scm: &dyn Scm, rejected: &HealCommit, change: &Change) -> Result<Likeness> {
    let before = patch::presence(scm, rejected, change.start_tree()).await?;
    let after = patch::presence(scm, rejected, &change.tree).await?;
    Ok(match (before, after) {
        (Presence::Missing | Presence::Overwritten, Presence::Whole) => Likeness::SameChange,
        (Presence::Missing, Presence::Overwritten) => Likeness::SamePlace,
        (Presence::Overwritten, _) if strays_into(scm, rejected, change).await? => {
            Likeness::SamePlace
        }
        _ => Likeness::None,
    })
}

/// An agent that resolves a conflict may repair a failure on its way, where nothing asked for that.
async fn strays_into(scm: &dyn Scm, rejected: &HealCommit, change: &Change) -> Result<bool> {
    let Some(merge) = change.merge() else { return Ok(false) };
    if change.latest_failure().is_some() {
        return Ok(false);
    }
    let trees = [scm.tree_of(&rejected.parent).await?, scm.tree_of(&rejected.id).await?];
    let repaired = scm.changed_paths(&trees[0], &trees[1]).await?;
    let edited = scm.changed_paths(&merge.tree, &change.tree).await?;
    Ok(edited.iter().any(|path| repaired.contains(path) && !merge.conflicts.contains(path)))
}

async fn of_resolution(
    scm: &dyn Scm,
    rejected: &HealCommit,
    base: &CommitId,
    change: &Change,
) -> Result<Likeness> {
    let Some(merge) = change.merge() else { return Ok(Likeness::None) };
    let mut in_both = base_merge::behind(scm, rejected, base).await?.conflicts;
    in_both.retain(|path| merge.conflicts.contains(path));
    if in_both.is_empty() {
        return Ok(Likeness::None);
    }
    let differing = scm.changed_paths(&scm.tree_of(&rejected.id).await?, &change.tree).await?;
    if in_both.iter().any(|path| differing.contains(path)) {
        return Ok(Likeness::SamePlace);
    }
    Ok(Likeness::SameChange)
}
