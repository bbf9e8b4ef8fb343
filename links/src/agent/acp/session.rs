//! The requests of one call: a session, its settings, and the prompt.

use pacts::{
    agent::{AgentReply, AgentTask, ConversationId},
    budget::Usd,
    failure::{Cause, Failure},
    text::{headline, printable},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    super::{
        failures, fallback, program,
        time_limits::{EXIT_GRACE, TimeLimits},
    },
    connection::{Connection, Incoming},
    progress::Progress,
    wire::{
        AUTH_REQUIRED, ConfigOption, ConfigOptions, EndOfTurn, OpenSession, RpcError, StopReason,
    },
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

pub(super) struct Session<'a, 'h> {
    agent: Connection,
    name: &'a str,
    task: &'a AgentTask,
    limits: TimeLimits<'a>,
    progress: &'a mut Progress<'h>,
}

impl<'a, 'h> Session<'a, 'h> {
    pub fn new(
        agent: Connection,
        name: &'a str,
        task: &'a AgentTask,
        progress: &'a mut Progress<'h>,
    ) -> Self {
        Self { agent, name, task, limits: TimeLimits::new(name, task), progress }
    }

    pub async fn run(mut self, goal: Goal) -> Result<AgentReply, SessionError> {
        let request = json!({
            "protocolVersion": 1,
            "clientCapabilities": {
                "fs": { "readTextFile": false, "writeTextFile": false },
                "terminal": false,
            },
            "clientInfo": { "name": "rituals", "version": env!("CARGO_PKG_VERSION") },
        });
        let hello: Value = self.ask("initialize", request).await?;
        if goal == Goal::Handshake {
            return Ok(AgentReply::default());
        }
        let offers =
            |name: &str| hello["agentCapabilities"]["sessionCapabilities"][name].is_object();
        let mut settings = json!({
            "cwd": self.task.cwd.to_string_lossy(),
            "mcpServers": [],
            "_meta": claude_options(),
        });
        let mut in_prompt = self.task.options.system.as_ref();
        if offers("systemPrompt")
            && let Some(system) = in_prompt.take()
        {
            settings["systemPrompt"] = json!({ "mode": "append", "content": content(system) });
        }
        let opened = match self.fork(offers("fork"), settings.clone()).await? {
            Some(opened) => opened,
            None => self.ask("session/new", settings).await?,
        };
        let id = self.set_up(opened).await?;

        self.progress.began = true;
        let prompt = content(&fallback::prompt(in_prompt, self.task));
        let request = json!({ "sessionId": id, "prompt": prompt });
        let answer = self.ask::<EndOfTurn>("session/prompt", request).await;
        if let Err(SessionError::Interrupted(_)) = answer {
            self.agent.notify("session/cancel", json!({ "sessionId": id }));
            let _ = timeout(EXIT_GRACE, self.record_last_updates()).await;
        }
        let stop = answer?.stop_reason;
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

    async fn ask<T: DeserializeOwned>(
        &mut self,
        method: &str,
        request: Value,
    ) -> Result<T, SessionError> {
        self.agent.request(method, request);
        let answer = self.await_answer().await?;
        T::deserialize(&answer).map_err(|error| {
            let why = format!("{} gave an unknown answer to `{method}`: {error}", self.name);
            SessionError::Refused(Failure::failed(printable(&why)))
        })
    }

    /// Records the agent's updates meanwhile.
    async fn await_answer(&mut self) -> Result<Value, SessionError> {
        loop {
            let incoming = self.limits.wait(self.progress.is_in_tool(), self.agent.next()).await;
            match incoming.map_err(SessionError::Interrupted)? {
                Ok(Incoming::Answer(answer)) => {
                    return answer.map_err(|error| self.session_error(error));
                }
                Ok(Incoming::Update(update)) => {
                    self.progress.record(update).map_err(SessionError::Interrupted)?;
                }
                Err(error) => return Err(SessionError::Disconnected(error.to_string())),
            }
        }
    }

    /// The updates that follow a cancel may include the cost.
    async fn record_last_updates(&mut self) {
        while let Ok(Incoming::Update(update)) = self.agent.next().await {
            // The call is over, whatever the budget says.
            let _ = self.progress.record(update);
        }
    }

    /// Only a fork leaves the earlier state as it is, for a resumed cast to start from again.
    async fn fork(
        &mut self,
        can_fork: bool,
        mut settings: Value,
    ) -> Result<Option<OpenSession>, SessionError> {
        let Some(conversation) = &self.task.conversation else { return Ok(None) };
        if !can_fork {
            self.progress
                .notice("this agent cannot fork a conversation, so this call starts afresh");
            return Ok(None);
        }
        let (cost, id) =
            conversation.as_str().split_once(' ').unwrap_or(("", conversation.as_str()));
        settings["sessionId"] = json!(id);
        match self.ask("session/fork", settings).await {
            Ok(fork) => {
                self.progress.cost_before = cost.parse::<Usd>().ok();
                Ok(Some(fork))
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

    async fn set_up(&mut self, session: OpenSession) -> Result<String, SessionError> {
        let OpenSession { session_id: id, modes, config_options: mut options } = session;
        // In other modes an agent may only plan, or pay a model to judge its own requests.
        if modes.available_modes.iter().any(|mode| mode.id == "default") {
            let request = json!({ "sessionId": id, "modeId": "default" });
            self.ask::<Value>("session/set_mode", request).await?;
        }
        let requested = [
            ("model", "model", self.task.options.model.clone()),
            ("effort", "thought_level", self.task.options.effort.map(|it| it.to_string())),
        ];
        for (what, category, wanted) in requested {
            let Some(wanted) = wanted else { continue };
            let fits =
                |it: &&ConfigOption| it.category.as_deref() == Some(category) && it.offers(&wanted);
            let Some(option) = options.iter().find(fits) else {
                self.progress.notice(&format!("it offers no {what} `{wanted}`, and keeps its own"));
                continue;
            };
            let request = json!({ "sessionId": id, "configId": option.id, "value": wanted });
            let set: ConfigOptions = self.ask("session/set_config_option", request).await?;
            options = set.config_options;
        }
        Ok(id)
    }

    /// The protocol has no code for a usage limit, so a limit is recognised by the error's text.
    fn session_error(&self, error: RpcError) -> SessionError {
        let name = self.name;
        let reason = error_text(&error);
        let all = format!("{reason} {}", error.data).to_lowercase();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| all.contains(sign));
        let failure = if error.code == AUTH_REQUIRED || mentions(&["authentication_failed"]) {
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

fn error_text(error: &RpcError) -> String {
    match error.data.as_str().or(error.data["details"].as_str()) {
        Some(details) => printable(&format!("{}: {details}", error.message)),
        None => printable(&error.message),
    }
}

fn content(text: &str) -> Value {
    json!([{ "type": "text", "text": text }])
}

/// Claude's ACP agent would load the branch's hooks and MCP servers. Others ignore this.
fn claude_options() -> Value {
    json!({ "claudeCode": { "options": { "settingSources": [], "strictMcpConfig": true } } })
}
