//! The change that a commit makes, apart from the commit: applying it elsewhere, and looking for it.

use pacts::{
    failure::Result,
    heal::HealCommit,
    scm::{CommitId, Merge, NewCommit, Scm, TreeId},
};

use super::base_merge;

/// `onto`, with the change that leads from the commit `from` to the tree `to`.
pub async fn apply(scm: &dyn Scm, from: &CommitId, to: &TreeId, onto: &TreeId) -> Result<Merge> {
    // Git merges commits, so each tree gets a commit whose parent is `from`.
    let child = async |tree: &TreeId| {
        let parents = vec![from.clone()];
        let message = "One side of a merge\n".to_owned();
        scm.commit(&NewCommit { tree: tree.clone(), parents, message, draft: true }).await
    };
    scm.merge(&child(onto).await?, &child(to).await?).await
}

/// Whether a tree has the change of a commit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Whole,
    /// Some of the lines are as they were before the commit.
    Missing,
    /// The same lines have been changed in another way.
    Overwritten,
}

pub async fn presence(scm: &dyn Scm, commit: &HealCommit, tree: &TreeId) -> Result<Presence> {
    let applied = apply(scm, &commit.parent, &scm.tree_of(&commit.id).await?, tree).await?;
    if !applied.conflicts.is_empty() {
        return Ok(Presence::Overwritten);
    }
    Ok(if applied.tree == *tree { Presence::Whole } else { Presence::Missing })
}

/// What a commit changes, as `git diff` prints it. For a merge, that is what git did not do itself.
/// For a rebase it is a range-diff.
pub async fn diff(scm: &dyn Scm, commit: &HealCommit) -> Result<String> {
    let before = match &commit.merges {
        Some(base) if commit.is_rebase => {
            let [old, new] = ranges(commit, base);
            return scm.range_diff(&old, &new).await;
        }
        Some(base) => base_merge::behind(scm, commit, base).await?.tree,
        None => scm.tree_of(&commit.parent).await?,
    };
    scm.diff(&before, &scm.tree_of(&commit.id).await?, &[]).await
}

/// The branch's own commits before and after a rebase onto `base`.
pub fn ranges(rebase: &HealCommit, base: &CommitId) -> [[CommitId; 2]; 2] {
    let old_start = rebase.fork_point.as_ref().unwrap_or(base);
    [[old_start.clone(), rebase.parent.clone()], [base.clone(), rebase.id.clone()]]
}

/// A record is shared by all clones, so it may name a commit that this one lacks.
pub async fn is_available(scm: &dyn Scm, commit: &CommitId) -> Result<bool> {
    Ok(scm.commit_named(commit.as_str()).await?.is_some())
}

pub async fn is_ancestor(scm: &dyn Scm, commit: &CommitId, of: &CommitId) -> Result<bool> {
    Ok(scm.merge_base(commit, of).await?.as_ref() == Some(commit))
}
