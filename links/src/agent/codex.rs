//! Codex, driven through `codex exec --json`: one process for each call.

mod config;
mod hand_over;
mod home;
mod provider;
mod session;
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
    account, command_wrapper, failures, fallback,
    key_proxy::{KeyProxy, Meter, MeteredHost},
    program::{self, CHECK_TIMEOUT},
    stderr,
};

const NAME: &str = "Codex";
const HOW_TO_INSTALL: &str =
    "install it with `npm install -g @openai/codex`, or name an agent under [agent] in your config";
const HOW_TO_LOG_IN: &str =
    "run `rituals login codex`, or set CODEX_API_KEY; casts do not use your own login";
const HOW_TO_CHECK: &str = "check that `codex exec hello` works; Rituals is tested with 0.177.4";

pub struct Codex {
    processes: Arc<dyn Processes>,
    program: String,
    env: BTreeMap<String, String>,
    secrets: Arc<dyn Secrets>,
    is_confined: bool,
    checked: OnceCell<Result<()>>,
}

/// What one process of Codex is given. It must outlive the process.
struct Setup {
    home: Home,
    proxy: Option<KeyProxy>,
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

    fn find(&self) -> Result<PathBuf> {
        program::find(&*self.processes, NAME, &self.program, HOW_TO_INSTALL)
    }

    fn spawn(
        &self,
        config: &Config,
        task: &AgentTask,
        meter: &Arc<Meter>,
    ) -> Result<(Spawn, Setup)> {
        let program = self.find()?;
        let folders = Folders::of(&self.env)?;
        config.secrets().into_iter().for_each(|secret| self.secrets.know(secret));
        folders.stored_tokens().iter().for_each(|token| self.secrets.know(token));
        let provider = config.provider();
        let upstream = provider.upstream(&folders)?;
        let proxy = upstream.map(|upstream| KeyProxy::start(upstream, meter)).transpose()?;
        let table = proxy.as_ref().map_or_else(|| config.table.clone(), |it| provider.through(it));
        let making = || "make a home folder for Codex".to_owned();
        let home = Home::make(&folders, &table.to_string()).doing(making)?;

        let mut permissions = task.permissions.clone();
        permissions.readable.extend(installation(&program));
        permissions.variables.extend(config.variables());
        permissions.own.push(home.path().to_owned());
        permissions.hidden_from_commands.push(home.path().to_owned());
        if proxy.is_none() {
            permissions.readable.extend(config.files());
            permissions.hosts.extend(provider.hosts());
            if config.needs_stored_login() {
                home.link_login(&folders).doing(making)?;
                permissions.own.push(folders.ours.login.clone());
                permissions.hidden_from_commands.push(folders.ours.login);
            }
        }
        let mut hidden = config.hidden_from_commands(&task.permissions);
        hidden.push("CODEX_HOME".to_owned());
        if let Some(mut server) = command_wrapper::words(&*self.processes, &hidden, &task.env) {
            server.push(program.display().to_string());
            server.extend(["exec-server", "--listen", "stdio"].map(str::to_owned));
            home.run_commands_in(&server).doing(making)?;
        }

        let spawn = Spawn::new(program, &task.cwd, Confinement::Confined(permissions));
        let mut spawn = command_wrapper::with_task_env(&*self.processes, spawn, task)
            .env("CODEX_HOME", home.path())
            .unset("CODEX_SQLITE_HOME");
        if let Some(proxy) = &proxy {
            spawn = config.proxied_variables().into_iter().fold(proxy.admit(spawn), Spawn::unset);
            spawn = spawn.env(provider::API_KEY, &proxy.key);
        }
        Ok((spawn, Setup { home, proxy }))
    }

    async fn check_login(&self) -> Result<()> {
        let config = self.config()?;
        let task = AgentTask { cwd: "/".into(), ..AgentTask::default() };
        let (spawn, setup) = self.spawn(&config, &task, &Meter::new(Usd(0.0)))?;
        if setup.proxy.is_some() || !config.needs_stored_login() {
            return Ok(());
        }
        let answer =
            self.processes.capture(spawn.args(["login", "status"]), b"", CHECK_TIMEOUT).await?;
        if answer.exit.passed() {
            return Ok(());
        }
        if answer.stderr.contains("Not logged in") {
            return Err(failures::not_logged_in(NAME, HOW_TO_LOG_IN));
        }
        let what = format!("`{} login status` failed ({})", self.program, answer.exit);
        Err(stderr::setup_failure(what, printable(&answer.stderr).trim()).hint(HOW_TO_CHECK))
    }

    async fn call(&self, task: &AgentTask, host: &MeteredHost<'_>) -> Result<Record> {
        fallback::refuse_approval(NAME, task)?;
        let config = self.config()?.for_task(task, self.is_confined);
        let earlier = task.conversation.as_ref().map(Thread::of);
        let period = earlier.as_ref().and_then(|thread| thread.period).unwrap_or_else(Period::now);
        let (spawn, setup) = self.spawn(&config, task, &host.meter)?;
        let stored = Folders::of(&self.env)?.sessions(period);
        // Without its conversation, a call starts afresh and says so.
        if let Some(thread) = &earlier
            && let Err(error) = setup.home.bring_conversation(thread.id, &stored)
        {
            tracing::debug!("the conversation cannot be continued: {error}");
        }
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
        let running = self.processes.start(spawn).await?;
        let record = session::run(running, &prompt, period, task, host).await;
        if let Some(id) = &record.thread
            && let Err(error) = setup.home.keep_conversation(id, &stored)
        {
            tracing::debug!("the conversation is not kept: {error}");
        }
        Ok(record)
    }
}

/// Codex's installer puts its helper programs in the folder that has its manifest.
fn installation(program: &Path) -> Option<PathBuf> {
    let installed = account::installation(program)?;
    let package = installed.ancestors().take(3).find(|it| it.join("codex-package.json").is_file());
    Some(package.unwrap_or(&installed).to_owned())
}

#[async_trait]
impl Agent for Codex {
    fn describe(&self) -> String {
        let upstream = || self.config()?.provider().upstream(&Folders::of(&self.env)?);
        let budgets = match upstream() {
            Ok(Some(_)) => "its cost is counted from its tokens",
            _ => "without an API key its cost is not known, so no budget can stop it",
        };
        format!("Codex ({}) is logged in\n{budgets}", self.program)
    }

    async fn check(&self) -> Result<()> {
        self.checked.get_or_init(|| self.check_login()).await.clone()
    }

    async fn run(&self, task: AgentTask, host: &dyn AgentHost) -> AgentRun {
        fallback::note_turn_limit(NAME, &task, host);
        let host = &MeteredHost::new(host, task.max_cost);
        host.watch(program::run(task, host, |task| async move { self.call(&task, host).await }))
            .await
    }

    async fn sign_in(&self, options: &[OsString]) -> Result<()> {
        let program = self.find()?;
        let folders = Folders::of(&self.env)?;
        let folder = &folders.ours.login;
        folders.clear_for_sign_in().doing(|| format!("prepare {}", folder.display()))?;
        // With no config there, Codex stores the login in a file, and not in the closed keyring.
        let spawn = Spawn::new(program, "/", Confinement::Unconfined).env("CODEX_HOME", folder);
        program::sign_in(&*self.processes, NAME, spawn.args(["login"]).args(options)).await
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
