//! An issue's row in the report, after the writes or from the memory of an earlier cast.

use pacts::{
    forge::{Issue, IssueNumber},
    identify::{IssueOutcome, IssueRow, UnsizedIssue, WriteLog, WriteProblem},
};

use super::report::write_title;

pub fn empty(issue: &Issue, outcome: IssueOutcome) -> IssueRow {
    IssueRow {
        number: issue.number,
        title: issue.title.clone(),
        url: issue.url.clone(),
        outcome,
        labels: Vec::new(),
        parts: Vec::new(),
        notes: Vec::new(),
    }
}

pub fn after_writing(mut row: IssueRow, log: &WriteLog) -> IssueRow {
    row.parts.extend(&log.parts);
    if !log.labelled {
        row.labels.clear();
    }
    for problem in &log.problems {
        match problem {
            WriteProblem::Refused(write, failure) => {
                let doing = format!("cannot {} {}", write.medium(), write_title(write));
                row.notes
                    .extend(failure.clone().during(doing).in_full().lines().map(str::to_owned));
            }
            WriteProblem::Unsupported(lack) => {
                let note = lack.to_string();
                if !row.notes.contains(&note) {
                    row.notes.push(note);
                }
            }
        }
    }
    if log.has_refusal() {
        row.outcome = IssueOutcome::Blocked;
    } else if row.outcome == IssueOutcome::Planned {
        row.outcome = IssueOutcome::Identified;
    }
    row
}

pub fn remembered(
    issue: &Issue,
    attached: &[IssueNumber],
    record: UnsizedIssue,
) -> Option<IssueRow> {
    if attached != record.attached {
        return None;
    }
    let mut row = empty(issue, record.outcome);
    row.notes.push(
        "an earlier cast read it, and nothing has changed; --retry reads it again".to_owned(),
    );
    row.notes.extend(record.notes);
    Some(row)
}
