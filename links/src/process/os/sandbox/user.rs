//! Where the user keeps things.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::settings;
use crate::real;

/// These stay closed when a folder above them is opened, unless they are granted by name.
const CREDENTIALS: &[&str] = &[
    "~/.aws",
    "~/.azure",
    "~/.cargo/credentials",
    "~/.cargo/credentials.toml",
    "~/.claude",
    "~/.claude.json",
    "~/.codex",
    "~/.composer/auth.json",
    "~/.config/composer/auth.json",
    "~/.config/gcloud",
    "~/.config/gh",
    "~/.config/git/credentials",
    "~/.config/glab-cli",
    "~/.config/hub",
    "~/.config/tea",
    "~/.config/temporalio",
    "~/.docker",
    "~/.gem/credentials",
    "~/.git-credentials",
    "~/.gnupg",
    "~/.kube",
    "~/.local/share/keyrings",
    "~/.netrc",
    "~/.password-store",
    "~/.pgpass",
    "~/.pypirc",
    "~/.ssh",
    "~/.vault-token",
    "~/Library/Keychains",
    "$AWS_SHARED_CREDENTIALS_FILE",
    "$AWS_WEB_IDENTITY_TOKEN_FILE",
    "$AZURE_CONFIG_DIR",
    "$CLAUDE_CONFIG_DIR",
    "$CLOUDSDK_CONFIG",
    "$CODEX_HOME",
    "$DOCKER_CONFIG",
    "$GH_CONFIG_DIR",
    "$GLAB_CONFIG_DIR",
    "$GNUPGHOME",
    "$GOOGLE_APPLICATION_CREDENTIALS",
    "$KUBECONFIG",
    "$NETRC",
    "$TEMPORAL_CONFIG_FILE",
    "$TEMPORAL_TLS_CLIENT_KEY_PATH",
    "/Library/Keychains",
    "/etc/apt/auth.conf",
    "/etc/apt/auth.conf.d",
    "/etc/docker",
    "/etc/environment",
    "/etc/gitlab-runner",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/krb5.keytab",
    "/etc/kubernetes",
    "/etc/letsencrypt",
    "/etc/rancher",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/ssh",
    "/etc/ssl/private",
];

/// These are private if there is a secret in them.
const SETTINGS: &[&str] = &[
    "~/.gitconfig",
    "~/.config/git/config",
    "/etc/npmrc",
    "/etc/pip.conf",
    "/etc/uv/uv.toml",
    "/etc/xdg/pip/pip.conf",
    "/etc/xdg/uv/uv.toml",
    "$GIT_CONFIG_GLOBAL",
];

pub(super) const SYSTEM_GIT_CONFIGS: &[&str] =
    &["/etc/gitconfig", "/usr/local/etc/gitconfig", "/opt/homebrew/etc/gitconfig"];

/// Folders in the home folder, and the variables that move them.
const MOVABLE: &[(&str, &str)] = &[
    (".cache", "XDG_CACHE_HOME"),
    (".cargo", "CARGO_HOME"),
    (".config/go/env", "GOENV"),
    (".config", "XDG_CONFIG_HOME"),
    (".composer", "COMPOSER_HOME"),
    (".gradle", "GRADLE_USER_HOME"),
    (".local/share/mise", "MISE_DATA_DIR"),
    (".local/share", "XDG_DATA_HOME"),
    (".local/state", "XDG_STATE_HOME"),
    (".npmrc", "NPM_CONFIG_USERCONFIG"),
    (".npmrc", "npm_config_userconfig"),
    (".rustup", "RUSTUP_HOME"),
];

pub(super) struct User {
    env: BTreeMap<String, String>,
}

impl User {
    pub(super) fn new(env: &BTreeMap<String, String>) -> Self {
        Self { env: env.clone() }
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(String::as_str)
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(super) fn path(&self, variable: &str) -> Option<PathBuf> {
        self.env.get(variable).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    pub(super) fn paths(&self, variable: &str) -> impl Iterator<Item = &Path> {
        let entries = self.env.get(variable).into_iter().flat_map(|list| list.split(':'));
        entries.map(Path::new).filter(|path| path.is_absolute())
    }

    /// Resolves a place that is written `/path`, `~/path` or `$VARIABLE`.
    pub(super) fn resolve(&self, place: &str) -> Option<PathBuf> {
        if let Some(variable) = place.strip_prefix('$') {
            return self.path(variable);
        }
        let Some(relative) = place.strip_prefix("~/") else { return Some(place.into()) };
        let moved = MOVABLE.iter().find_map(|(folder, variable)| {
            let rest = Path::new(relative).strip_prefix(folder).ok()?;
            Some(self.path(variable)?.components().chain(rest.components()).collect())
        });
        moved.or_else(|| Some(self.path("HOME")?.join(relative)))
    }

    pub(super) fn resolve_all(&self, places: &[&str]) -> impl Iterator<Item = PathBuf> {
        places.iter().filter_map(|place| self.resolve(place))
    }

    /// Where `path` would be in a home folder in which nothing is moved.
    pub(super) fn in_home(&self, path: &Path) -> Option<PathBuf> {
        MOVABLE.iter().chain(&[("", "HOME")]).find_map(|(folder, variable)| {
            let rest = path.strip_prefix(self.path(variable)?).ok()?;
            Some(Path::new(folder).components().chain(rest.components()).collect())
        })
    }

    pub(super) fn our_cache(&self) -> Option<PathBuf> {
        self.resolve("~/.cache/rituals")
    }

    pub(super) fn config_file(&self) -> String {
        let file = self.resolve("~/.config/vekna/config.toml");
        file.map_or("your own config".to_owned(), |file| file.display().to_string())
    }

    /// Credentials, and the journal.
    pub(super) fn secrets(&self) -> impl Iterator<Item = PathBuf> {
        let settings = self.resolve_all(SETTINGS).chain(self.resolve_all(SYSTEM_GIT_CONFIGS));
        self.resolve_all(CREDENTIALS)
            .chain(self.resolve_all(&["~/.local/state/rituals", "~/.cache/rituals/agents"]))
            .chain(settings.filter(|file| settings::may_hold_secret(file)))
    }

    pub(super) fn is_secret(&self, path: &Path) -> bool {
        self.secrets().any(|secret| path.starts_with(real(&secret)))
    }

    /// What stays closed when a folder above it is opened.
    pub(super) fn private(&self) -> impl Iterator<Item = PathBuf> {
        self.secrets().chain(self.resolve_all(&["$HOME", "$XDG_CONFIG_HOME", "~/.cache/rituals"]))
    }
}
