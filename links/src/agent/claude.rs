//! Claude Code, driven over its stream-json protocol: one process for each call.

mod flags;
mod folder;
mod login;
mod outcome;
mod permission;
mod schema;
mod session;
mod setup;
mod wire;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use pacts::{
    agent::{Agent, AgentHost, AgentKind, AgentRun, AgentTask, ConversationId, SavedConversation},
    budget::Usd,
    failure::{Doing, Failure, Result},
    process::{Confinement, Processes, Spawn},
    text::printable,
};
use tokio::sync::OnceCell;

use self::{folder::Folders, login::Login, outcome::Record, setup::Setup};
use super::{
    failures,
    key_proxy::{Meter, MeteredHost},
    program::{self, CHECK_TIMEOUT},
    stderr,
};

const NAME: &str = "Claude Code";
const HOW_TO_INSTALL: &str = "install it with `npm install -g @anthropic-ai/claude-code`, or name \
    an agent under [agent] in your config";
const HOW_TO_UPDATE: &str = "update it with `claude update`; Rituals is tested with 2.1.358";
/// On macOS a sign-in goes into the keychain, which the sandbox closes.
const HOW_TO_LOG_IN: &str = if cfg!(target_os = "macos") {
    "set CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` prints, or set ANTHROPIC_API_KEY"
} else {
    "run `rituals login claude`, or set ANTHROPIC_API_KEY; casts do not use your own login"
};

pub struct Claude {
    processes: Arc<dyn Processes>,
    program: String,
    env: BTreeMap<String, String>,
    checked: OnceCell<Result<()>>,
}

impl Claude {
    pub fn new(
        processes: Arc<dyn Processes>,
        program: String,
        env: &BTreeMap<String, String>,
    ) -> Self {
        Self { processes, program, env: env.clone(), checked: OnceCell::new() }
    }

    fn find(&self) -> Result<PathBuf> {
        program::find(&*self.processes, NAME, &self.program, HOW_TO_INSTALL)
    }

    async fn check_login(&self) -> Result<()> {
        let program = self.find()?;
        let login = Login::read(&self.env)?;
        let setup = Setup::new(login, &self.processes, None, &Meter::new(Usd(0.0))).await?;
        let task = AgentTask { cwd: "/".into(), ..AgentTask::default() };
        let spawn = setup.spawn(&*self.processes, program, &task)?;
        let settings = format!("--settings={}", setup.settings_file().display());
        let spawn = spawn.args([&settings, "auth", "status"]);
        let answer = self.processes.capture(spawn, b"", CHECK_TIMEOUT).await?;
        match serde_json::from_slice::<wire::AuthStatus>(&answer.stdout) {
            Ok(status) if status.logged_in => Ok(()),
            Ok(_) => Err(failures::not_logged_in(NAME, HOW_TO_LOG_IN)),
            Err(error) => {
                let what =
                    format!("`{} auth status` gave no status ({})", self.program, answer.exit);
                let failure = stderr::setup_failure(what, printable(&answer.stderr).trim());
                Err(failure.with_source(error).hint(HOW_TO_UPDATE))
            }
        }
    }

    async fn call(&self, task: &AgentTask, host: &MeteredHost<'_>) -> Result<Record> {
        if task.max_cost <= Usd(0.0) {
            return Err(failures::cost_limit_reached(task.max_cost));
        }
        permission::check(task)?;
        let program = self.find()?;
        let login = Login::read(&self.env)?;
        let continued = task.conversation.as_ref();
        let setup = Setup::new(login, &self.processes, continued, &host.meter).await?;
        let spawn = setup.spawn(&*self.processes, program, task)?;
        let spawn = spawn.args(flags::flags(task, &setup.settings_file()));
        let record = session::run(self.processes.start(spawn).await?, task, host).await;

        if let Some(id) = record.result.as_ref().and_then(|result| result.session_id.as_deref())
            && let Err(error) = setup.login.folders.keep_conversation(id, &setup.config)
        {
            // The call is paid for, so it must not fail. The next one starts afresh, and says so.
            tracing::debug!("the conversation is not kept: {error}");
        }
        Ok(record)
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
        let host = &MeteredHost::new(host, task.max_cost);
        host.watch(program::run(task, host, |task| async move { self.call(&task, host).await }))
            .await
    }

    async fn sign_in(&self, options: &[OsString]) -> Result<()> {
        let program = self.find()?;
        let folders = Folders::of(&self.env)?;
        let folder = folders.login();
        folders.clear_for_sign_in().doing(|| format!("prepare {}", folder.display()))?;
        let spawn = Spawn::new(program, "/", Confinement::Unconfined)
            .env("CLAUDE_CONFIG_DIR", &folder)
            .env("CLAUDE_SECURESTORAGE_CONFIG_DIR", &folder);
        program::sign_in(&*self.processes, NAME, spawn.args(["auth", "login"]).args(options)).await
    }

    fn saved(&self, conversation: &ConversationId) -> Option<SavedConversation> {
        Some(SavedConversation { agent: AgentKind::Claude, id: conversation.clone() })
    }

    /// The command names the conversation's file, and runs with the user's own config folder.
    /// Confined calls can write to ours, so nothing unconfined may take its settings from there.
    fn hand_over(&self, conversation: &ConversationId, _: &Path) -> Result<Vec<String>> {
        let file = Folders::of(&self.env)?
            .conversation_file(conversation)
            .ok_or_else(|| Failure::failed(format!("{NAME} no longer has it")))?;
        Ok(vec![
            self.program.clone(),
            "--resume".to_owned(),
            file.display().to_string(),
            "--fork-session".to_owned(),
            // The attempt may have added settings to the project, and hooks with them.
            "--setting-sources".to_owned(),
            "user".to_owned(),
        ])
    }
}
