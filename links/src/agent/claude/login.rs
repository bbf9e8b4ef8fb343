//! How Claude Code reaches its model.
//!
//! An API key stays in our proxy. A subscription's login and a cloud's credentials are used by
//! Claude Code alone, so it gets them, and its commands do not.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use pacts::{
    failure::Result,
    process::{Permissions, Processes, is_withheld},
};
use serde_json::{Map, Value};

use super::{
    super::{
        account::{self, is_agent_variable},
        key_proxy::{KeyHelper, Upstream},
        provider_hosts,
    },
    folder::Folders,
};

/// The prefixes of Claude Code's own variables.
const VARIABLE_PREFIXES: &[&str] = &[
    "ANTHROPIC_",
    "BASH_MAX_",
    "CLAUDE_AUTOCOMPACT_",
    "CLAUDE_CODE_",
    "CLOUD_ML_REGION",
    "DISABLE_",
    "ENABLE_",
    "MAX_THINKING_TOKENS",
    "VERTEX_REGION_",
];

const API_KEY: &str = "ANTHROPIC_API_KEY";
const AUTH_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const OAUTH_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";

/// With the proxy, these and all of Claude Code's other secrets stay outside.
const PROXIED: [&str; 2] = ["ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS"];

struct Cloud {
    switches: &'static [&'static str],
    variables: &'static [&'static str],
    /// Under the home folder.
    folder: &'static str,
    hosts: &'static [&'static str],
}

const CLOUDS: &[Cloud] = &[
    Cloud {
        switches: &["BEDROCK", "MANTLE", "ANTHROPIC_AWS"],
        variables: &["AWS_"],
        folder: ".aws",
        hosts: &["*.amazonaws.com", "*.api.aws"],
    },
    Cloud {
        switches: &["VERTEX", "ANTHROPIC_GOOGLE_CLOUD"],
        variables: &[
            "CLOUDSDK_",
            "GCLOUD_PROJECT",
            "GOOGLE_APPLICATION_CREDENTIALS",
            "GOOGLE_CLOUD_",
        ],
        folder: ".config/gcloud",
        hosts: &["*.googleapis.com"],
    },
    Cloud {
        switches: &["FOUNDRY"],
        variables: &["AZURE_"],
        folder: ".azure",
        hosts: &["*.services.ai.azure.com", "login.microsoftonline.com"],
    },
];

/// What the user's variables and settings say at one moment.
pub(super) struct Login {
    pub folders: Folders,
    settings: Map<String, Value>,
    /// The variables that are set, with those of the settings laid over them as Claude Code does.
    env: BTreeMap<String, String>,
}

impl Login {
    pub fn read(env: &BTreeMap<String, String>) -> Result<Self> {
        let folders = Folders::of(env)?;
        let settings =
            account::read_json(&folders.theirs.join("settings.json")).unwrap_or_default();
        let mut env = env.clone();
        for (name, value) in settings.get("env").and_then(Value::as_object).into_iter().flatten() {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            env.insert(name.clone(), text);
        }
        env.retain(|_, value| !value.is_empty());
        Ok(Self { folders, settings, env })
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(String::as_str)
    }

    /// The provider and the API key, in Claude Code's order of choice. `None` if it uses no such key.
    pub fn upstream(&self, processes: &Arc<dyn Processes>) -> Result<Option<Upstream>> {
        // A client certificate is shown in the TLS handshake, which the proxy would make.
        if !self.clouds().is_empty() || self.env.contains_key("CLAUDE_CODE_CLIENT_CERT") {
            return Ok(None);
        }
        let command = self.settings.get("apiKeyHelper").and_then(Value::as_str);
        let helper = command.map(|command| KeyHelper::new(processes.clone(), command.to_owned()));
        let upstream = Upstream::of_anthropic(&self.env, helper)?;
        if upstream.is_some() || self.env.contains_key(OAUTH_TOKEN) {
            return Ok(upstream);
        }
        let mut env = self.env.clone();
        env.extend(self.folders.stored_key().map(|key| (API_KEY.to_owned(), key)));
        Upstream::of_anthropic(&env, None)
    }

