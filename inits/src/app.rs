//! Binds the engine to this machine, and hands it to the command line.

use std::{
    cell::OnceCell,
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use async_trait::async_trait;
use links::{
    clock::system::System,
    journal::sqlite::{Retention, Sqlite},
    lock::file::FileLocks,
    process::os::{Os, Session, WRAPPER_FLAG, run_wrapped},
    project_rituals::cargo::{Cargo, Places},
    scm::git::pool::{disk_usage::Slots, location::Location},
    user_service::{launchd::Launchd, systemd::Systemd},
};
use mills::{
    cast::{CastEngine, Ports, cast_lock},
    redact::{RedactingJournal, RedactingView, Redactor},
    take::Take,
};
use pacts::{
    background::Background,
    ci_jobs::CiJobRules,
    clock::Clock,
    decide::Operator,
    engine::{App, Engine, Loaded},
    event::View,
    failure::{Failure, Result},
    heal::Records,
    inbox::InboxRules,
    journal::{CastId, Journal},
    lock::Locks,
    log::Cutter,
    process::{HostPattern, Processes},
    project::Project,
    project_rituals::{Library, ProjectRituals},
    queue::{Queue, Scheduler},
    ritual::Catalogue,
    rounds::RoundRules,
    secret::Secrets,
    services::Services,
    take::Taking,
    upkeep::{DiskUsage, Setting, UpkeepRules},
    user_service::{ServiceCommand, UserService},
};

use crate::{
    forge::Upstreams,
    other_projects::{self, Opener},
    services::{Bound, Parts},
};

/// As a shell exits if it cannot run a command.
const CANNOT_RUN: u8 = 126;

/// Runs the command line over these rituals.
pub fn main(catalogue: Catalogue) -> ExitCode {
    run(catalogue, None)
}

/// With the library's source, it also builds and runs a project's own rituals.
pub fn run(catalogue: Catalogue, library: Option<Library>) -> ExitCode {
    run_with_clock(catalogue, library, Arc::new(System))
}

pub fn run_with_clock(
    catalogue: Catalogue,
    library: Option<Library>,
    clock: Arc<dyn Clock>,
) -> ExitCode {
    let args: Vec<_> = std::env::args_os().collect();
    if args.get(1).is_some_and(|first| first == WRAPPER_FLAG) {
        eprintln!("error: cannot run the agent's command: {}", run_wrapped(&args[2..]));
        return ExitCode::from(CANNOT_RUN);
    }
    let env = std::env::vars_os();
    let env = env.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    // Without its path an agent's commands fail, rather than run with its login in reach.
    let program = Some(std::env::current_exe().unwrap_or_default());
    let app = Machine { library, program, clock, ..Machine::new(catalogue, env.collect()) };
    // Casts wait on other programs, so one thread is enough, and it starts sooner.
    match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let code = runtime.block_on(gates::cli::run(&app, args));
            runtime.shutdown_background();
            code
        }
        Err(error) => {
            eprintln!("error: cannot start: {error}");
            ExitCode::FAILURE
        }
    }
}

pub struct Machine {
    catalogue: Catalogue,
    library: Option<Library>,
    /// This program, if it was started through [`run`].
    program: Option<PathBuf>,
    env: BTreeMap<String, String>,
    redactor: Arc<Redactor>,
    clock: Arc<dyn Clock>,
    journal: OnceCell<Arc<dyn Journal>>,
    upstreams: Arc<Upstreams>,
}

impl Machine {
    pub fn new(catalogue: Catalogue, env: BTreeMap<String, String>) -> Self {
        Self {
            catalogue,
            library: None,
            program: None,
            redactor: Arc::new(Redactor::new(&env)),
            env,
            clock: Arc::new(System),
            journal: OnceCell::new(),
            upstreams: Arc::default(),
        }
    }

