//! Works out, from the remotes and the config, which forge a repository is on.

use std::time::Duration;

use futures_util::future::join_all;
use pacts::{
    failure::{Cause, Failure, Result},
    forge::{ForgeKind, Home},
    process::{Confinement, Processes, Spawn},
    project::Project,
    scm::Remote,
};
use url::Url;

use super::{
    Notice,
    address::{Address, Software, authority, below, split_repository},
    http::{Http, Request},
};

const USE_LOCAL: &str = "use `--forge local` to work on your local branches";

pub enum Location {
    Github(Site),
    Gitlab(Site),
    Gitea(Site),
    Local { remote: Option<String> },
}

/// A repository on a hosted forge.
#[derive(Clone, Debug)]
pub struct Site {
    /// The root of the REST API, and the only origin that the token goes to.
    pub api: Url,
    /// The user named `api`; it was not derived from the remote.
    pub api_is_users: bool,
    /// The remote's host, with its port if it has one.
    pub host: String,
    /// `owner/name`, which on GitLab may have groups before it.
    pub repository: String,
    pub remote: String,
    /// The user's remotes on this host, as name and `owner/name`.
    pub remotes_on_host: Vec<(String, String)>,
    /// The repository that `gh repo set-default` has chosen.
    pub chosen_by_gh: Option<String>,
    /// The user's fork of the repository, as its remote and `owner/name`, if the clone is of that.
    pub own_fork: Option<(String, String)>,
    /// The remotes whose pushes need no token.
    pub remotes_over_ssh: Vec<String>,
}

impl Site {
    /// The site of `repository`, with this one as the user's fork. `None` if no other remote leads there.
    pub fn upstream(&self, repository: &str) -> Option<Self> {
        let (remote, repository) = self.remote_of(repository)?.clone();
        if repository == self.repository {
            return None;
        }
        let own_fork = Some((self.remote.clone(), self.repository.clone()));
        Some(Self { remote, repository, own_fork, ..self.clone() })
    }

    pub fn has_remote_for(&self, repository: &str) -> bool {
        self.remote_of(repository).is_some()
    }

    fn remote_of(&self, repository: &str) -> Option<&(String, String)> {
        self.remotes_on_host.iter().find(|(_, of)| of.eq_ignore_ascii_case(repository))
    }

    pub(super) fn push_remote(&self) -> String {
        self.own_fork.as_ref().map_or(&self.remote, |(remote, _)| remote).clone()
    }

    /// The repository that takes the user's new branches.
    pub(super) fn push_repository(&self) -> &str {
        self.own_fork.as_ref().map_or(&self.repository, |(_, repository)| repository)
    }

    pub(super) fn name(&self) -> String {
        format!("{}/{}", self.host, self.repository)
    }

    /// A REST address under `repos/owner/name`.
    pub(super) fn url<'a>(&'a self, path: impl IntoIterator<Item = &'a str>) -> Url {
        below(&self.api, ["repos"].into_iter().chain(self.repository.split('/')).chain(path))
    }

    pub(super) fn fork(&self, repository: String, may_push: bool) -> Home {
        let remote = self.remote_of(&repository).map(|(name, _)| name.clone());
        Home::Fork { remote, repository, may_push }
    }

    pub(super) fn no_api(&self, software: &str) -> Failure {
        Failure::setup(format!("there is no {software} API at {}", self.api))
            .hint("check that `--forge` and `api_url` fit this host")
    }

    pub(super) fn not_found(&self) -> Failure {
        // Gitea answers for a repository with no commits as for a missing one.
        let hint = format!(
            "check the URL of the remote `{}`, the token's access, and that a branch has been pushed",
            self.remote
        );
        Failure::setup(format!("{} does not exist, or the token may not read it", self.name()))
            .hint(hint)
            .with_cause(Cause::NotFound)
    }
}

