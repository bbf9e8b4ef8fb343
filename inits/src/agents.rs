//! Chooses the adapter for an agent.

use std::sync::Arc;

use links::agent::{acp::Acp, claude::Claude, codex::Codex, command::Command};
use pacts::{
    agent::{Agent, AgentKind},
    failure::{Failure, Result},
};

use crate::services::Parts;

pub fn installed(Parts { project, processes, .. }: &Parts) -> Result<AgentKind> {
    let roster = &project.agent.roster;
    let known = [(AgentKind::Claude, &roster.claude), (AgentKind::Codex, &roster.codex)];
    let found = known.into_iter().find(|(_, program)| processes.find(program).is_some());
    found.map(|(kind, _)| kind).ok_or_else(|| {
        Failure::setup("no agent is installed: neither `claude` nor `codex` is on PATH").hint(
            "install Claude Code (`npm install -g @anthropic-ai/claude-code`) or Codex (`npm \
             install -g @openai/codex`), or name another under [agent] in your config",
        )
    })
}

pub fn bind(kind: AgentKind, parts: &Parts) -> Result<Arc<dyn Agent>> {
    let Parts { project, env, processes, secrets, .. } = parts;
    let sandbox = &project.sandbox;
    let roster = project.agent.roster.clone();
    let processes = processes.clone();
    let named = |command: Option<String>| {
        command.ok_or_else(|| {
            Failure::setup(format!("the agent `{kind}` is chosen, and no command is set for it"))
                .hint(format!("set `{kind}` under [agent] in your own config"))
        })
    };
    Ok(match kind {
        AgentKind::Claude => Arc::new(Claude::new(processes, roster.claude, env)),
        AgentKind::Codex => {
            Arc::new(Codex::new(processes, roster.codex, env, sandbox, secrets.clone()))
        }
        AgentKind::Acp => Arc::new(Acp::new(processes, named(roster.acp)?, env, sandbox)),
        AgentKind::Command => Arc::new(Command::new(processes, named(roster.command)?, env)),
    })
}
