//! Issues that an agent could not size. It is not paid again for one until that has changed.

use std::collections::BTreeSet;

use pacts::{
    cast::Cast,
    failure::Result,
    forge::{Forge, Issue, IssueNumber, Link},
    identify::{Candidate, Outcome, Row},
    memory::MemoryKey,
};
use serde::{Deserialize, Serialize};

use super::Identify;

#[derive(Serialize, Deserialize)]
struct Earlier {
    attached: Vec<IssueNumber>,
    outcome: Outcome,
    notes: Vec<String>,
}

/// Names the issue as it stands with the `added` labels, and the way in which it is read.
async fn key(cast: &Cast, forge: &dyn Forge, issue: &Issue, added: &[String]) -> Result<MemoryKey> {
    let scm = cast.services().scm().await?;
    // The forge keeps its own spelling of a label.
    let labels = issue.labels.iter().chain(added).map(|name| name.to_lowercase());
    let text = (&issue.title, &issue.body, BTreeSet::from_iter(labels));
    let method = cast.project().identify_skill.iter().flatten().next();
    let place = (scm.location().to_string_lossy(), forge.name(), issue.number);
    MemoryKey::of("unsized", (place, text, method))
}

/// `row` is what was written for the issue, and what later casts report.
pub async fn give_up(cast: &Cast, forge: &dyn Forge, on: &Candidate, row: &Row) -> Result<()> {
    let key = key(cast, forge, &on.issue, &row.labels).await?;
    let notes = row.notes.iter().map(|note| cast.services().secrets().hide(note).into_owned());
    let earlier =
        Earlier { attached: on.attached.clone(), outcome: row.outcome, notes: notes.collect() };
    cast.services().memory().remember(&key, &earlier);
    Ok(())
}

/// What to report in place of reading the issue, if an earlier cast gave it up.
pub async fn given_up(
    cast: &Cast,
    forge: &dyn Forge,
    flags: &Identify,
    issue: &Issue,
) -> Result<Option<Row>> {
    let key = key(cast, forge, issue, &[]).await?;
    if flags.retry && !flags.plan_only {
        cast.services().memory().forget(&key);
    }
    let earlier = cast.services().memory().recall(&key).filter(|_| !flags.retry);
    let Some(Earlier { attached, outcome, mut notes }) = earlier else { return Ok(None) };
    if forge.linked(issue.number, Link::Part).await? != attached {
        return Ok(None);
    }
    let lead = "an earlier cast read it, and nothing has changed; --retry reads it again";
    notes.insert(0, lead.to_owned());
    let Issue { number, title, url, .. } = issue.clone();
    Ok(Some(Row { number, title, url, outcome, labels: Vec::new(), parts: Vec::new(), notes }))
}
