//! Chooses the forge's adapter.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::{Path, PathBuf},
    sync::Arc,
};

use links::forge::{
    Notice,
    gitea::Gitea,
    github::Github,
    gitlab::Gitlab,
    local::Local,
    locate::{Location, Site, locate},
    token::Token,
    upstream,
};
use pacts::{
    failure::Result,
    forge::{Forge, ForgeKind},
    process::Processes,
    project::Project,
    scm::Remote,
    secret::Secrets,
};
use tokio::sync::Mutex;

type Adapter = fn(Site, Token, Notice) -> Arc<dyn Forge>;

/// Where each checkout's pull requests were found to be, so that later rounds need not ask again.
#[derive(Default)]
pub struct Upstreams(Mutex<BTreeMap<PathBuf, Option<Site>>>);

impl Upstreams {
    async fn of(
        &self,
        root: &Path,
        site: &Site,
        forge: &dyn Forge,
        notice: &Notice,
    ) -> Result<Option<Site>> {
        Ok(match self.0.lock().await.entry(root.to_owned()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(upstream::of(site, forge, notice).await?).clone(),
        })
    }
}

/// What a connection is made with.
pub struct Surroundings<'a> {
    pub processes: Arc<dyn Processes>,
    pub env: &'a BTreeMap<String, String>,
    pub secrets: &'a dyn Secrets,
    /// Tells the user of a rate limit's pause, and shows the local forge's posts.
    pub notice: Notice,
    pub upstreams: &'a Upstreams,
}

/// `kind` overrides the config.
pub async fn connect(
    project: &Project,
    kind: Option<ForgeKind>,
    remotes: Vec<Remote>,
    surroundings: Surroundings<'_>,
) -> Result<Arc<dyn Forge>> {
    let Surroundings { processes, env, secrets, notice, upstreams } = surroundings;
    let root = &project.root;
    let (site, token, adapter): (_, _, Adapter) =
        match locate(project, kind, &remotes, &*processes, &notice).await? {
            Location::Github(site) => {
                let token = Token::github(&site, env, &*processes, root).await?;
                (site, token, |site, token, notice| Arc::new(Github::new(site, token, notice)))
            }
            Location::Gitlab(site) => {
                let token = Token::gitlab(&site, env, processes, root).await?;
                (site, token, |site, token, notice| Arc::new(Gitlab::new(site, token, notice)))
            }
            Location::Gitea(site) => {
                let token = Token::gitea(&site, env)?;
                (site, token, |site, token, notice| Arc::new(Gitea::new(site, token, notice)))
            }
            Location::Local { remote } => {
                return Ok(Arc::new(Local::open(project, remote, processes, notice).await?));
            }
        };
    let token = token.hidden_by(secrets);
    let forge = adapter(site.clone(), token.clone(), notice.clone());
    if project.forge.remote.is_none()
        && let Some(upstream) = upstreams.of(root, &site, &*forge, &notice).await?
    {
        return Ok(adapter(upstream, token, notice));
    }
    Ok(forge)
}
