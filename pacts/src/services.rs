//! How steps and the engine reach ports and mills. Each is bound on first use.

use std::{path::Path, sync::Arc};

use async_trait::async_trait;

use crate::{
    agent::{Agent, AgentKind},
    checkout::{GitDirWatch, OwnCheckout},
    checkout_rituals::CheckoutRules,
    failure::Result,
    forge::{Forge, ForgeKind},
    guard::Guard,
    heal::{HealRules, Records},
    identify::Identifier,
    land::Lander,
    memory::Memory,
    pool::Pool,
    process::Processes,
    project::Project,
    scm::Scm,
    secret::Secrets,
    setup_check::SetupChecker,
    shell::ShellRunner,
};

/// The services of one project.
#[async_trait]
pub trait Services: Send + Sync {
    /// `kind` overrides the config and the remote.
    async fn forge(&self, kind: Option<ForgeKind>) -> Result<Arc<dyn Forge>>;
    async fn scm(&self) -> Result<Arc<dyn Scm>>;
    async fn pool(&self) -> Result<Arc<dyn Pool>>;
    /// With no `kind`, whichever is installed.
    fn agent(&self, kind: Option<AgentKind>) -> Result<Arc<dyn Agent>>;
    fn installed_agent(&self) -> Option<AgentKind>;
    fn shell(&self) -> Arc<dyn ShellRunner>;
    fn checkout(&self) -> &dyn OwnCheckout;
    fn git_dir_watch(&self) -> &dyn GitDirWatch;
    fn secrets(&self) -> &dyn Secrets;
    fn memory(&self) -> &dyn Memory;
    fn records(&self) -> &dyn Records;

    fn heal(&self) -> &dyn HealRules;
    fn lander(&self) -> &dyn Lander;
    fn identifier(&self) -> &dyn Identifier;
    fn checkout_rules(&self) -> &dyn CheckoutRules;
    fn setup_checker(&self) -> &dyn SetupChecker;
    fn guard(&self) -> &dyn Guard;
}

/// A project other than the one that the engine was made for.
#[derive(Clone)]
pub struct OtherProject {
    pub project: Arc<Project>,
    pub services: Arc<dyn Services>,
    pub processes: Arc<dyn Processes>,
}

pub trait OtherProjects: Send + Sync {
    /// Reads the config of the project around `folder`, and binds its ports.
    fn open(&self, folder: &Path) -> Result<OtherProject>;
}