    #[must_use]
    pub fn with_clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// Our folder in one of the XDG base directories.
    fn folder(&self, variable: &str, under_home: &str) -> Result<PathBuf> {
        Ok(self.base_folder(variable, under_home)?.join("rituals"))
    }

    fn base_folder(&self, variable: &str, under_home: &str) -> Result<PathBuf> {
        let absolute =
            |name| self.env.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let base = absolute(variable).or_else(|| Some(absolute("HOME")?.join(under_home)));
        base.ok_or_else(|| {
            Failure::setup("there is no home folder to keep the journal and the worktrees in")
                .hint(format!("set HOME or {variable}"))
        })
    }

    fn state_folder(&self) -> Result<PathBuf> {
        self.folder("XDG_STATE_HOME", ".local/state")
    }

    fn cache_folder(&self) -> Result<PathBuf> {
        self.folder("XDG_CACHE_HOME", ".cache")
    }

    fn pools(&self) -> Result<Location> {
        let home = self.env.get("HOME").map(Path::new).filter(|home| home.is_absolute());
        Ok(Location::choose(&self.cache_folder()?, home))
    }

    fn redacting_journal(&self, reveals: bool) -> Result<Arc<dyn Journal>> {
        let folder = self.state_folder()?;
        let notice = Box::new(|text: &str| eprintln!("note: {text}"));
        let journal = self
            .journal
            .get_or_init(|| Arc::new(Sqlite::new(folder, Retention::default(), notice)));
        Ok(Arc::new(RedactingJournal {
            journal: journal.clone(),
            redactor: self.redactor.clone(),
            reveals,
        }))
    }

    fn os(&self, project: &Arc<Project>) -> Arc<Os> {
        let project = self.redactor.unsealed(project);
        Arc::new(other_projects::os(&self.env, &project, self.program.as_deref()))
    }

    fn parts(&self, project: &Arc<Project>, view: Arc<dyn View>, os: Arc<Os>) -> Result<Parts> {
        let project = self.redactor.unsealed(project);
        Ok(Parts {
            env: self.env.clone(),
            pools: self.pools()?,
            state_folder: self.state_folder()?,
            secrets: self.redactor.clone(),
            processes: os,
            upstreams: self.upstreams.clone(),
            locks: self.locks()?,
            view: Arc::new(RedactingView { view, secrets: self.redactor.clone() }),
            project,
        })
    }
}

#[async_trait(?Send)]
impl App for Machine {
    fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    fn load(&self, folder: &Path) -> Result<Loaded> {
        crate::config::load_for(Some(&self.catalogue), folder, &self.env)
            .inspect(|loaded| self.redactor.learn(&loaded.project))
    }

    fn grant_host(&self, folder: &Path, host: &HostPattern) -> Result<PathBuf> {
        links::config::grant_host(folder, &self.env, host)
    }

    fn project_rituals(&self, folder: &Path) -> Result<Option<Box<dyn ProjectRituals>>> {
        let Some(library) = self.library else { return Ok(None) };
        let places = Places {
            trust: self.state_folder()?.join("trust"),
            build: self.cache_folder()?.join("build"),
            pools: self.pools()?.all(),
        };
        Ok(Some(Box::new(Cargo::new(links::config::root(folder)?, library, places))))
    }

    fn journal(&self) -> Result<Arc<dyn Journal>> {
        self.redacting_journal(false)
    }

    fn journal_file(&self) -> Result<PathBuf> {
        Ok(Sqlite::file_in(&self.state_folder()?))
    }

    fn records(&self) -> Result<Box<dyn Records>> {
        Ok(Box::new(crate::services::records_in(&self.state_folder()?)))
    }

    fn locks(&self) -> Result<Arc<dyn Locks>> {
        Ok(Arc::new(FileLocks { folder: self.state_folder()?.join("locks") }))
    }

    fn taking(&self) -> Result<Box<dyn Taking>> {
        Ok(Box::new(Take { folder: self.folder("XDG_DATA_HOME", ".local/share")?.join("taken") }))
    }

