//! One project's ports and mills, each bound on first use.

use std::{
    collections::{BTreeMap, HashMap, btree_map::Entry},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock, PoisonError},
};

use async_trait::async_trait;
use links::{
    git_dir_watch::files::FileWatch,
    memory::files::{Bounds, FileMemory},
    records::files::FileRecords,
    scm::git::{
        Git, Signing,
        own::Own,
        pool::{GitPool, location::Location},
    },
    shell::bash::Bash,
};
use mills::{
    heal::Heal,
    identify::IssueRules,
    land::Land,
    redact::{Redactor, SecretAwareGuard},
};
use pacts::{
    agent::{Agent, AgentKind},
    checkout::{GitDirWatch, OwnCheckout},
    checkout_rituals::CheckoutRules,
    event::View,
    failure::Result,
    forge::{Forge, ForgeKind},
    guard::Guard,
    heal::{HealRules, Records},
    identify::Identifier,
    land::Lander,
    lock::Locks,
    memory::Memory,
    pool::Pool,
    process::Processes,
    project::Project,
    scm::Scm,
    secret::Secrets,
    services::Services,
    setup_check::SetupChecker,
    shell::ShellRunner,
    text::digest,
};
use tokio::sync::{Mutex, OnceCell};

use crate::{
    agents,
    forge::{Surroundings, Upstreams},
};

/// What the services are built from.
#[derive(Clone)]
pub struct Parts {
    pub project: Arc<Project>,
    pub env: BTreeMap<String, String>,
    pub pools: Location,
    pub state_folder: PathBuf,
    pub secrets: Arc<Redactor>,
    pub processes: Arc<dyn Processes>,
    pub locks: Arc<dyn Locks>,
    pub view: Arc<dyn View>,
    pub upstreams: Arc<Upstreams>,
}

pub struct Bound {
    parts: Parts,
    heal: OnceLock<Heal>,
    guard: SecretAwareGuard,
    checkout: Own,
    git_dir_watch: FileWatch,
    memory: FileMemory,
    records: FileRecords,
    git: OnceCell<Arc<Git>>,
    pool: OnceCell<Arc<GitPool>>,
    forges: Mutex<HashMap<Option<ForgeKind>, Arc<dyn Forge>>>,
    agents: std::sync::Mutex<BTreeMap<AgentKind, Arc<dyn Agent>>>,
}

pub(crate) fn records_in(state_folder: &Path) -> FileRecords {
    FileRecords { folder: state_folder.join("records") }
}

impl Bound {
    pub fn new(parts: Parts) -> Self {
        let root = &parts.project.root;
        let snapshots = parts
            .state_folder
            .join("snapshots")
            .join(digest([root.as_os_str().as_encoded_bytes()]));
        Self {
            guard: SecretAwareGuard(parts.secrets.clone()),
            checkout: Own::new(parts.processes.clone(), root.clone(), snapshots),
            git_dir_watch: FileWatch::new(root.clone(), parts.state_folder.join("watch")),
            memory: FileMemory::new(parts.state_folder.join("memory"), Bounds::default()),
            records: records_in(&parts.state_folder),
            heal: OnceLock::new(),
            git: OnceCell::new(),
            pool: OnceCell::new(),
            forges: Mutex::default(),
            agents: std::sync::Mutex::default(),
            parts,
        }
    }

    async fn git(&self) -> Result<Arc<Git>> {
        let Parts { project, processes, .. } = &self.parts;
        let signing = Signing { allowed: project.heal.sign_commits, patience: Signing::PATIENCE };
        let open =
            || async { Git::open(processes.clone(), &project.root, signing).await.map(Arc::new) };
        self.git.get_or_try_init(open).await.cloned()
    }
}

#[async_trait]
impl Services for Bound {
    async fn forge(&self, kind: Option<ForgeKind>) -> Result<Arc<dyn Forge>> {
        let mut forges = self.forges.lock().await;
        if let Some(forge) = forges.get(&kind) {
            return Ok(forge.clone());
        }
        let Parts { project, env, processes, view, upstreams, .. } = &self.parts;
        let remotes = self.git().await?.remotes().await?;
        let view = view.clone();
        let notice = Arc::new(move |text: &str| view.notice(text));
        let processes = processes.clone();
        let secrets = self.secrets();
        let surroundings = Surroundings { processes, env, secrets, notice, upstreams };
        let forge = crate::forge::connect(project, kind, remotes, surroundings).await?;
        Ok(forges.entry(kind).or_insert(forge).clone())
    }

    async fn scm(&self) -> Result<Arc<dyn Scm>> {
        Ok(self.git().await?)
    }

    async fn pool(&self) -> Result<Arc<dyn Pool>> {
        let Parts { project, pools, locks, .. } = &self.parts;
        let open = || async {
            GitPool::open(self.git().await?, locks.clone(), pools, project).await.map(Arc::new)
        };
        Ok(self.pool.get_or_try_init(open).await?.clone())
    }

    fn agent(&self, kind: Option<AgentKind>) -> Result<Arc<dyn Agent>> {
        let kind = kind.map_or_else(|| agents::installed(&self.parts), Ok)?;
        let mut bound = self.agents.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(match bound.entry(kind) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(agents::bind(kind, &self.parts)?).clone(),
        })
    }

    fn installed_agent(&self) -> Option<AgentKind> {
        agents::installed(&self.parts).ok()
    }

    fn shell(&self) -> Arc<dyn ShellRunner> {
        Arc::new(Bash::new(self.parts.processes.clone(), self.parts.secrets.clone()))
    }

    fn checkout(&self) -> &dyn OwnCheckout {
        &self.checkout
    }

    fn git_dir_watch(&self) -> &dyn GitDirWatch {
        &self.git_dir_watch
    }

    fn secrets(&self) -> &dyn Secrets {
        &*self.parts.secrets
    }

    fn memory(&self) -> &dyn Memory {
        &self.memory
    }

    fn records(&self) -> &dyn Records {
        &self.records
    }

    fn heal(&self) -> &dyn HealRules {
        self.heal
            .get_or_init(|| Heal { has_mergiraf: self.parts.processes.find("mergiraf").is_some() })
    }

    fn lander(&self) -> &dyn Lander {
        &Land
    }

    fn identifier(&self) -> &dyn Identifier {
        &IssueRules
    }

    fn checkout_rules(&self) -> &dyn CheckoutRules {
        &mills::checkout_rituals::Rules
    }

    fn setup_checker(&self) -> &dyn SetupChecker {
        &mills::setup_check::Checker
    }

    fn guard(&self) -> &dyn Guard {
        &self.guard
    }
}
