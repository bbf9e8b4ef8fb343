//! `rituals doctor`. It pays for nothing, and without `--gate` it changes nothing.

mod gate;
mod jobs;

use std::{collections::BTreeSet, process::ExitCode, sync::Arc, time::Duration};

use pacts::{
    agent::AgentKind,
    ci_jobs::ListedJob,
    engine::App,
    event::{Row, Table, Tone},
    failure::{Doing, Failure, Result},
    forge::{Forge, ForgeKind},
    journal::CastFilter,
    process::{Confinement, Permissions, Processes, Spawn},
    project::Project,
    scm::{Branch, Destination, Scm},
    services::Services,
    text::{count, headline, shell_word},
    upkeep::Setting,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Global, USAGE_EXIT_CODE, clean::size, json_line, safe_to_print};
use crate::view::{screen::Screen, table, tree::Tree};

const PROGRAM_TIMEOUT: Duration = Duration::from_secs(30);
const VALUE_CHARS: usize = 44;

#[derive(Serialize)]
struct Check {
    name: &'static str,
    passed: bool,
    detail: String,
    fix: Option<String>,
}

struct Checks<'a> {
    app: &'a dyn App,
    made: Vec<Check>,
    jobs: Vec<ListedJob>,
}

impl Checks<'_> {
    fn record(&mut self, name: &'static str, found: Result<String>) {
        let passed = found.is_ok();
        let (detail, fix) = match found {
            Ok(detail) => (detail, None),
            Err(failure) => (failure.message, failure.hint),
        };
        let fix = fix.map(|fix| safe_to_print(self.app, &fix));
        self.made.push(Check { name, passed, detail: safe_to_print(self.app, &detail), fix });
    }

    /// Gives a value that later checks need. If there is none, it records a failed check.
    fn require<T>(&mut self, name: &'static str, found: Result<T>) -> Option<T> {
        match found {
            Ok(value) => Some(value),
            Err(failure) => {
                self.record(name, Err(failure));
                None
            }
        }
    }

    async fn check_project(&mut self, project: Arc<Project>) -> Result<()> {
        let services = self.app.services(&project, Arc::new(Tree::new(Screen::stderr().into())))?;
        let processes = self.app.processes(&project);
        let scm = self.require("git", services.scm().await);
        if let Some(scm) = &scm {
            self.record("git", check_git(&**scm, &*processes).await);
            let mut kind = project.forge.kind.unwrap_or(ForgeKind::Local);
            if let Some(forge) = self.require("forge", services.forge(None).await) {
                kind = forge.kind();
                self.check_forge(&*forge, &**scm).await;
            }
            let jobs = jobs::list(self.app, &project, &**scm, kind).await;
            self.jobs = self.require("jobs", jobs).unwrap_or_default();
        }
        let roster = &project.agent.roster;
        let for_jobs = roster.jobs.values().copied().map(Some);
        for kind in for_jobs.chain([roster.usual]).collect::<BTreeSet<_>>() {
            self.record("agent", check_agent(kind, &*services).await);
        }
        self.record("gate", check_gate(&project, &*processes).await);
        self.record("sandbox", check_sandbox(&project, &*processes).await);
        if let Some(scm) = &scm {
            self.record("pool", check_pool(self.app, &project, &**scm));
        }
        Ok(())
    }

    async fn check_forge(&mut self, forge: &dyn Forge, scm: &dyn Scm) {
        let Some(remote) = &forge.push_remote() else {
            return self.record("forge", Ok(format!("{}, which needs no token", forge.name())));
        };
        let lacks = forge.lacks().await.unwrap_or_default();
        let lines = [forge.name()].into_iter().chain(lacks.iter().map(ToString::to_string));
        self.record("forge", Ok(lines.collect::<Vec<_>>().join("\n")));
        self.record("token", check_token(forge).await);
        self.record("push", check_push(scm, remote).await);
    }
}

pub async fn run(app: &dyn App, global: &Global, runs_gate: bool) -> Result<ExitCode> {
    let mut checks = Checks { app, made: Vec::new(), jobs: Vec::new() };
    let mut settings = Vec::new();
    if let Some(loaded) = checks.require("config", app.load(&global.directory)) {
        let root = loaded.project.root.display();
        let lines = [vec![format!("read for {root}")], loaded.notices].concat();
        checks.record("config", Ok(lines.join("\n")));
        let project = Arc::new(loaded.project);
        checks.check_project(project.clone()).await?;
        if runs_gate {
            checks.run_gate(&project).await?;
        }
        settings = app.settings(&global.directory)?;
        settings.iter_mut().for_each(|setting| app.secrets().hide_in(&mut setting.value));
    }
    checks.record("journal", check_journal(app));

    let screen = Screen::stdout();
    let failed = checks.made.iter().filter(|check| !check.passed).count();
    if global.json {
        let report = json!({ "checks": checks.made, "jobs": checks.jobs, "settings": settings });
        screen.line(&json_line(&report));
    } else {
        print_report(&screen, &checks, &settings, failed);
    }
    screen.flush()?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::from(USAGE_EXIT_CODE) })
}

fn print_report(screen: &Screen, checks: &Checks<'_>, settings: &[Setting], failed: usize) {
    let print_table = |heading: &str, rows| {
        let table = Table { heading: heading.to_owned(), rows, footing: Vec::new() };
        screen.line(&table::render(&table, screen.paint, screen.width()).join("\n"));
        screen.line("");
    };
    print_table("Checks", checks.made.iter().map(check_row).collect());
    if !checks.jobs.is_empty() {
        print_table("CI jobs and their local commands", jobs::rows(&checks.jobs));
    }
    let changed = settings.iter().filter(|setting| !setting.is_default());
    let rows: Vec<_> = changed.map(setting_row).collect();
    if !rows.is_empty() {
        print_table("Settings that are not defaults (--json lists all)", rows);
    }
    if failed == 0 {
        screen.line("All is ready.");
    } else {
        screen.line(&format!("{} to fix.", count(failed, "thing")));
    }
}

