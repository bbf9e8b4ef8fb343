//! A model's provider, and the credentials that it wants.

use std::{collections::BTreeMap, fs, sync::Arc, time::Duration};

use pacts::{
    failure::{Failure, Result},
    process::{Confinement, Processes, Spawn},
    text::printable,
};
use reqwest::{
    Certificate, Client, NoProxy, Proxy,
    header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue},
};
use tokio::{sync::Mutex, time::Instant};
use url::Url;

use super::super::{program::CHECK_TIMEOUT, stderr};
use crate::http_client;

/// As long as Claude Code keeps a helper's key.
const HELPER_KEY_LIFETIME: Duration = Duration::from_secs(5 * 60);

/// Each names a file of certificates that an agent would trust beside the system's.
const CERTIFICATE_VARIABLES: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::agent) enum Api {
    Anthropic,
    OpenAi,
}

pub(in crate::agent) struct Upstream {
    pub(super) api: Api,
    pub(super) base: Url,
    headers: HeaderMap,
    pub helper: Option<KeyHelper>,
    proxy: Option<String>,
    pub(super) no_proxy: Option<String>,
    certificate_files: Vec<String>,
}

impl Upstream {
    /// `base` is the address that the user has set, if any. `env` says how to reach it.
    pub fn new(api: Api, base: Option<&str>, env: &BTreeMap<String, String>) -> Result<Self> {
        let base = base.unwrap_or(match api {
            Api::Anthropic => "https://api.anthropic.com",
            Api::OpenAi => "https://api.openai.com/v1",
        });
        let base =
            Url::parse(base.trim()).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| {
            Failure::setup("the base URL of the agent's model is not an HTTP or HTTPS address")
                .hint("correct it in the agent's variables or settings")
        })?;
        let variable = |name: &str| {
            let spellings = [name.to_lowercase(), name.to_uppercase()];
            spellings.iter().filter_map(|it| env.get(it)).find(|it| !it.is_empty()).cloned()
        };
        Ok(Self {
            api,
            headers: HeaderMap::new(),
            helper: None,
            proxy: variable(&format!("{}_proxy", base.scheme())),
            no_proxy: variable("no_proxy"),
            certificate_files: CERTIFICATE_VARIABLES.into_iter().filter_map(variable).collect(),
            base,
        })
    }

    /// The provider that Anthropic's variables in `env` describe. `None` if they hold no key.
    pub fn of_anthropic(
        env: &BTreeMap<String, String>,
        helper: Option<KeyHelper>,
    ) -> Result<Option<Self>> {
        let variable = |name| env.get(name).map(String::as_str).filter(|it| !it.is_empty());
        let key = variable("ANTHROPIC_API_KEY");
        let token = variable("ANTHROPIC_AUTH_TOKEN");
        if key.is_none() && token.is_none() && helper.is_none() {
            return Ok(None);
        }
        let mut upstream = Self::new(Api::Anthropic, variable("ANTHROPIC_BASE_URL"), env)?;
        if let Some(key) = key {
            upstream.add_header("x-api-key", key)?;
        }
        if let Some(token) = token {
            upstream.add_bearer(token)?;
        }
        if key.is_none() && token.is_none() {
            upstream.helper = helper;
        }
        let custom = variable("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default();
        for (name, value) in custom.lines().filter_map(|line| line.split_once(':')) {
            upstream.add_header(name, value)?;
        }
        Ok(Some(upstream))
    }

    pub fn add_bearer(&mut self, key: &str) -> Result<()> {
        self.add_header(AUTHORIZATION.as_str(), &format!("Bearer {}", key.trim()))
    }

    pub fn add_header(&mut self, name: &str, value: &str) -> Result<()> {
        insert(&mut self.headers, name, value)
    }

    pub fn add_query(&mut self, name: &str, value: &str) {
        self.base.query_pairs_mut().append_pair(name, value);
    }

    /// The headers that the agent does not get.
    pub(super) async fn headers(&self) -> Result<HeaderMap> {
        let mut headers = self.headers.clone();
        if let Some(helper) = &self.helper {
            let key = helper.key().await?;
            insert(&mut headers, "x-api-key", &key)?;
            insert(&mut headers, AUTHORIZATION.as_str(), &format!("Bearer {key}"))?;
        }
        Ok(headers)
    }

    pub(super) fn client(&self) -> Result<Client> {
        let mut proxy = None;
        if let Some(address) = &self.proxy {
            let parsed = Proxy::all(address)
                .map_err(|_| Failure::setup("the proxy that your variables name is no address"))?;
            proxy = Some(parsed.no_proxy(self.no_proxy.as_deref().and_then(NoProxy::from_string)));
        }
        // The agents pass over a file that they cannot read, too.
        let files = self.certificate_files.iter().filter_map(|file| fs::read(file).ok());
        let certificates =
            files.flat_map(|it| Certificate::from_pem_bundle(&it).unwrap_or_default());
        http_client::build(&self.base, |builder| {
            let builder = builder.tls_certs_merge(certificates);
            match proxy {
                Some(proxy) => builder.proxy(proxy),
                None => builder,
            }
        })
    }
}

fn insert(headers: &mut HeaderMap, name: &str, value: &str) -> Result<()> {
    let name = name.trim();
    let (Ok(header), Ok(mut value)) =
        (HeaderName::from_bytes(name.as_bytes()), HeaderValue::from_str(value.trim()))
    else {
        let name = printable(name);
        return Err(Failure::setup(format!("the model's header `{name}` is not valid in HTTP"))
            .hint("look for a line break in the agent's key or headers"));
    };
    value.set_sensitive(true);
    headers.insert(header, value);
    Ok(())
}

/// A command of the user's that prints a key. It runs outside the sandbox, and in no worktree.
pub(in crate::agent) struct KeyHelper {
    processes: Arc<dyn Processes>,
    command: String,
    latest: Mutex<Option<(String, Instant)>>,
}

impl KeyHelper {
    pub fn new(processes: Arc<dyn Processes>, command: String) -> Self {
        Self { processes, command, latest: Mutex::default() }
    }

    pub async fn key(&self) -> Result<String> {
        let mut latest = self.latest.lock().await;
        if let Some((key, made)) = &*latest
            && made.elapsed() < HELPER_KEY_LIFETIME
        {
            return Ok(key.clone());
        }
        let spawn = Spawn::new("sh", "/", Confinement::Unconfined).args(["-c", &self.command]);
        let ran = self.processes.capture(spawn, b"", CHECK_TIMEOUT).await?;
        let key = String::from_utf8_lossy(&ran.stdout).trim().to_owned();
        if !ran.exit.passed() || key.is_empty() {
            let what = format!("`apiKeyHelper` gave no key ({})", ran.exit);
            return Err(stderr::setup_failure(what, printable(&ran.stderr).trim())
                .hint("correct it in Claude Code's settings.json"));
        }
        *latest = Some((key.clone(), Instant::now()));
        Ok(key)
    }
}
