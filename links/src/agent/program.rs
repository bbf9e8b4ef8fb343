//! What the adapters of Claude Code and Codex share: finding the program, and running one call.

use std::{path::PathBuf, time::Duration};

use pacts::{
    agent::{AgentEvent, AgentHost, AgentReply, AgentRun, AgentTask},
    budget::Spend,
    failure::{Failure, Result},
    process::{Processes, Spawn},
    text::{headline, printable},
};

/// The longest that a check of an agent's installation or login may take.
pub(super) const CHECK_TIMEOUT: Duration = Duration::from_secs(30);

/// All that was seen of one process of an agent.
pub(super) trait CallRecord {
    /// Whether the program gave up before its first turn, as it does for an unknown conversation.
    fn never_began(&self) -> bool;

    fn spend(&self, task: &AgentTask) -> Spend;

    fn reply(self, task: &AgentTask) -> Result<AgentReply>;
}

/// Looks from our own working folder, so that a relative path never names a file on a branch.
pub(super) fn find(
    processes: &dyn Processes,
    agent: &str,
    program: &str,
    how_to_install: &str,
) -> Result<PathBuf> {
    processes.find(program).ok_or_else(|| {
        Failure::setup(format!("{agent} is not installed: no program `{program}`"))
            .hint(how_to_install)
    })
}

/// Runs an agent's own sign-in, at the user's terminal.
pub(super) async fn sign_in(processes: &dyn Processes, agent: &str, spawn: Spawn) -> Result<()> {
    match processes.run_at_terminal(spawn).await? {
        exit if exit.passed() => Ok(()),
        exit => Err(Failure::setup(format!("the sign-in of {agent} failed ({exit})"))),
    }
}

/// Makes the call. If the conversation cannot be continued, makes it again in a new one.
pub(super) async fn run<Record: CallRecord, Call: Future<Output = Result<Record>>>(
    mut task: AgentTask,
    host: &dyn AgentHost,
    call: impl Fn(AgentTask) -> Call,
) -> AgentRun {
    let mut called = call(task.clone()).await;
    if task.conversation.is_some() && called.as_ref().is_ok_and(Record::never_began) {
        task.conversation = None;
        note_fresh_start(host);
        called = call(task.clone()).await;
    }
    match called {
        Ok(record) => AgentRun { spend: record.spend(&task), reply: record.reply(&task) },
        Err(failure) => AgentRun { reply: Err(failure), spend: Spend::default() },
    }
}

pub(super) fn note_fresh_start(host: &dyn AgentHost) {
    host.observe(notice("the earlier conversation is gone, so this call starts afresh"));
}

/// A notice of one short line, from text that an agent's program may have written.
pub(super) fn notice(text: &str) -> AgentEvent {
    AgentEvent::Notice(headline(&printable(text), 200))
}
