//! The rules and wording of `identify` and the label rituals.

mod batch;
mod labels;
mod plan;
mod report;
mod rows;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, path::Path};

use async_trait::async_trait;
use pacts::{
    budget::Spend,
    cast::Cast,
    event::Table,
    failure::{Failure, Result},
    forge::{ForgeKind, Issue, IssueNumber, Label, Marker, WriteResult},
    identify::{
        Candidate, Identifier, IdentifyNotice, IdentifyReport, IssueAssessments, IssueBatch,
        IssueChanges, IssueOutcome, IssueRow, LabelSet, UnsizedIssue, WriteLog,
    },
    memory::MemoryKey,
    project::Project,
    prompt::Prompt,
};

use crate::claim::claim;

pub struct IssueRules;

#[async_trait]
impl Identifier for IssueRules {
    async fn claim_issues(&self, cast: &Cast, forge: Option<ForgeKind>) -> Result<()> {
        if claim(cast, forge, "the issues").await? {
            return Ok(());
        }
        Err(Failure::paused("another cast is identifying these issues")
            .hint("wait for it to end; `rituals log` shows which it is"))
    }

    fn next_batch(&self, issues: &[Issue], skipped: &[IssueNumber], size: usize) -> IssueBatch {
        batch::next(issues, skipped, size)
    }

    fn prompt(&self, batch: &IssueBatch, method: Option<&str>) -> Prompt {
        batch::prompt(batch, method)
    }

    fn plan(
        &self,
        batch: &IssueBatch,
        assessments: &IssueAssessments,
        mut may_open: usize,
    ) -> Vec<IssueChanges> {
        let mut all = Vec::new();
        for candidate in &batch.candidates {
            let IssueNumber(number) = candidate.issue.number;
            let assessment = assessments.issues.iter().find(|issue| issue.number == number);
            let changes = plan::changes(candidate, assessment, batch, may_open);
            may_open -= changes.new_issues();
            all.push(changes);
        }
        all
    }

    fn unsizable(&self, batch: &IssueBatch, assessments: &IssueAssessments) -> Vec<Candidate> {
        let unlimited = batch.candidates.iter().zip(self.plan(batch, assessments, usize::MAX));
        unlimited
            .filter(|(_, changes)| changes.row.outcome != IssueOutcome::Planned)
            .map(|(candidate, _)| candidate.clone())
            .collect()
    }

    fn part_marker(&self, epic: IssueNumber, index: usize) -> Marker {
        batch::part_marker(epic, index)
    }

    fn row_after_writing(&self, planned: IssueRow, log: &WriteLog) -> IssueRow {
        rows::after_writing(planned, log)
    }

    fn check_writable(&self, logs: &[WriteLog]) -> Result<()> {
        if logs.iter().all(|log| log.accepted == 0) && logs.iter().any(WriteLog::has_refusal) {
            return Err(Failure::failed("the forge refused every write"));
        }
        Ok(())
    }

    fn unsized_key(
        &self,
        repository: &Path,
        forge: &str,
        issue: &Issue,
        added_labels: &[String],
        method: Option<&str>,
    ) -> Result<MemoryKey> {
        // The forge may spell a label in another case than we did.
        let labels = issue.labels.iter().chain(added_labels).map(|name| name.to_lowercase());
        let content = (&issue.title, &issue.body, BTreeSet::from_iter(labels));
        let place = (repository.to_string_lossy(), forge, issue.number);
        MemoryKey::of("unsized", (place, content, method))
    }

    fn remembered_row(
        &self,
        issue: &Issue,
        attached: &[IssueNumber],
        record: UnsizedIssue,
    ) -> Option<IssueRow> {
        rows::remembered(issue, attached, record)
    }

    fn needs_user(&self, report: &IdentifyReport) -> bool {
        report.stopped.is_some()
            || report.issues.iter().any(|row| row.outcome == IssueOutcome::Blocked)
    }

    fn table(&self, forge: &str, report: &IdentifyReport, spend: Spend) -> Table {
        report::table(forge, report, spend)
    }

    fn labels(&self, project: &Project, sets: &[LabelSet]) -> Vec<Label> {
        labels::in_sets(project, sets)
    }

    fn label_table(&self, forge: &str, written: &[(Label, WriteResult)]) -> Table {
        report::label_table(forge, written)
    }

    fn words(&self, notice: IdentifyNotice<'_>) -> String {
        report::notice(notice)
    }
}
