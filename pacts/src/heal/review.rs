//! Reading a change, for a review or a guide. The doc comments of an agent's output are part of
//! its prompt.

use std::{fmt, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Report;
use crate::{
    event::{self, Table, Tone},
    forge::{Discussion, Marker, MarkerKey, Place, Post},
    pool::Checkout,
    scm::{CommitId, TreeId},
    secret::Secrets,
    text::count,
};

/// What a review or a guide has yet to take in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Due {
    Nothing,
    /// The post is there, and its label is not.
    Label,
    Whole,
    /// What differs from this tree: the branch as it was read, on the base that it has now.
    Since(TreeId),
}

/// What narrows a review.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lens {
    pub focus: Option<String>,
    /// Files and folders, from the root of the repository.
    pub only: Vec<String>,
}

impl Lens {
    pub fn is_whole(&self) -> bool {
        self.focus.is_none() && self.only.is_empty()
    }

    pub fn key(&self) -> MarkerKey {
        let focus = self.focus.as_deref().unwrap_or_default();
        MarkerKey::of([focus].into_iter().chain(self.only.iter().map(String::as_str)))
    }

    fn shows(&self, path: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|only| Path::new(path).starts_with(only))
    }

    /// The commit of our last review through this lens. A narrowed one vouches for no more.
    pub fn last_used(&self, discussion: &Discussion) -> Option<CommitId> {
        let reviews = discussion.reviews.iter().rev();
        reviews.flat_map(|review| review.summary.markers()).find_map(|marker| match marker {
            Marker::Review(commit, key) if key == self.key() => Some(commit),
            _ => None,
        })
    }
}

/// What a reader is given.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub checkout: Checkout,
    pub title: String,
    pub discussion: Discussion,
    pub diff: String,
    /// The diff holds only what has changed since the last review.
    pub is_update: bool,
    pub lens: Lens,
    /// What is already known to be wrong.
    pub known: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Critique {
    /// Two or three sentences: what the change does, and whether it is ready.
    pub summary: String,
    /// Empty if nothing needs the author's attention.
    pub findings: Vec<Remark>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Remark {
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

impl Remark {
    /// As it is posted.
    pub fn text(&self) -> String {
        format!("**{}**\n\n{}", self.severity, self.body.trim())
    }

    fn was_made_in(&self, discussion: &Discussion, secrets: &dyn Secrets) -> bool {
        let posted = Post::new(&self.body, secrets);
        let is_here =
            |place: &Place| matches!(place, Place::File { path, .. } if *path == self.path);
        let inline = discussion.inline.iter().filter(|thread| is_here(&thread.place));
        let summaries = discussion.reviews.iter().map(|review| &review.summary);
        let summaries = summaries.filter(|summary| summary.body.contains(&self.path));
        let mut said = inline.flat_map(|thread| &thread.comments).chain(summaries);
        said.any(|comment| {
            [self.body.trim(), posted.text()].iter().any(|it| comment.body.contains(it))
        })
    }
}

impl Critique {
    pub fn flaw(&self) -> Option<String> {
        let mut texts = self.findings.iter().map(|it| &it.body).chain([&self.summary]);
        texts.any(|text| text.trim().is_empty()).then(|| "the summary or a finding is blank".into())
    }

    /// Gravest first, and without findings that are out of view or were made before.
    #[must_use]
    pub fn sifted(mut self, reading: &Reading, secrets: &dyn Secrets) -> Self {
        for remark in &mut self.findings {
            remark.path = remark.path.trim_start_matches("./").to_owned();
        }
        self.findings.retain(|it| {
            reading.lens.shows(&it.path) && !it.was_made_in(&reading.discussion, secrets)
        });
        self.findings.sort_by_key(|it| (it.severity, it.path.clone(), it.line));
        self.findings.dedup();
        self
    }

    pub fn tally(&self) -> String {
        match self.findings.len() {
            0 => "no findings".to_owned(),
            findings => count(findings, "finding"),
        }
    }

    pub fn table(&self, subject: &str) -> Table {
        let lines = |text: &str| text.trim().lines().map(str::to_owned).collect();
        let rows = self.findings.iter().map(|Remark { path, line, severity, body }| event::Row {
            tone: match severity {
                Severity::Blocker => Tone::Bad,
                Severity::Important => Tone::Busy,
                Severity::Minor => Tone::Quiet,
            },
            cells: vec![
                severity.to_string(),
                line.map_or_else(|| path.clone(), |line| format!("{path}:{line}")),
            ],
            notes: lines(body),
        });
        Table {
            heading: format!("Review of {subject}: {}", self.tally()),
            rows: rows.collect(),
            footing: lines(&self.summary),
        }
    }
}

/// What `review` returns when it is cast by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reviewed {
    #[serde(flatten)]
    pub report: Report,
    #[serde(flatten)]
    pub critique: Critique,
    pub posted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Guide {
    /// Markdown, with no title.
    pub body: String,
}

const WRITTEN_FOR: &str = "Written for commit ";

impl Guide {
    pub fn flaw(&self) -> Option<String> {
        self.body.trim().is_empty().then(|| "the guide is blank".to_owned())
    }

    /// As it is posted.
    pub fn text(&self, head: &CommitId) -> String {
        format!("## How to try this\n\n{WRITTEN_FOR}{head}\n\n{}", self.body.trim())
    }

    /// The commit that our guide describes. One that cabinet posted names none.
    pub fn commit_in(discussion: &Discussion) -> Option<CommitId> {
        let mut lines = discussion.comment_marked(&Marker::Guide)?.body.lines();
        lines.find_map(|line| line.trim().strip_prefix(WRITTEN_FOR)).map(CommitId::new)
    }
}
