//! Which files of a merge are still in conflict.

use std::sync::LazyLock;

use pacts::{
    cast::Cast,
    failure::Result,
    guard::Offence,
    heal::{Change, Conflict, PackageManager},
};
use regex::Regex;

use crate::{land::objections, log::pattern};

/// How an agent says that a conflicted file is right as it is. Models wrap the line in Markdown.
static KEEP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t*`-]*[Kk]eep:[ *`]*(.+?)[ *`\r]*$"));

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
    let kept = kept_paths(reply);
    undecided.retain(|path| !edited.contains(path) && !kept.contains(path));

    let mut left = merge.conflicts.clone();
    left.retain(|path| marked.contains(path) || undecided.contains(path));
    change.conflicts = count_hunks(cast, change, left).await?;
    Ok(())
}

fn kept_paths(reply: &str) -> Vec<String> {
    KEEP.captures_iter(reply).map(|line| line[1].to_owned()).collect()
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

    #[test]
    fn a_keep_line_is_read_through_markdown() {
        let reply = "I would keep: nothing.\nkeep: a b.png\r\n- **Keep:** `logo`\n";
        assert_eq!(kept_paths(reply), ["a b.png", "logo"]);
    }
}
