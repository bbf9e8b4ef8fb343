//! A prompt is trusted text plus foreign evidence. Only the engine joins the two.
#![warn(missing_docs)]

use serde::{Deserialize, Serialize};

/// What an agent is told. Any string converts to one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// The author's or the operator's own words.
    pub text: String,
    /// Text that somebody else could have written.
    pub evidence: Vec<Evidence>,
}

impl Prompt {
    /// Adds text that somebody else could have written.
    #[must_use]
    pub fn evidence(mut self, evidence: impl Into<Evidence>) -> Self {
        self.evidence.push(evidence.into());
        self
    }
}

impl<T: Into<String>> From<T> for Prompt {
    fn from(text: T) -> Self {
        Self { text: text.into(), evidence: Vec::new() }
    }
}

/// Text that somebody else could have written. It reaches the agent inside a fence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// What the text is. It stands inside the fence too.
    pub label: String,
    /// The text itself.
    pub text: String,
    #[doc(hidden)]
    pub kind: EvidenceKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(hidden)]
pub enum EvidenceKind {
    /// Shown whole.
    Text,
    /// Cut down to the part that explains a failure.
    Log,
    /// The guard's reasons for an undo. The engine labels them, and treats them as a log.
    Refusal,
}

impl Evidence {
    /// Text that is shown whole, such as an issue.
    pub fn text(label: impl Into<String>, text: impl Into<String>) -> Self {
        Self { label: label.into(), text: text.into(), kind: EvidenceKind::Text }
    }

    /// Output that is cut down to the part that explains a failure.
    pub fn log(label: impl Into<String>, text: impl Into<String>) -> Self {
        Self { kind: EvidenceKind::Log, ..Self::text(label, text) }
    }
}