/// `kind` comes from a flag, and overrides the config.
pub async fn locate(
    project: &Project,
    kind: Option<ForgeKind>,
    remotes: &[Remote],
    processes: &dyn Processes,
    notice: &Notice,
) -> Result<Location> {
    let kind = kind.or(project.forge.kind);
    let remote = choose_remote(project.forge.remote.as_deref(), remotes)?;
    let local = Location::Local { remote: remote.map(|remote| remote.name.clone()) };
    if kind == Some(ForgeKind::Local) {
        return Ok(local);
    }
    let addresses = join_all(remotes.iter().map(|each| address(each, project, processes))).await;
    let Some(remote) = remote else {
        return match kind {
            _ if addresses.iter().any(Option::is_some) => Err(Failure::setup(format!(
                "there is no remote `origin`, and several others: {}",
                names(remotes)
            ))
            .hint("set `remote` under [cabinet] in .vekna.toml")),
            Some(kind) => Err(Failure::setup(format!("no remote points at a {kind} repository"))
                .hint(format!("add one with `git remote add origin URL`, or {USE_LOCAL}"))),
            None => Ok(local),
        };
    };
    let located = || remotes.iter().zip(addresses.iter().map(Option::as_ref));
    let address = located().find(|(each, _)| each.name == remote.name).and_then(|(_, at)| at);
    let users_api = project.forge.api_url.as_deref().map(api_url).transpose()?;
    let wanted = kind.and_then(Software::of);
    let no_repository = || {
        Failure::setup(format!("the remote `{}` names no repository on a forge", remote.name))
            .hint(format!("give it a URL that ends in owner/name, or {USE_LOCAL}"))
    };

    let (software, api) = match (&users_api, address) {
        (Some(api), _) => {
            let found = software_of_api(api, notice).await?;
            let software = check_software(authority(api), found, wanted)?;
            if let Some(address) = address {
                check_software(address.host(), address.software(), Some(software)).map_err(
                    |failure| failure.hint("`api_url` is for another forge: unset it here"),
                )?;
            }
            (software, api.clone())
        }
        (None, Some(address)) => {
            let found = match (address.software(), wanted) {
                (None, None) => {
                    let apis = [Software::Github, Software::Gitea].map(|each| address.api(each));
                    detect_software(&apis[0], &apis[1], notice).await?
                }
                (known, _) => known,
            };
            let software = check_software(authority(&address.root), found, wanted)?;
            match software {
                Software::Gitlab => (software, gitlab_api(address, notice).await),
                _ => (software, address.api(software)),
            }
        }
        (None, None) if kind.is_none() => return Ok(local),
        (None, None) => return Err(no_repository()),
    };

    let repository = |remote: &Remote, address: Option<&Address>| match address {
        Some(address) if software == Software::Gitlab => Some(address.gitlab_project(&api)),
        Some(address) => Some(address.repository.clone()),
        None => split_repository(&remote.resolved_url).map(|(_, repository)| repository),
    };
    let host = authority(address.map_or(&api, |address| &address.root)).to_owned();
    let on_host =
        || located().filter(|(_, other)| other.map(Address::host) == address.map(Address::host));
    let chosen_by_gh = on_host().find_map(|(each, at)| match each.gh_resolved.as_deref()? {
        "base" => repository(each, at),
        named => Some(named.to_owned()),
    });
    let is_over_ssh = |each: &&Remote| Address::parse(&each.push_url).is_some_and(|it| it.over_ssh);
    let site = Site {
        chosen_by_gh,
        own_fork: None,
        remotes_over_ssh: remotes
            .iter()
            .filter(is_over_ssh)
            .map(|each| each.name.clone())
            .collect(),
        api: api.clone(),
        api_is_users: users_api.is_some(),
        host,
        repository: repository(remote, address).ok_or_else(no_repository)?,
        remote: remote.name.clone(),
        remotes_on_host: on_host()
            .filter_map(|(each, other)| Some((each.name.clone(), repository(each, other)?)))
            .collect(),
    };
    match software {
        Software::Github => Ok(Location::Github(site)),
        Software::Gitea => Ok(Location::Gitea(site)),
        Software::Gitlab => Ok(Location::Gitlab(site)),
    }
}

/// Of the folders before `owner/name`, the first may be where GitLab is served, and the rest are
/// groups. Only the server can tell, and it is asked with no token.
async fn gitlab_api(address: &Address, notice: &Notice) -> Url {
    let folders: Vec<_> = address.root.path().split('/').filter(|part| !part.is_empty()).collect();
    let api = |depth: usize| {
        let mut root = address.root.clone();
        root.set_path(&folders[..depth].join("/"));
        Address { root, ..address.clone() }.api(Software::Gitlab)
    };
    if !folders.is_empty() {
        let http = Http::new(&address.root, None, notice.clone());
        for depth in 0..=folders.len() {
            let asked = http.read(&Request::get(below(&api(depth), ["version"]))).await;
            if asked.is_ok_and(|reply| reply.status.as_u16() == 401 && reply.message().is_some()) {
                return api(depth);
            }
        }
    }
    api(0)
}

