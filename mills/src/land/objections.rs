//! What speaks against a change: the guard's findings, and work of the base that a merge drops.

use std::collections::BTreeSet;

use pacts::{
    cast::Cast,
    failure::Result,
    guard::{Finding, PlannedCommit, Verdict},
    land::{LandSettings, Objection},
    pool::Checkout,
    scm::{Merge, Scm, TreeId},
    text::count,
};

use super::{parents, side_effects};
use crate::guard::resolutions;

/// The most objections or paths that a person is shown at once.
const SHOWN: usize = 10;

pub(super) async fn find(
    cast: &Cast,
    files: &Checkout,
    start: &Merge,
    settings: &LandSettings,
) -> Result<Vec<Objection>> {
    if files.tree == start.tree && start.conflicts.is_empty() {
        return Ok(Vec::new());
    }
    let scm = cast.services().scm().await?;
    let edited = scm.changed_paths(&start.tree, &files.tree).await?;
    let paths = [start.conflicts.clone(), edited].concat();
    let parents = parents(files);
    let private_texts = cast.services().pool().await?.included_texts();
    let commit = PlannedCommit {
        base: Some(&files.base_head),
        merge: files.merging.as_ref().map(|_| start),
        failure: &settings.failure_output,
        private_texts: &private_texts,
        ..PlannedCommit::new(&parents, &files.tree, &paths)
    };
    let mut findings = cast.services().guard().inspect_commit(&*scm, commit).await?;
    findings.extend(side_effects::find(&*scm, files, start, &settings.rewrites).await?);
    let dropped = dropped_base_work(&*scm, files, start, settings.gate_has_failed).await?;
    if dropped.is_empty() {
        findings.extend(base_edits_taken_back(&*scm, files, start).await?);
    }
    let mut objections: Vec<_> = findings.into_iter().map(Objection::Finding).collect();
    if !dropped.is_empty() {
        objections.push(Objection::DropsBaseWork(dropped));
    }
    Ok(objections)
}

/// What the guard finds at `paths` in a commit of `files`.
pub async fn findings(cast: &Cast, files: &Checkout, paths: Vec<String>) -> Result<Vec<Finding>> {
    let scm = cast.services().scm().await?;
    let parents = parents(files);
    let commit = PlannedCommit::new(&parents, &files.tree, &paths);
    cast.services().guard().inspect_commit(&*scm, commit).await
}

/// Files that merged cleanly and are back as the branch had them, as after `git merge --abort`.
/// Such a merge commit would revert the base's work once the pull request is merged.
async fn dropped_base_work(
    scm: &dyn Scm,
    files: &Checkout,
    start: &Merge,
    gate_has_failed: bool,
) -> Result<Vec<String>> {
    let Some(base) = &files.merging else { return Ok(Vec::new()) };
    let branch_tree = scm.tree_of(&files.head).await?;
    let mut excused = BTreeSet::from_iter(scm.changed_paths(&branch_tree, &files.tree).await?);
    excused.extend(start.conflicts.clone());
    if gate_has_failed {
        // Where both sides edited a file and the result failed, one side alone may be right. It is
        // held by `base_edits_taken_back`, and not undone.
        let base_tree = scm.tree_of(base).await?;
        excused.extend(scm.changed_paths(&base_tree, &start.tree).await?);
    }
    let mut from_base = scm.changed_paths(&branch_tree, &start.tree).await?;
    from_base.retain(|path| !excused.contains(path));
    Ok(from_base)
}

/// The base's edits that a repair of a merge takes back, in the files that did not conflict.
async fn base_edits_taken_back(
    scm: &dyn Scm,
    files: &Checkout,
    start: &Merge,
) -> Result<Vec<Finding>> {
    if files.merging.is_none() {
        return Ok(Vec::new());
    }
    let mut paths = scm.changed_paths(&start.tree, &files.tree).await?;
    paths.retain(|path| !start.conflicts.contains(path));
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let repairs = scm.changes(&start.tree, &files.tree, &paths).await?;
    let branch_tree = scm.tree_of(&files.head).await?;
    let mut findings = Vec::new();
    for merging in scm.changes(&branch_tree, &start.tree, &paths).await? {
        if let Some(repair) = repairs.iter().find(|repair| repair.path == merging.path) {
            findings.extend(resolutions::base_edit_taken_back(&merging, repair));
        }
    }
    Ok(findings)
}

/// Tells the user of the objections. Only somebody at a terminal can overrule them.
pub(super) async fn user_overrules(
    cast: &Cast,
    objections: &[Objection],
    before: &TreeId,
    after: &TreeId,
) -> Result<bool> {
    let refusal = describe_all(objections);
    if !cast.attended() {
        cast.say(refusal);
        return Ok(false);
    }
    let diff = format!("git diff {before:.12} {after:.12}");
    let question = format!("{refusal}\nsee it with: {diff}\nAccept it all the same?");
    cast.decide(question).default(false).await
}

pub(super) fn verdict(objection: &Objection) -> Verdict {
    match objection {
        Objection::Finding(finding) => finding.verdict,
        Objection::DropsBaseWork(_) => Verdict::Undo,
    }
}

/// What the user is told of holds and notes in a change that stays.
pub fn describe_let_through(findings: &[Finding]) -> String {
    let opening = if findings.iter().any(Finding::is_objection) {
        "the change is kept, but the guard wants you to look at it"
    } else {
        "the guard notes"
    };
    format!("{opening}:{}", Finding::list(findings))
}

pub fn describe_all(objections: &[Objection]) -> String {
    let lines: Vec<_> = objections.iter().map(describe).collect();
    format!("the guard objects to the change:\n  {}", first_few(&lines, "\n  "))
}

pub fn describe(objection: &Objection) -> String {
    match objection {
        Objection::Finding(finding) => finding.to_string(),
        Objection::DropsBaseWork(paths) => format!(
            "the base's other changes are undone in {}: {}",
            count(paths.len(), "file"),
            first_few(paths, ", ")
        ),
    }
}

fn first_few(items: &[String], separator: &str) -> String {
    if items.len() <= SHOWN {
        return items.join(separator);
    }
    format!("{}{separator}and {} more", items[..SHOWN].join(separator), items.len() - SHOWN)
}
