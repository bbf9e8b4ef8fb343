//! Turns an assessment into changes. The agent has read strangers' text, so it only proposes.

use pacts::{
    forge::{IssueNumber, Label, Link},
    identify::{
        Candidate, IssueAssessment, IssueBatch, IssueChanges, IssueKind, IssueOutcome, IssueSize,
        NewPart,
    },
    text::{count, headline},
};

use super::{
    labels::{kind_label, kind_of, size_label, size_of},
    rows,
};
use crate::specs;

pub fn changes(
    candidate: &Candidate,
    assessment: Option<&IssueAssessment>,
    batch: &IssueBatch,
    may_open: usize,
) -> IssueChanges {
    let mut row = rows::empty(&candidate.issue, IssueOutcome::Blocked);
    let Some(assessment) = assessment else {
        row.notes.push("the agent left it out".to_owned());
        return IssueChanges { row, parts: Vec::new(), links: Vec::new(), labels: Vec::new() };
    };
    let note = headline(&assessment.note, 300);
    if !note.is_empty() {
        row.notes.push(note);
    }

    let old_size = size_of(&candidate.issue.labels);
    let mut new_size = assessment.size;
    let mut links = links(candidate, assessment, batch);
    let mut parts = Vec::new();
    // An issue that a person has sized, or called an epic, is left for that person to split.
    if old_size.is_none() && new_size == Some(IssueSize::Epic) {
        parts = split(candidate, assessment);
        if let Some(reason) = why_not_split(candidate, &parts, &links, may_open) {
            row.notes.push(reason);
            new_size = None;
        }
    }
    let size = old_size.or(new_size);
    if size != Some(IssueSize::Epic) {
        parts.clear();
        links.retain(|(link, _)| *link != Link::Part);
    }

    let labels = missing_labels(&candidate.issue.labels, assessment.kind, new_size);
    row.outcome = if size.is_some() { IssueOutcome::Planned } else { IssueOutcome::Waiting };
    row.labels = labels.iter().map(|label| label.name.clone()).collect();
    row.notes.extend(parts.iter().map(|part| format!("part: {}", headline(&part.title, 120))));
    row.notes.extend(links.iter().map(|(link, other)| match link {
        Link::Part => format!("part: {other}"),
        Link::Blocker => format!("blocked by {other}"),
    }));
    IssueChanges { row, parts, links, labels }
}

fn why_not_split(
    candidate: &Candidate,
    parts: &[NewPart],
    links: &[(Link, IssueNumber)],
    may_open: usize,
) -> Option<String> {
    let links_a_part = links.iter().any(|(link, _)| *link == Link::Part);
    if parts.is_empty() && candidate.attached.is_empty() && !links_a_part {
        return Some("the agent calls it an epic, and names no part".to_owned());
    }
    if parts.len() > specs::PARTS_OF_AN_EPIC {
        return Some(format!("the agent splits it in {}, which is too many to open", parts.len()));
    }
    let new_issues = parts.iter().filter(|part| part.is_new).count();
    if new_issues > may_open {
        let needed = count(new_issues, "new issue");
        return Some(format!(
            "it needs {needed}, and this cast may open {may_open} more; see --max-issues"
        ));
    }
    None
}

/// An issue never gets a second type or a second size.
fn missing_labels(present: &[String], kind: IssueKind, size: Option<IssueSize>) -> Vec<Label> {
    let mut labels = Vec::new();
    if kind_of(present).is_none() {
        labels.push(kind_label(kind));
    }
    if size_of(present).is_none() {
        labels.extend(size.map(size_label));
    }
    labels
}

fn split(candidate: &Candidate, assessment: &IssueAssessment) -> Vec<NewPart> {
    let titled = assessment.parts.iter().filter(|part| !part.title.trim().is_empty());
    let parts = titled.enumerate().map(|(index, part)| {
        let earlier = candidate.opened.iter().find(|(at, _)| *at == index).map(|(_, issue)| issue);
        let present = earlier.map_or(&[][..], |issue| &issue.labels[..]);
        NewPart {
            title: earlier.map_or(&part.title, |issue| &issue.title).clone(),
            body: format!("Part of {}.\n\n{}", candidate.issue.number, part.body),
            // A part is never an epic, or one issue could be split without end.
            labels: missing_labels(present, part.kind, Some(part.size.min(IssueSize::L))),
            is_new: earlier.is_none(),
        }
    });
    parts.collect()
}

/// Keeps the links to issues that the agent was shown, and to blockers that the issue itself names.
fn links(
    candidate: &Candidate,
    assessment: &IssueAssessment,
    batch: &IssueBatch,
) -> Vec<(Link, IssueNumber)> {
    let issue = &candidate.issue;
    let was_shown = |number: IssueNumber| {
        batch.candidates.iter().any(|shown| shown.issue.number == number)
            || batch.others.iter().any(|(other, _)| *other == number)
    };
    let is_named = |number: IssueNumber| {
        let name = number.to_string();
        issue.body.split(&name).skip(1).any(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let mut links = Vec::<(Link, IssueNumber)>::new();
    for (link, numbers) in
        [(Link::Part, &assessment.children), (Link::Blocker, &assessment.blocked_by)]
    {
        for other in numbers.iter().copied().map(IssueNumber) {
            let is_known = was_shown(other) || link == Link::Blocker && is_named(other);
            if is_known && other != issue.number && links.iter().all(|(_, linked)| *linked != other)
            {
                links.push((link, other));
            }
        }
    }
    links
}
