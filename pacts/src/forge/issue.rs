//! Issues, and the labels that they share with pull requests.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::PullNumber;

/// An issue's number. It prints as `#7`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct IssueNumber(pub u64);

impl fmt::Display for IssueNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// An open issue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[warn(missing_docs)]
pub struct Issue {
    /// Its number.
    pub number: IssueNumber,
    /// Anybody may have written it.
    pub title: String,
    /// Anybody may have written it.
    pub body: String,
    /// Absent on the local forge.
    pub url: Option<String>,
    /// The user wrote it, and is not merely assigned to it.
    pub mine: bool,
    /// The names of its labels.
    pub labels: Vec<String>,
}

/// The open issues that the user wrote or is assigned to, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[warn(missing_docs)]
pub struct Issues {
    /// The issues.
    pub read: Vec<Issue>,
    /// There are more than [`Issues::LIMIT`], and the oldest are left out.
    pub truncated: bool,
}

impl Issues {
    /// The most that are read.
    pub const LIMIT: usize = 1000;

    /// `all` may be in any order, and hold an issue twice.
    pub fn newest_of(mut all: Vec<Issue>) -> Self {
        all.sort_by_key(|issue| issue.number);
        all.dedup_by_key(|issue| issue.number);
        let excess = all.len().saturating_sub(Self::LIMIT);
        Self { read: all.split_off(excess), truncated: excess > 0 }
    }
}

/// What another issue is to an issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    Part,
    Blocker,
}

/// What a label is put on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[warn(missing_docs)]
pub enum Subject {
    /// A pull request.
    Pull(PullNumber),
    /// An issue.
    Issue(IssueNumber),
}

impl Subject {
    /// The bare number.
    pub fn number(self) -> u64 {
        let (Self::Pull(PullNumber(number)) | Self::Issue(IssueNumber(number))) = self;
        number
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub name: String,
    /// Six hex digits in lower case.
    pub color: String,
    pub description: String,
}

impl Label {
    pub fn new(name: &str, color: &str, description: &str) -> Self {
        let color = color.trim_start_matches('#').to_ascii_lowercase();
        Self { name: name.to_owned(), color, description: description.to_owned() }
    }

    /// Case does not tell labels apart.
    pub fn same_name(one: &str, other: &str) -> bool {
        one.to_lowercase() == other.to_lowercase()
    }

    pub fn is_among(name: &str, names: &[String]) -> bool {
        names.iter().any(|each| Self::same_name(each, name))
    }

    pub fn looks_like(&self, other: &Self) -> bool {
        Self::same_name(&self.name, &other.name)
            && self.color == other.color
            && self.description == other.description
    }
}
