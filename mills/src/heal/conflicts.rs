//! Which files of a merge are still in conflict.

use pacts::{
    cast::Cast,
    failure::Result,
    guard::Offence,
    heal::{Change, Conflict, PackageManager},
    text::digest,
};

use super::closing_reply;
use crate::conflict_markers::ConflictedText;
use crate::land::objections;

/// The package manager whose lockfile is at `path`.
pub fn manager_of(path: &str) -> Option<PackageManager> {
    Some(match path.rsplit('/').next()? {
        "Cargo.lock" => PackageManager::Cargo,
        "package-lock.json" | "npm-shrinkwrap.json" => PackageManager::Npm,
        "pnpm-lock.yaml" => PackageManager::Pnpm,
        "yarn.lock" => PackageManager::Yarn,
        "uv.lock" => PackageManager::Uv,
        "poetry.lock" => PackageManager::Poetry,
        "go.sum" => PackageManager::Go,
        "Gemfile.lock" => PackageManager::Bundle,
        "composer.lock" => PackageManager::Composer,
        "bun.lock" => PackageManager::Bun,
        "pdm.lock" => PackageManager::Pdm,
        "mix.lock" => PackageManager::Mix,
        _ => return None,
    })
}

pub fn are_all_lockfiles(conflicts: &[Conflict]) -> bool {
    conflicts.iter().all(|conflict| manager_of(&conflict.path).is_some())
}

pub fn paths(conflicts: &[Conflict]) -> Vec<String> {
    conflicts.iter().map(|conflict| conflict.path.clone()).collect()
}

/// The files that an agent is asked to resolve. A lockfile follows from its manifest, so it is
/// left to its package manager while any other file is in conflict.
pub fn for_agent(conflicts: &[Conflict]) -> Vec<String> {
    let mut paths = paths(conflicts);
    if !are_all_lockfiles(conflicts) {
        paths.retain(|path| manager_of(path).is_none());
    }
    paths
}

/// Takes every conflict of the change's merge for open, as it is before any work.
pub async fn open_all(cast: &Cast, change: &mut Change) -> Result<()> {
    let paths = change.merge().map(|merge| merge.conflicts.clone()).unwrap_or_default();
    change.conflicts = count_hunks(cast, change, paths).await?;
    Ok(())
}

/// Finds out which conflicts are left, after an agent with this `reply` or a tool has worked.
pub async fn update(cast: &Cast, change: &mut Change, reply: &str) -> Result<()> {
    let Some(merge) = change.merge() else { return Ok(()) };
    let scm = cast.services().scm().await?;
    let edited = scm.changed_paths(&merge.tree, &change.tree).await?;
    let findings = objections::findings(cast, &change.checkout(), merge.conflicts.clone()).await?;
    let marked: Vec<_> = findings
        .into_iter()
        .filter(|finding| finding.offence == Offence::ConflictMarker)
        .map(|finding| finding.path)
        .collect();

    // A binary or a deleted file has no markers. It is resolved once it is edited or said to stay.
    let mut undecided = paths(&change.conflicts);
    let kept = closing_reply::read(reply).kept_paths;
    undecided.retain(|path| !edited.contains(path) && !kept.contains(path));

    let mut left = merge.conflicts.clone();
    left.retain(|path| marked.contains(path) || undecided.contains(path));
    change.conflicts = count_hunks(cast, change, left).await?;
    Ok(())
}

/// A digest of each conflicted file, which stays the same while other lines and files change.
pub async fn digests(cast: &Cast, change: &Change) -> Result<Vec<String>> {
    let paths = paths(&change.conflicts);
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let scm = cast.services().scm().await?;
    let files = scm.changes(&change.work.tree, &change.tree, &paths).await?;
    let digests = paths.iter().map(|path| {
        let file = files.iter().find(|file| file.path == *path);
        let marked = file.and_then(|file| ConflictedText::read(file.after.as_ref()?.text()?));
        digest([path.as_str(), marked.as_ref().map_or("", |marked| &marked.hunks)])
    });
    Ok(digests.collect())
}

async fn count_hunks(cast: &Cast, change: &Change, paths: Vec<String>) -> Result<Vec<Conflict>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let scm = cast.services().scm().await?;
    let files = scm.changes(&change.work.tree, &change.tree, &paths).await?;
    let conflicts = paths.into_iter().map(|path| {
        let file = files.iter().find(|file| file.path == path);
        let text = file.and_then(|file| file.after.as_ref()?.text()).unwrap_or_default();
        let hunks = text.lines().filter(|line| line.starts_with("<<<<<<<")).count();
        Conflict { path, hunks }
    });
    Ok(conflicts.collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heal::examples::conflicts;

    #[test]
    fn a_lockfile_goes_to_the_agent_only_when_nothing_else_is_left() {
        assert_eq!(for_agent(&conflicts(&["Cargo.toml", "a/Cargo.lock"])), ["Cargo.toml"]);
        assert_eq!(for_agent(&conflicts(&["go.sum", "yarn.lock"])), ["go.sum", "yarn.lock"]);
    }
}
