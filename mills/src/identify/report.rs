//! The tables, titles and questions of `identify` and the label rituals.

use std::collections::BTreeMap;

use pacts::{
    budget::Spend,
    event::{Row, Table, Tone},
    forge::{Issues, Label, Link, WriteResult},
    identify::{IdentifyNotice, IdentifyReport, IssueOutcome, IssueRow, IssueWrite},
    text::{count, headline},
};

pub fn table(forge: &str, report: &IdentifyReport, spend: Spend) -> Table {
    let mut by_outcome = BTreeMap::<IssueOutcome, usize>::new();
    for row in &report.issues {
        *by_outcome.entry(row.outcome).or_default() += 1;
    }
    let mut counts = Vec::new();
    for (outcome, issues) in by_outcome {
        let (word, _) = word_and_tone(outcome);
        counts.push(format!("{issues} {word}"));
    }
    let heading = match report.issues.len() {
        0 => format!("No open issue of yours on {forge} lacks a type or a size."),
        total => format!("{} on {forge}: {}", count(total, "issue"), counts.join(", ")),
    };

    let mut footing = Vec::new();
    if let Some(reason) = &report.stopped {
        footing.push(format!("Stopped early: {reason}"));
    }
    if report.truncated {
        footing.push(format!("Only the newest {} were listed.", Issues::LIMIT));
    }
    if spend.agent_calls > 0 {
        footing.push(format!("{}, {spend}", count(spend.agent_calls as usize, "agent call")));
    }
    Table { heading, rows: report.issues.iter().map(table_row).collect(), footing }
}

fn word_and_tone(outcome: IssueOutcome) -> (&'static str, Tone) {
    match outcome {
        IssueOutcome::Identified => ("identified", Tone::Good),
        IssueOutcome::Planned => ("planned", Tone::Busy),
        IssueOutcome::Waiting => ("waiting", Tone::Busy),
        IssueOutcome::Blocked => ("blocked", Tone::Bad),
    }
}

fn table_row(row: &IssueRow) -> Row {
    let (word, tone) = word_and_tone(row.outcome);
    let cells = vec![
        word.to_owned(),
        row.number.to_string(),
        row.labels.join(", "),
        headline(&row.title, 60),
    ];
    Row { tone, cells, notes: row.notes.clone() }
}

pub fn label_table(forge: &str, written: &[(Label, WriteResult)]) -> Table {
    let rows = written.iter().map(|(label, result)| {
        let (word, tone) = match result {
            WriteResult::Needless => ("unchanged", Tone::Quiet),
            _ => ("written", Tone::Good),
        };
        let cells = vec![word.to_owned(), label.name.clone(), label.description.clone()];
        Row { tone, cells, notes: Vec::new() }
    });
    let heading = format!("{} on {forge}", count(written.len(), "label"));
    Table { heading, rows: rows.collect(), footing: Vec::new() }
}

pub fn notice(notice: IdentifyNotice<'_>) -> String {
    match notice {
        IdentifyNotice::BaseBranch => "the base".to_owned(),
        IdentifyNotice::Assessing(batch) => {
            format!("read {}", count(batch.candidates.len(), "issue"))
        }
        IdentifyNotice::AskToOpen { new_issues } => {
            format!("Open {} for these parts?", count(new_issues, "issue"))
        }
        IdentifyNotice::Write(write) => write_title(write),
        IdentifyNotice::Label(label) => format!("label {}", label.name),
    }
}

/// The words that follow the write's verb.
pub fn write_title(write: &IssueWrite) -> String {
    match write {
        IssueWrite::OpenPart { epic, index } => format!("part {} of {epic}", index + 1),
        IssueWrite::AddLabels { issue, labels } => {
            let names: Vec<_> = labels.iter().map(|label| label.name.as_str()).collect();
            format!("{issue} as {}", names.join(", "))
        }
        IssueWrite::Link { issue, link: Link::Part, other } => {
            format!("{other} as a part of {issue}")
        }
        IssueWrite::Link { issue, link: Link::Blocker, other } => {
            format!("{other} as a blocker of {issue}")
        }
    }
}
