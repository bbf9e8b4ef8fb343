//! What is written to a forge, and what comes of it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    marker::{Marker, MarkerKey},
    post::Post,
};
use crate::{
    scm::{Branch, CommitId},
    secret::Secrets,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteResult {
    Made,
    /// The forge was already as wanted, and nothing was written.
    Needless,
    /// The forge cannot do it. What the lack names was done instead.
    Lacking(Lack),
}

/// Something that a forge, or its version, cannot do. It prints as what happens instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lack {
    Checks,
    Reruns,
    Resolving,
    Parts,
    Blocking,
    Links,
    Labels,
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Checks => "this forge has no checks, so the gate is the CI",
            Self::Reruns => "this forge cannot rerun a job, so a red one counts as failed",
            Self::Resolving => {
                "this forge or token cannot resolve a thread, so an answered one stays open"
            }
            Self::Parts => "this forge has no sub-issues, so a part blocks its parent",
            Self::Blocking => "this forge cannot block an issue, so the two are only related",
            Self::Links => "this forge cannot link these issues, so they stay unlinked",
            Self::Labels => "this account may not set the label, or it is archived, so the labels stay as they are",
        })
    }
}

/// A comment, posted now or earlier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[warn(missing_docs)]
pub struct Posted {
    /// Whether anything was written.
    pub change: WriteResult,
    /// Where a person can read it.
    pub url: Option<String>,
}

/// An issue or a pull request, opened now or earlier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[warn(missing_docs)]
pub struct Opened<N> {
    /// Whether anything was written.
    pub change: WriteResult,
    /// Its number.
    pub number: N,
    /// Where a person can read it.
    pub url: Option<String>,
    /// It was opened earlier, and has been closed or merged since.
    pub closed: bool,
}

#[derive(Clone, Debug)]
pub struct NewIssue {
    pub marker: Marker,
    pub title: Post,
    pub body: Post,
}

/// From a branch that has been pushed to the repository itself.
#[derive(Clone, Debug)]
pub struct NewPull {
    pub marker: Marker,
    pub branch: Branch,
    pub base: Branch,
    pub title: Post,
    pub body: Post,
}

/// A review that comments, and neither approves nor blocks.
#[derive(Clone, Debug)]
pub struct NewReview {
    /// A commit gets one review for each key.
    pub key: MarkerKey,
    pub summary: Post,
    pub findings: Vec<InlineComment>,
}

#[derive(Clone, Debug)]
pub struct InlineComment {
    path: String,
    line: Option<u32>,
    text: Post,
    /// The path and line as text, for when the comment has to go in the review's body.
    heading: Post,
}

impl InlineComment {
    /// `line` is counted in the head's version of the file.
    pub fn new(path: &str, line: Option<u32>, text: Post, secrets: &dyn Secrets) -> Self {
        let at = line.map(|line| format!(":{line}")).unwrap_or_default();
        let heading = Post::new(&format!("**`{path}{at}`**"), secrets);
        Self { path: path.to_owned(), line, text, heading }
    }
}

/// A review as it is sent.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub body: String,
    pub inline: Vec<Inline>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Inline {
    pub path: String,
    pub line: u32,
    pub body: String,
}

impl NewReview {
    pub fn marker(&self, commit: &CommitId) -> Marker {
        Marker::Review(commit.clone(), self.key.clone())
    }

    /// A finding whose line is not `in_diff` goes in the body, which then counts as a thread.
    pub fn lay_out(&self, commit: &CommitId, in_diff: impl Fn(&str, u32) -> bool) -> Layout {
        let mut parts = vec![&self.summary];
        let mut inline = Vec::new();
        for InlineComment { path, line, text, heading } in &self.findings {
            match line.filter(|&line| in_diff(path, line)) {
                Some(line) => {
                    inline.push(Inline {
                        path: path.clone(),
                        line,
                        body: text.body(&[Marker::Item]),
                    });
                }
                None => parts.extend([heading, text]),
            }
        }
        let mut markers = vec![self.marker(commit)];
        if parts.len() > 1 {
            markers.push(Marker::Item);
        }
        Layout { body: Post::join(parts).body(&markers), inline }
    }
}
