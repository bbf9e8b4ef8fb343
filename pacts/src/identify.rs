//! Giving issues a type and a size: what the steps carry, and the mill that they ask.

mod labels;
mod reading;
mod report;

use serde::{Deserialize, Serialize};

pub use self::{labels::*, reading::*, report::*};
use crate::{
    budget::Spend,
    event::Table,
    forge::{Issue, IssueNumber, Label, Link, Marker, MarkerKey},
    prompt::Prompt,
};

/// The judgement in `identify`.
pub trait Identifier: Send + Sync {
    /// The oldest `batch` of `issues` that lack a type or a size, apart from those `seen`.
    fn page(&self, issues: &[Issue], seen: &[IssueNumber], batch: usize) -> Page;

    /// What the agent is asked about a page. `method` replaces the built-in one.
    fn prompt(&self, page: &Page, method: Option<&str>) -> Prompt;

    /// One for each issue of the page. Together they open at most `may_open` issues.
    fn marks(&self, page: &Page, readings: &Readings, may_open: usize) -> Vec<Marks>;

    /// The report, as a person reads it.
    fn table(&self, forge: &str, report: &Report, spend: Spend) -> Table;
}

/// The issues of one agent call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    /// Those to read.
    pub candidates: Vec<Candidate>,
    /// The user's other open issues, with their titles.
    pub others: Vec<(IssueNumber, String)>,
}

/// An issue that lacks a type or a size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// As it was listed.
    pub issue: Issue,
    /// The parts that an unfinished cast opened for it, each with its place among them.
    pub opened: Vec<(usize, Issue)>,
    /// Its parts on the forge, whoever attached them.
    pub attached: Vec<IssueNumber>,
}

/// What is to be written for one issue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    /// As it stands if nothing is written.
    pub row: Row,
    /// The issues that it is split into, in their places.
    pub parts: Vec<NewPart>,
    /// To issues that exist.
    pub links: Vec<(Link, IssueNumber)>,
    /// Those that it lacks. They go on last, since they tell later casts that all is done.
    pub labels: Vec<Label>,
}

impl Marks {
    /// How many issues they open.
    pub fn openings(&self) -> usize {
        self.parts.iter().filter(|part| part.is_new).count()
    }
}

/// One part of an epic, to be opened unless it has been.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewPart {
    /// In the agent's words.
    pub title: String,
    /// In the agent's words.
    pub body: String,
    /// Those that it lacks.
    pub labels: Vec<Label>,
    /// No open issue has its marker.
    pub is_new: bool,
}

/// By its place and not its title, since an agent words a part differently each time.
pub fn part_marker(epic: IssueNumber, place: usize) -> Marker {
    Marker::Key(MarkerKey::of(["part".to_owned(), epic.to_string(), place.to_string()]))
}
