//! What the labels stand for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An issue's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename = "Kind", rename_all = "lowercase")]
#[allow(missing_docs, reason = "each label says what it means")]
pub enum IssueKind {
    Feature,
    Edit,
    Chore,
    Bug,
}

/// How much work an issue is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename = "Size")]
#[allow(missing_docs, reason = "each label says what it means")]
pub enum IssueSize {
    S,
    M,
    L,
    #[serde(rename = "epic")]
    Epic,
}

/// A group of labels that a label ritual creates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LabelSet {
    /// The labels that a heal reads and writes.
    Pulls,
    /// The types and the sizes.
    Issues,
}