    fn background(&self) -> Arc<dyn Background> {
        Arc::new(Session)
    }

    fn processes(&self, project: &Arc<Project>) -> Arc<dyn Processes> {
        self.os(project)
    }

    fn disk_usage(&self, project: &Project, repository: &Path) -> Result<Box<dyn DiskUsage>> {
        let caches = Os::new(self.env.clone(), project.sandbox.clone()).caches_of(&project.root);
        Ok(Box::new(Slots::new(self.pools()?, repository, caches, self.locks()?)))
    }

    fn settings(&self, folder: &Path) -> Result<Vec<Setting>> {
        crate::config::settings(folder, &self.env)
    }

    fn inbox_rules(&self) -> &dyn InboxRules {
        &mills::inbox::Rules
    }

    fn ci_job_rules(&self) -> &dyn CiJobRules {
        &mills::ci_jobs::Rules
    }

    fn upkeep_rules(&self) -> &dyn UpkeepRules {
        &mills::upkeep::Rules
    }

    fn round_rules(&self) -> &dyn RoundRules {
        &mills::rounds::Rules
    }

    fn clock(&self) -> &dyn Clock {
        &*self.clock
    }

    fn user_service(&self, project: &Arc<Project>) -> Result<Box<dyn UserService>> {
        let processes = self.processes(project);
        if cfg!(target_os = "macos") {
            return Ok(Box::new(Launchd { processes, home: self.base_folder("HOME", "")? }));
        }
        let config_folder = self.base_folder("XDG_CONFIG_HOME", ".config")?;
        Ok(Box::new(Systemd { processes, config_folder }))
    }

    fn service_command(&self, arguments: &[String]) -> Result<ServiceCommand> {
        let program = self.program.clone().unwrap_or_default();
        let config_folder = self.base_folder("XDG_CONFIG_HOME", ".config")?;
        mills::user_service::command(&program, arguments, &self.env, &config_folder, self.secrets())
    }

    fn secrets(&self) -> &dyn Secrets {
        &*self.redactor
    }

    fn cutter(&self, bytes: usize) -> Box<dyn Cutter> {
        Box::new(mills::log::Cutter::new(bytes))
    }

    fn is_live(&self, cast: &CastId) -> Result<bool> {
        self.locks()?.is_held(&cast_lock(cast))
    }

    fn ignores_hangups(&self) -> bool {
        links::process::os::ignores_hangups()
    }

    fn services(&self, project: &Arc<Project>, view: Arc<dyn View>) -> Result<Arc<dyn Services>> {
        Ok(Arc::new(Bound::new(self.parts(project, view, self.os(project))?)))
    }

    async fn scheduler(
        &self,
        project: &Arc<Project>,
        view: Arc<dyn View>,
    ) -> Result<Arc<dyn Scheduler>> {
        crate::queue::connect(self.parts(project, view, self.os(project))?).await
    }

    fn engine(
        &self,
        project: &Arc<Project>,
        view: Arc<dyn View>,
        operator: Arc<dyn Operator>,
        queue: Option<Arc<dyn Queue>>,
    ) -> Result<Arc<dyn Engine>> {
        let os = self.os(project);
        let parts = self.parts(project, view, os.clone())?;
        let catalogue = self.catalogue.clone();
        let program = self.program.clone();
        let other_projects = Opener { catalogue, program, os, parts: parts.clone() };
        Ok(Arc::new(CastEngine::new(Ports {
            catalogue: self.catalogue.clone(),
            journal: self.redacting_journal(true)?,
            view: parts.view.clone(),
            operator,
            clock: self.clock.clone(),
            locks: parts.locks.clone(),
            processes: parts.processes.clone(),
            services: Arc::new(Bound::new(parts)),
            redactor: self.redactor.clone(),
            queue,
            other_projects: Some(Arc::new(other_projects)),
        })))
    }

    fn trace(&self, level: u8) {
        crate::diagnostics::install(level, self.redactor.clone());
    }
}
