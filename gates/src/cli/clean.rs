//! `rituals clean`.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use pacts::{
    decide::{Form, Operator, Question},
    engine::App,
    failure::{Failure, Result},
    heal::{PullRecord, RecordKey},
    inbox::RecordedPull,
    journal::CastFilter,
    project::Project,
    services::Services,
    text::count,
    upkeep::{Stored, UnpushedWork},
};
use serde_json::{Value, json};

use super::{Global, inbox};
use crate::view::{ask::Terminal, inline, screen::Screen, tree::Tree};

/// All that `clean` would remove.
struct Removable {
    worktrees: Vec<Stored>,
    caches: Option<Stored>,
    work: UnpushedWork,
    /// The entries of the inbox whose folder is gone, so that no other command can reach them.
    orphans: Vec<RecordedPull>,
}

pub async fn run(app: &dyn App, global: &Global, yes: bool) -> Result<ExitCode> {
    let project = Arc::new(global.load(app)?);
    let stderr = Arc::new(Screen::stderr());
    let services = services(app, &project)?;
    let scm = services.scm().await?;
    let disk_usage = app.disk_usage(&project, scm.location())?;
    let rules = app.upkeep_rules();

    let records = readable_records(&*services, &stderr)?;
    let checkouts = checkouts_of(app, scm.location(), &records).await;
    let mut orphans = inbox::read_records(app)?.pulls;
    orphans.retain(|pull| pull.root_is_gone && pull.record.inbox.is_some());
    let mut removable = Removable {
        worktrees: disk_usage.list()?,
        caches: disk_usage.caches(),
        work: rules.unpushed_work(&*services, records, &checkouts).await?,
        orphans,
    };
    let warnings = rules.held_work_warnings(&removable.work);

    let screen = if global.json { stderr.clone() } else { Arc::new(Screen::stdout()) };
    for line in removable.listing().iter().chain(&warnings) {
        screen.line(&inline(line));
    }
    screen.flush()?;

    let removes = !removable.is_empty() && (yes || agrees(stderr.clone(), &removable).await?);
    if removes {
        check_idle(app, &project.root, &checkouts)?;
        for worktree in std::mem::take(&mut removable.worktrees) {
            if disk_usage.remove(&worktree)? {
                removable.worktrees.push(worktree);
            } else {
                stderr.line(&format!("note: {:?} is in use, and stays", worktree.folder));
            }
        }
        if let Some(caches) = &removable.caches {
            disk_usage.remove(caches)?;
        }
        rules.drop_work(&*services, &removable.work).await?;
        for orphan in &removable.orphans {
            services.records().update(&orphan.key, &mut |record| record.inbox = None)?;
        }
    }

    let verdict = if removes {
        format!("Removed {}.", removable.total())
    } else if removable.is_empty() {
        "There is nothing to clean.".to_owned()
    } else {
        format!("`rituals clean --yes` removes {}.", removable.total())
    };
    global.print_result(&verdict, &removable.to_json(removes)?)
}

impl Removable {
    fn is_empty(&self) -> bool {
        self.worktrees.is_empty()
            && self.caches.is_none()
            && self.work.refs.is_empty()
            && self.work.records.is_empty()
            && self.orphans.is_empty()
    }

    fn listing(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for stored in self.worktrees.iter().chain(&self.caches) {
            lines.push(format!("{:>9}  {}", size(stored.bytes), stored.folder.display()));
        }
        for (name, commit) in &self.work.refs {
            lines.push(format!("{:>9}  refs/rituals/{name}", commit.short()));
        }
        for RecordedPull { branch, root, .. } in &self.orphans {
            lines.push(format!("{:>9}  {branch} in {}, which is gone", "inbox", root.display()));
        }
        lines
    }

    fn total(&self) -> String {
        let bytes = self.worktrees.iter().map(|worktree| worktree.bytes).sum();
        let mut parts =
            vec![format!("{} ({})", count(self.worktrees.len(), "worktree"), size(bytes))];
        if let Some(caches) = &self.caches {
            parts.push(format!("the caches ({})", size(caches.bytes)));
        }
        let with_entry = self.work.records.iter().filter(|(_, taken)| taken.inbox.is_some());
        let entries = with_entry.count() + self.orphans.len();
        if entries > 0 {
            parts.push(count(entries, "inbox item"));
        }
        format!("{} and {}", parts.join(", "), count(self.work.refs.len(), "kept ref"))
    }

    fn to_json(&self, removed: bool) -> Result<Value> {
        let mut refs = Vec::new();
        for (name, commit) in &self.work.refs {
            let mut kept = self.work.records.iter().filter_map(|(_, taken)| taken.kept.as_ref());
            let is_held = kept.any(|kept| kept.name == *name);
            let name = format!("refs/rituals/{name}");
            refs.push(json!({ "ref": name, "commit": commit, "held": is_held }));
        }
        let worktrees = serde_json::to_value(&self.worktrees)?;
        let caches = serde_json::to_value(&self.caches)?;
        Ok(json!({ "removed": removed, "worktrees": worktrees, "caches": caches, "refs": refs }))
    }
}

fn services(app: &dyn App, project: &Arc<Project>) -> Result<Arc<dyn Services>> {
    app.services(project, Arc::new(Tree::new(Screen::stderr().into())))
}

fn readable_records(
    services: &dyn Services,
    stderr: &Screen,
) -> Result<Vec<(RecordKey, PullRecord)>> {
    let mut records = Vec::new();
    for read in services.records().list(None)? {
        match read {
            Ok(record) => records.push(record),
            Err(failure) => stderr.line(&format!("note: {}", inline(&failure.message))),
        }
    }
    stderr.flush()?;
    Ok(records)
}

/// The checkouts in which `records` keep work, and that share the refs of `repository`.
async fn checkouts_of(
    app: &dyn App,
    repository: &Path,
    records: &[(RecordKey, PullRecord)],
) -> Vec<PathBuf> {
    let mut roots = BTreeSet::new();
    for (_, record) in records {
        roots.extend(record.kept.as_ref().map(|kept| &kept.root));
        roots.extend(record.attempt.as_ref().map(|attempt| &attempt.root));
    }
    let mut checkouts = Vec::new();
    for root in roots {
        if repository_at(app, root).await.is_ok_and(|found| found == repository) {
            checkouts.push(root.clone());
        }
    }
    checkouts
}

async fn repository_at(app: &dyn App, root: &Path) -> Result<PathBuf> {
    let project = Arc::new(Project { root: root.to_owned(), ..Project::default() });
    Ok(services(app, &project)?.scm().await?.location().to_owned())
}

async fn agrees(screen: Arc<Screen>, removable: &Removable) -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    let mut text = "Remove them?".to_owned();
    if !removable.work.refs.is_empty() {
        text += " The refs hold work that was never pushed.";
    }
    let question = Question { text, form: Form::YesNo, default: Some(false.into()) };
    Ok(Terminal::new(screen).ask(None, &question).await? == true.into())
}

/// A running cast may be about to push what a ref holds.
fn check_idle(app: &dyn App, root: &Path, other_checkouts: &[PathBuf]) -> Result<()> {
    let open = CastFilter { open: true, limit: u32::MAX, ..CastFilter::default() };
    for cast in app.journal()?.casts(&open)? {
        let id = &cast.order.id;
        let cast_root = &cast.order.project.root;
        let is_here = cast_root == root || other_checkouts.contains(cast_root);
        if is_here && app.is_live(id)? {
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
