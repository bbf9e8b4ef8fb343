//! The parts of the protocol's messages that we read. Its own crates describe all of it, and would
//! add a tenth to an author's first build. A field of another shape counts as absent.

use serde::Deserialize;
use serde_json::Value;

use super::super::lines::lenient;

pub(super) const AUTH_REQUIRED: i32 = -32000;
pub(super) const METHOD_NOT_FOUND: i32 = -32601;

#[derive(Debug, Default, Deserialize, thiserror::Error)]
#[serde(default)]
#[error("{message}")]
pub(super) struct RpcError {
    pub code: i32,
    pub message: String,
    pub data: Value,
}

/// The answer to `session/new` and to `session/fork`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OpenSession {
    pub session_id: String,
    #[serde(default, deserialize_with = "lenient")]
    pub modes: Modes,
    #[serde(default, deserialize_with = "lenient")]
    pub config_options: Vec<ConfigOption>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Modes {
    pub available_modes: Vec<Mode>,
}

#[derive(Deserialize)]
pub(super) struct Mode {
    pub id: String,
}

/// The answer to `session/set_config_option`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ConfigOptions {
    #[serde(default, deserialize_with = "lenient")]
    pub config_options: Vec<ConfigOption>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ConfigOption {
    pub id: String,
    pub category: Option<String>,
    options: Vec<Choice>,
}

/// A value, or a group of them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    value: Option<String>,
    options: Vec<Choice>,
}

impl ConfigOption {
    pub fn offers(&self, value: &str) -> bool {
        let grouped = self.options.iter().flat_map(|group| &group.options);
        self.options.iter().chain(grouped).any(|choice| choice.value.as_deref() == Some(value))
    }
}

/// The answer to `session/prompt`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct EndOfTurn {
    pub stop_reason: StopReason,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StopReason {
    EndTurn,
    MaxTokens,
    MaxTurnRequests,
    Refusal,
    Cancelled,
}

#[derive(Deserialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case")]
pub(super) enum Update {
    AgentMessageChunk {
        content: Content,
    },
    ToolCall(ToolCall),
    #[serde(rename = "tool_call_update")]
    ToolProgress(ToolCall),
    #[serde(rename = "usage_update")]
    Usage {
        cost: Option<Cost>,
    },
    #[serde(other)]
    Other,
}

/// Content of another kind, such as an image, has no text.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Content {
    pub text: String,
}

#[derive(Deserialize)]
pub(super) struct Cost {
    pub amount: f64,
    pub currency: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ToolCall {
    pub tool_call_id: String,
    pub title: Option<String>,
    pub name: Option<String>,
    #[serde(deserialize_with = "lenient")]
    pub kind: ToolKind,
    #[serde(deserialize_with = "lenient")]
    pub status: Option<ToolStatus>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ToolKind {
    Read,
    Edit,
    Delete,
    Move,
    Search,
    Execute,
    Think,
    Fetch,
    SwitchMode,
    #[default]
    Other,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ToolStatus {
    Pending,
    InProgress,
    Completed,
    Failed,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PermissionRequest {
    pub tool_call: ToolCall,
    pub options: Vec<PermissionOption>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PermissionOption {
    pub option_id: String,
    #[serde(deserialize_with = "lenient")]
    pub kind: Option<Permission>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Permission {
    AllowOnce,
    AllowAlways,
    RejectOnce,
    RejectAlways,
}
