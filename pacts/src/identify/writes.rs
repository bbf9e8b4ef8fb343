//! The writes that `identify` makes on the forge, and how they went.

use crate::{
    failure::Failure,
    forge::{IssueNumber, Label, Lack, Link},
};

/// One write to the forge.
#[derive(Clone, Debug)]
pub enum IssueWrite {
    OpenPart { epic: IssueNumber, index: usize },
    AddLabels { issue: IssueNumber, labels: Vec<Label> },
    Link { issue: IssueNumber, link: Link, other: IssueNumber },
}

impl IssueWrite {
    /// The name under which the call is journaled.
    pub fn medium(&self) -> &'static str {
        match self {
            Self::OpenPart { .. } => "open",
            Self::AddLabels { .. } => "label",
            Self::Link { .. } => "link",
        }
    }
}

/// How the writes for one issue went.
#[derive(Clone, Debug, Default)]
pub struct WriteLog {
    /// How many writes the forge accepted.
    pub accepted: usize,
    /// The writes that did not go as planned, in order.
    pub problems: Vec<WriteProblem>,
    /// The issues that are now its parts.
    pub parts: Vec<IssueNumber>,
    /// The issue has the planned labels.
    pub labelled: bool,
}

impl WriteLog {
    /// Whether the forge refused any write.
    pub fn has_refusal(&self) -> bool {
        self.problems.iter().any(|problem| matches!(problem, WriteProblem::Refused(..)))
    }
}

/// A write that did not go as planned.
#[derive(Clone, Debug)]
pub enum WriteProblem {
    /// The forge refused it.
    Refused(IssueWrite, Failure),
    /// The forge lacks the feature, so something else was done in its place.
    Unsupported(Lack),
}
