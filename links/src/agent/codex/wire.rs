//! The events of `codex exec --json`, as far as we read them.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(tag = "type")]
pub(super) enum Event {
    #[serde(rename = "thread.started")]
    ThreadStarted { thread_id: String },
    #[serde(rename = "turn.started")]
    TurnStarted,
    #[serde(rename = "item.started")]
    ItemStarted { item: Item },
    #[serde(rename = "item.completed")]
    ItemCompleted { item: Item },
    #[serde(rename = "turn.completed")]
    TurnCompleted,
    #[serde(rename = "turn.failed")]
    TurnFailed { error: ErrorMessage },
    /// Codex also sends this for each retry.
    #[serde(rename = "error")]
    Error(ErrorMessage),
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(super) struct ErrorMessage {
    pub message: String,
}

#[derive(Deserialize)]
pub(super) struct Item {
    pub id: String,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Kind {
    AgentMessage {
        text: String,
    },
    CommandExecution {
        command: String,
    },
    FileChange {
        changes: Vec<Change>,
    },
    WebSearch {
        query: String,
    },
    Error(ErrorMessage),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(super) struct Change {
    pub path: PathBuf,
}
