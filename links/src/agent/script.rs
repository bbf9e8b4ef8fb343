//! An agent that is started by a shell command of the user's.

use std::{path::Path, sync::Arc};

use pacts::{
    agent::AgentTask,
    failure::{Failure, FailureKind, Result},
    process::{Confinement, Exit, Permissions, Processes, Spawn},
    text::{headline, shell_word},
};

use super::{
    account::installation,
    program::{self, CHECK_TIMEOUT},
    providers, stderr,
};
const AGENT_GRANTS_HINT: &str = "`agent_read`, `agent_write`, `agent_variables` and `agent_hosts` there grant to agents and not to gates";

pub(super) struct Script {
    pub processes: Arc<dyn Processes>,
    /// The agent's name in messages.
    pub name: String,
    command: String,
    how_to_set: &'static str,
}

impl Script {
    pub fn new(
        processes: Arc<dyn Processes>,
        kind: &str,
        command: String,
        how_to_set: &'static str,
    ) -> Self {
        Self {
            processes,
            name: format!("{kind} `{}`", headline(&command, 60)),
            command,
            how_to_set,
        }
    }

    /// The files that the user's own command names, such as its script, are open to it.
    fn bash(&self, cwd: &Path, mut permissions: Permissions) -> Spawn {
        let words = self.command.split_whitespace().chain(self.command.split(['\'', '"']));
        let files = words.map(Path::new).filter(|path| path.is_absolute() && path.is_file());
        permissions
            .readable
            .extend(files.flat_map(|file| [Some(file.to_owned()), installation(file)]).flatten());
        // A key without its address would be sent to the wrong host.
        if permissions.variables.iter().any(|name| name.starts_with("ANTHROPIC_")) {
            permissions.variables.push("ANTHROPIC_BASE_URL".to_owned());
        }
        let providers = [providers::ANTHROPIC, providers::OPENAI, providers::OTHERS];
        permissions.hosts.extend(providers.into_iter().flat_map(providers::hosts));
        Spawn::new("bash", cwd, Confinement::Confined(permissions)).args(["--norc"])
    }

    pub fn spawn(&self, task: &AgentTask) -> Spawn {
        let spawn =
            self.bash(&task.cwd, task.permissions.clone()).args(["-c", "--", &self.command]);
        program::with_task_env(spawn, task)
    }

    pub async fn check(&self) -> Result<()> {
        let refuse =
            |why| Err(Failure::setup(format!("{} {why}", self.name)).hint(self.how_to_set));
        let Some(first) = self.command.split_whitespace().next() else {
            return refuse("is empty".to_owned());
        };
        let probe = async |args: &[&str]| {
            let spawn = self.bash(Path::new("/"), Permissions::default()).args(args);
            self.processes.capture(spawn, b"", CHECK_TIMEOUT).await
        };
        let parsed = probe(&["-n", "-c", "--", &self.command]).await?;
        if !parsed.exit.passed() {
            return refuse(format!("is not valid bash: {}", headline(&parsed.stderr, 200)));
        }
        // Any other first word means something only where and when the command runs.
        let is_program_name =
            shell_word(first) == first && (first.starts_with('/') || !first.contains('/'));
        if is_program_name && !probe(&["-c", r#"type -- "$0""#, first]).await?.exit.passed() {
            return refuse(format!("needs `{first}`, which is not installed"));
        }
        Ok(())
    }

    /// Explains why the command ended without a reply.
    pub fn failure(&self, task: &AgentTask, exit: Exit, error_output: &str) -> Failure {
        let name = &self.name;
        if matches!(exit, Exit::Code(1..))
            && let Some(denial) = self.processes.denial(&task.permissions, error_output)
        {
            let hint =
                format!("{}\n{AGENT_GRANTS_HINT}", denial.hint.as_deref().unwrap_or_default());
            return denial.during(format!("{name} failed ({exit})")).hint(hint);
        }
        let failure = |how| stderr::failure(format!("{name} {how}"), error_output);
        match exit {
            Exit::Code(126 | 127) => failure(format!("could not be run ({exit})"))
                .with_kind(FailureKind::Setup)
                .hint(self.how_to_set),
            Exit::TimedOut => {
                failure(format!("timed out after {}", humantime::format_duration(task.timeout)))
            }
            _ => failure(format!("failed ({exit})")),
        }
    }
}