    /// The variable in which Claude Code is to find the proxy's key.
    pub fn key_variable(&self) -> &'static str {
        if self.env.contains_key(AUTH_TOKEN) { AUTH_TOKEN } else { API_KEY }
    }

    /// Whether it uses the login that `rituals login` makes.
    pub fn is_stored(&self) -> bool {
        self.clouds().is_empty() && !self.env.contains_key(OAUTH_TOKEN)
    }

    /// What Claude Code needs of the user's, however it logs in.
    pub fn add_permissions(&self, permissions: &mut Permissions, is_proxied: bool) {
        // The user's hooks, and one of the places where it installs itself.
        permissions.readable.extend(["hooks", "local"].map(|it| self.folders.theirs.join(it)));
        permissions.readable.extend(self.variable("CLAUDE_ENV_FILE").map(PathBuf::from));
        let passed = self.variables().filter(|name| !is_proxied || !self.stays_outside(name));
        permissions.variables.extend(passed.map(str::to_owned));
    }

    /// What it needs to log in to the provider itself.
    pub fn add_credentials(&self, permissions: &mut Permissions) {
        let home = account::path_in(&self.env, "HOME");
        let clouds = self.clouds();
        let folders = clouds.iter().filter_map(|cloud| Some(home.as_ref()?.join(cloud.folder)));
        let secrets = self.variables().filter(|name| !name.ends_with("_CA_BUNDLE"));
        let files = account::named_files(secrets.map(|name| &self.env[name]));
        for path in folders.chain(files) {
            permissions.readable.push(path.clone());
            permissions.hidden_from_commands.push(path);
        }
        if self.is_stored() {
            permissions.own.push(self.folders.ours.login.clone());
            permissions.hidden_from_commands.push(self.folders.ours.login.clone());
        }

        let addresses =
            self.variables().filter_map(|it| provider_hosts::in_variable(it, &self.env[it]));
        permissions.hosts.extend(addresses);
        permissions.hosts.extend(clouds.iter().flat_map(|it| provider_hosts::named(it.hosts)));
        if clouds.is_empty() {
            permissions.hosts.extend(provider_hosts::named(provider_hosts::ANTHROPIC));
        }
    }

    /// The variables that the proxy stands in for. They are unset even if the user grants them.
    pub fn proxied_variables(&self) -> impl Iterator<Item = &str> {
        self.variables().filter(|name| self.stays_outside(name))
    }

    /// The variables that only Claude Code itself is to get.
    pub fn hidden_from_commands(&self, granted: &Permissions) -> Vec<String> {
        let secret = self.variables().filter(|name| is_withheld(name, &self.env[*name]));
        let mut names: Vec<_> =
            secret.chain([API_KEY, AUTH_TOKEN, OAUTH_TOKEN, PROXIED[0]]).collect();
        names.sort_unstable();
        names.dedup();
        names.into_iter().filter(|name| !granted.grants(name)).map(str::to_owned).collect()
    }

    /// The user's settings, without the secrets that Claude Code does not need.
    pub fn settings(&self, is_proxied: bool) -> Map<String, Value> {
        let mut settings = self.settings.clone();
        // Claude Code's own sandbox cannot start inside ours.
        settings.remove("sandbox");
        if is_proxied {
            settings.remove("apiKeyHelper");
        }
        let prefixes = self.variable_prefixes();
        if let Some(Value::Object(env)) = settings.get_mut("env") {
            env.retain(|name, value| {
                if is_agent_variable(&prefixes, name) {
                    return !is_proxied || !self.stays_outside(name);
                }
                let leads_past_our_proxy = is_proxied && name.to_uppercase().ends_with("_PROXY");
                !leads_past_our_proxy && !is_withheld(name, value.as_str().unwrap_or_default())
            });
        }
        settings
    }

    fn stays_outside(&self, name: &str) -> bool {
        // These prefixes alone would make every name sound secret, as would a count of tokens.
        let rest = name.trim_start_matches("ANTHROPIC_").trim_end_matches("_TOKENS");
        PROXIED.contains(&name) || is_withheld(rest, self.variable(name).unwrap_or_default())
    }

    fn variables(&self) -> impl Iterator<Item = &str> {
        let prefixes = self.variable_prefixes();
        self.env.keys().map(String::as_str).filter(move |name| is_agent_variable(&prefixes, name))
    }

    fn variable_prefixes(&self) -> Vec<&'static str> {
        let clouds = self.clouds().into_iter().flat_map(|cloud| cloud.variables);
        VARIABLE_PREFIXES.iter().chain(clouds).copied().collect()
    }

    /// The cloud providers that are switched on.
    fn clouds(&self) -> Vec<&'static Cloud> {
        let is_on = |switch: &&str| {
            let value = self.variable(&format!("CLAUDE_CODE_USE_{switch}")).unwrap_or_default();
            matches!(value.to_lowercase().as_str(), "1" | "true" | "yes" | "on")
        };
        CLOUDS.iter().filter(|cloud| cloud.switches.iter().any(is_on)).collect()
    }
}
