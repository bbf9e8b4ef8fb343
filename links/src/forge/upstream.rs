//! In a clone of a fork, finds the repository that has the pull requests.

use pacts::{
    failure::{Cause, Failure, Result},
    forge::{Forge, Pulls},
};

use super::{Notice, locate::Site};

const HOW_TO_REACH: &str =
    "add one with `git remote add`, or use `git remote set-url` if it was renamed";

/// `None` if the pull requests are at `site` itself, which `forge` is connected to.
pub async fn of(site: &Site, forge: &dyn Forge, notice: &Notice) -> Result<Option<Site>> {
    if let Some(chosen) = &site.chosen_by_gh {
        if site.has_remote_for(chosen) {
            let Some(mut chosen) = site.upstream(chosen) else { return Ok(None) };
            // gh offers any remote, so `site` need not be a fork.
            if forge.parent().await?.is_none() {
                chosen.own_fork = None;
            }
            return Ok(Some(chosen));
        }
        // gh offers a fork's parent even if no remote leads there.
        let message = format!("gh's default repository is {chosen}, which has no remote here");
        if forge.parent().await?.is_some_and(|parent| parent.eq_ignore_ascii_case(chosen)) {
            return Err(Failure::setup(message).hint(HOW_TO_REACH));
        }
        // It may be this repository's new name, so the cast goes on.
        notice(&format!("{message}; {HOW_TO_REACH}"));
    }
    if site.remotes_on_host.len() < 2 {
        return Ok(None);
    }
    let Some(parent) = forge.parent().await? else { return Ok(None) };
    if has_own_pulls(forge).await? {
        return Ok(None);
    }
    if !site.has_remote_for(&parent) {
        let fork = &site.repository;
        notice(&format!("{fork} is a fork of {parent}, which has no remote here; {HOW_TO_REACH}"));
    }
    Ok(site.upstream(&parent))
}

/// A fork can be a project of its own.
async fn has_own_pulls(forge: &dyn Forge) -> Result<bool> {
    match forge.my_pulls(None).await {
        Ok(pulls) => Ok(pulls != Pulls::default()),
        // The fork has just been read, so it has pull requests switched off.
        Err(failure) if failure.cause == Some(Cause::NotFound) => Ok(false),
        Err(failure) => Err(failure),
    }
}
