//! The `config.toml` of one call: the user's choice of model and provider, plus our own settings.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    fs, io,
    path::{Path, PathBuf},
};

use pacts::{
    agent::AgentTask,
    failure::{Doing, Failure, Result},
    process::{Permissions, is_withheld},
};
use toml::{Table, Value};

use super::{
    super::account::{is_agent_variable, named_files},
    provider::{ACCESS_TOKEN, API_KEY, Provider},
};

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

const VARIABLE_PREFIXES: &[&str] = &[API_KEY, ACCESS_TOKEN, "CODEX_CA_CERTIFICATE", "OPENAI_"];

/// A project's settings are written for Claude Code unless they say otherwise.
const CLAUDE_MODELS: [&str; 5] = ["claude", "fable", "haiku", "opus", "sonnet"];

const SKILL_FOLDERS: [&str; 2] = [".agents/skills", ".codex/skills"];
const SKILL_DEPTH: u32 = 8;

pub(super) struct Config<'a> {
    pub table: Table,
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
        if let Some((name, provider)) = chosen.zip(provider) {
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
        Ok(Self { table, env })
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
        let hidden = self.hidden_from_commands(&task.permissions);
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

    pub fn provider(&self) -> Provider<'_> {
        Provider { config: &self.table, env: self.env }
    }

    /// The variables that Codex needs to reach its model by itself.
    pub fn variables(&self) -> Vec<String> {
        let own = self.env.keys().filter(|name| is_agent_variable(VARIABLE_PREFIXES, name));
        self.provider().variables().chain(own.map(String::as_str)).map(str::to_owned).collect()
    }

    /// Those of them that our proxy stands in for.
    pub fn proxied_variables(&self) -> Vec<String> {
        let mut names = self.variables();
        names.retain(|name| !["OPENAI_ORGANIZATION", "OPENAI_PROJECT"].contains(&name.as_str()));
        names
    }

    pub fn hidden_from_commands(&self, granted: &Permissions) -> Vec<String> {
        let names = self.variables().into_iter().chain([API_KEY.to_owned()]);
        names.filter(|name| !granted.grants(name)).collect()
    }

    /// The certificates and key files that Codex's variables name.
    pub fn files(&self) -> Vec<PathBuf> {
        named_files(self.variables().iter().filter_map(|name| self.env.get(name))).collect()
    }

    /// The secrets that are written in the config itself.
    pub fn secrets(&self) -> Vec<&str> {
        let provider = self.provider();
        let settings = provider.table().into_iter().flatten();
        let settings = settings.filter_map(|(name, it)| Some((name.as_str(), it.as_str()?)));
        let settings = settings.chain(provider.texts("http_headers"));
        let secret =
            settings.filter(|(name, _)| !name.starts_with("env_") && is_withheld(name, ""));
        secret.map(|(_, value)| value).collect()
    }

    /// Whether Codex, with no proxy, uses the login that `rituals login` has made.
    pub fn needs_stored_login(&self) -> bool {
        self.provider().uses_openai_login()
            && self.env.get(ACCESS_TOKEN).is_none_or(String::is_empty)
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
