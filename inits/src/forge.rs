//! Chooses the forge's adapter.

use std::{collections::BTreeMap, sync::Arc};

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

type Adapter = fn(Site, Token, Notice) -> Arc<dyn Forge>;

/// `kind` overrides the config. `notice` tells the user of a rate limit's pause, and shows the
/// local forge's posts.
pub async fn connect(
    project: &Project,
    kind: Option<ForgeKind>,
    remotes: Vec<Remote>,
    processes: Arc<dyn Processes>,
    env: &BTreeMap<String, String>,
    secrets: &dyn Secrets,
    notice: Notice,
) -> Result<Arc<dyn Forge>> {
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
        && let Some(upstream) = upstream::of(&site, &*forge).await?
    {
        return Ok(adapter(upstream, token, notice));
    }
    Ok(forge)
}
