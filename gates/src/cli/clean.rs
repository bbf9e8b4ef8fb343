//! `rituals clean`.

use std::{
    io::{self, IsTerminal},
    path::Path,
    process::ExitCode,
    sync::Arc,
};

use pacts::{
    decide::{Form, Operator, Question},
    engine::App,
    failure::{Failure, Result},
    journal::CastFilter,
    text::count,
};
use serde_json::{Value, json};

use super::Global;
use crate::view::{ask::Terminal, inline, screen::Screen, tree::Tree};

/// The folders of `refs/rituals/` that hold work. The others remember what was posted or offered,
/// so that it is not done twice.
const KEPT_WORK: [&str; 6] = ["green", "kept", "made", "paid", "undone", "before"];

pub async fn run(app: &dyn App, global: &Global, yes: bool) -> Result<ExitCode> {
    let project = Arc::new(global.load(app)?);
    let stderr = Arc::new(Screen::stderr());
    let scm = app.services(&project, Arc::new(Tree::new(stderr.clone())))?.scm().await?;
    let disk_usage = app.disk_usage(&project, scm.location())?;
    let caches = disk_usage.caches();
    let mut worktrees = disk_usage.list()?;
    let mut refs = Vec::new();
    for folder in KEPT_WORK {
        refs.extend(scm.kept(folder).await?);
    }

    let screen = if global.json { stderr.clone() } else { Arc::new(Screen::stdout()) };
    for stored in worktrees.iter().chain(&caches) {
        let folder = inline(&stored.folder.to_string_lossy());
        screen.line(&format!("{:>9}  {folder}", size(stored.bytes)));
    }
    for (name, commit) in &refs {
        screen.line(&format!("{:>9}  refs/rituals/{}", commit.short(), inline(name)));
    }
    screen.flush()?;

    let is_empty = worktrees.is_empty() && caches.is_none() && refs.is_empty();
    let removes = !is_empty && (yes || agrees(stderr.clone(), !refs.is_empty()).await?);
    if removes {
        check_idle(app, &project.root)?;
        let mut removed = Vec::new();
        for worktree in worktrees {
            if disk_usage.remove(&worktree)? {
                removed.push(worktree);
            } else {
                stderr.line(&format!("note: {:?} is in use, and stays", worktree.folder));
            }
        }
        worktrees = removed;
        if let Some(caches) = &caches {
            disk_usage.remove(caches)?;
        }
        for (name, _) in &refs {
            scm.forget(name).await?;
        }
    }

    let bytes = size(worktrees.iter().map(|worktree| worktree.bytes).sum());
    let mut all = format!("{} ({bytes})", count(worktrees.len(), "worktree"));
    if let Some(caches) = &caches {
        all += &format!(", the caches ({})", size(caches.bytes));
    }
    all += &format!(" and {}", count(refs.len(), "kept ref"));
    let said = if is_empty {
        "There is nothing to clean.".to_owned()
    } else if removes {
        format!("Removed {all}.")
    } else {
        format!("`rituals clean --yes` removes {all}.")
    };
    let refs = refs.iter();
    let refs: Value = refs
        .map(|(name, id)| json!({ "ref": format!("refs/rituals/{name}"), "commit": id }))
        .collect();
    let worktrees = serde_json::to_value(worktrees)?;
    global.print_result(
        &said,
        &json!({ "removed": removes, "worktrees": worktrees, "caches": caches, "refs": refs }),
    )
}

async fn agrees(screen: Arc<Screen>, has_refs: bool) -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    let warning = if has_refs { " The refs hold work that was never pushed." } else { "" };
    let text = format!("Remove them?{warning}");
    let question = Question { text, form: Form::YesNo, default: Some(false.into()) };
    Ok(Terminal::new(screen).ask(None, &question).await? == true.into())
}

/// A running cast may be about to push what a ref holds.
fn check_idle(app: &dyn App, root: &Path) -> Result<()> {
    let here = Some(root.to_owned());
    let open = CastFilter { root: here, open: true, limit: u32::MAX, ..CastFilter::default() };
    for cast in app.journal()?.casts(&open)? {
        let id = cast.order.id;
        if app.is_live(&id)? {
            return Err(Failure::setup(format!(
                "cast {id} is running here, so nothing was removed"
            ))
            .hint(format!("wait for it, or stop it with: rituals cancel {id}")));
        }
    }
    Ok(())
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}
