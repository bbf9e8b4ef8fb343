//! Finds the token for a site, and never one that is meant for another host.

mod glab;

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use pacts::{
    failure::{Cause, Failure, Result},
    process::{Confinement, Processes, Spawn},
    secret::Secrets,
};
use reqwest::header::HeaderValue;

use self::glab::Glab;
use super::{address::is_github_cloud, locate::Site};

const CLOUD: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
const ENTERPRISE: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
const GITLAB: [&str; 2] = ["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"];
const GITLAB_HOSTS: [&str; 3] = ["GITLAB_HOST", "GITLAB_URI", "GL_HOST"];
const GITEA: [&str; 3] = ["GITEA_TOKEN", "FORGEJO_TOKEN", "GITEA_SERVER_TOKEN"];

type Env = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Token {
    secret: String,
    header: Arc<Mutex<HeaderValue>>,
    /// The client that can give a new token once this one has expired.
    renewer: Option<Arc<tokio::sync::Mutex<Glab>>>,
    /// Where it came from, for when the forge refuses it.
    pub(super) source: String,
}

impl Token {
    pub async fn github(
        site: &Site,
        env: &Env,
        processes: &dyn Processes,
        folder: &Path,
    ) -> Result<Self> {
        let variables = github_variables(site, env);
        if let Some(token) = Self::from_env(&variables, env) {
            return token;
        }
        let host = login_host(site);
        let gh = Spawn::new("gh", folder, Confinement::Unconfined)
            .args(["auth", "token", "--hostname", host])
            .env("GH_NO_UPDATE_NOTIFIER", "1")
            .env("GH_TELEMETRY", "0");
        // Otherwise gh would return a variable that is meant for another host.
        let gh = CLOUD.into_iter().chain(ENTERPRISE).fold(gh, Spawn::unset);
        let secret = printed_by(gh, processes).await?;
        secret.map(|secret| Self::new(&secret, "`gh auth token`")).unwrap_or_else(|| {
            let set = variables.first().map_or("GH_HOST and GH_ENTERPRISE_TOKEN", |name| name);
            Err(Failure::setup(format!("no GitHub token for {host}"))
                .with_cause(Cause::Unauthenticated)
                .hint(format!("set {set}, or run `gh auth login --hostname {host}`")))
        })
    }

    pub async fn gitlab(
        site: &Site,
        env: &Env,
        processes: Arc<dyn Processes>,
        folder: &Path,
    ) -> Result<Self> {
        let host_variable = GITLAB_HOSTS.into_iter().find(|name| value(env, name).is_some());
        let for_another_host =
            host_variable.filter(|name| !site.api_is_users && names_another_host(env, name, site));
        if for_another_host.is_none()
            && let Some(token) = Self::from_env(&GITLAB, env)
        {
            return token;
        }
        let host = site.host.as_str();
        let glab = Glab { processes, folder: folder.to_owned(), site: site.clone() };
        let Some(secret) = glab.token().await? else {
            let also =
                for_another_host.map(|name| format!(" and {name} for it")).unwrap_or_default();
            return Err(Failure::setup(format!("no GitLab token for {host}"))
                .with_cause(Cause::Unauthenticated)
                .hint(format!(
                    "set GITLAB_TOKEN{also}, or run `glab auth login --hostname {host}`"
                )));
        };
        Ok(Self { renewer: Some(Arc::new(glab.into())), ..Self::new(&secret, "glab")? })
    }

    pub fn gitea(site: &Site, env: &Env) -> Result<Self> {
        let host = &site.host;
        if !site.api_is_users && names_another_host(env, "GITEA_SERVER_URL", site) {
            return Err(Failure::setup(format!("GITEA_SERVER_URL names another host than {host}"))
                .hint(format!("set it and GITEA_TOKEN for {host}")));
        }
        Self::from_env(&GITEA, env).unwrap_or_else(|| {
            Err(Failure::setup(format!("no Gitea token for {host}"))
                .with_cause(Cause::Unauthenticated)
                .hint("make one there under Settings > Applications, and set GITEA_TOKEN"))
        })
    }

    /// Registers the token as a secret. A token from gh or glab is in no variable, so it is not known yet.
    #[must_use]
    pub fn hidden_by(self, secrets: &dyn Secrets) -> Self {
        secrets.know(&self.secret);
        self
    }

    pub(super) fn header(&self) -> HeaderValue {
        self.header.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Whether there is now another token than the `refused` one.
    pub(super) async fn renew(&self, refused: Option<&HeaderValue>) -> bool {
        let Some(renewer) = &self.renewer else { return false };
        // One request asks at a time, since each renewal ends the token before it.
        let glab = renewer.lock().await;
        if refused == Some(&self.header())
            && let Ok(Some(secret)) = glab.token().await
            && let Ok(new) = Self::new(&secret, &self.source)
        {
            *self.header.lock().unwrap_or_else(PoisonError::into_inner) = new.header();
        }
        refused != Some(&self.header())
    }

    fn from_env(names: &[&str], env: &Env) -> Option<Result<Self>> {
        names.iter().find_map(|name| Some(Self::new(value(env, name)?, name)))
    }

    fn new(secret: &str, source: &str) -> Result<Self> {
        let mut header =
            HeaderValue::from_str(&format!("Bearer {}", secret.trim())).map_err(|error| {
                Failure::setup(format!("the token from {source} holds a control character"))
                    .hint("give the token alone, on one line")
                    .with_source(error)
            })?;
        header.set_sensitive(true);
        Ok(Self {
            secret: secret.trim().to_owned(),
            header: Arc::new(header.into()),
            renewer: None,
            source: source.to_owned(),
        })
    }
}

/// `None` if the client is missing, fails or prints nothing.
async fn printed_by(client: Spawn, processes: &dyn Processes) -> Result<Option<String>> {
    match processes.capture(client, b"", Duration::from_secs(30)).await {
        Ok(run) if run.exit.passed() && !run.stdout.trim_ascii().is_empty() => {
            Ok(Some(String::from_utf8_lossy(&run.stdout).into_owned()))
        }
        Err(failure) if failure.is_interruption() => Err(failure),
        _ => Ok(None),
    }
}

fn github_variables(site: &Site, env: &Env) -> Vec<&'static str> {
    if is_github_cloud(login_host(site)) {
        CLOUD.to_vec()
    } else if site.api_is_users {
        [ENTERPRISE, CLOUD].concat()
    } else if names_another_host(env, "GH_HOST", site) {
        Vec::new()
    } else {
        ENTERPRISE.to_vec()
    }
}

/// The host as gh knows it.
fn login_host(site: &Site) -> &str {
    site.host.strip_prefix("api.").filter(|host| is_github_cloud(host)).unwrap_or(&site.host)
}

/// Whether `variable`, a host or a URL, ties a token to some other server.
fn names_another_host(env: &Env, variable: &str, site: &Site) -> bool {
    value(env, variable).is_some_and(|text| {
        let text = text.split_once("://").map_or(text, |(_, rest)| rest);
        let host = text.split('/').next().unwrap_or(text);
        !host.eq_ignore_ascii_case(&site.host)
    })
}

fn value<'a>(env: &'a Env, name: &str) -> Option<&'a str> {
    env.get(name).map(|text| text.trim()).filter(|text| !text.is_empty())
}
