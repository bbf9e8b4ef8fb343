//! `rituals guard`.

use std::{collections::BTreeSet, process::ExitCode, sync::Arc};

use pacts::{
    engine::App,
    failure::{Failure, Result},
    guard::{Finding, Guard, PlannedCommit, Verdict},
    scm::{CommitId, Scm},
    text::count,
};
use serde_json::json;

use super::{Global, json_line};
use crate::view::{inline, screen::Screen, tree::Tree};

/// Where a branch is likely to have merged its base from.
const TRUNKS: [&str; 5] = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];

#[derive(clap::Args)]
pub struct GuardArgs {
    /// `main..HEAD` for what a branch changes, or one commit [default: from --base to HEAD]
    #[arg(required_unless_present = "base")]
    range: Option<String>,

    /// The branch that the pull request is to be merged into
    #[arg(long, value_name = "REF")]
    base: Option<String>,

    /// Print annotations for GitHub Actions, as is the default in its jobs
    #[arg(long)]
    annotations: bool,
}

pub async fn run(app: &dyn App, global: &Global, args: &GuardArgs) -> Result<ExitCode> {
    let view = Arc::new(Tree::new(Arc::new(Screen::stderr())));
    let services = app.services(&Arc::new(global.load(app)?), view)?;
    let scm = services.scm().await?;
    let (files, mut findings) = inspect(services.guard(), &*scm, args).await?;
    for finding in &mut findings {
        finding.what = app.secrets().hide(&finding.what).into_owned();
    }

    let screen = Screen::stdout();
    if global.json {
        screen.line(&json_line(&json!({ "files": files, "findings": findings })));
    } else {
        let is_in_actions = std::env::var_os("GITHUB_ACTIONS").is_some_and(|it| it == "true");
        for finding in &findings {
            if args.annotations || is_in_actions {
                screen.line(&annotation(finding));
            } else {
                screen.line(&inline(&format!("{finding} [{}]", verdict_name(finding.verdict))));
            }
        }
        let found = if findings.is_empty() {
            "no findings".into()
        } else {
            count(findings.len(), "finding")
        };
        let summary = format!("{found} in {}", count(files, "changed file"));
        screen.line(&screen.paint.dim(summary).to_string());
    }
    screen.flush()?;
    let has_objection = findings.iter().any(Finding::is_objection);
    Ok(if has_objection { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// The number of changed files, and the findings in them.
async fn inspect(
    guard: &dyn Guard,
    scm: &dyn Scm,
    args: &GuardArgs,
) -> Result<(usize, Vec<Finding>)> {
    let base_name = args.base.as_deref();
    let range = args.range.clone().unwrap_or(format!("{}..HEAD", base_name.unwrap_or_default()));
    let (starts, end) = resolve_range(scm, &range, base_name).await?;
    let mut base = None;
    if let Some(name) = base_name {
        let named = commit(scm, name).await?;
        scm.merge_base(&named, &end).await?.ok_or_else(|| {
            Failure::setup(format!("`{name}` and `{range}` have no history in common"))
                .hint(SHALLOW_CLONE_HINT)
        })?;
        base = Some(named);
    }

    let tree = scm.tree_of(&end).await?;
    let mut paths = BTreeSet::new();
    for start in &starts {
        paths.extend(scm.changed_paths(&scm.tree_of(start).await?, &tree).await?);
    }
    if starts.is_empty() {
        paths.extend(scm.changed_paths(&scm.empty_tree().await?, &tree).await?);
    }
    let paths: Vec<_> = paths.into_iter().collect();
    let mut merge = None;
    if let [branch, other] = &starts[..]
        && scm.parents(&end).await? == starts
        && scm.merge_base(branch, other).await?.is_some()
    {
        merge = Some(scm.merge(branch, other).await?);
    }
    let commit = PlannedCommit {
        base: base.as_ref().or(starts.last()),
        merge: merge.as_ref(),
        ..PlannedCommit::new(&starts, &tree, &paths)
    };
    Ok((paths.len(), guard.inspect_commit(scm, commit).await?))
}

fn verdict_name(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Note => "note",
        Verdict::Hold => "hold",
        Verdict::Undo => "undo",
    }
}

/// A workflow command of GitHub Actions, which shows the finding beside its line.
fn annotation(finding: &Finding) -> String {
    let escaped = |text: &str| inline(text).replace('%', "%25");
    let level = match finding.verdict {
        Verdict::Note => "notice",
        Verdict::Hold => "warning",
        Verdict::Undo => "error",
    };
    let file = escaped(&finding.path).replace(':', "%3A").replace(',', "%2C");
    let line = finding.line.map(|line| format!(",line={line}")).unwrap_or_default();
    let title = format!("rituals guard ({})", verdict_name(finding.verdict));
    format!("::{level} file={file}{line},title={title}::{}", escaped(&finding.what))
}

/// The commits that the change starts from, and the one that it ends at.
async fn resolve_range(
    scm: &dyn Scm,
    range: &str,
    base: Option<&str>,
) -> Result<(Vec<CommitId>, CommitId)> {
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
    let merged = merged_trunk(scm, &fork, &end, base).await?;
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
async fn merged_trunk(
    scm: &dyn Scm,
    fork: &CommitId,
    end: &CommitId,
    base: Option<&str>,
) -> Result<Option<CommitId>> {
    for name in base.into_iter().chain(TRUNKS) {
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
