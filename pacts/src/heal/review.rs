//! Reviews and guides. The doc comments of an agent's output are part of its prompt.
//!
//! The schemas keep the titles that they were released with, since a command agent may go by them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HealReport;
use crate::{
    forge::{ForgeKind, Pull, PullNumber},
    pool::Checkout,
};

/// What narrows a review.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReviewScope {
    pub focus: Option<String>,
    /// Files and folders, from the root of the repository.
    pub only: Vec<String>,
}

/// The flags of the `review` ritual.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewRequest {
    pub source: ReviewSource,
    pub scope: ReviewScope,
    pub forge: Option<ForgeKind>,
    /// Post without asking.
    pub post: bool,
    pub plan_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewSource {
    /// The pull request of the branch that is checked out.
    CurrentBranch,
    Pull(PullNumber),
    /// The commits since this branch or commit, with no forge.
    Since(String),
}

/// The commits that the `review` ritual reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewSubject {
    pub checkout: Checkout,
    pub pull: Option<Pull>,
}

/// What the `review` ritual has after reading.
#[derive(Clone, Debug, PartialEq)]
pub enum Examined {
    /// There is no pull request to post on, or no review was due.
    Finished(ReviewResult),
    Postable(Box<Pull>, ReviewDraft),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Critique")]
pub struct ReviewDraft {
    /// Two or three sentences: what the change does, and whether it is ready.
    pub summary: String,
    /// Empty if nothing needs the author's attention.
    pub findings: Vec<ReviewComment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Remark")]
pub struct ReviewComment {
    /// From the root of the repository.
    pub path: String,
    /// In the file as it is now. Leave it out if the point is about no one line.
    pub line: Option<u32>,
    pub severity: Severity,
    /// Markdown: what goes wrong, when, and how to put it right.
    pub body: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Blocker,
    Important,
    Minor,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Blocker => "Blocker",
            Self::Important => "Important",
            Self::Minor => "Minor",
        })
    }
}

/// What the `review` ritual returns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewResult {
    #[serde(flatten)]
    pub report: HealReport,
    #[serde(flatten)]
    pub review: ReviewDraft,
    pub posted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Guide")]
pub struct GuideDraft {
    /// Markdown, with no title.
    pub body: String,
}
