//! The port to a coding agent.

mod roster;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::roster::{AgentJob, AgentKind, Roster};
use crate::{
    budget::{Spend, Usd},
    failure::{Failure, Result},
    id::text_id,
    process::Permissions,
};

/// A conversation that the user can go on with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedConversation {
    pub agent: AgentKind,
    pub id: ConversationId,
}

text_id! {
    /// An agent's own name for a conversation as it stood after one call.
    ConversationId
}

/// How hard a model is to think.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[warn(missing_docs)]
pub enum Effort {
    /// The least.
    Low,
    /// Less than usual.
    Medium,
    /// The default.
    #[default]
    High,
    /// More than usual.
    Xhigh,
    /// The most.
    Max,
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How the caller wants one call made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentOptions {
    /// Added to the agent's own system prompt.
    pub system: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub max_turns: Option<u32>,
    pub read_only: bool,
    /// The JSON schema of the value wanted in [`AgentReply::output`]; of any type.
    pub schema: Option<Value>,
    /// Every use of these tools needs [`AgentHost::approve`].
    pub approve: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentTask {
    /// Already fenced. It must reach the model as it is.
    pub prompt: String,
    pub options: AgentOptions,
    pub cwd: PathBuf,
    /// The variables that a gate in the same folder gets, so that the agent's builds are like the
    /// gate's.
    pub env: BTreeMap<String, String>,
    /// The adapter adds what its own program needs, such as its login.
    pub permissions: Permissions,
    /// The conversation to continue. It must stay unchanged, since a resume may continue it again.
    pub conversation: Option<ConversationId>,
    /// Whether [`AgentHost::ask`] has anybody to ask.
    pub may_ask: bool,
    pub max_cost: Usd,
    /// Neither limit counts the time spent waiting for the host.
    pub timeout: Duration,
    /// How long an agent that reports its progress may stay silent.
    pub stall: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentReply {
    pub text: String,
    /// Absent when a schema was given and the agent did not use it. Not yet validated.
    pub output: Option<Value>,
    pub conversation: Option<ConversationId>,
    pub turns: Option<u32>,
    /// The agent was cut off by `max_turns`. Its edits so far are kept.
    pub out_of_turns: bool,
}

/// A failed call is paid for too, so the spend is not part of the result.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentRun {
    /// A provider's usage limit and `max_cost` give a paused failure; a refused login, a set-up
    /// one.
    pub reply: Result<AgentReply>,
    pub spend: Spend,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentEvent {
    Text(String),
    /// A tool call, with its main argument: a command, a path, a pattern.
    Tool {
        name: String,
        detail: String,
    },
    /// Something about the call itself, such as a retry.
    Notice(String),
}

/// The cast, as a running agent sees it.
#[async_trait]
pub trait AgentHost: Send + Sync {
    fn observe(&self, event: AgentEvent);
    /// Reports the call's cost so far, which counts even if the call never ends. An error means
    /// that the budget is spent.
    fn charge(&self, so_far: Spend) -> Result<()>;
    async fn approve(&self, tool: &str, input: &Value) -> Result<bool>;
    /// `options` are suggestions; any text may come back.
    async fn ask(&self, question: &str, options: &[String]) -> Result<String>;
}

#[async_trait]
pub trait Agent: Send + Sync {
    /// Names the agent and its limits, for showing after a successful [`Agent::check`].
    fn describe(&self) -> String;

    /// Checks, at no cost, that the program is installed and logged in.
    async fn check(&self) -> Result<()>;

    async fn run(&self, task: AgentTask, host: &dyn AgentHost) -> AgentRun;

    /// Runs the program's own sign-in at the terminal, into the folder that casts use.
    async fn sign_in(&self, _options: &[OsString]) -> Result<()> {
        Err(Failure::setup("Rituals knows no sign-in for this kind of agent").hint(
            "log in with its own program, and grant it its folder with `agent_write` under [sandbox]",
        ))
    }

    /// What to store of a reply's conversation for the user. `None` if the agent keeps none.
    fn saved(&self, _conversation: &ConversationId) -> Option<SavedConversation> {
        None
    }

    /// Makes a saved conversation available to the user's own program, and gives the words of the
    /// command that continues it in `folder`. A failure says why there is no such command.
    fn hand_over(&self, _conversation: &ConversationId, _folder: &Path) -> Result<Vec<String>> {
        Err(Failure::failed("this kind of agent has no command for that"))
    }
}
