//! Codex, driven through `codex exec --json`: one process for each call.

mod config;
mod home;
mod session;
mod wire;

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use pacts::{
    agent::{Agent, AgentHost, AgentRun, AgentTask},
    budget::Spend,
    failure::{Doing, Failure, FailureKind, Result},
    process::{Confinement, Permissions, Processes, Spawn},
    project::SandboxSettings,
    secret::Secrets,
    text::printable,
};
use tokio::sync::OnceCell;

use self::{
    config::Config,
    home::{Era, Folders, Home},
    session::{Record, Thread},
};
use super::{account, plain, stderr};

const NAME: &str = "Codex";
const CHECK_LIMIT: Duration = Duration::from_secs(30);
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
        let (env, is_confined) = (env.clone(), sandbox.enabled);
        Self { processes, program, env, secrets, is_confined, checked: OnceCell::new() }
    }

    fn config(&self) -> Result<Config<'_>> {
        Config::read(&Folders::of(&self.env)?.theirs, &self.env)
    }

    /// The home must outlive the program.
    fn spawn(
        &self,
        config: &Config,
        era: Era,
        cwd: &Path,
        mut permissions: Permissions,
    ) -> Result<(Spawn, Home)> {
        // Found from here, so that a relative path never names a file on the agent's branch.
        let program = self.processes.find(&self.program).ok_or_else(|| {
            Failure::setup(format!("Codex is not installed: no program `{}`", self.program))
                .hint(HOW_TO_INSTALL)
        })?;
        config.secrets().for_each(|secret| self.secrets.know(secret));
        let home =
            Home::make(Folders::of(&self.env)?, era, &config.to_string(), self.secrets.clone())
                .doing(|| "make a home folder for Codex".to_owned())?;
        // Its own installer puts the programs that it starts beside a manifest.
        let installed = account::installation(&program);
        let mut above = installed.iter().flat_map(|it| it.ancestors().take(3));
        let package = above.find(|it| it.join("codex-package.json").is_file());
        permissions.readable.extend(package.map(Path::to_owned).or(installed.clone()));
        permissions.readable.extend(config.files());
        permissions.variables.extend(config.variables());
        permissions.own.extend(home.writable());
        let spawn = Spawn::new(program, cwd, Confinement::Confined(permissions));
        Ok((spawn.env("CODEX_HOME", home.path()).unset("CODEX_SQLITE_HOME"), home))
    }

    async fn check_login(&self) -> Result<()> {
        let config = self.config()?;
        let (spawn, _home) =
            self.spawn(&config, Era::now(), Path::new("/"), Permissions::default())?;
        if !config.needs_login()? {
            return Ok(());
        }
        let answer =
            self.processes.capture(spawn.args(["login", "status"]), b"", CHECK_LIMIT).await?;
        match answer.exit.passed() {
            true => Ok(()),
            false if answer.stderr.contains("Not logged in") => {
                Err(Failure::setup("Codex is not logged in").hint(HOW_TO_LOG_IN))
            }
            false => {
                let what = format!("`{} login status` failed ({})", self.program, answer.exit);
                let failure = stderr::failure(what, printable(&answer.stderr).trim());
                Err(Failure { kind: FailureKind::Setup, ..failure.hint(HOW_TO_CHECK) })
            }
        }
    }

    async fn call(&self, task: &AgentTask, host: &dyn AgentHost) -> Result<Record> {
        plain::refuse_approval(NAME, task)?;
        let config = self.config()?.for_task(task, self.is_confined);
        let earlier = task.conversation.as_ref().map(Thread::of);
        let era = earlier.as_ref().and_then(|thread| thread.era).unwrap_or_else(Era::now);
        let (spawn, _home) = self.spawn(&config, era, &task.cwd, task.permissions.clone())?;
        let spawn = task.env.iter().fold(spawn, |spawn, (name, value)| spawn.env(name, value));
        let spawn = spawn.args(["exec", "--json", "--skip-git-repo-check", "--ignore-rules"]);
        // A fork leaves the earlier state as it is, for a resumed cast to start from again.
        let spawn = match &earlier {
            Some(thread) => spawn.args(["fork", "--", thread.id, "-"]),
            None => spawn.args(["-"]),
        };
        // A fork keeps its first system prompt.
        let has_changed = earlier.is_some_and(|thread| !thread.was_told(task));
        let prompt = plain::prompt(task.options.system.as_ref().filter(|_| has_changed), task);
        Ok(session::hold(self.processes.start(spawn).await?, &prompt, era, task, host).await)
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

    async fn run(&self, mut task: AgentTask, host: &dyn AgentHost) -> AgentRun {
        plain::note_turn_limit(NAME, &task, host);
        let mut called = self.call(&task, host).await;
        if called.as_ref().is_ok_and(Record::never_began) && task.conversation.take().is_some() {
            plain::note_fresh_start(host);
            called = self.call(&task, host).await;
        }
        match called {
            Ok(record) => AgentRun { spend: record.spend(), reply: record.reply(&task) },
            Err(failure) => AgentRun { reply: Err(failure), spend: Spend::default() },
        }
    }
}
