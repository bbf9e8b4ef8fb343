//! The requests of one call: a session, its settings, and the prompt.

use agent_client_protocol::{
    Agent, Error, is_incoming_transport_closed,
    schema::ProtocolVersion,
    v1::{
        ConnectionTo,
        schema::{
            CancelNotification, ContentBlock, ErrorCode, ForkSessionRequest, Implementation,
            InitializeRequest, Meta, NewSessionRequest, PromptRequest, SessionConfigKind,
            SessionConfigOption, SessionConfigOptionCategory as Category, SessionConfigOptionValue,
            SessionConfigSelectOptions, SessionId, SessionModeState, SessionUpdate,
            SetSessionConfigOptionRequest, SetSessionModeRequest, StopReason, SystemPrompt,
            TextContent,
        },
    },
};
use pacts::{
    agent::{AgentReply, AgentTask, ConversationId},
    budget::Usd,
    failure::{Cause, Failure},
    text::{headline, printable},
};
use serde_json::json;
use tokio::{sync::mpsc::UnboundedReceiver, time::timeout};

use super::{
    super::{
        failures, fallback, program,
        time_limits::{EXIT_GRACE, TimeLimits},
    },
    progress::Progress,
};

const HOW_TO_LOG_IN: &str = "log in with the agent's own program, and grant it its folder or its \
    key with `agent_write` or `agent_variables` under [sandbox] in your config";

pub(super) enum SessionError {
    /// We cut the call short.
    Interrupted(Failure),
    /// The agent refused a request.
    Refused(Failure),
    /// The connection ended, and the process may say why.
    Disconnected(String),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// Only check that the agent speaks the protocol, which costs nothing.
    Handshake,
    Reply,
}

enum Incoming<T> {
    Update(Box<SessionUpdate>),
    Answer(Result<T, Error>),
}

struct OpenSession {
    id: SessionId,
    modes: Option<SessionModeState>,
    options: Option<Vec<SessionConfigOption>>,
}

pub(super) struct Session<'a, 'h> {
    agent: ConnectionTo<Agent>,
    updates: UnboundedReceiver<SessionUpdate>,
    name: &'a str,
    task: &'a AgentTask,
    limits: TimeLimits<'a>,
    progress: &'a mut Progress<'h>,
}

impl<'a, 'h> Session<'a, 'h> {
    pub fn new(
        agent: ConnectionTo<Agent>,
        updates: UnboundedReceiver<SessionUpdate>,
        name: &'a str,
        task: &'a AgentTask,
        progress: &'a mut Progress<'h>,
    ) -> Self {
        Self { agent, updates, name, task, limits: TimeLimits::new(name, task), progress }
    }

    pub async fn run(mut self, goal: Goal) -> Result<AgentReply, SessionError> {
        let client = Implementation::new("rituals", env!("CARGO_PKG_VERSION"));
        let hello = self
            .agent
            .send_request(InitializeRequest::new(ProtocolVersion::V1).client_info(client));
        let capabilities =
            self.await_answer(hello.block_task()).await?.agent_capabilities.session_capabilities;
        if goal == Goal::Handshake {
            return Ok(AgentReply::default());
        }
        let (system, in_prompt) = match capabilities.system_prompt {
            Some(_) => (self.task.options.system.as_deref(), None),
            None => (None, self.task.options.system.as_ref()),
        };
        let system = system.map(|system| SystemPrompt::new(vec![text(system)]));
        let opened = match self.fork(capabilities.fork.is_some(), system.clone()).await? {
            Some(opened) => opened,
            None => self.open(system).await?,
        };
        let id = self.set_up(opened).await?;

        self.progress.began = true;
        let prompt =
            PromptRequest::new(id.clone(), vec![text(&fallback::prompt(in_prompt, self.task))]);
        let mut answer = std::pin::pin!(self.agent.send_request(prompt).block_task());
        let stop = self.await_answer(&mut answer).await.map(|answer| answer.stop_reason);
        if let Err(SessionError::Interrupted(_)) = stop {
            // The agent's answer to a cancel may include the cost.
            let _ = self.agent.send_notification(CancelNotification::new(id.clone()));
            let _ = timeout(EXIT_GRACE, answer).await;
            self.record_pending_updates();
        }
        let stop = stop?;
        let text = self.progress.take_reply();
        if let StopReason::Refusal | StopReason::Cancelled = stop {
            let why = headline(&printable(&text), 200);
            let failure = Failure::failed(format!("{} gave the task up: {why}", self.name));
            return Err(SessionError::Refused(failure));
        }
        let cost = self.progress.cost.unwrap_or_default().0;
        Ok(AgentReply {
            output: fallback::output(self.task, &text),
            text,
            conversation: Some(ConversationId::new(format!("{cost} {id}"))),
            turns: None,
            out_of_turns: matches!(stop, StopReason::MaxTurnRequests | StopReason::MaxTokens),
        })
    }

