//! Codex's model provider, and how our proxy takes its place.

use std::collections::BTreeMap;

use pacts::{
    failure::{Failure, Result},
    process::HostPattern,
};
use toml::{Table, Value};

use super::{
    super::{
        key_proxy::{Api, KeyProxy, Upstream},
        provider_hosts,
    },
    home::Folders,
};

pub(super) const API_KEY: &str = "CODEX_API_KEY";
pub(super) const ACCESS_TOKEN: &str = "CODEX_ACCESS_TOKEN";

/// The settings of a provider that the proxy applies, and that may hold a secret.
const PROXIED_KEYS: [&str; 4] =
    ["env_http_headers", "experimental_bearer_token", "http_headers", "query_params"];

/// Providers that Codex knows by name, and that run on this machine.
const LOCAL_PROVIDERS: [(&str, u16); 2] = [("lmstudio", 1234), ("ollama", 11434)];

/// The provider that `config` chooses.
pub(super) struct Provider<'a> {
    pub config: &'a Table,
    pub env: &'a BTreeMap<String, String>,
}

impl<'a> Provider<'a> {
    fn name(&self) -> &'a str {
        self.config.get("model_provider").and_then(Value::as_str).unwrap_or("openai")
    }

    /// `None` for a provider that Codex knows by name.
    pub fn table(&self) -> Option<&'a Table> {
        self.config.get("model_providers")?.get(self.name())?.as_table()
    }

    fn text(&self, key: &str) -> Option<&'a str> {
        self.table()?.get(key)?.as_str()
    }

    /// The entries of one of its tables.
    pub fn texts(&self, key: &str) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let table = self.table().and_then(|provider| provider.get(key)?.as_table());
        table.into_iter().flatten().filter_map(|(name, it)| Some((name.as_str(), it.as_str()?)))
    }

    fn variable(&self, name: &str) -> Option<&'a str> {
        self.env.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The variables that its settings name.
    pub fn variables(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.text("env_key").into_iter().chain(self.texts("env_http_headers").map(|(_, it)| it))
    }

    fn base_url(&self) -> Option<&'a str> {
        if self.table().is_some() {
            return self.text("base_url");
        }
        let configured = self.config.get("openai_base_url").and_then(Value::as_str);
        configured.or_else(|| self.variable("OPENAI_BASE_URL"))
    }

    fn has_own_key(&self) -> bool {
        self.text("env_key").or(self.text("experimental_bearer_token")).is_some()
    }

    /// Whether it takes the key or the login of an account at OpenAI.
    pub fn uses_openai_login(&self) -> bool {
        let requires = self.table().and_then(|it| it.get("requires_openai_auth")?.as_bool());
        !self.has_own_key() && (self.name() == "openai" || requires == Some(true))
    }

    /// The provider with its API key. `None` if it has a subscription's login, or needs no key.
    pub fn upstream(&self, folders: &Folders) -> Result<Option<Upstream>> {
        let key = self.key(folders)?;
        let from_variables = self.texts("env_http_headers");
        let from_variables =
            from_variables.filter_map(|(name, it)| Some((name, self.variable(it)?)));
        let headers: Vec<_> = self.texts("http_headers").chain(from_variables).collect();
        let makes_its_own_key =
            self.table().is_some_and(|it| it.contains_key("auth") || it.contains_key("aws"));
        if key.is_none() && (headers.is_empty() || self.uses_openai_login() || makes_its_own_key) {
            return Ok(None);
        }
        let mut upstream = Upstream::new(Api::OpenAi, self.base_url(), self.env)?;
        if let Some(key) = key {
            upstream.add_bearer(&key)?;
        }
        for (name, value) in headers {
            upstream.add_header(name, value)?;
        }
        for (name, value) in self.texts("query_params") {
            upstream.add_query(name, value);
        }
        Ok(Some(upstream))
    }

    fn key(&self, folders: &Folders) -> Result<Option<String>> {
        if let Some(name) = self.text("env_key") {
            let key = self.variable(name).ok_or_else(|| {
                Failure::setup(format!("Codex's model provider needs {name}, which is not set"))
                    .hint("set it, or change `model_provider` in Codex's config.toml")
            })?;
            return Ok(Some(key.to_owned()));
        }
        if !self.uses_openai_login() {
            return Ok(self.text("experimental_bearer_token").map(str::to_owned));
        }
        Ok(match self.variable(API_KEY) {
            Some(key) => Some(key.to_owned()),
            None if self.variable(ACCESS_TOKEN).is_some() => None,
            None => folders.stored_key(),
        })
    }

    /// What Codex must reach if it has no proxy.
    pub fn hosts(&self) -> Vec<HostPattern> {
        let of_account = self.config.get("chatgpt_base_url").and_then(Value::as_str);
        let addresses = self.base_url().into_iter().chain(of_account);
        let mut hosts: Vec<_> = addresses.filter_map(HostPattern::of_url).collect();
        if self.uses_openai_login() {
            hosts.extend(provider_hosts::named(provider_hosts::OPENAI));
        }
        let local = LOCAL_PROVIDERS.iter().filter(|(name, _)| *name == self.name());
        hosts.extend(local.map(|(_, port)| HostPattern::local(*port)));
        hosts
    }

    /// The config with `proxy` as the provider's address, and with no secret. The provider keeps its
    /// name, by which the user's own Codex continues a conversation.
    pub fn through(&self, proxy: &KeyProxy) -> Table {
        let mut config = self.config.clone();
        let Some(mut provider) = self.table().cloned() else {
            config.insert("openai_base_url".into(), proxy.url().into());
            return config;
        };
        provider.retain(|key, _| !PROXIED_KEYS.contains(&key));
        provider.insert("base_url".into(), proxy.url().into());
        provider.insert("env_key".into(), API_KEY.into());
        provider.insert("supports_websockets".into(), false.into());
        let providers = Table::from_iter([(self.name().to_owned(), provider.into())]);
        config.insert("model_providers".into(), providers.into());
        config
    }
}
