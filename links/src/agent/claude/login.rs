//! What Claude Code needs to reach its model, and how that is kept from the commands it runs.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use pacts::{
    failure::{Doing, Result},
    process::Reach,
    text::shell_word,
};
use serde_json::Value;
use tempfile::TempPath;

/// The beginnings of the names of its own variables that a confined program would not get.
const OWN: &[&str] = &[
    "ANTHROPIC_",
    "CLAUDE_CODE_API_KEY_HELPER",
    "CLAUDE_CODE_CLIENT_",
    "CLAUDE_CODE_MAX_",
    "CLAUDE_CODE_OAUTH_",
    "CLAUDE_CODE_SKIP_",
    "MAX_THINKING_TOKENS",
];

/// These may also come from its settings, where we would not see them.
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

    pub(super) fn extend(&self, reach: &mut Reach) {
        reach.variables.extend(self.variables().map(str::to_owned));
        reach.writable.extend(self.folder().into_iter().chain(self.at_home(".claude.json")));
        for cloud in self.clouds() {
            reach.readable.extend(self.at_home(cloud.folder));
        }
        // Some of these name a file with a key in it.
        let values = self.variables().map(|name| Path::new(&self.env[name]));
        let files = values.filter(|path| path.is_absolute() && path.is_file());
        reach.readable.extend(files.map(Path::to_owned));
    }

    /// The user's own settings file, if there is one.
    pub(super) fn settings(&self) -> Option<PathBuf> {
        Some(self.folder()?.join("settings.json")).filter(|file| file.is_file())
    }

    /// A script for `CLAUDE_ENV_FILE`, which runs before each of the agent's commands. It unsets
    /// what only Claude Code itself was meant to get.
    pub(super) fn shell_prelude(&self, granted: &Reach) -> Result<TempPath> {
        let names = self.variables().chain(KEYS.iter().copied());
        let names = names.filter(|name| !granted.grants(name)).map(shell_word);
        let users = self.env.get("CLAUDE_ENV_FILE").map(|file| format!(". {}\n", shell_word(file)));
        let script: String =
            users.into_iter().chain(names.map(|name| format!("unset {name}\n"))).collect();

        let folder = self.env.get("TMPDIR").map_or("/tmp", String::as_str);
        let write = || {
            let mut file = tempfile::Builder::new().prefix("rituals-").tempfile_in(folder)?;
            file.write_all(script.as_bytes())?;
            Ok(file.into_temp_path())
        };
        write().doing(|| format!("write a temporary file in {folder}"))
    }

    fn variables(&self) -> impl Iterator<Item = &str> {
        let clouds = self.clouds().into_iter().flat_map(|cloud| cloud.variables);
        let starts: Vec<_> = OWN.iter().chain(clouds).collect();
        let needed = self.env.iter().filter(move |(name, value)| {
            let proxy_login = name.to_uppercase().ends_with("_PROXY") && value.contains('@');
            proxy_login || starts.iter().any(|start| name.starts_with(**start))
        });
        needed.map(|(name, _)| name.as_str())
    }

    /// Those that are switched on, in the environment or in the user's settings.
    fn clouds(&self) -> Vec<&'static Cloud> {
        let settings = self.settings().and_then(|file| fs::read_to_string(file).ok());
        let settings = settings.as_deref().unwrap_or_default().trim_start_matches('\u{feff}');
        let settings: Value = serde_json::from_str(settings).unwrap_or_default();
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

    fn folder(&self) -> Option<PathBuf> {
        self.env.get("CLAUDE_CONFIG_DIR").map(PathBuf::from).or_else(|| self.at_home(".claude"))
    }

    fn at_home(&self, path: &str) -> Option<PathBuf> {
        Some(Path::new(self.env.get("HOME")?).join(path))
    }
}
