//! `rituals guard`.

use std::{collections::BTreeSet, process::ExitCode, sync::Arc};

use pacts::{
    engine::App,
    failure::{Failure, Result},
    guard::PlannedCommit,
    scm::{CommitId, Scm},
    text::count,
};
use serde_json::json;

use super::{Global, json_line};
use crate::view::{inline, screen::Screen, tree::Tree};

/// Where a branch is likely to have merged its base from.
const TRUNKS: [&str; 5] = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];

pub async fn run(app: &dyn App, global: &Global, range: &str) -> Result<ExitCode> {
    let view = Arc::new(Tree::new(Arc::new(Screen::stderr())));
    let services = app.services(&Arc::new(global.load(app)?), view)?;
    let scm = services.scm().await?;
    let guard = services.guard();
    let (starts, end) = resolve_range(&*scm, range).await?;

    let tree = scm.tree_of(&end).await?;
    let mut paths = BTreeSet::new();
    for start in &starts {
        paths.extend(scm.changed_paths(&scm.tree_of(start).await?, &tree).await?);
    }
    let mut paths: Vec<_> = paths.into_iter().collect();
    let mut findings = if starts.is_empty() {
        let nothing = scm.empty_tree().await?;
        paths = scm.changed_paths(&nothing, &tree).await?;
        guard.inspect(&[scm.changes(&nothing, &tree, &paths).await?])
    } else {
        guard.inspect_commit(&*scm, PlannedCommit::new(&starts, &tree, &paths)).await?
    };
    for finding in &mut findings {
        finding.what = app.secrets().hide(&finding.what).into_owned();
    }

    let screen = Screen::stdout();
    if global.json {
        screen.line(&json_line(&json!({ "files": paths.len(), "findings": findings })));
    } else {
        findings.iter().for_each(|finding| screen.line(&inline(&finding.to_string())));
        let found = if findings.is_empty() {
            "no findings".into()
        } else {
            count(findings.len(), "finding")
        };
        let summary = format!("{found} in {}", count(paths.len(), "changed file"));
        screen.line(&screen.paint.dim(summary).to_string());
    }
    screen.flush()?;
    Ok(if findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The commits that the change starts from, and the one that it ends at.
async fn resolve_range(scm: &dyn Scm, range: &str) -> Result<(Vec<CommitId>, CommitId)> {
    let Some((from, to)) = range.split_once("...").or_else(|| range.split_once("..")) else {
        let commit = commit(scm, range.trim_end_matches("^!")).await?;
        let parents = scm.parents(&commit).await?;
        for parent in &parents {
            scm.commit_named(parent.as_str()).await?.ok_or_else(|| {
                Failure::setup(format!("the parent of `{range}` is not in this clone"))
                    .hint(SHALLOW_CLONE_HINT)
            })?;
        }
        return Ok((parents, commit));
    };
    let [from, to] = [from, to].map(|name| if name.is_empty() { "HEAD" } else { name });
    let start = commit(scm, from).await?;
    let end = commit(scm, to).await?;
    let fork = scm.merge_base(&start, &end).await?.ok_or_else(|| {
        Failure::setup(format!("`{from}` and `{to}` have no history in common"))
            .hint(SHALLOW_CLONE_HINT)
    })?;
    if fork == end && start != end {
        let message = format!("`{range}` holds no commits, since `{to}` comes before `{from}`");
        return Err(Failure::setup(message).hint(format!("put the older first: `{to}..{from}`")));
    }
    let merged = merged_trunk(scm, &fork, &end).await?;
    Ok(([fork].into_iter().chain(merged).collect(), end))
}

const SHALLOW_CLONE_HINT: &str = "if the clone is shallow, run `git fetch --unshallow`";

async fn commit(scm: &dyn Scm, name: &str) -> Result<CommitId> {
    scm.commit_named(name).await?.ok_or_else(|| {
        Failure::setup(format!("`{name}` names no commit"))
            .hint("give a range such as `main..HEAD`, or one commit such as `HEAD`")
    })
}

/// The commit of the trunk that a branch merged in after `fork`. What it brought is not the
/// branch's doing.
async fn merged_trunk(scm: &dyn Scm, fork: &CommitId, end: &CommitId) -> Result<Option<CommitId>> {
    for name in TRUNKS {
        let Some(trunk) = scm.commit_named(name).await? else { continue };
        let Some(shared) = scm.merge_base(&trunk, end).await? else { continue };
        // If `fork` is on the trunk, the range itself asks for the trunk's later commits.
        let is_on_the_branch = scm
            .merge_base(&shared, fork)
            .await?
            .is_some_and(|base| base != *fork && base != shared);
        if is_on_the_branch && shared != *end {
            return Ok(Some(shared));
        }
    }
    Ok(None)
}
