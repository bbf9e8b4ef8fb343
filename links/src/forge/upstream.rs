//! In a clone of a fork, finds the repository that has the pull requests.

use pacts::{
    failure::{Failure, Result},
    forge::{Forge, Pulls},
};

use super::locate::Site;

/// `None` if the pull requests are at `site` itself, which `forge` is connected to.
pub async fn of(site: &Site, forge: &dyn Forge) -> Result<Option<Site>> {
    if let Some(chosen) = &site.chosen_by_gh {
        if site.has_remote_for(chosen) {
            let Some(mut chosen) = site.upstream(chosen) else { return Ok(None) };
            // gh offers any remote, so `site` need not be a fork.
            if forge.parent().await?.is_none() {
                chosen.own_fork = None;
            }
            return Ok(Some(chosen));
        }
        // gh offers a fork's parent even if no remote leads there. Any other name is that of a
        // repository which has been renamed.
        if forge.parent().await?.is_some_and(|parent| parent.eq_ignore_ascii_case(chosen)) {
            let url = format!("https://{}/{chosen}", site.host);
            let message = format!("gh's default repository is {chosen}, which has no remote here");
            let hint = format!(
                "run `git remote add upstream {url}`, or `git remote set-url` if it was renamed"
            );
            return Err(Failure::setup(message).hint(hint));
        }
    }
    if site.remotes_on_host.len() < 2 {
        return Ok(None);
    }
    let Some(upstream) = forge.parent().await?.and_then(|parent| site.upstream(&parent)) else {
        return Ok(None);
    };
    // A fork can be a project of its own.
    let has_own_pulls = forge.my_pulls(None).await? != Pulls::default();
    Ok(if has_own_pulls { None } else { Some(upstream) })
}
