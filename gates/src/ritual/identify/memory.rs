//! Remembers the issues that an agent could not size, so that it is not paid to read them again.

use pacts::{
    cast::Cast,
    failure::Result,
    forge::{Forge, Issue, Link},
    identify::{Candidate, IssueRow, UnsizedIssue},
    memory::MemoryKey,
};

use super::Identify;

async fn key(
    cast: &Cast,
    forge: &dyn Forge,
    issue: &Issue,
    added_labels: &[String],
) -> Result<MemoryKey> {
    let scm = cast.services().scm().await?;
    let method = cast.project().identify_skill.iter().flatten().next();
    let identifier = cast.services().identifier();
    identifier.unsized_key(
        scm.location(),
        &forge.name(),
        issue,
        added_labels,
        method.map(String::as_str),
    )
}

/// `row` says what was written for the issue. Later casts report it in place of a new assessment.
pub async fn remember_unsized(
    cast: &Cast,
    forge: &dyn Forge,
    candidate: &Candidate,
    row: &IssueRow,
) -> Result<()> {
    let key = key(cast, forge, &candidate.issue, &row.labels).await?;
    let notes = row.notes.iter().map(|note| cast.services().secrets().hide(note).into_owned());
    let record = UnsizedIssue {
        attached: candidate.attached.clone(),
        outcome: row.outcome,
        notes: notes.collect(),
    };
    cast.services().memory().remember(&key, &record);
    Ok(())
}

/// The row to report, if an earlier cast could not size the issue and it has not changed since.
pub async fn recall_unsized(
    cast: &Cast,
    forge: &dyn Forge,
    flags: &Identify,
    issue: &Issue,
) -> Result<Option<IssueRow>> {
    let key = key(cast, forge, issue, &[]).await?;
    if flags.retry {
        if !flags.plan_only {
            cast.services().memory().forget(&key);
        }
        return Ok(None);
    }
    let Some(record) = cast.services().memory().recall(&key) else { return Ok(None) };
    let attached = forge.linked(issue.number, Link::Part).await?;
    Ok(cast.services().identifier().remembered_row(issue, &attached, record))
}
