//! Claude Code, driven over its stream-json protocol: one process for each call.

mod flags;
mod folder;
mod login;
mod outcome;
mod permission;
mod schema;
mod session;
mod wire;

use std::{collections::BTreeMap, path::Path, sync::Arc};

use async_trait::async_trait;
use pacts::{
    agent::{Agent, AgentHost, AgentKind, AgentRun, AgentTask, ConversationId, SavedConversation},
    budget::Usd,
    failure::{Cause, Doing, Failure, Result},
    process::{Confinement, Permissions, Processes, Spawn},
    text::printable,
};
use tokio::sync::OnceCell;

use self::{login::Login, outcome::Record};
use super::{
    account,
    program::{self, CHECK_TIMEOUT},
    stderr,
};

const NAME: &str = "Claude Code";
const HOW_TO_INSTALL: &str = "install it with `npm install -g @anthropic-ai/claude-code`, or name \
    an agent under [agent] in your config";
const HOW_TO_UPDATE: &str = "update it with `claude update`; Rituals is tested with 2.1.358";
const HOW_TO_LOG_IN: &str = "run `claude auth login`, or set ANTHROPIC_API_KEY";

pub struct Claude {
    processes: Arc<dyn Processes>,
    program: String,
    login: Login,
    checked: OnceCell<Result<()>>,
}

impl Claude {
    pub fn new(
        processes: Arc<dyn Processes>,
        program: String,
        env: &BTreeMap<String, String>,
    ) -> Self {
        Self { processes, program, login: Login::new(env), checked: OnceCell::new() }
    }

    fn spawn(
        &self,
        cwd: &Path,
        mut permissions: Permissions,
        settings: Option<&Path>,
    ) -> Result<Spawn> {
        let program = program::find(&*self.processes, NAME, &self.program, HOW_TO_INSTALL)?;
        self.login.add_permissions(&mut permissions);
        permissions.hosts.extend(super::providers::hosts(super::providers::ANTHROPIC));
        permissions.readable.extend(program.canonicalize());
        permissions.readable.extend(settings.map(Path::to_owned));
        let folder = self.login.folder()?;
        folder.prepare().doing(|| format!("prepare {}", folder.ours.display()))?;
        permissions.own.push(folder.ours.clone());
        Ok(Spawn::new(program, cwd, Confinement::Confined(permissions))
            .env("CLAUDE_CONFIG_DIR", folder.ours)
            // A task in the background would answer a second time, after the call has ended.
            .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
            // Notes taken on one branch must not steer the work on another.
            .env("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")
            .env("DISABLE_AUTOUPDATER", "1")
            // Left by a Claude Code that started us.
            .unset("CLAUDECODE")
            .unset("CLAUDE_CODE_ENTRYPOINT"))
    }

    async fn check_login(&self) -> Result<()> {
        let settings = self.login.settings()?;
        let spawn = self.spawn(Path::new("/"), Permissions::default(), settings.as_deref())?;
        let spawn =
            spawn.args(settings.iter().map(|file| format!("--settings={}", file.display())));
        let spawn = spawn.args(["auth", "status"]);
        let answer = self.processes.capture(spawn, b"", CHECK_TIMEOUT).await?;
        match serde_json::from_slice::<wire::AuthStatus>(&answer.stdout) {
            Ok(status) if status.logged_in => Ok(()),
            Ok(_) => Err(Failure::setup("Claude Code is not logged in")
                .with_cause(Cause::Unauthenticated)
                .hint(HOW_TO_LOG_IN)),
            Err(error) => {
                let what =
                    format!("`{} auth status` gave no status ({})", self.program, answer.exit);
                let failure = stderr::setup_failure(what, printable(&answer.stderr).trim());
                Err(failure.with_source(error).hint(HOW_TO_UPDATE))
            }
        }
    }

    async fn call(&self, task: &AgentTask, host: &dyn AgentHost) -> Result<Record> {
        if task.max_cost <= Usd(0.0) {
            return Err(outcome::cost_limit_reached(task));
        }
        permission::check(task)?;
        let prelude = self.login.shell_prelude(&task.permissions)?;
        let mut permissions = task.permissions.clone();
        permissions.readable.push(prelude.to_path_buf());
        let settings = self.login.settings()?;
        let spawn = self.spawn(&task.cwd, permissions, settings.as_deref())?;
        let spawn = program::with_task_env(spawn, task);
        let spawn = spawn.env("CLAUDE_ENV_FILE", &prelude);
        let spawn = spawn.args(flags::flags(task, settings.as_deref()));
        let _sync_login = SyncLoginOnDrop(self.login.folder()?);
        Ok(session::run(self.processes.start(spawn).await?, task, host).await)
    }
}

/// Hands a renewed login back to the user, however the call ends.
struct SyncLoginOnDrop(folder::Folder);

impl Drop for SyncLoginOnDrop {
    fn drop(&mut self) {
        // The next call tries again, and reports what is wrong.
        let _ = self.0.sync_login();
    }
}

#[async_trait]
impl Agent for Claude {
    fn describe(&self) -> String {
        format!("Claude Code ({}) is logged in", self.program)
    }

    async fn check(&self) -> Result<()> {
        self.checked.get_or_init(|| self.check_login()).await.clone()
    }

    async fn run(&self, task: AgentTask, host: &dyn AgentHost) -> AgentRun {
        program::run(task, host, |task| async move { self.call(&task, host).await }).await
    }

    fn saved(&self, conversation: &ConversationId) -> Option<SavedConversation> {
        Some(SavedConversation { agent: AgentKind::Claude, id: conversation.clone() })
    }

    /// The command names the conversation's file, and runs with the user's own config folder.
    /// Confined calls can write to ours, so nothing unconfined may take its settings from there.
    fn hand_over(&self, conversation: &ConversationId, _: &Path) -> Result<Vec<String>> {
        let projects = self.login.folder()?.ours.join("projects");
        let file = account::find_file(&projects, 1, &format!("{conversation}.jsonl"))
            .ok_or_else(|| Failure::failed(format!("{NAME} no longer has it")))?;
        Ok(vec![
            self.program.clone(),
            "--resume".to_owned(),
            projects.join(file).display().to_string(),
            "--fork-session".to_owned(),
            // The attempt may have added settings to the project, and hooks with them.
            "--setting-sources".to_owned(),
            "user".to_owned(),
        ])
    }
}
