//! What the agent answers. The doc comments here are the descriptions in its schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{IssueKind, IssueSize};

/// Your reading of the issues.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename = "Readings")]
pub struct IssueAssessments {
    /// One for each issue that you were asked to read.
    pub issues: Vec<IssueAssessment>,
}

/// Your reading of one issue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename = "Reading")]
pub struct IssueAssessment {
    /// The issue's number.
    pub number: u64,
    /// Its type.
    pub kind: IssueKind,
    /// Null if the issue does not say enough to tell.
    pub size: Option<IssueSize>,
    /// For an epic: the issues to open for it, in working order.
    #[serde(default)]
    pub parts: Vec<ProposedPart>,
    /// For an epic: the numbers of existing issues that are parts of it.
    #[serde(default)]
    pub children: Vec<u64>,
    /// The numbers of issues that must be done before this one can start.
    #[serde(default)]
    pub blocked_by: Vec<u64>,
    /// One sentence: what decided the size, or what is missing to decide it.
    #[serde(default)]
    pub note: String,
}

/// A piece of an epic that one pull request can deliver.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename = "Part")]
pub struct ProposedPart {
    /// One line.
    pub title: String,
    /// In Markdown: what to change, where, and how to tell that it is done.
    pub body: String,
    /// Its type.
    pub kind: IssueKind,
    /// S, M or L.
    pub size: IssueSize,
}
