//! The `config.toml` of one call: the user's choice of model and provider, plus our own settings.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    fmt, fs, io,
    path::{Path, PathBuf},
};

use pacts::{
    agent::AgentTask,
    failure::{Doing, Failure, Result},
    process::is_withheld,
};
use toml::{Table, Value};

use super::super::account::{is_agent_variable, named_files};

/// Other keys could start a program, such as an MCP server or a hook, or hold unrelated secrets.
const COPIED_KEYS: &[&str] = &[
    "analytics",
    "chatgpt_base_url",
    "feedback",
    "forced_chatgpt_workspace_id",
    "forced_login_method",
    "model",
    "model_auto_compact_token_limit",
    "model_context_window",
    "model_provider",
    "model_reasoning_effort",
    "model_reasoning_summary",
    "model_verbosity",
    "openai_base_url",
    "service_tier",
    "web_search",
];

const KEYS: [&str; 2] = ["CODEX_API_KEY", "CODEX_ACCESS_TOKEN"];
const VARIABLE_PREFIXES: &[&str] = &[KEYS[0], KEYS[1], "CODEX_CA_CERTIFICATE", "OPENAI_"];

/// A project's settings are written for Claude Code unless they say otherwise.
const CLAUDE_MODELS: [&str; 5] = ["claude", "fable", "haiku", "opus", "sonnet"];

const SKILL_FOLDERS: [&str; 2] = [".agents/skills", ".codex/skills"];
const SKILL_DEPTH: u32 = 8;

pub(super) struct Config<'a> {
    table: Table,
    provider: Option<Table>,
    env: &'a BTreeMap<String, String>,
}

impl<'a> Config<'a> {
    pub fn read(users_folder: &Path, env: &'a BTreeMap<String, String>) -> Result<Self> {
        let file = users_folder.join("config.toml");
        let text = match fs::read_to_string(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            read => read.doing(|| format!("read {}", file.display()))?,
        };
        let mut table: Table = text.parse().map_err(|error: toml::de::Error| {
            // The error is not kept as the source, since it quotes the line, which may hold a key.
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.split('\n').count();
            Failure::setup(format!(
                "{}:{line} is not valid TOML: {}",
                file.display(),
                error.message()
            ))
            .hint(super::HOW_TO_CHECK)
        })?;
        let chosen = table.get("model_provider").and_then(Value::as_str).map(str::to_owned);
        let provider = chosen.as_ref().and_then(|name| table.get("model_providers")?.get(name));
        let provider = provider.and_then(Value::as_table).cloned();
        table.retain(|key, _| COPIED_KEYS.contains(&key));
        if let Some((name, provider)) = chosen.zip(provider.clone()) {
            table.insert(
                "model_providers".into(),
                Table::from_iter([(name, provider.into())]).into(),
            );
        }
        table.extend(toml::toml! {
            approval_policy = "never"
            check_for_update_on_startup = false
            cli_auth_credentials_store = "file"
            // A login shell would set its own PATH.
            allow_login_shell = false
            // The conventions come from the base, in the system prompt.
            project_doc_max_bytes = 0

            [features]
            apps = false
            daemon_auto_start = false
            daemon_updates = false
            hooks = false
            memories = false
            plugins = false
            // It would write the key to disk.
            shell_snapshot = false
            unbounded_connection_retries = false
        });
        Ok(Self { table, provider, env })
    }

