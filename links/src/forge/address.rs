//! What a git remote's URL says about the forge behind it.

use pacts::{forge::ForgeKind, scm::Remote};
use url::Url;

/// A repository on a host. It holds no user name or password, so it is safe to show.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// Where the forge's own pages start: scheme, host, port and any sub-path.
    pub root: Url,
    /// `owner/name`.
    pub repository: String,
    /// `owner/name` with the folders before it, which on GitLab may be groups.
    pub path: String,
    /// The host may be an alias in the user's ssh config.
    pub over_ssh: bool,
}

/// The program behind a host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Software {
    Github,
    Gitea,
    Gitlab,
}

impl Software {
    pub fn of(kind: ForgeKind) -> Option<Self> {
        match kind {
            ForgeKind::Github => Some(Self::Github),
            ForgeKind::Gitlab => Some(Self::Gitlab),
            ForgeKind::Gitea => Some(Self::Gitea),
            ForgeKind::Local => None,
        }
    }

    /// The software of a well-known host.
    pub fn at(host: &str) -> Option<Self> {
        match host {
            _ if is_github_cloud(host) => Some(Self::Github),
            "codeberg.org" | "gitea.com" => Some(Self::Gitea),
            "gitlab.com" => Some(Self::Gitlab),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Github => "GitHub",
            Self::Gitea => "Gitea",
            Self::Gitlab => "GitLab",
        }
    }
}

/// Whether GitHub itself runs the host, unlike an Enterprise Server.
pub fn is_github_cloud(host: &str) -> bool {
    host == "github.com" || host.ends_with(".ghe.com")
}

impl Address {
    /// `None` for a path, and for a URL that names no `owner/name`.
    pub fn parse(text: &str) -> Option<Self> {
        let url = if text.contains("://") { Url::parse(text).ok()? } else { scp_like(text)? };
        let (mut folders, repository) = split_repository(url.path())?;
        let path = [&folders[..], &[repository.as_str()]].concat().join("/");
        let over_ssh = url.scheme().contains("ssh");
        let mut root = match url.scheme() {
            "http" | "https" => Url::parse(&url.origin().ascii_serialization()).ok()?,
            // The port and the folders of another protocol say nothing about the web server.
            scheme if over_ssh || scheme == "git" => {
                folders.clear();
                web_root(url.host_str()?)?
            }
            _ => return None,
        };
        root.set_path(&folders.join("/"));
        Some(Self { root, repository, path, over_ssh }.canonical())
    }

    /// `insteadOf` may turn a shorthand into a host, or a host into a mirror or a path.
    pub fn of(remote: &Remote) -> Option<Self> {
        let resolved = Self::parse(&remote.resolved_url);
        let Some(written) = Self::parse(&remote.url) else { return resolved };
        let shorthand =
            remote.url != remote.resolved_url && written.over_ssh && !written.host().contains('.');
        let resolved_says_more = resolved.as_ref().is_some_and(|resolved| {
            resolved.software().is_some() || (resolved.host() == written.host() && written.over_ssh)
        });
        if shorthand || resolved_says_more { resolved } else { Some(written) }
    }

    /// The same repository on the host that an ssh alias stands for. A full name is kept unless
    /// it leads to a known forge, since its ssh server may sit on another machine than its pages.
    #[must_use]
    pub fn behind_alias(self, hostname: &str) -> Self {
        let Some(root) = web_root(hostname) else { return self };
        let real = Self { root, ..self.clone() }.canonical();
        if real.software().is_some() || !self.host().contains('.') { real } else { self }
    }

    pub fn host(&self) -> &str {
        self.root.host_str().unwrap_or_default()
    }

    pub fn software(&self) -> Option<Software> {
        Software::at(self.host())
    }

    /// The whole path of a project on the GitLab whose API is at `api`.
    pub fn gitlab_project(&self, api: &Url) -> String {
        // A web address starts with the folder that GitLab is served from. An ssh address does not.
        if !self.over_ssh
            && let Some(folder) = api.path().trim_matches('/').strip_suffix("api/v4")
            && let Some(project) = self.path.strip_prefix(folder)
        {
            return project.to_owned();
        }
        self.path.clone()
    }

    /// Where `software` serves its API at this address.
    pub fn api(&self, software: Software) -> Url {
        match software {
            Software::Github if is_github_cloud(self.host()) => {
                web_root(&format!("api.{}", self.host())).unwrap_or_else(|| self.root.clone())
            }
            Software::Github => below(&self.root, ["api", "v3"]),
            Software::Gitea => below(&self.root, ["api", "v1"]),
            Software::Gitlab => below(&self.root, ["api", "v4"]),
        }
    }

