//! An agent that is started by a shell command of the user's.

mod keys;

use std::{collections::BTreeMap, path::Path, sync::Arc};

use pacts::{
    agent::AgentTask,
    failure::{Failure, FailureKind, Result},
    process::{Confinement, Exit, HostPattern, Permissions, Processes, Spawn},
    text::{headline, shell_word},
};

use super::{
    account::installation,
    key_proxy::{KeyProxy, Meter},
    program::CHECK_TIMEOUT,
    provider_hosts, stderr,
};

const AGENT_GRANTS_HINT: &str = "`agent_read`, `agent_write`, `agent_variables` and `agent_hosts` there grant to agents and not to gates";

pub(super) struct Script {
    pub processes: Arc<dyn Processes>,
    /// The agent's name in messages.
    pub name: String,
    command: String,
    env: BTreeMap<String, String>,
    how_to_set: &'static str,
}

impl Script {
    pub fn new(
        processes: Arc<dyn Processes>,
        kind: &str,
        command: String,
        env: &BTreeMap<String, String>,
        how_to_set: &'static str,
    ) -> Self {
        Self {
            processes,
            name: format!("{kind} `{}`", headline(&command, 60)),
            command,
            env: env.clone(),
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
        Spawn::new("bash", cwd, Confinement::Confined(permissions)).args(["--norc"])
    }

    /// The proxies must outlive the program.
    pub fn spawn(&self, task: &AgentTask, meter: &Arc<Meter>) -> Result<(Spawn, Vec<KeyProxy>)> {
        let keys = keys::granted(&self.env, &task.permissions)?;
        let mut permissions = task.permissions.clone();
        permissions.hosts.extend(self.named_hosts(&task.permissions, &keys));
        if keys.is_empty() {
            let known = [provider_hosts::ANTHROPIC, provider_hosts::OPENAI, provider_hosts::OTHERS];
            permissions.hosts.extend(known.into_iter().flat_map(provider_hosts::named));
        }
        let mut spawn = self.bash(&task.cwd, permissions).args(["-c", "--", &self.command]);
        let mut proxies = Vec::new();
        for keys::GrantedKey { upstream, key_variables, address_variables, unset } in keys {
            let proxy = KeyProxy::start(upstream, meter)?;
            spawn = unset.iter().fold(proxy.admit(spawn), Spawn::unset);
            spawn = key_variables.iter().fold(spawn, |spawn, name| spawn.env(name, &proxy.key));
            spawn =
                address_variables.iter().fold(spawn, |spawn, name| spawn.env(name, proxy.url()));
            proxies.push(proxy);
        }
        let spawn = task.env.iter().fold(spawn, |spawn, (name, value)| spawn.env(name, value));
        Ok((spawn, proxies))
    }

    /// The hosts of the addresses in the user's command, and in the variables granted to agents.
    fn named_hosts(&self, granted: &Permissions, keys: &[keys::GrantedKey]) -> Vec<HostPattern> {
        let words = self.command.split(|c: char| c.is_whitespace() || "='\"".contains(c));
        let is_proxied = |name: &str| keys.iter().any(|key| key.address_variables.contains(&name));
        let variables =
            self.env.iter().filter(|(name, _)| granted.grants(name) && !is_proxied(name));
        let in_variables = variables.filter_map(|(name, it)| provider_hosts::in_variable(name, it));
        words.filter_map(HostPattern::of_url).chain(in_variables).collect()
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
