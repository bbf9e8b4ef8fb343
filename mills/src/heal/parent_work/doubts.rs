//! Histories that do not show what their authors meant.

use std::{collections::BTreeSet, slice};

use pacts::{
    failure::Result,
    forge::Pull,
    scm::{CommitId, HistoryCommit, Scm},
};

use super::{has_all_of, net_changes, paths_of, up_to};
use crate::heal::patch;

/// Whether the base has since taken back all that its commit `id` changed.
pub async fn is_reverted(
    scm: &dyn Scm,
    pull: &Pull,
    on_base: &[HistoryCommit],
    id: &CommitId,
) -> Result<bool> {
    let Some(index) = on_base.iter().position(|commit| commit.id == *id) else { return Ok(false) };
    let commit = &on_base[index];
    let later: BTreeSet<_> = on_base[index + 1..].iter().flat_map(paths_of).collect();
    let Some(parent) = commit.parents.first() else { return Ok(false) };
    if !paths_of(commit).all(|path| later.contains(path))
        || patch::is_ancestor(scm, id, &pull.head).await?
    {
        return Ok(false);
    }
    let now = scm.tree_of(&pull.base_head).await?;
    let again =
        scm.merge_plainly(id, &scm.stand_in(&now, std::slice::from_ref(parent)).await?).await?;
    let changed = scm.changed_paths(&now, &again.tree).await?;
    Ok(again.conflicts.is_empty()
        && paths_of(commit).all(|path| changed.iter().any(|it| it == path)))
}

/// Whether the branch has reverted all that it had changed up to `commit`.
pub async fn is_taken_back(scm: &dyn Scm, pull: &Pull, commit: &CommitId) -> Result<bool> {
    let Some(start) = scm.merge_base(commit, &pull.base_head).await? else { return Ok(false) };
    let revert = scm.stand_in(&scm.tree_of(&start).await?, slice::from_ref(commit)).await?;
    has_all_of(scm, &pull.head, &revert).await
}

/// A commit that adds a file which its author has also added to the base, while the base has never
/// touched another of its files. A parent leaves that if it drops a file and is then squashed.
pub fn shared_in_part<'a>(
    own: &'a [HistoryCommit],
    on_base: &[HistoryCommit],
) -> Option<&'a CommitId> {
    let touched: BTreeSet<_> = on_base.iter().flat_map(paths_of).collect();
    let (_, earlier) = own.split_last()?;
    let commit = earlier.iter().rfind(|commit| {
        let by_the_same = on_base.iter().filter(|other| other.author == commit.author);
        let mut files = by_the_same.flat_map(|other| &other.files);
        files.any(|file| file.is_new() && commit.files.contains(file))
    })?;
    let changes = net_changes(&up_to(own, &commit.id));
    if changes.keys().all(|path| touched.contains(path)) { None } else { Some(&commit.id) }
}