    fn canonical(self) -> Self {
        let host = match self.host() {
            "ssh.github.com" | "www.github.com" => "github.com",
            "altssh.gitlab.com" => "gitlab.com",
            host if self.software().is_some() => host,
            _ => return self,
        };
        Self { root: web_root(host).unwrap_or_else(|| self.root.clone()), ..self }
    }
}

/// The last two parts of a path as `owner/name`, and the folders before them.
pub fn split_repository(path: &str) -> Option<(Vec<&str>, String)> {
    let path = path.trim_end_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    let mut parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
    let name = parts.pop()?;
    let owner = parts.pop()?;
    if [owner, name].iter().any(|part| matches!(*part, "." | "..")) {
        return None;
    }
    Some((parts, format!("{owner}/{name}")))
}

/// `base` with more path segments, each escaped.
pub fn below<'a>(base: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// `host` or `host:port`.
pub fn authority(url: &Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}

fn web_root(host: &str) -> Option<Url> {
    Url::parse(&format!("https://{host}")).ok()
}

/// `[user@]host:path`, which git tells from a path by a colon before any slash.
fn scp_like(text: &str) -> Option<Url> {
    let colon = text.find("]:").map(|bracket| bracket + 1).or_else(|| text.find(':'))?;
    let login = &text[..colon];
    let path = &text[colon + 1..];
    if login.contains('/') {
        return None;
    }
    let host = login.rsplit('@').next()?;
    Url::parse(&format!("ssh://{host}/{path}")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(address: Option<Address>) -> String {
        address.map_or("none".into(), |address| format!("{} {}", address.root, address.repository))
    }

    #[test]
    fn every_form_of_remote_gives_its_host_and_repository() {
        for (url, expected) in [
            ("https://github.com/o/r.git", "https://github.com/ o/r"),
            ("http://user:secret@WWW.GitHub.com/o/r/", "https://github.com/ o/r"),
            ("git@GitHub.com:o/r.git", "https://github.com/ o/r"),
            ("ssh://git@ssh.github.com:443/o/r", "https://github.com/ o/r"),
            ("ssh://git@forge.example:2222/o/r.git", "https://forge.example/ o/r"),
            ("git://forge.example/o/r.js.git", "https://forge.example/ o/r.js"),
            ("git@[::1]:o/r", "https://[::1]/ o/r"),
            ("http://u:p@127.0.0.1:3000/o/r.git", "http://127.0.0.1:3000/ o/r"),
            ("https://forge.example/code/git/o/r", "https://forge.example/code/git o/r"),
            ("https://github.com@forge.example/o/r", "https://forge.example/ o/r"),
            ("/srv/o/r.git", "none"),
            ("../a:b/o/r", "none"),
            ("file:///srv/o/r.git", "none"),
            ("host:r.git", "none"),
        ] {
            assert_eq!(shown(Address::parse(url)), expected, "{url}");
        }
    }

    #[test]
    fn instead_of_is_read_in_the_direction_that_names_the_forge() {
        for (url, resolved, expected) in [
            ("gh:o/r", "git@github.com:o/r", "https://github.com/ o/r"),
            ("work:o/r", "https://forge.example/o/r", "https://forge.example/ o/r"),
            ("disk:o/r", "/srv/o/r", "none"),
            ("https://github.com/o/r", "/srv/mirror/r.git", "https://github.com/ o/r"),
            ("git@github.com:o/r", "https://mirror.example/gh/o/r", "https://github.com/ o/r"),
            ("git@f.example:o/r", "https://f.example:8443/o/r", "https://f.example:8443/ o/r"),
            ("https://f.example:8443/o/r", "git@f.example:o/r", "https://f.example:8443/ o/r"),
        ] {
            let remote = Remote {
                name: "origin".into(),
                url: url.into(),
                resolved_url: resolved.into(),
                push_url: resolved.into(),
                gh_resolved: None,
            };
            assert_eq!(shown(Address::of(&remote)), expected, "{url}");
        }
    }

    #[test]
    fn an_ssh_alias_is_followed_unless_it_is_a_name_in_its_own_right() {
        for (alias, hostname, expected) in [
            ("github.com-work", "ssh.github.com", "github.com"),
            ("work", "forge.example", "forge.example"),
            ("forge.example", "192.0.2.1", "forge.example"),
        ] {
            let address = Address::parse(&format!("git@{alias}:o/r")).unwrap();
            assert_eq!(address.behind_alias(hostname).host(), expected);
        }
    }

    #[test]
    fn only_githubs_own_hosts_have_an_api_subdomain() {
        for (host, api) in [
            ("github.com", "https://api.github.com/"),
            ("team.ghe.com", "https://api.team.ghe.com/"),
            ("github.com.example", "https://github.com.example/api/v3"),
        ] {
            let address = Address::parse(&format!("git@{host}:o/r")).unwrap();
            assert_eq!(address.api(Software::Github).as_str(), api);
        }
    }
}
