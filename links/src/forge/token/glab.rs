//! Asks glab for its token. One from a browser login lasts two hours.

use std::{path::PathBuf, sync::Arc};

use pacts::{
    failure::Result,
    process::{Confinement, Processes, Spawn},
};
use serde::Deserialize;
use url::Url;

use super::{GITLAB, printed_by};
use crate::forge::{address::authority, locate::Site};

pub(super) struct Glab {
    pub processes: Arc<dyn Processes>,
    pub folder: PathBuf,
    pub site: Site,
}

#[derive(Deserialize)]
struct Credential {
    instance_url: String,
    token: Secret,
}

#[derive(Deserialize)]
struct Secret {
    token: String,
}

impl Glab {
    /// `credential-helper` renews a token, and came with glab 1.85. `config get` only prints it.
    pub async fn token(&self) -> Result<Option<String>> {
        let host = self.site.host.as_str();
        let repository = format!("https://{}", self.site.name());
        let printed = self.run(["auth", "credential-helper", "--repo", &repository]).await?;
        // glab falls back on its default host, whose token must not go to this one.
        if let Ok(credential) = serde_json::from_str::<Credential>(&printed.unwrap_or_default())
            && Url::parse(&credential.instance_url).is_ok_and(|url| authority(&url) == host)
        {
            return Ok(Some(credential.token.token));
        }
        self.run(["config", "get", "token", "--host", host]).await
    }

    async fn run<const N: usize>(&self, arguments: [&str; N]) -> Result<Option<String>> {
        let glab = Spawn::new("glab", &self.folder, Confinement::Unconfined)
            .args(arguments)
            .env("GLAB_CHECK_UPDATE", "false")
            .env("GLAB_SEND_TELEMETRY", "false");
        // glab returns these variables for any host, and OAUTH_TOKEN may not be for GitLab at all.
        let glab = GITLAB.into_iter().chain(["OAUTH_TOKEN"]).fold(glab, Spawn::unset);
        printed_by(glab, &*self.processes).await
    }
}
