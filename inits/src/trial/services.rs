//! A trial's services: scripted ports, and the real mills.

use std::sync::Arc;

use async_trait::async_trait;
use mills::heal::survey::Scout;
use pacts::{
    agent::{Agent, AgentKind},
    checkout::{GitDirWatch, OwnCheckout},
    checkout_rituals::CheckoutRules,
    failure::Result,
    forge::{Forge, ForgeKind},
    guard::Guard,
    heal::{Mender, Prompts, Reports, Surveyor, Verdicts},
    identify::Identifier,
    memory::Memory,
    pool::Pool,
    project::Project,
    scm::{Scm, TreeId},
    secret::Secrets,
    services::Services,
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
        let (doubles, root) = (self.doubles.clone(), self.project.root.join("pool"));
        Ok(Arc::new(Worktree { doubles, root, tree: TreeId::new("") }))
    }

    fn agent(&self, _: Option<AgentKind>) -> Result<Arc<dyn Agent>> {
        Ok(self.doubles.clone())
    }

    fn shell(&self) -> Arc<dyn ShellRunner> {
        self.doubles.clone()
    }

    fn checkout(&self) -> &dyn OwnCheckout {
        &*self.doubles
    }

    async fn surveyor(&self, _: Option<ForgeKind>) -> Result<Arc<dyn Surveyor>> {
        let (forge, scm) = (self.doubles.clone(), self.doubles.clone());
        Ok(Arc::new(Scout { forge, scm, project: self.project.clone() }))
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

    async fn mender(&self) -> Result<Arc<dyn Mender>> {
        Ok(self.bound.tinker(self.doubles.clone(), false))
    }

    fn verdicts(&self) -> &dyn Verdicts {
        self.bound.verdicts()
    }

    fn prompts(&self) -> &dyn Prompts {
        self.bound.prompts()
    }

    fn reports(&self) -> &dyn Reports {
        self.bound.reports()
    }

    fn identifier(&self) -> &dyn Identifier {
        self.bound.identifier()
    }

    fn checkout_rules(&self) -> &dyn CheckoutRules {
        self.bound.checkout_rules()
    }

    fn guard(&self) -> &dyn Guard {
        self.bound.guard()
    }
}
