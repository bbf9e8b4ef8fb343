//! Codex, driven through `codex exec --json`: one process for each call.

mod config;
mod hand_over;
mod home;
mod session;
mod wire;

use std::{collections::BTreeMap, path::Path, sync::Arc};

use async_trait::async_trait;
use pacts::{
    agent::{Agent, AgentHost, AgentKind, AgentRun, AgentTask, ConversationId, SavedConversation},
    failure::{Cause, Doing, Failure, Result},
    process::{Confinement, Permissions, Processes, Spawn},
    project::SandboxSettings,
    secret::Secrets,
    text::printable,
};
use tokio::sync::OnceCell;

use self::{
    config::Config,
    home::{Folders, Home, Period},
    session::{Record, Thread},
};
use super::{
    account, fallback,
    program::{self, CHECK_TIMEOUT},
    stderr,
};

const NAME: &str = "Codex";
const HOW_TO_INSTALL: &str =
    "install it with `npm install -g @openai/codex`, or name an agent under [agent] in your config";
const HOW_TO_LOG_IN: &str = "run `codex login`, or set CODEX_API_KEY; a login in the keyring is \
    closed to it here, so keep `cli_auth_credentials_store` at \"file\"";
const HOW_TO_CHECK: &str = "check that `codex exec hello` works; Rituals is tested with 0.177.4";

pub struct Codex {
    processes: Arc<dyn Processes>,
    program: String,
    env: BTreeMap<String, String>,
    secrets: Arc<dyn Secrets>,
    is_confined: bool,
    checked: OnceCell<Result<()>>,
}

impl Codex {
    pub fn new(
        processes: Arc<dyn Processes>,
        program: String,
        env: &BTreeMap<String, String>,
        sandbox: &SandboxSettings,
        secrets: Arc<dyn Secrets>,
    ) -> Self {
        Self {
            processes,
            program,
            env: env.clone(),
            secrets,
            is_confined: sandbox.enabled,
            checked: OnceCell::new(),
        }
    }

    fn config(&self) -> Result<Config<'_>> {
        Config::read(&Folders::of(&self.env)?.theirs, &self.env)
    }

    /// The home must outlive the program.
    fn spawn(
        &self,
        config: &Config,
        period: Period,
        cwd: &Path,
        mut permissions: Permissions,
    ) -> Result<(Spawn, Home)> {
        let program = program::find(&*self.processes, NAME, &self.program, HOW_TO_INSTALL)?;
        config.secrets().for_each(|secret| self.secrets.know(secret));
        let home =
            Home::make(Folders::of(&self.env)?, period, &config.to_string(), self.secrets.clone())
                .doing(|| "make a home folder for Codex".to_owned())?;
        // Codex's installer puts its helper programs in the folder that has this manifest.
        let installed = account::installation(&program);
        let mut above = installed.iter().flat_map(|it| it.ancestors().take(3));
        let package = above.find(|it| it.join("codex-package.json").is_file());
        permissions.readable.extend(package.map(Path::to_owned).or(installed.clone()));
        permissions.readable.extend(config.files());
        permissions.variables.extend(config.variables());
        permissions.hosts.extend(super::providers::hosts(super::providers::OPENAI));
        permissions.hosts.extend(config.hosts());
        permissions.own.extend(home.writable());
        let spawn = Spawn::new(program, cwd, Confinement::Confined(permissions));
        Ok((spawn.env("CODEX_HOME", home.path()).unset("CODEX_SQLITE_HOME"), home))
    }

    async fn check_login(&self) -> Result<()> {
        let config = self.config()?;
        let (spawn, _home) =
            self.spawn(&config, Period::now(), Path::new("/"), Permissions::default())?;
        if !config.needs_login()? {
            return Ok(());
        }
        let answer =
            self.processes.capture(spawn.args(["login", "status"]), b"", CHECK_TIMEOUT).await?;
        if answer.exit.passed() {
            return Ok(());
        }
        if answer.stderr.contains("Not logged in") {
            return Err(Failure::setup("Codex is not logged in")
                .with_cause(Cause::Unauthenticated)
                .hint(HOW_TO_LOG_IN));
        }
        let what = format!("`{} login status` failed ({})", self.program, answer.exit);
        Err(stderr::setup_failure(what, printable(&answer.stderr).trim()).hint(HOW_TO_CHECK))
    }

    async fn call(&self, task: &AgentTask, host: &dyn AgentHost) -> Result<Record> {
        fallback::refuse_approval(NAME, task)?;
        let config = self.config()?.for_task(task, self.is_confined);
        let earlier = task.conversation.as_ref().map(Thread::of);
        let period = earlier.as_ref().and_then(|thread| thread.period).unwrap_or_else(Period::now);
        let (spawn, _home) = self.spawn(&config, period, &task.cwd, task.permissions.clone())?;
        let spawn = program::with_task_env(spawn, task);
        let spawn = spawn.args(["exec", "--json", "--skip-git-repo-check", "--ignore-rules"]);
        // A fork leaves the earlier state as it is, for a resumed cast to start from again.
        let spawn = match &earlier {
            Some(thread) => spawn.args(["fork", "--", thread.id, "-"]),
            None => spawn.args(["-"]),
        };
        // A fork keeps its first system prompt, so a changed one goes in the prompt.
        let has_changed = earlier.is_some_and(|thread| !thread.has_system_prompt_of(task));
        let system = if has_changed { task.options.system.as_ref() } else { None };
        let prompt = fallback::prompt(system, task);
        Ok(session::run(self.processes.start(spawn).await?, &prompt, period, task, host).await)
    }
}

#[async_trait]
impl Agent for Codex {
    fn describe(&self) -> String {
        format!(
            "Codex ({}) is logged in\nit reports no cost, so no budget can stop it",
            self.program
        )
    }

    async fn check(&self) -> Result<()> {
        self.checked.get_or_init(|| self.check_login()).await.clone()
    }

    async fn run(&self, task: AgentTask, host: &dyn AgentHost) -> AgentRun {
        fallback::note_turn_limit(NAME, &task, host);
        program::run(task, host, |task| async move { self.call(&task, host).await }).await
    }

    fn saved(&self, conversation: &ConversationId) -> Option<SavedConversation> {
        Some(SavedConversation { agent: AgentKind::Codex, id: conversation.clone() })
    }

    fn hand_over(&self, conversation: &ConversationId, folder: &Path) -> Result<Vec<String>> {
        let thread = Thread::of(conversation);
        let folders = Folders::of(&self.env)?;
        let ours = folders.sessions(thread.period.unwrap_or_else(Period::now));
        let theirs = folders.theirs.join("sessions");
        let is_whole = hand_over::copy_conversation(thread.id, &ours, &theirs)
            .doing(|| format!("copy it to {}", theirs.display()))?;
        if !is_whole {
            return Err(Failure::failed(format!("{NAME} no longer has it")));
        }
        // The conversation remembers that it ran with no sandbox of Codex's and asked for no
        // approval, which was safe only inside our sandbox.
        let words = [
            self.program.as_str(),
            "resume",
            "--sandbox",
            "workspace-write",
            "--ask-for-approval",
            "on-request",
            "--cd",
            &folder.to_string_lossy(),
            "--",
            thread.id,
        ];
        Ok(words.map(str::to_owned).into())
    }
}
