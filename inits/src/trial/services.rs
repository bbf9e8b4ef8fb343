//! A trial's services: scripted ports, and the real mills.

use std::sync::Arc;

use async_trait::async_trait;
use pacts::{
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
    project::Project,
    scm::{Scm, TreeId},
    secret::Secrets,
    services::Services,
    setup_check::SetupChecker,
    shell::ShellRunner,
};

use super::doubles::{Doubles, Worktree};
use crate::services::Bound;

pub(super) struct Scripted {
    pub doubles: Arc<Doubles>,
    pub project: Arc<Project>,
    pub bound: Bound,
}

#[async_trait]
impl Services for Scripted {
    async fn forge(&self, _: Option<ForgeKind>) -> Result<Arc<dyn Forge>> {
        Ok(self.doubles.clone())
    }

    async fn scm(&self) -> Result<Arc<dyn Scm>> {
        Ok(self.doubles.clone())
    }

    async fn pool(&self) -> Result<Arc<dyn Pool>> {
        let doubles = self.doubles.clone();
        let root = self.project.root.join("pool");
        Ok(Arc::new(Worktree { doubles, root, tree: TreeId::new("") }))
    }

    fn agent(&self, _: Option<AgentKind>) -> Result<Arc<dyn Agent>> {
        Ok(self.doubles.clone())
    }

    fn installed_agent(&self) -> Option<AgentKind> {
        None
    }

    fn shell(&self) -> Arc<dyn ShellRunner> {
        self.doubles.clone()
    }

    fn checkout(&self) -> &dyn OwnCheckout {
        &*self.doubles
    }

    fn git_dir_watch(&self) -> &dyn GitDirWatch {
        self.bound.git_dir_watch()
    }

    fn secrets(&self) -> &dyn Secrets {
        self.bound.secrets()
    }

    fn memory(&self) -> &dyn Memory {
        self.bound.memory()
    }

    fn records(&self) -> &dyn Records {
        self.bound.records()
    }

    fn heal(&self) -> &dyn HealRules {
        self.bound.heal()
    }

    fn lander(&self) -> &dyn Lander {
        self.bound.lander()
    }

    fn identifier(&self) -> &dyn Identifier {
        self.bound.identifier()
    }

    fn checkout_rules(&self) -> &dyn CheckoutRules {
        self.bound.checkout_rules()
    }

    fn setup_checker(&self) -> &dyn SetupChecker {
        self.bound.setup_checker()
    }

    fn guard(&self) -> &dyn Guard {
        self.bound.guard()
    }
}
