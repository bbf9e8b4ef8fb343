//! How steps and the engine reach ports and mills. Each is bound on first use.

use std::sync::Arc;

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
