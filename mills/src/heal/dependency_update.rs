//! Another account's pull request that updates dependencies. A repair must leave the update as it is.

use std::{collections::BTreeMap, slice};

use pacts::{
    cast::Cast,
    failure::Result,
    forge::Pull,
    guard::{Finding, FindingSubject, Offence, Verdict},
    heal::{Change, UpdateBot},
    land::Objection,
    scm::{Content, FileChange},
    text::headline,
};

use super::conflicts;
use crate::{guard, specs};

const MANIFESTS: [&str; 22] = [
    "Cargo.toml",
    "Directory.Packages.props",
    "Gemfile",
    "Package.swift",
    "Pipfile",
    "Pipfile.lock",
    "build.gradle",
    "build.gradle.kts",
    "composer.json",
    "deno.json",
    "environment.yml",
    "go.mod",
    "go.work",
    "libs.versions.toml",
    "mix.exs",
    "package.json",
    "pnpm-workspace.yaml",
    "pom.xml",
    "pubspec.yaml",
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
];

const VENDOR_FOLDERS: [&str; 5] = ["vendor", "_vendor", "vendored", "third_party", "third-party"];
/// A file that gains more lines in the repair of an update may have had a library copied into it.
const COPIED_LINES: usize = 80;

/// A self-hosted Renovate may have any login, and is then known by its branch.
pub fn bot_of(pull: &Pull) -> Option<UpdateBot> {
    let login = pull.author.login.to_lowercase();
    let is_by = |name: &str| {
        let folder = pull.branch.as_str().split_once('/').map(|(folder, _)| folder);
        !pull.mine && (login.contains(name) || folder == Some(name))
    };
    if is_by("dependabot") {
        Some(UpdateBot::Dependabot)
    } else if is_by("renovate") {
        Some(UpdateBot::Renovate)
    } else {
        None
    }
}

/// Reads what the bot says of itself in the pull request's description.
pub fn is_rebased_by_its_bot(description: &str) -> bool {
    let dependabot_leaves_it = description.contains("@dependabot rebase")
        && !description.contains("Dependabot will resolve any conflicts");
    !dependabot_leaves_it
        && !description.contains("Automatic rebases have been disabled")
        && !description.contains("**Rebasing**: Never")
}

fn is_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_for_pip = ["requirements", "constraints"].iter().any(|word| path.contains(word))
        && [".txt", ".in"].iter().any(|ending| name.ends_with(ending));
    is_for_pip || MANIFESTS.contains(&name) || name.ends_with(".gemspec") || name.ends_with("proj")
}

/// What a change does to the update that its pull request makes.
#[derive(Default)]
pub struct Effect {
    pub objections: Vec<Objection>,
    /// The files by which it changes, in some other way, what the project depends on.
    pub dependency_files: Vec<String>,
}

pub async fn effect_of(cast: &Cast, change: &Change) -> Result<Effect> {
    let Some(pull) = change.work.target().pull().filter(|pull| !pull.mine) else {
        return Ok(Effect::default());
    };
    let scm = cast.services().scm().await?;
    // Later commits by anybody else are repairs, which may need repairing themselves.
    let base = slice::from_ref(&pull.base_head);
    let commits = scm.history(&pull.head, base, &[], specs::REBASED_COMMITS).await?;
    let Some(first) = commits.first() else { return Ok(Effect::default()) };
    let last = commits.iter().take_while(|it| it.author == first.author && !it.is_merge()).last();
    let (Some(parent), Some(last)) = (first.parents.first(), last) else {
        return Ok(Effect::default());
    };
    let before = scm.tree_of(parent).await?;
    let after = scm.tree_of(&last.id).await?;
    let mut updated = scm.changed_paths(&before, &after).await?;
    let is_dependency_file =
        |path: &String| is_manifest(path) || conflicts::manager_of(path).is_some();
    // A person's pull request is an update only if it is nothing else.
    if bot_of(pull).is_none() && !updated.iter().all(is_dependency_file) {
        return Ok(Effect::default());
    }

    let conflicts = change.merge().map(|merge| merge.conflicts.clone()).unwrap_or_default();
    let mut edited = scm.changed_paths(change.start_tree(), &change.tree).await?;
    edited.retain(|path| !conflicts.contains(path));
    let mut effect = Effect::default();
    let repairs = scm.changes(change.start_tree(), &change.tree, &edited).await?;
    updated.retain(|path| edited.contains(path) || (conflicts.contains(path) && is_manifest(path)));
    for update in scm.changes(&before, &after, &updated).await? {
        if let Some(repair) = repairs.iter().find(|repair| repair.path == update.path) {
            effect.objections.extend(objection(&update, repair));
            continue;
        }
        // The base may have a newer version still, so a resolution is held and not undone.
        let path = slice::from_ref(&update.path);
        let resolved = scm.changes(&change.work.tree, &change.tree, path).await?;
        if resolved.iter().any(|resolution| objection(&update, resolution).is_some()) {
            effect.dependency_files.push(update.path);
        }
    }
    let others = repairs.iter().filter(|it| is_manifest(&it.path) || may_use_another_copy(it));
    effect.dependency_files.extend(others.map(|repair| repair.path.clone()));
    Ok(effect)
}

