//! Chooses the forge's adapter.

use std::{collections::BTreeMap, sync::Arc};

use links::forge::{
    Notice,
    gitea::Gitea,
    github::Github,
    gitlab::Gitlab,
    local::Local,
    locate::{Location, locate},
    token::Token,
};
use pacts::{
    failure::Result,
    forge::{Forge, ForgeKind},
    process::Processes,
    project::Project,
    scm::Remote,
    secret::Secrets,
};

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
    Ok(match locate(project, kind, &remotes, &*processes, &notice).await? {
        Location::Github(site) => {
            let token = Token::github(&site, env, &*processes, &project.root).await?;
            Arc::new(Github::new(site, token.hidden_by(secrets), notice))
        }
        Location::Gitlab(site) => {
            let token = Token::gitlab(&site, env, &*processes, &project.root).await?;
            Arc::new(Gitlab::new(site, token.hidden_by(secrets), notice))
        }
        Location::Gitea(site) => {
            let token = Token::gitea(&site, env)?;
            Arc::new(Gitea::new(site, token.hidden_by(secrets), notice))
        }
        Location::Local { remote } => {
            Arc::new(Local::open(project, remote, processes, notice).await?)
        }
    })
}
