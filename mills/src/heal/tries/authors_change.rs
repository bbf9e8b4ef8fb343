//! Whether the author has really changed a pull request, which gives its problems new tries.
//!
//! A heal's commit, a bot's, a merge of the base, and a rebase or a squash of the same change do not.

use pacts::{
    failure::Result,
    scm::{CommitId, HistoryCommit, Scm},
    text::digest,
};

use crate::{heal::patch, land::trailer, specs};

pub async fn is_between(
    scm: &dyn Scm,
    [old, new]: [&CommitId; 2],
    base: &CommitId,
) -> Result<bool> {
    // Only a force-push that this clone never saw the other side of can have dropped it.
    if !patch::is_available(scm, old).await? {
        return Ok(true);
    }
    let commits_of = async |head| {
        scm.history(head, std::slice::from_ref(base), &[], specs::REBASED_COMMITS).await
    };
    let before = commits_of(old).await?;
    let mut added = commits_of(new).await?;
    let user = scm.identity().await.unwrap_or_default();
    let opener = added.first().map(|commit| commit.author.clone());
    added.retain(|commit| {
        let is_authors = Some(&commit.author) == opener.as_ref()
            || user.ends_with(&format!("<{}>", commit.author));
        is_authors && !commit.files.is_empty() && before.iter().all(|it| it.id != commit.id)
    });
    if added.is_empty() || whole_edit(scm, old, base).await? == whole_edit(scm, new, base).await? {
        return Ok(false);
    }
    for commit in added.iter().rev() {
        let is_a_heal = trailer::healed_commit(scm, &commit.id).await?.is_some();
        if !is_a_heal && !is_a_copy(scm, commit, &before).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn is_a_copy(
    scm: &dyn Scm,
    commit: &HistoryCommit,
    originals: &[HistoryCommit],
) -> Result<bool> {
    let paths = |commit: &HistoryCommit| -> Vec<String> {
        commit.files.iter().map(|file| file.path.clone()).collect()
    };
    let edit_of = async |commit: &HistoryCommit| match commit.parents.first() {
        Some(parent) => edit(scm, parent, &commit.id).await,
        None => Ok(commit.id.to_string()),
    };
    let own = edit_of(commit).await?;
    for original in originals.iter().filter(|it| paths(it) == paths(commit)) {
        if edit_of(original).await? == own {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn whole_edit(scm: &dyn Scm, head: &CommitId, base: &CommitId) -> Result<String> {
    let fork_point = scm.merge_base(head, base).await?;
    edit(scm, fork_point.as_ref().unwrap_or(base), head).await
}

/// A digest of the lines that are added and removed, whatever is around them.
async fn edit(scm: &dyn Scm, from: &CommitId, to: &CommitId) -> Result<String> {
    let diff = scm.diff(&scm.tree_of(from).await?, &scm.tree_of(to).await?, &[]).await?;
    let mut lines = Vec::new();
    let mut previous = "";
    for line in diff.lines() {
        // A renamed or empty file has no lines, only a header.
        let is_header = line.starts_with("diff --git ") || line.starts_with("new mode ");
        if is_header || line.starts_with(['+', '-']) {
            lines.push(line);
        } else if line.starts_with("Binary files") {
            // Only the line before it, with the two versions' ids, says what such a file became.
            lines.push(previous);
        }
        previous = line;
    }
    Ok(digest(lines))
}