/// The old version can come back with no manifest changed: copied in, or imported by its path.
fn may_use_another_copy(repair: &FileChange) -> bool {
    let is_vendored = repair.path.split('/').any(|folder| VENDOR_FOLDERS.contains(&folder));
    let is_long = lines(&repair.after).count() > lines(&repair.before).count() + COPIED_LINES;
    let paths_into_packages = |content| {
        lines(content)
            .filter(|line| line.contains("node_modules/") || line.contains("site-packages"))
            .count()
    };
    is_vendored
        || is_long
        || paths_into_packages(&repair.after) > paths_into_packages(&repair.before)
}

/// A line may gain a comma when another entry follows it.
fn lines(content: &Option<Content>) -> impl Iterator<Item = &str> {
    let text = content.as_ref().and_then(Content::text).unwrap_or_default();
    text.lines().map(|line| line.trim().trim_end_matches(','))
}

/// Lines are counted, since a lockfile has the same version for many packages.
fn objection(update: &FileChange, repair: &FileChange) -> Option<Objection> {
    let [before, after, unrepaired, repaired] =
        [&update.before, &update.after, &repair.before, &repair.after].map(|content| {
            let mut counts = BTreeMap::<_, usize>::new();
            lines(content).for_each(|line| *counts.entry(line).or_default() += 1);
            counts
        });
    let count = |counts: &BTreeMap<&str, usize>, line: &str| counts.get(line).copied().unwrap_or(0);
    let lost = lines(&update.after).find(|line| {
        count(&after, line) > count(&before, line)
            && count(&repaired, line) < count(&unrepaired, line)
    })?;
    let what = format!("the update itself is changed: `{}` must stay", headline(lost, 120));
    let finding =
        guard::finding(&update.path, None, Offence::WorkTakenBack, FindingSubject::File, what);
    Some(Objection::Finding(Finding { verdict: Verdict::Undo, ..finding }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(before: &str, after: &str) -> FileChange {
        let text = |text: &str| Some(Content::Text(text.to_owned()));
        FileChange { path: "package.json".into(), before: text(before), after: text(after) }
    }

    #[test]
    fn a_repair_may_add_to_an_update_and_not_alter_it() {
        let old = "a: 2\nb: 1\n";
        let new = "a: 2\nb: 2\n";
        for (repaired, is_refused) in [
            (old, true),
            ("a: 2\nb: 1.9\n", true),
            ("a: 2\n", true),
            ("a: 2\r\nb: 2,\r\nc: 1", false),
        ] {
            let found = objection(&change(old, new), &change(new, repaired));
            assert_eq!(found.is_some(), is_refused, "{repaired}");
        }
    }

    #[test]
    fn another_copy_of_a_library_is_noticed() {
        let old = "require('cookie')\n";
        for (path, repaired, is_noticed) in [
            ("lib/a.js", "require('cookie').stringify\n".to_owned(), false),
            ("lib/a.js", "require('parser/node_modules/cookie')\n".to_owned(), true),
            ("lib/vendor/cookie.js", "copied\n".to_owned(), true),
            ("lib/cookie.js", "copied\n".repeat(300), true),
        ] {
            let repair = FileChange { path: path.into(), ..change(old, &repaired) };
            assert_eq!(may_use_another_copy(&repair), is_noticed, "{path}");
        }
    }

    #[test]
    fn a_bot_rebases_unless_its_description_says_otherwise() {
        for (description, rebases) in [
            ("", true),
            ("**Rebasing**: Whenever PR becomes conflicted", true),
            ("**Rebasing**: Never", false),
            ("Dependabot will resolve any conflicts. `@dependabot rebase`", true),
            ("You can comment `@dependabot rebase`", false),
            ("Automatic rebases have been disabled", false),
        ] {
            assert_eq!(is_rebased_by_its_bot(description), rebases, "{description}");
        }
    }
}