    /// Waits for an answer, and records the agent's updates meanwhile.
    async fn await_answer<T>(
        &mut self,
        answer: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, SessionError> {
        let mut answer = std::pin::pin!(answer);
        loop {
            let next = async {
                tokio::select! {
                    biased;
                    Some(update) = self.updates.recv() => Incoming::Update(Box::new(update)),
                    answer = &mut answer => Incoming::Answer(answer),
                }
            };
            let incoming = self.limits.wait(self.progress.is_in_tool(), next).await;
            match incoming.map_err(SessionError::Interrupted)? {
                Incoming::Answer(answer) => {
                    return answer.map_err(|error| self.session_error(error));
                }
                Incoming::Update(update) => {
                    self.progress.record(*update).map_err(SessionError::Interrupted)?
                }
            }
        }
    }

    fn record_pending_updates(&mut self) {
        while let Ok(update) = self.updates.try_recv() {
            // The call is over, whatever the budget says.
            let _ = self.progress.record(update);
        }
    }

    async fn open(&mut self, system: Option<SystemPrompt>) -> Result<OpenSession, SessionError> {
        let request =
            NewSessionRequest::new(&self.task.cwd).system_prompt(system).meta(claude_options());
        let new = self.await_answer(self.agent.send_request(request).block_task()).await?;
        Ok(OpenSession { id: new.session_id, modes: new.modes, options: new.config_options })
    }

    /// Only a fork leaves the earlier state as it is, for a resumed cast to start from again.
    async fn fork(
        &mut self,
        can_fork: bool,
        system: Option<SystemPrompt>,
    ) -> Result<Option<OpenSession>, SessionError> {
        let Some(conversation) = &self.task.conversation else { return Ok(None) };
        if !can_fork {
            self.progress
                .notice("this agent cannot fork a conversation, so this call starts afresh");
            return Ok(None);
        }
        let (cost, id) =
            conversation.as_str().split_once(' ').unwrap_or(("", conversation.as_str()));
        let request = ForkSessionRequest::new(id.to_owned(), &self.task.cwd);
        let request = self.agent.send_request(request.system_prompt(system).meta(claude_options()));
        match self.await_answer(request.block_task()).await {
            Ok(fork) => {
                self.progress.cost_before = cost.parse::<Usd>().ok();
                Ok(Some(OpenSession {
                    id: fork.session_id,
                    modes: fork.modes,
                    options: fork.config_options,
                }))
            }
            Err(SessionError::Refused(_)) => {
                if let Some(host) = self.progress.host {
                    program::note_fresh_start(host);
                }
                Ok(None)
            }
            Err(session_error) => Err(session_error),
        }
    }

    async fn set_up(
        &mut self,
        OpenSession { id, modes, options }: OpenSession,
    ) -> Result<SessionId, SessionError> {
        // In other modes an agent may only plan, or pay a model to judge its own requests.
        let mut modes = modes.into_iter().flat_map(|modes| modes.available_modes);
        if let Some(mode) = modes.find(|mode| &*mode.id.0 == "default") {
            let request = SetSessionModeRequest::new(id.clone(), mode.id);
            self.await_answer(self.agent.send_request(request).block_task()).await?;
        }
        let mut options = options.unwrap_or_default();
        let requested = [
            ("model", Category::Model, self.task.options.model.clone()),
            ("effort", Category::ThoughtLevel, self.task.options.effort.map(|it| it.to_string())),
        ];
        for (what, category, wanted) in requested {
            let Some(wanted) = wanted else { continue };
            let fits = |it: &&SessionConfigOption| {
                it.category.as_ref() == Some(&category) && offers(it, &wanted)
            };
            let Some(option) = options.iter().find(fits) else {
                self.progress.notice(&format!("it offers no {what} `{wanted}`, and keeps its own"));
                continue;
            };
            let value = SessionConfigOptionValue::value_id(wanted);
            let request = SetSessionConfigOptionRequest::new(id.clone(), option.id.clone(), value);
            options = self
                .await_answer(self.agent.send_request(request).block_task())
                .await?
                .config_options;
        }
        Ok(id)
    }

    /// The protocol has no code for a usage limit, so a limit is recognised by the error's text.
    fn session_error(&self, error: Error) -> SessionError {
        if is_incoming_transport_closed(&error) {
            return SessionError::Disconnected("it closed its output".to_owned());
        }
        let name = self.name;
        let reason = error_text(&error);
        let all = format!("{reason} {}", error.data.clone().unwrap_or_default()).to_lowercase();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| all.contains(sign));
        let failure =
            if error.code == ErrorCode::AuthRequired || mentions(&["authentication_failed"]) {
                Failure::setup(format!("{name} is not logged in: {reason}"))
                    .with_cause(Cause::Unauthenticated)
                    .hint(HOW_TO_LOG_IN)
            } else if mentions(&["rate_limit", "rate limit", "usage limit", "quota"]) {
                failures::usage_limit(name, &reason)
            } else {
                Failure::failed(format!("{name} failed: {reason}"))
            };
        SessionError::Refused(failure.with_source(error))
    }
}

pub(super) fn error_text(error: &Error) -> String {
    let data = error.data.as_ref();
    let details = data.and_then(|data| data.as_str().or(data["details"].as_str()));
    printable(
        &[Some(&*error.message), details].into_iter().flatten().collect::<Vec<_>>().join(": "),
    )
}

fn text(text: &str) -> ContentBlock {
    ContentBlock::Text(TextContent::new(text))
}

/// Claude's ACP agent would load the branch's hooks and MCP servers. Others ignore this.
fn claude_options() -> Meta {
    let options = json!({ "settingSources": [], "strictMcpConfig": true });
    Meta::from_iter([("claudeCode".to_owned(), json!({ "options": options }))])
}

fn offers(option: &SessionConfigOption, wanted: &str) -> bool {
    let SessionConfigKind::Select(select) = &option.kind else { return false };
    let choices: Vec<_> = match &select.options {
        SessionConfigSelectOptions::Ungrouped(choices) => choices.iter().collect(),
        SessionConfigSelectOptions::Grouped(groups) => {
            groups.iter().flat_map(|it| &it.options).collect()
        }
        _ => Vec::new(),
    };
    choices.iter().any(|choice| &*choice.value.0 == wanted)
}
