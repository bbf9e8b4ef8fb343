//! All that one process of Claude Code is given: its folder, its settings, its shell and its key.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use pacts::{
    agent::{AgentTask, ConversationId},
    failure::{Doing, Result},
    process::{Confinement, Permissions, Processes, Spawn},
    text::shell_word,
};
use serde_json::{Map, Value, json};

use super::{
    super::{
        call_folder::CallFolder,
        command_wrapper,
        key_proxy::{KeyProxy, Meter},
    },
    login::Login,
};

const SETTINGS: &str = "settings.json";
const PRELUDE: &str = "prelude.sh";
/// Claude Code accepts a shell only by such a name.
const SHELL: &str = "bash";

/// It must outlive the process.
pub(super) struct Setup {
    pub login: Login,
    pub config: CallFolder,
    /// Holds the files that Claude Code reads and must not change.
    files: CallFolder,
    proxy: Option<KeyProxy>,
}

impl Setup {
    pub async fn new(
        login: Login,
        processes: &Arc<dyn Processes>,
        continued: Option<&ConversationId>,
        meter: &Arc<Meter>,
    ) -> Result<Self> {
        let mut proxy = None;
        if let Some(upstream) = login.upstream(processes)? {
            if let Some(helper) = &upstream.helper {
                helper.key().await?;
            }
            proxy = Some(KeyProxy::start(upstream, meter)?);
        }
        let folders = &login.folders;
        let preparing = || format!("prepare {}", folders.ours.cache.display());
        let config = folders.for_call(continued).doing(preparing)?;
        let files = CallFolder::make(&folders.ours.cache).doing(preparing)?;
        Ok(Self { login, config, files, proxy })
    }

    pub fn settings_file(&self) -> PathBuf {
        self.files.path().join(SETTINGS)
    }

    pub fn spawn(
        &self,
        processes: &dyn Processes,
        program: PathBuf,
        task: &AgentTask,
    ) -> Result<Spawn> {
        let permissions = self.permissions(&program, &task.permissions);
        let settings = self.settings(&permissions.hidden_from_commands);
        let has_hooks = settings.contains_key("hooks");
        let hidden = self.login.hidden_from_commands(&task.permissions);
        let mut prelude = self.prelude(&hidden);
        let mut shell = command_wrapper::words(processes, &hidden, &task.env);
        if let Some(words) = &mut shell {
            words.push(processes.find(SHELL).unwrap_or(SHELL.into()).display().to_string());
            // Claude Code sets the PATH of each command back to its own.
            prelude.insert_str(0, &command_wrapper::script_to_prepend(&task.env));
        }
        self.write_files(settings, prelude, shell.as_deref())
            .doing(|| format!("write in {}", self.files.path().display()))?;

        let spawn = Spawn::new(program, &task.cwd, Confinement::Confined(permissions));
        let mut spawn = command_wrapper::with_task_env(processes, spawn, task)
            .env("CLAUDE_CONFIG_DIR", self.config.path())
            .env("CLAUDE_ENV_FILE", self.files.path().join(PRELUDE))
            // A task in the background would answer a second time, after the call has ended.
            .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
            // Notes taken on one branch must not steer the work on another.
            .env("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")
            .env("DISABLE_AUTOUPDATER", "1")
            // Left by a Claude Code that started us.
            .unset("CLAUDECODE")
            .unset("CLAUDE_CODE_ENTRYPOINT");
        if shell.is_some() {
            let shell = self.files.path().join(SHELL);
            if has_hooks {
                // Hooks do not run in that shell, and may run the branch's code.
                spawn = spawn.env("CLAUDE_CODE_SHELL_PREFIX", format!("{} -c", shell.display()));
            }
            spawn = spawn.env("CLAUDE_CODE_SHELL", shell);
        }
        let Some(proxy) = &self.proxy else {
            if self.login.is_stored() {
                let folder = self.login.folders.login();
                crate::private_folder(&folder).doing(|| format!("create {}", folder.display()))?;
                spawn = spawn.env("CLAUDE_SECURESTORAGE_CONFIG_DIR", folder);
            }
            return Ok(spawn);
        };
        let spawn = self.login.proxied_variables().fold(proxy.admit(spawn), Spawn::unset);
        Ok(spawn
            .env("ANTHROPIC_BASE_URL", proxy.url())
            .env(self.login.key_variable(), &proxy.key)
            // Its provider's other services are closed to it.
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"))
    }

    fn permissions(&self, program: &Path, granted: &Permissions) -> Permissions {
        let mut permissions = granted.clone();
        self.login.add_permissions(&mut permissions, self.proxy.is_some());
        if self.proxy.is_none() {
            self.login.add_credentials(&mut permissions);
        }
        permissions.readable.extend(program.canonicalize());
        permissions
            .readable
            .extend([SETTINGS, PRELUDE, SHELL].map(|it| self.files.path().join(it)));
        permissions.hidden_from_commands.push(self.settings_file());
        permissions.own.push(self.config.path().to_owned());
        permissions
    }

    /// The file tools run in Claude Code itself, so only its own rules keep them from `hidden`.
    fn settings(&self, hidden: &[PathBuf]) -> Map<String, Value> {
        let mut settings = self.login.settings(self.proxy.is_some());
        let mut rules =
            settings.remove("permissions").filter(Value::is_object).unwrap_or(json!({}));
        let mut denied = rules["deny"].as_array().cloned().unwrap_or_default();
        for path in hidden.iter().map(|path| crate::real(path)).chain(["/proc".into()]) {
            let pattern = path.display().to_string();
            let pattern = pattern.replace('\\', r"\\").replace('[', r"\[").replace('*', r"\*");
            let beneath = if path.is_file() || path.ends_with(SETTINGS) { "" } else { "/**" };
            denied
                .extend(["Read", "Edit"].map(|tool| format!("{tool}(/{pattern}{beneath})").into()));
        }
        rules["deny"] = denied.into();
        settings.insert("permissions".to_owned(), rules);
        settings
    }

    /// The script that runs before each command, with or without a wrapper.
    fn prelude(&self, hidden: &[String]) -> String {
        let users =
            self.login.variable("CLAUDE_ENV_FILE").map(|it| format!(". {}\n", shell_word(it)));
        let unset = hidden.iter().map(|name| format!("unset {}\n", shell_word(name)));
        users.into_iter().chain(unset).collect()
    }

    fn write_files(
        &self,
        settings: Map<String, Value>,
        prelude: String,
        shell: Option<&[String]>,
    ) -> io::Result<()> {
        let write = |name: &str, text: String, mode| {
            crate::write_whole(&self.files.path().join(name), text.as_bytes(), mode)
        };
        write(SETTINGS, Value::Object(settings).to_string(), 0o600)?;
        write(PRELUDE, prelude, 0o600)?;
        let Some(shell) = shell else { return Ok(()) };
        let words: Vec<_> = shell.iter().map(|word| shell_word(word)).collect();
        write(SHELL, format!("#!/bin/sh\nexec {} \"$@\"\n", words.join(" ")), 0o700)
    }
}
