//! Which issues one agent call assesses, and what it is told about them.

use pacts::{
    forge::{Issue, IssueNumber, Marker, MarkerKey},
    identify::{Candidate, IssueBatch},
    prompt::{Evidence, Prompt},
    text::headline,
};

use super::labels::{issue_labels, kind_of, size_of};
use crate::{fence::as_seen, specs};

const TASK: &str = include_str!("task.md");
const METHOD: &str = include_str!("method.md");

/// A part is known by its index and not its title, since an agent words it differently each time.
pub fn part_marker(epic: IssueNumber, index: usize) -> Marker {
    Marker::Key(MarkerKey::of(["part".to_owned(), epic.to_string(), index.to_string()]))
}

pub fn next(issues: &[Issue], skipped: &[IssueNumber], size: usize) -> IssueBatch {
    let mut marked = Vec::new();
    for issue in issues.iter().filter(|issue| issue.mine) {
        marked.extend(Marker::all_in(&issue.body).into_iter().map(|marker| (marker, issue)));
    }
    let mut skipped = skipped.to_vec();
    let mut candidates = Vec::new();
    for issue in issues {
        if kind_of(&issue.labels).is_none() || size_of(&issue.labels).is_none() {
            let opened = opened_parts(issue.number, &marked);
            // The parts of an unfinished epic are finished together with the epic.
            skipped.extend(opened.iter().map(|(_, part)| part.number));
            candidates.push(Candidate { issue: issue.clone(), opened, attached: Vec::new() });
        }
    }
    candidates.retain(|candidate| !skipped.contains(&candidate.issue.number));
    candidates.truncate(size);

    let is_other =
        |issue: &&Issue| candidates.iter().all(|candidate| candidate.issue.number != issue.number);
    let others = issues.iter().rev().filter(is_other).take(specs::OTHER_ISSUES);
    let others = others.map(|issue| (issue.number, headline(&issue.title, 120))).collect();
    IssueBatch { candidates, others }
}

/// The `marked` issues that an earlier cast opened as parts of `epic`, each with its index.
fn opened_parts(epic: IssueNumber, marked: &[(Marker, &Issue)]) -> Vec<(usize, Issue)> {
    let mut parts = Vec::new();
    for index in 0..specs::PARTS_OF_AN_EPIC {
        let wanted = part_marker(epic, index);
        if let Some((_, part)) = marked.iter().find(|(marker, _)| *marker == wanted) {
            parts.push((index, (*part).clone()));
        }
    }
    parts
}

pub fn prompt(batch: &IssueBatch, method: Option<&str>) -> Prompt {
    let labels: String = issue_labels()
        .iter()
        .map(|label| format!("- {}: {}\n", label.name, label.description))
        .collect();
    let method = method.unwrap_or(METHOD).trim_end();
    let mut prompt = Prompt::from(format!("{TASK}\nThe types and sizes:\n{labels}\n{method}"));
    prompt.evidence.extend(batch.candidates.iter().map(evidence));
    if !batch.others.is_empty() {
        let others = batch.others.iter().map(|(number, title)| format!("{number} {title}\n"));
        prompt.evidence.push(Evidence::text("Other open issues", others.collect::<String>()));
    }
    prompt
}

fn evidence(Candidate { issue, opened, attached }: &Candidate) -> Evidence {
    let mut lines = vec![format!("title: {}", issue.title)];
    lines.extend(issue.labels.iter().map(|label| format!("label: {label}")));
    for (index, part) in opened {
        lines.push(format!("part {} was opened for it earlier: {}", index + 1, part.title));
    }
    for number in attached {
        if opened.iter().all(|(_, part)| part.number != *number) {
            lines.push(format!("attached to it: {number}"));
        }
    }
    let body = as_seen(&issue.body);
    let (body, rest) = body.split_at(body.floor_char_boundary(specs::ISSUE_BYTES));
    let ending = if rest.is_empty() { "" } else { "\n[the rest is left out]" };
    let text = format!("{}\n\n{body}{ending}", lines.join("\n"));
    Evidence::text(format!("Issue {}, to read", issue.number), text)
}
