//! Any agent that speaks the Agent Client Protocol: one process for each call.

mod connection;
mod progress;
mod session;
mod wire;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use pacts::{
    agent::{
        Agent, AgentHost, AgentKind, AgentReply, AgentRun, AgentTask, ConversationId,
        SavedConversation,
    },
    failure::{Failure, FailureKind, Result},
    process::{Exit, Permissions, Processes, Running},
    project::SandboxSettings,
};
use tokio::sync::OnceCell;

use self::{
    connection::Connection,
    progress::Progress,
    session::{Goal, Session, SessionError},
};
use super::{
    fallback,
    key_proxy::{Meter, MeteredHost},
    script::Script,
    stderr,
    time_limits::EXIT_GRACE,
};

const HOW_TO_SET: &str = "correct `acp` under [agent] in your config, or RITUALS_ACP";

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Acp {
    script: Script,
    /// What the user has granted to agents.
    grants: Permissions,
    checked: OnceCell<Result<()>>,
}

impl Acp {
    pub fn new(
        processes: Arc<dyn Processes>,
        command: String,
        env: &BTreeMap<String, String>,
        sandbox: &SandboxSettings,
    ) -> Self {
        let script = Script::new(processes, "the ACP agent", command, env, HOW_TO_SET);
        Self { script, grants: sandbox.for_agents(), checked: OnceCell::new() }
    }

    async fn handshake(&self) -> Result<()> {
        self.script.check().await?;
        let task = AgentTask {
            cwd: "/".into(),
            permissions: self.grants.clone(),
            timeout: HANDSHAKE_TIMEOUT,
            stall: HANDSHAKE_TIMEOUT,
            ..AgentTask::default()
        };
        let meter = Meter::new(task.max_cost);
        let result = self.call(Goal::Handshake, &task, &meter, &mut Progress::new(None)).await;
        result.map(drop).map_err(|failure| Failure {
            kind: FailureKind::Setup,
            hint: failure.hint.or_else(|| Some(HOW_TO_SET.to_owned())),
            ..failure
        })
    }

    async fn call(
        &self,
        goal: Goal,
        task: &AgentTask,
        meter: &Arc<Meter>,
        progress: &mut Progress<'_>,
    ) -> Result<AgentReply> {
        let script = &self.script;
        // An agent asks only about what it thinks risky, so not every use could be approved.
        fallback::refuse_approval(&script.name, task)?;
        let (spawn, _proxies) = script.spawn(task, meter)?;
        let Running { stdin, stdout, stderr, mut process } = script.processes.start(spawn).await?;
        let session = async {
            let agent = Connection::new(stdin, stdout, task.options.read_only);
            let reply = Session::new(agent, &script.name, task, progress).run(goal).await;
            // Closing the connection closed the agent's input, so it now saves and exits.
            let was_interrupted = matches!(reply, Err(SessionError::Interrupted(_)));
            let grace = if was_interrupted { Duration::ZERO } else { EXIT_GRACE };
            (reply, process.wait_at_most(grace).await)
        };
        let ((reply, exit), error_output) = tokio::join!(session, stderr::tail(stderr));
        reply.map_err(|error| match (error, exit) {
            (SessionError::Interrupted(failure) | SessionError::Refused(failure), _)
            | (_, Err(failure)) => failure,
            (SessionError::Disconnected(_), Ok(exit @ (Exit::Code(1..) | Exit::Signal(_)))) => {
                script.failure(task, exit, &error_output)
            }
            (SessionError::Disconnected(why), Ok(_)) => {
                stderr::failure(format!("{} gave no answer ({why})", script.name), &error_output)
                    .hint("check that the command speaks ACP on standard input and output")
            }
        })
    }
}

#[async_trait]
impl Agent for Acp {
    fn describe(&self) -> String {
        format!(
            "{} answers; its login is not checked\nbudgets hold only if it reports its cost, or uses a key that Rituals holds for it",
            self.script.name
        )
    }

    async fn check(&self) -> Result<()> {
        self.checked.get_or_init(|| self.handshake()).await.clone()
    }

    async fn run(&self, task: AgentTask, host: &dyn AgentHost) -> AgentRun {
        fallback::note_turn_limit(&self.script.name, &task, host);
        let host = MeteredHost::new(host, task.max_cost);
        let call = async {
            let mut progress = Progress::new(Some(&host));
            let reply = self.call(Goal::Reply, &task, &host.meter, &mut progress).await;
            AgentRun { reply, spend: progress.spend() }
        };
        host.watch(call).await
    }

    fn saved(&self, conversation: &ConversationId) -> Option<SavedConversation> {
        Some(SavedConversation { agent: AgentKind::Acp, id: conversation.clone() })
    }
}