fn check_row(Check { name, passed, detail, fix }: &Check) -> Row {
    let mut lines = detail.lines().map(str::to_owned);
    let cells = vec![(*name).to_owned(), lines.next().unwrap_or_default()];
    let fix = fix.iter().flat_map(|fix| fix.lines()).map(|line| format!("fix: {line}"));
    let tone = if *passed { Tone::Good } else { Tone::Bad };
    Row { tone, cells, notes: lines.chain(fix).collect() }
}

fn setting_row(Setting { key, value, origin }: &Setting) -> Row {
    let value = match value {
        Value::Null => "not set".to_owned(),
        value => headline(&value.to_string(), VALUE_CHARS),
    };
    Row { tone: Tone::Quiet, cells: vec![key.clone(), value, origin.clone()], notes: Vec::new() }
}

async fn check_git(scm: &dyn Scm, processes: &dyn Processes) -> Result<String> {
    scm.check_committing().await?;
    let version = Spawn::new("git", "/", Confinement::Unconfined).args(["--version"]);
    let version = processes.capture(version, b"", PROGRAM_TIMEOUT).await?.stdout;
    Ok(format!("{}, and it can commit", String::from_utf8_lossy(&version).trim()))
}

async fn check_token(forge: &dyn Forge) -> Result<String> {
    let pulls = forge.my_pulls(None).await?;
    if let Some(pull) = pulls.unreadable.first() {
        return Err(Failure::setup(format!("it cannot read {}: {}", pull.number, pull.why))
            .hint("give the token the scopes that docs/forges.md lists"));
    }
    Ok(format!("reads your {}; writing is not tried", count(pulls.read.len(), "open pull request")))
}

async fn check_push(scm: &dyn Scm, remote: &str) -> Result<String> {
    let head = scm.commit_named("HEAD").await?.ok_or_else(|| {
        Failure::setup("there is no commit to try a push with").hint("check a branch out")
    })?;
    let to = Destination::Remote(remote.to_owned());
    scm.check_pushing(&to, &Branch::new("rituals-doctor"), &head).await?;
    Ok(format!("{remote} accepts a dry run of a push"))
}

async fn check_agent(kind: Option<AgentKind>, services: &dyn Services) -> Result<String> {
    let agent = services.agent(kind)?;
    agent.check().await?;
    Ok(agent.describe())
}

async fn check_gate(project: &Project, processes: &dyn Processes) -> Result<String> {
    let fix = "set `gate` under [cabinet] in .vekna.toml";
    let gate = project.tasks.gate.as_deref();
    let gate =
        gate.ok_or_else(|| Failure::setup("none was found, so nothing can be pushed").hint(fix))?;
    // Only a bare name is looked up, since a path may name what `prepare` has yet to make.
    if let Some(program) = gate.split_whitespace().next()
        && shell_word(program) == program
        && !program.contains('/')
    {
        let lookup = Spawn::new("bash", "/", Confinement::Unconfined);
        let lookup = lookup.args(["-c", r#"command -v -- "$0""#, program]);
        if !processes.capture(lookup, b"", PROGRAM_TIMEOUT).await?.exit.passed() {
            return Err(Failure::setup(format!("`{program}` is not on PATH"))
                .hint(format!("install it, or {fix}")));
        }
    }
    Ok(gate.to_owned())
}

async fn check_sandbox(project: &Project, processes: &dyn Processes) -> Result<String> {
    if !project.sandbox.enabled {
        return Ok("turned off in your config: agents and gates can reach all your files".into());
    }
    let bash = Spawn::new("bash", "/", Confinement::Confined(Permissions::default()));
    let ran = processes.capture(bash.args(["-c", ":"]), b"", PROGRAM_TIMEOUT).await?;
    if !ran.exit.passed() {
        return Err(Failure::setup(format!(
            "bash fails in the sandbox ({}): {}",
            ran.exit, ran.stderr
        ))
        .hint("grant what it lacks with `read` under [sandbox] in your own config"));
    }
    let gaps = processes.gaps();
    if gaps.is_empty() {
        return Ok("a confined program runs, and the kernel closes its files and network".into());
    }
    let gaps: Vec<_> = gaps.iter().map(ToString::to_string).collect();
    Ok(format!("a confined program runs\n{}", gaps.join("\n")))
}

fn check_pool(app: &dyn App, project: &Project, scm: &dyn Scm) -> Result<String> {
    let fix = "set XDG_CACHE_HOME to a folder that you can write";
    let worktrees = app.disk_usage(project, scm.location())?.list().map_err(|why| why.hint(fix))?;
    Ok(match worktrees.iter().map(|worktree| worktree.bytes).sum::<u64>() {
        0 => "no worktree yet".to_owned(),
        bytes => {
            let worktrees = count(worktrees.len(), "worktree");
            format!("{worktrees}, {}; `rituals clean` frees them", size(bytes))
        }
    })
}

fn check_journal(app: &dyn App) -> Result<String> {
    let file = app.journal_file()?;
    let exists = file.try_exists().doing(|| format!("look for {}", file.display()));
    // Opening it would create it.
    if !exists.map_err(|why| why.hint("set XDG_STATE_HOME to a folder that you can write"))? {
        return Ok(format!("the first cast makes {}", file.display()));
    }
    let unfinished = CastFilter { unfinished: true, limit: u32::MAX, ..CastFilter::default() };
    let unfinished = count(app.journal()?.casts(&unfinished)?.len(), "unfinished cast");
    Ok(format!("{}, with {unfinished}", file.display()))
}
