//! `identify` and the label rituals: the data that their steps carry, and the mill that makes their
//! decisions and writes their sentences.

mod assessment;
mod labels;
mod report;
mod writes;

use std::path::Path;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use self::{assessment::*, labels::*, report::*, writes::*};
use crate::{
    budget::Spend,
    cast::Cast,
    event::Table,
    failure::Result,
    forge::{ForgeKind, Issue, IssueNumber, Label, Link, Marker, WriteResult},
    memory::MemoryKey,
    project::Project,
    prompt::Prompt,
};

/// The rules and wording of `identify` and the label rituals.
#[async_trait]
pub trait Identifier: Send + Sync {
    /// Keeps other casts from writing to the same issues. Pauses if one is doing so.
    async fn claim_issues(&self, cast: &Cast, forge: Option<ForgeKind>) -> Result<()>;

    /// The oldest `size` of the `issues` that lack a type or a size, apart from those `skipped`.
    fn next_batch(&self, issues: &[Issue], skipped: &[IssueNumber], size: usize) -> IssueBatch;

    /// What the agent is asked about a batch. `method` replaces the built-in instructions.
    fn prompt(&self, batch: &IssueBatch, method: Option<&str>) -> Prompt;

    /// The changes for each issue of the batch. Together they open at most `may_open` issues.
    fn plan(
        &self,
        batch: &IssueBatch,
        assessments: &IssueAssessments,
        may_open: usize,
    ) -> Vec<IssueChanges>;

    /// The issues that the assessments leave without a size, however many parts may be opened.
    fn unsizable(&self, batch: &IssueBatch, assessments: &IssueAssessments) -> Vec<Candidate>;

    /// The marker by which a later cast finds a part of an epic.
    fn part_marker(&self, epic: IssueNumber, index: usize) -> Marker;

    /// The `planned` row, corrected by how its writes went.
    fn row_after_writing(&self, planned: IssueRow, log: &WriteLog) -> IssueRow;

    /// Fails if the forge refused every write of a batch, since it would refuse the next one's too.
    fn check_writable(&self, logs: &[WriteLog]) -> Result<()>;

    /// Where an [`UnsizedIssue`] is remembered. The key changes with the issue's text, with its
    /// labels (including `added_labels`), and with the agent's instructions.
    fn unsized_key(
        &self,
        repository: &Path,
        forge: &str,
        issue: &Issue,
        added_labels: &[String],
        method: Option<&str>,
    ) -> Result<MemoryKey>;

    /// The row for an issue that was remembered. `None` if its `attached` parts have changed.
    fn remembered_row(
        &self,
        issue: &Issue,
        attached: &[IssueNumber],
        record: UnsizedIssue,
    ) -> Option<IssueRow>;

    /// Whether the cast stopped early, or an issue is blocked.
    fn needs_user(&self, report: &IdentifyReport) -> bool;

    /// The report, as a person reads it.
    fn table(&self, forge: &str, report: &IdentifyReport, spend: Spend) -> Table;

    /// The labels in these sets, with each name once.
    fn labels(&self, project: &Project, sets: &[LabelSet]) -> Vec<Label>;

    /// The report of a label ritual.
    fn label_table(&self, forge: &str, written: &[(Label, WriteResult)]) -> Table;

    /// A title or a question, as a person reads it.
    fn words(&self, notice: IdentifyNotice<'_>) -> String;
}

/// A title or a question.
#[derive(Clone, Copy, Debug)]
pub enum IdentifyNotice<'a> {
    BaseBranch,
    Assessing(&'a IssueBatch),
    AskToOpen { new_issues: usize },
    Write(&'a IssueWrite),
    Label(&'a Label),
}

/// What is remembered of an issue that an agent could not size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnsizedIssue {
    /// Its parts on the forge at that time.
    pub attached: Vec<IssueNumber>,
    /// The outcome that was reported.
    pub outcome: IssueOutcome,
    /// The notes that were reported.
    pub notes: Vec<String>,
}

/// The issues of one agent call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IssueBatch {
    /// The issues to assess.
    pub candidates: Vec<Candidate>,
    /// The user's other open issues, with their titles.
    pub others: Vec<(IssueNumber, String)>,
}

/// An issue that lacks a type or a size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// The issue, as it was listed.
    pub issue: Issue,
    /// The parts that an unfinished cast opened for it, each with its index.
    pub opened: Vec<(usize, Issue)>,
    /// Its parts on the forge, whoever attached them.
    pub attached: Vec<IssueNumber>,
}

/// What is to be written for one issue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IssueChanges {
    /// Its row in the report, before anything is written.
    pub row: IssueRow,
    /// The issues that it is split into, in order.
    pub parts: Vec<NewPart>,
    /// Its links to issues that already exist.
    pub links: Vec<(Link, IssueNumber)>,
    /// The labels that it lacks. They are added last, since they tell later casts that it is done.
    pub labels: Vec<Label>,
}

impl IssueChanges {
    /// How many issues these changes open.
    pub fn new_issues(&self) -> usize {
        self.parts.iter().filter(|part| part.is_new).count()
    }
}

/// One part of an epic, which is opened unless an earlier cast opened it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewPart {
    /// In the agent's words.
    pub title: String,
    /// In the agent's words.
    pub body: String,
    /// The labels that it lacks.
    pub labels: Vec<Label>,
    /// No open issue has its marker.
    pub is_new: bool,
}