/// A name for the repository that is the same in every clone, over any protocol. Needs no token.
pub async fn repository(
    project: &Project,
    remotes: &[Remote],
    processes: &dyn Processes,
) -> Result<String> {
    let remote = choose_remote(project.forge.remote.as_deref(), remotes)?;
    let named = match remote {
        Some(remote) => match address(remote, project, processes).await {
            Some(address) => Some(format!("{}/{}", address.host(), address.path).to_lowercase()),
            None => Some(remote.resolved_url.clone()).filter(|url| url.starts_with('/')),
        },
        None => None,
    };
    named.ok_or_else(|| {
        Failure::setup("this checkout has no remote by which other machines could know it")
            .hint("add one with `git remote add origin URL`")
    })
}

fn choose_remote<'a>(wanted: Option<&str>, remotes: &'a [Remote]) -> Result<Option<&'a Remote>> {
    let named = |name: &str| remotes.iter().find(|remote| remote.name == name);
    match (wanted, remotes) {
        (Some(name), _) => named(name).map(Some).ok_or_else(|| {
            let present = if remotes.is_empty() { "none".to_owned() } else { names(remotes) };
            Failure::setup(format!("there is no remote `{name}` (this repository has {present})"))
                .hint("add it with `git remote add`, or correct `remote` in .vekna.toml")
        }),
        (None, [only]) => Ok(Some(only)),
        (None, _) => Ok(named("origin")),
    }
}

fn names(remotes: &[Remote]) -> String {
    remotes.iter().map(|remote| remote.name.as_str()).collect::<Vec<_>>().join(", ")
}

async fn address(remote: &Remote, project: &Project, processes: &dyn Processes) -> Option<Address> {
    let address = Address::of(remote)?;
    if !address.over_ssh || address.software().is_some() {
        return Some(address);
    }
    // `ssh -G` only prints the config. If it fails, the host is taken as written.
    let ssh = Spawn::new("ssh", &project.root, Confinement::Unconfined);
    let ssh = ssh.args(["-G", "--", address.host()]);
    let printed = processes.capture(ssh, b"", Duration::from_secs(5)).await;
    let config = printed.map(|run| run.stdout).unwrap_or_default();
    match String::from_utf8_lossy(&config).lines().find_map(|line| line.strip_prefix("hostname ")) {
        Some(hostname) => Some(address.behind_alias(hostname)),
        None => Some(address),
    }
}

fn api_url(text: &str) -> Result<Url> {
    crate::web_address(text).ok_or_else(|| {
        Failure::setup("`api_url` must be an http or https URL with no user name or password").hint(
            "write it as https://HOST/api/v3 for GitHub, /api/v4 for GitLab or /api/v1 for Gitea",
        )
    })
}

/// Refuses a configured kind of forge that differs from the detected one, since one forge would
/// then be sent the token of another.
fn check_software(
    host: &str,
    found: Option<Software>,
    wanted: Option<Software>,
) -> Result<Software> {
    match (found, wanted) {
        (Some(found), Some(wanted)) if found != wanted => {
            Err(Failure::setup(format!("{host} is {}, not {}", found.name(), wanted.name()))
                .hint("drop `--forge`, or `forge` in .vekna.toml"))
        }
        _ => found.or(wanted).ok_or_else(|| {
            Failure::setup(format!("{host} does not answer as GitHub, GitLab or Gitea does"))
                .hint(format!("name it with `--forge github`, `gitlab` or `gitea`, or {USE_LOCAL}"))
        }),
    }
}

async fn software_of_api(api: &Url, notice: &Notice) -> Result<Option<Software>> {
    let host = api.host_str().unwrap_or_default();
    match api.path().trim_end_matches('/') {
        path if path.ends_with("/api/v3") => Ok(Some(Software::Github)),
        path if path.ends_with("/api/v4") => Ok(Some(Software::Gitlab)),
        path if path.ends_with("/api/v1") => Ok(Some(Software::Gitea)),
        _ => match host.strip_prefix("api.").and_then(Software::at) {
            None => detect_software(api, api, notice).await,
            known => Ok(known),
        },
    }
}

/// Asks the server, with no token. Even a refusal shows which software sent it.
async fn detect_software(
    as_github: &Url,
    as_gitea: &Url,
    notice: &Notice,
) -> Result<Option<Software>> {
    let http = Http::new(as_github, None, notice.clone());
    for url in [below(as_github, ["meta"]), below(as_gitea, ["version"])] {
        let reply = http.read(&Request::get(url)).await?;
        let has = |header| reply.headers.contains_key(header);
        if has("x-github-enterprise-version") || has("x-github-request-id") {
            return Ok(Some(Software::Github));
        }
        if has("x-gitlab-meta") {
            return Ok(Some(Software::Gitlab));
        }
        let body: serde_json::Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let wants_login = body["message"].as_str().is_some_and(|text| text.contains("signed in"));
        if body["version"].is_string() || wants_login {
            return Ok(Some(Software::Gitea));
        }
    }
    Ok(None)
}
