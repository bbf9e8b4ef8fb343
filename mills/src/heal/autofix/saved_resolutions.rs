//! The memory of how agents have resolved conflicts, so that each conflict is paid for once.

use pacts::{
    cast::Cast,
    failure::Result,
    heal::Change,
    memory::MemoryKey,
    scm::{Scm, TreeId},
};
use serde::{Deserialize, Serialize};

use super::{exact_text, marked_files, markers::ConflictedText};
use crate::{heal::conflicts::manager_of, specs};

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

/// Remembers how a change that has landed resolves its conflicts.
pub async fn save(cast: &Cast, change: &Change) -> Result<()> {
    let Some(merge) = change.merge() else { return Ok(()) };
    let scm = cast.services().scm().await?;
    for file in scm.changes(&merge.tree, &change.tree, &merge.conflicts).await? {
        let Some(conflicted) = exact_text(&file.before).and_then(ConflictedText::read) else {
            continue;
        };
        let Some(resolved) = exact_text(&file.after) else { continue };
        let is_worth_saving = manager_of(&file.path).is_none()
            && conflicted.text.len() + resolved.len() <= specs::SAVED_RESOLUTION_BYTES
            && ConflictedText::read(resolved).is_none();
        if is_worth_saving {
            let key = key(&*scm, &file.path, &conflicted)?;
            let saved = SavedResolution { conflicted: conflicted.text, resolved: resolved.into() };
            cast.services().memory().remember(&key, &saved);
        }
    }
    Ok(())
}
