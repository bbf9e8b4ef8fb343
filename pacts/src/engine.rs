//! The engine, as the command line sees it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use crate::{
    background::Background,
    child::{Ending, Order},
    ci_jobs::CiJobRules,
    clock::Clock,
    decide::Operator,
    event::View,
    failure::{Failure, Result, Signal},
    heal::Records,
    inbox::InboxRules,
    journal::{CastId, Journal},
    lock::Locks,
    log::Cutter,
    process::{HostPattern, Processes},
    project::Project,
    project_rituals::ProjectRituals,
    queue::{Queue, Scheduler},
    ritual::Catalogue,
    rounds::RoundRules,
    secret::Secrets,
    services::Services,
    take::Taking,
    upkeep::{DiskUsage, Setting, UpkeepRules},
    user_service::{ServiceCommand, UserService},
};

#[async_trait]
pub trait Engine: Send + Sync {
    /// Runs a cast, or resumes it if its id is known, until it ends or `stop` resolves.
    async fn cast(&self, order: Order, stop: BoxFuture<'_, Signal>) -> Ending;

    /// The hosts and ports whose refusal by the sandbox has made a program fail.
    fn wanted_hosts(&self) -> Vec<HostPattern>;

    /// The failure of an agent that was needed and is not logged in, even if the cast went on.
    fn missing_login(&self) -> Option<Failure>;
}

/// The config, and what the user should hear about it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loaded {
    pub project: Project,
    pub notices: Vec<String>,
}

/// All that the command line is given.
#[async_trait(?Send)]
pub trait App {
    fn catalogue(&self) -> &Catalogue;
    fn load(&self, folder: &Path) -> Result<Loaded>;
    /// Lets the confined programs of the project around `folder` reach `host`. Gives the user's
    /// config file, which it has changed.
    fn grant_host(&self, folder: &Path, host: &HostPattern) -> Result<PathBuf>;
    /// The rituals of the project around `folder`. `None` in a program that was built from some.
    fn project_rituals(&self, folder: &Path) -> Result<Option<Box<dyn ProjectRituals>>>;
    fn journal(&self) -> Result<Arc<dyn Journal>>;
    /// It may not exist yet.
    fn journal_file(&self) -> Result<PathBuf>;
    /// The records of the pull requests of all projects.
    fn records(&self) -> Result<Box<dyn Records>>;
    fn locks(&self) -> Result<Arc<dyn Locks>>;
    fn taking(&self) -> Result<Box<dyn Taking>>;
    fn background(&self) -> Arc<dyn Background>;
    fn processes(&self, project: &Arc<Project>) -> Arc<dyn Processes>;
    /// The pool of the repository at this location, and the project's caches.
    fn disk_usage(&self, project: &Project, repository: &Path) -> Result<Box<dyn DiskUsage>>;
    /// What [`App::load`] gives, key by key.
    fn settings(&self, folder: &Path) -> Result<Vec<Setting>>;
    fn ci_job_rules(&self) -> &dyn CiJobRules;
    fn inbox_rules(&self) -> &dyn InboxRules;
    fn upkeep_rules(&self) -> &dyn UpkeepRules;
    fn round_rules(&self) -> &dyn RoundRules;
    fn clock(&self) -> &dyn Clock;
    fn user_service(&self, project: &Arc<Project>) -> Result<Box<dyn UserService>>;
    /// This program with `arguments`, and those of its variables that a service needs.
    fn service_command(&self, arguments: &[String]) -> Result<ServiceCommand>;
    fn secrets(&self) -> &dyn Secrets;
    /// A cutter whose excerpt has at most `bytes` bytes.
    fn cutter(&self, bytes: usize) -> Box<dyn Cutter>;
    /// Whether a process is running this cast now.
    fn is_live(&self, cast: &CastId) -> Result<bool>;
    /// Whether we were started to outlive the terminal, as by `nohup`.
    fn ignores_hangups(&self) -> bool;
    /// The project's ports and mills, for a command that casts nothing.
    fn services(&self, project: &Arc<Project>, view: Arc<dyn View>) -> Result<Arc<dyn Services>>;
    /// Connects to the project's queue on Temporal.
    async fn scheduler(
        &self,
        project: &Arc<Project>,
        view: Arc<dyn View>,
    ) -> Result<Arc<dyn Scheduler>>;

    /// An engine for casts of this project. With no `queue`, their children run here.
    fn engine(
        &self,
        project: &Arc<Project>,
        view: Arc<dyn View>,
        operator: Arc<dyn Operator>,
        queue: Option<Arc<dyn Queue>>,
    ) -> Result<Arc<dyn Engine>>;
    /// Sends diagnostics to standard error; more of them at a higher level.
    fn trace(&self, level: u8);
}
