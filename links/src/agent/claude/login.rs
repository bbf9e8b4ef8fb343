//! What Claude Code needs to reach its model, and how that is kept from the commands it runs.

use std::{
    collections::BTreeMap,
    io::Write,
    path::{Path, PathBuf},
};

use pacts::{
    failure::{Doing, Failure, Result},
    process::{Permissions, is_withheld},
    text::shell_word,
};
use serde_json::{Map, Value};
use tempfile::TempPath;

use super::{
    super::account::{self, is_agent_variable},
    folder::Folder,
};

/// The prefixes of Claude Code's variables that the sandbox would otherwise withhold.
const VARIABLE_PREFIXES: &[&str] = &[
    "ANTHROPIC_",
    "CLAUDE_CODE_API_KEY_HELPER",
    "CLAUDE_CODE_CLIENT_",
    "CLAUDE_CODE_MAX_",
    "CLAUDE_CODE_OAUTH_",
    "CLAUDE_CODE_SKIP_",
    "MAX_THINKING_TOKENS",
];

/// These may also come from Claude Code's settings, where we would not see them.
const KEYS: &[&str] = &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];

struct Cloud {
    switches: &'static [&'static str],
    variables: &'static [&'static str],
    /// Under the home folder.
    folder: &'static str,
}

const CLOUDS: &[Cloud] = &[
    Cloud {
        switches: &["BEDROCK", "MANTLE", "ANTHROPIC_AWS"],
        variables: &["AWS_"],
        folder: ".aws",
    },
    Cloud {
        switches: &["VERTEX", "ANTHROPIC_GOOGLE_CLOUD"],
        variables: &["CLOUDSDK_", "GOOGLE_APPLICATION_CREDENTIALS"],
        folder: ".config/gcloud",
    },
    Cloud { switches: &["FOUNDRY"], variables: &["AZURE_"], folder: ".azure" },
];

pub(super) struct Login {
    env: BTreeMap<String, String>,
}

impl Login {
    pub(super) fn new(env: &BTreeMap<String, String>) -> Self {
        let set = env.iter().filter(|(_, value)| !value.is_empty());
        Self { env: set.map(|(name, value)| (name.clone(), value.clone())).collect() }
    }

    pub(super) fn add_permissions(&self, permissions: &mut Permissions) {
        permissions.variables.extend(self.variables().map(str::to_owned));
        // The user's hooks, and one of the places where it installs itself.
        for name in ["hooks", "local"] {
            permissions.readable.extend(self.users_folder().map(|folder| folder.join(name)));
        }
        permissions.readable.extend(self.env.get("CLAUDE_ENV_FILE").map(PathBuf::from));
        for cloud in self.clouds() {
            permissions.readable.extend(self.at_home(cloud.folder));
        }
        let values = self.variables().map(|name| &self.env[name]);
        permissions.readable.extend(account::named_files(values));
    }

    /// A copy of the user's settings, if there are any, without the secrets that are not the
    /// agent's.
    pub(super) fn settings(&self) -> Result<Option<TempPath>> {
        let Some(mut settings) = self.users_settings() else { return Ok(None) };
        // Claude Code's own sandbox cannot start inside ours.
        settings.remove("sandbox");
        let prefixes = self.variable_prefixes();
        if let Some(Value::Object(env)) = settings.get_mut("env") {
            env.retain(|name, value| {
                let value = value.as_str().unwrap_or_default();
                !is_withheld(name, value) || is_agent_variable(&prefixes, name, value)
            });
        }
        self.temporary_file(&Value::Object(settings).to_string()).map(Some)
    }

    fn users_settings(&self) -> Option<Map<String, Value>> {
        account::read_json(&self.users_folder()?.join("settings.json"))
    }

    /// A script for `CLAUDE_ENV_FILE`, which runs before each of the agent's commands. It unsets
    /// what only Claude Code itself was meant to get.
    pub(super) fn shell_prelude(&self, granted: &Permissions) -> Result<TempPath> {
        let names = self.variables().chain(KEYS.iter().copied());
        let names = names.filter(|name| !granted.grants(name)).map(shell_word);
        let users = self.env.get("CLAUDE_ENV_FILE").map(|file| format!(". {}\n", shell_word(file)));
        let script: String =
            users.into_iter().chain(names.map(|name| format!("unset {name}\n"))).collect();
        self.temporary_file(&script)
    }

    fn temporary_file(&self, text: &str) -> Result<TempPath> {
        let folder = self.env.get("TMPDIR").map_or("/tmp", String::as_str);
        let write = || {
            let mut file = tempfile::Builder::new().prefix("rituals-").tempfile_in(folder)?;
            file.write_all(text.as_bytes())?;
            Ok(file.into_temp_path())
        };
        write().doing(|| format!("write a temporary file in {folder}"))
    }

    fn variables(&self) -> impl Iterator<Item = &str> {
        let prefixes = self.variable_prefixes();
        let needed =
            self.env.iter().filter(move |(name, value)| is_agent_variable(&prefixes, name, value));
        needed.map(|(name, _)| name.as_str())
    }

    fn variable_prefixes(&self) -> Vec<&'static str> {
        let clouds = self.clouds().into_iter().flat_map(|cloud| cloud.variables);
        VARIABLE_PREFIXES.iter().chain(clouds).copied().collect()
    }

    /// The cloud providers that are switched on, in the environment or in the user's settings.
    fn clouds(&self) -> Vec<&'static Cloud> {
        let settings = Value::Object(self.users_settings().unwrap_or_default());
        let is_on = |switch: &&str| {
            let name = format!("CLAUDE_CODE_USE_{switch}");
            let value = match &settings["env"][&name] {
                Value::Null => self.env.get(&name).cloned().unwrap_or_default(),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            matches!(value.to_lowercase().as_str(), "1" | "true" | "yes" | "on")
        };
        CLOUDS.iter().filter(|cloud| cloud.switches.iter().any(is_on)).collect()
    }

    pub(super) fn folder(&self) -> Result<Folder> {
        let variable = |name| account::path_in(&self.env, name);
        let found = || {
            let theirs = self.users_folder()?;
            Some(Folder {
                ours: account::our_folder(&self.env, "claude", &theirs)?,
                state: variable("CLAUDE_CONFIG_DIR").or(variable("HOME"))?.join(".claude.json"),
                theirs,
            })
        };
        found().ok_or_else(|| Failure::setup("Claude Code has no home folder").hint("set HOME"))
    }

    fn users_folder(&self) -> Option<PathBuf> {
        account::path_in(&self.env, "CLAUDE_CONFIG_DIR").or_else(|| self.at_home(".claude"))
    }

    fn at_home(&self, path: &str) -> Option<PathBuf> {
        Some(Path::new(self.env.get("HOME")?).join(path))
    }
}