    pub fn for_task(mut self, task: &AgentTask, is_confined: bool) -> Self {
        let options = &task.options;
        // Codex's own sandbox cannot start inside ours.
        let sandbox = match (is_confined, options.read_only) {
            (true, _) => "danger-full-access",
            (false, true) => "read-only",
            (false, false) => "workspace-write",
        };
        let is_claude_model = |model: &String| CLAUDE_MODELS.iter().any(|it| model.starts_with(it));
        let texts = [
            ("sandbox_mode", Some(sandbox.to_owned())),
            ("developer_instructions", options.system.clone()),
            ("model", options.model.clone().filter(|model| !is_claude_model(model))),
            ("model_reasoning_effort", options.effort.map(|effort| effort.to_string())),
        ];
        let hidden: Vec<_> =
            self.variables().filter(|name| !task.permissions.grants(name)).collect();
        // Otherwise `$name` in a stranger's text would add the branch's skill `name` to the prompt.
        let skills = skills_for(&task.cwd).into_iter().map(|file| {
            let path = file.display().to_string();
            toml::toml! { path = path enabled = false }
        });
        let skills: Vec<_> = skills.collect();
        self.table.extend(toml::toml! {
            shell_environment_policy.exclude = hidden
            skills.include_instructions = false
            skills.bundled.enabled = false
            skills.config = skills
        });
        self.table.extend(texts.into_iter().filter_map(|(key, it)| Some((key.into(), it?.into()))));
        self
    }

    /// The variables that Codex needs to reach its model.
    pub fn variables(&self) -> impl Iterator<Item = String> {
        let headers = self.of_provider("env_http_headers").and_then(Value::as_table);
        let named = self
            .of_provider("env_key")
            .into_iter()
            .chain(headers.into_iter().flat_map(Table::values));
        let own = self
            .env
            .iter()
            .filter(|(name, value)| is_agent_variable(VARIABLE_PREFIXES, name, value));
        named.filter_map(Value::as_str).chain(own.map(|(name, _)| name.as_str())).map(str::to_owned)
    }

    /// The hosts that the config names for the model.
    pub fn hosts(&self) -> impl Iterator<Item = pacts::process::HostPattern> {
        let own = ["chatgpt_base_url", "openai_base_url"].map(|key| self.table.get(key));
        let addresses = own.into_iter().chain([self.of_provider("base_url")]).flatten();
        addresses.filter_map(Value::as_str).filter_map(pacts::process::HostPattern::of_url)
    }

    /// The certificates and key files that Codex's variables name.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        named_files(self.variables().filter_map(|name| self.env.get(&name)))
    }

    /// The secrets that are written in the config itself.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let headers = self.of_provider("http_headers").and_then(Value::as_table);
        let settings = self.provider.iter().chain(headers).flatten();
        let secret =
            settings.filter(|(name, _)| !name.starts_with("env_") && is_withheld(name, ""));
        secret.filter_map(|(_, value)| value.as_str())
    }

    /// Whether Codex uses the login that `codex login` has stored.
    pub fn needs_login(&self) -> Result<bool> {
        let is_set = |name: &str| self.env.get(name).is_some_and(|value| !value.is_empty());
        if let Some(name) = self.of_provider("env_key").and_then(Value::as_str) {
            if is_set(name) {
                return Ok(false);
            }
            return Err(Failure::setup(format!(
                "Codex's model provider needs {name}, which is not set"
            ))
            .hint("set it, or change `model_provider` in Codex's config.toml"));
        }
        let is_openai =
            self.table.get("model_provider").is_none_or(|it| it.as_str() == Some("openai"))
                || self.of_provider("requires_openai_auth").and_then(Value::as_bool) == Some(true);
        Ok(is_openai && !KEYS.into_iter().any(is_set))
    }

    fn of_provider(&self, key: &str) -> Option<&Value> {
        self.provider.as_ref()?.get(key)
    }
}

impl fmt::Display for Config<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.fmt(f)
    }
}

/// The skills that Codex would find from `cwd` up.
fn skills_for(cwd: &Path) -> Vec<PathBuf> {
    let roots = cwd.ancestors().flat_map(|above| SKILL_FOLDERS.map(|folder| above.join(folder)));
    let mut to_visit: VecDeque<_> = roots.map(|root| (root, 0)).collect();
    let mut seen = HashSet::new();
    let mut skills = Vec::new();
    while let Some((folder, depth)) = to_visit.pop_front() {
        let Ok(folder) = folder.canonicalize() else { continue };
        if depth <= SKILL_DEPTH && folder.is_dir() && seen.insert(folder.clone()) {
            skills.extend(folder.join("SKILL.md").canonicalize());
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            to_visit.extend(entries.map(|entry| (entry.path(), depth + 1)));
        }
    }
    skills
}
