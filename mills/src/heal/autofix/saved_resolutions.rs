//! The memory of how agents have resolved conflicts, so that each conflict is paid for once.

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{Change, HealCommit},
    memory::MemoryKey,
    scm::{CommitId, Merge, Scm, TreeId},
    services::Services,
};
use serde::{Deserialize, Serialize};

use super::{exact_text, marked_files};
use crate::{
    conflict_markers::ConflictedText,
    heal::{base_merge, conflicts::manager_of, history::History, patch},
    specs,
};

/// A whole file, since a resolution often reaches outside the markers.
#[derive(Serialize, Deserialize)]
struct SavedResolution {
    conflicted: String,
    resolved: String,
}

fn key(scm: &dyn Scm, path: &str, file: &ConflictedText) -> Result<MemoryKey> {
    MemoryKey::of("resolution", (scm.location().to_string_lossy(), path, &file.hunks))
}

/// The change's tree, with those conflicts resolved that have been resolved before.
pub async fn apply(cast: &Cast, change: &Change) -> Result<TreeId> {
    let scm = cast.services().scm().await?;
    let mut texts = Vec::new();
    for (path, file) in marked_files(&*scm, change).await? {
        let saved = cast.services().memory().recall(&key(&*scm, &path, &file)?);
        let Some(SavedResolution { conflicted, resolved }) = saved else { continue };
        if file.text == conflicted {
            texts.push((path, resolved));
        } else if let Some(text) = scm.merge_texts(&file.text, &conflicted, &resolved).await? {
            texts.push((path, text));
        }
    }
    if texts.is_empty() {
        return Ok(change.tree.clone());
    }
    scm.with_texts(&change.tree, &texts).await
}

/// Remembers how an agent has resolved the conflicts of a merge that is pushed.
pub async fn save(cast: &Cast, commit: &HealCommit) -> Result<()> {
    for (key, saved) in resolutions_in(cast, commit).await? {
        cast.services().memory().remember(&key, &saved);
    }
    Ok(())
}

/// Forgets the resolutions of a merge that the user does not want.
pub async fn forget(cast: &Cast, commit: &HealCommit) -> Result<()> {
    for (key, _) in resolutions_in(cast, commit).await? {
        cast.services().memory().forget(&key);
    }
    Ok(())
}

/// The same for a merge that was given up, if an agent's resolution of it got past the guard.
pub async fn save_unfinished(cast: &Cast, change: &Change) -> Result<()> {
    let rebased = change.rebase.iter().flat_map(|rebase| &rebase.resolved);
    let mut resolved: Vec<_> =
        rebased.filter(|it| it.by.agent_was_called).map(|it| (&it.merge, &it.tree)).collect();
    if change.is_by_agent() {
        resolved.extend(change.merge().zip(change.resolved_tree.as_ref()));
    }
    for (merge, tree) in resolved {
        for (key, saved) in resolutions_of(&*cast.services().scm().await?, merge, tree).await? {
            cast.services().memory().remember(&key, &saved);
        }
    }
    Ok(())
}

/// Forgets the resolutions of a merge of `base` into `head` that has left this `tree`.
pub async fn forget_merge(
    services: &dyn Services,
    [head, base]: [&CommitId; 2],
    tree: &TreeId,
) -> Result<()> {
    let scm = services.scm().await?;
    for (key, _) in resolutions_of(&*scm, &scm.merge(head, base).await?, tree).await? {
        services.memory().forget(&key);
    }
    Ok(())
}

async fn resolutions_in(
    cast: &Cast,
    commit: &HealCommit,
) -> Result<Vec<(MemoryKey, SavedResolution)>> {
    let scm = cast.services().scm().await?;
    let Some(base) = &commit.merges else { return Ok(Vec::new()) };
    if !commit.by_agent || !patch::is_available(&*scm, &commit.id).await? {
        return Ok(Vec::new());
    }
    let merge = base_merge::behind(&*scm, commit, base).await?;
    resolutions_of(&*scm, &merge, &scm.tree_of(&commit.id).await?).await
}

async fn resolutions_of(
    scm: &dyn Scm,
    merge: &Merge,
    tree: &TreeId,
) -> Result<Vec<(MemoryKey, SavedResolution)>> {
    let mut resolutions = Vec::new();
    if merge.conflicts.is_empty() {
        return Ok(resolutions);
    }
    for file in scm.changes(&merge.tree, tree, &merge.conflicts).await? {
        let Some(conflicted) = exact_text(&file.before).and_then(ConflictedText::read) else {
            continue;
        };
        let Some(resolved) = exact_text(&file.after) else { continue };
        let is_worth_saving = manager_of(&file.path).is_none()
            && conflicted.text.len() + resolved.len() <= specs::SAVED_RESOLUTION_BYTES
            && ConflictedText::read(resolved).is_none();
        if is_worth_saving {
            let key = key(scm, &file.path, &conflicted)?;
            let saved = SavedResolution { conflicted: conflicted.text, resolved: resolved.into() };
            resolutions.push((key, saved));
        }
    }
    Ok(resolutions)
}
