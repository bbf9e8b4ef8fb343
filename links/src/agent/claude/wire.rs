//! The parts of Claude Code's messages that we read. They change from release to release, so a
//! field that is absent or of another shape counts as empty.

use std::collections::BTreeMap;

use pacts::budget::Usd;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::super::lines::lenient;

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Message {
    System(System),
    Assistant(Turn),
    User(Turn),
    StreamEvent {
        event: StreamEvent,
    },
    Result(Final),
    ControlRequest {
        request_id: Value,
        #[serde(default, deserialize_with = "lenient")]
        request: Request,
    },
    ControlResponse {
        response: Response,
    },
    RateLimitEvent {
        rate_limit_info: RateLimit,
    },
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum StreamEvent {
    MessageStop,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub(super) enum System {
    Init,
    ApiRetry {
        attempt: u32,
        max_retries: u32,
        #[serde(default, deserialize_with = "lenient")]
        error_status: Option<u16>,
        #[serde(default, deserialize_with = "lenient")]
        error: ApiError,
    },
    ModelFallback {
        content: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ApiError {
    #[serde(alias = "oauth_org_not_allowed", alias = "cloud_credential_error")]
    #[serde(alias = "account_on_hold", alias = "verification_required")]
    AuthenticationFailed,
    #[serde(alias = "billing_error")]
    RateLimit,
    ModelNotFound,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Turn {
    pub(super) message: Content,
    /// Set where the "model's" text is Claude Code's own report of a failed request.
    #[serde(deserialize_with = "lenient")]
    pub(super) error: Option<ApiError>,
    /// Set in the turns of a subagent.
    pub(super) parent_tool_use_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Content {
    #[serde(deserialize_with = "lenient")]
    pub(super) content: Vec<Block>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Block {
    Text {
        text: String,
    },
    ToolUse {
        id: String,
        name: String,
        #[serde(default)]
        input: Value,
    },
    ToolResult {
        tool_use_id: String,
    },
    #[serde(other)]
    Other,
}

/// The `result` message, which ends a call.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Final {
    /// This is `success` after an API error too.
    #[serde(deserialize_with = "lenient")]
    pub(super) subtype: String,
    #[serde(deserialize_with = "lenient")]
    pub(super) is_error: bool,
    #[serde(deserialize_with = "lenient")]
    pub(super) result: Option<String>,
    #[serde(deserialize_with = "lenient")]
    pub(super) errors: Vec<String>,
    #[serde(deserialize_with = "lenient")]
    pub(super) api_error_status: Option<u16>,
    pub(super) structured_output: Option<Value>,
    #[serde(deserialize_with = "lenient")]
    pub(super) session_id: Option<String>,
    #[serde(deserialize_with = "lenient")]
    pub(super) num_turns: Option<u32>,
    /// The cost of the whole conversation, earlier calls included.
    #[serde(deserialize_with = "lenient")]
    pub(super) total_cost_usd: Option<f64>,
    #[serde(deserialize_with = "lenient")]
    pub(super) model_usage_since_last_result: Option<BTreeMap<String, Usage>>,
}

#[derive(Deserialize)]
pub(super) struct Usage {
    #[serde(rename = "costUSD")]
    pub(super) cost: f64,
}

#[derive(Default, Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub(super) enum Request {
    CanUseTool {
        tool_name: String,
        input: Map<String, Value>,
    },
    HookCallback {
        input: HookInput,
    },
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(super) struct HookInput {
    pub(super) tool_name: String,
    pub(super) tool_input: Value,
}

#[derive(Deserialize)]
pub(super) struct Questions {
    pub(super) questions: Vec<Question>,
}

#[derive(Deserialize)]
pub(super) struct Question {
    pub(super) question: String,
    #[serde(default, deserialize_with = "lenient")]
    pub(super) options: Vec<Choice>,
}

#[derive(Deserialize)]
pub(super) struct Choice {
    pub(super) label: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Response {
    pub(super) request_id: String,
    pub(super) error: Option<String>,
    #[serde(deserialize_with = "lenient")]
    pub(super) response: Answer,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Answer {
    /// Answers `initialize`.
    pub(super) account: Account,
    /// Answers `get_session_cost`, with a summary for people.
    text: String,
}

impl Answer {
    /// The cost of the whole conversation, from a first line such as `Estimated cost: $0.0600`.
    pub(super) fn cost(&self) -> Option<Usd> {
        let (_, amount) = self.text.lines().next()?.split_once('$')?;
        amount.split_whitespace().next()?.parse().ok()
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Account {
    subscription_type: Option<String>,
    token_source: Option<String>,
    api_key_source: Option<String>,
}

impl Account {
    pub(super) fn is_subscription(&self) -> bool {
        let by_token =
            matches!(self.token_source.as_deref(), Some("claude.ai" | "CLAUDE_CODE_OAUTH_TOKEN"));
        let has_key = self.api_key_source.as_deref().is_some_and(|source| source != "none");
        (by_token || self.subscription_type.is_some()) && !has_key
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RateLimit {
    pub(super) status: String,
    /// In Unix seconds.
    pub(super) resets_at: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AuthStatus {
    pub(super) logged_in: bool,
}
