//! A prompt is trusted text plus foreign evidence. Only the engine joins the two.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// The author's or the operator's own words.
    pub text: String,
    pub evidence: Vec<Evidence>,
}

impl Prompt {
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
    pub text: String,
    pub kind: EvidenceKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EvidenceKind {
    /// Shown whole.
    Text,
    /// Cut down to the part that explains a failure.
    Log,
}

impl Evidence {
    pub fn text(label: impl Into<String>, text: impl Into<String>) -> Self {
        Self { label: label.into(), text: text.into(), kind: EvidenceKind::Text }
    }

    pub fn log(label: impl Into<String>, text: impl Into<String>) -> Self {
        Self { kind: EvidenceKind::Log, ..Self::text(label, text) }
    }
}
