//! Chooses the forge's adapter.

use std::{collections::BTreeMap, sync::Arc};

use links::forge::{
    Notice,
    gitea::Gitea,
    github::Github,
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
};

/// `kind` overrides the config. `notice` tells the user of a rate limit's pause, and shows the
/// local forge's posts.
pub async fn connect(
    project: &Project,
    kind: Option<ForgeKind>,
    remotes: Vec<Remote>,
    processes: Arc<dyn Processes>,
    env: &BTreeMap<String, String>,
    notice: Notice,
) -> Result<Arc<dyn Forge>> {
    Ok(match locate(project, kind, &remotes, &*processes, &notice).await? {
        Location::Github(site) => {
            let token = Token::github(&site, env, &*processes, &project.root).await?;
            Arc::new(Github::new(site, token, notice))
        }
        Location::Gitea(site) => {
            let token = Token::gitea(&site, env)?;
            Arc::new(Gitea::new(site, token, notice))
        }
        Location::Local { remote } => {
            Arc::new(Local::open(project, remote, processes, notice).await?)
        }
    })
}
