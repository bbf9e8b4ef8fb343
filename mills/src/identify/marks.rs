//! From a reading to what is written. The agent has read strangers' text, so it only proposes.

use pacts::{
    forge::{Issue, IssueNumber, Label, Link},
    identify::{Candidate, Kind, Marks, NewPart, Outcome, Page, Reading, Row, Size},
    text::{count, headline},
};

use crate::specs;

pub fn of(candidate: &Candidate, reading: Option<&Reading>, page: &Page, may_open: usize) -> Marks {
    let Issue { number, title, url, labels: has, .. } = candidate.issue.clone();
    let (labels, parts, notes) = Default::default();
    let mut row = Row { number, title, url, outcome: Outcome::Blocked, labels, parts, notes };
    let Some(reading) = reading else {
        row.notes.push("the agent left it out".to_owned());
        return Marks { row, parts: Vec::new(), links: Vec::new(), labels: Vec::new() };
    };
    row.notes.extend(Some(headline(&reading.note, 300)).filter(|note| !note.is_empty()));

    let mut links = links(candidate, reading, page);
    // One that a person has sized, or called an epic, is theirs to split.
    let splits = Size::among(&has).is_none() && reading.size == Some(Size::Epic);
    let mut parts = if splits { split(candidate, reading) } else { Vec::new() };
    let openings = parts.iter().filter(|part| part.is_new).count();
    let has_parts = !parts.is_empty()
        || !candidate.attached.is_empty()
        || links.iter().any(|(link, _)| *link == Link::Part);
    let obstacle = if splits && !has_parts {
        Some("the agent calls it an epic, and names no part".to_owned())
    } else if parts.len() > specs::PARTS_OF_AN_EPIC {
        Some(format!("the agent splits it in {}, which is too many to open", parts.len()))
    } else if openings > may_open {
        let wanted = count(openings, "new issue");
        Some(format!("it needs {wanted}, and this cast may open {may_open} more; see --max-issues"))
    } else {
        None
    };
    let size = reading.size.filter(|_| obstacle.is_none());
    if Size::among(&has).or(size) != Some(Size::Epic) {
        parts.clear();
        links.retain(|(link, _)| *link != Link::Part);
    }

    let labels = lacking(&has, reading.kind, size);
    let is_sized = Size::among(&has).or(size).is_some();
    row.outcome = if is_sized { Outcome::Planned } else { Outcome::Waiting };
    row.labels = labels.iter().map(|label| label.name.clone()).collect();
    row.notes.extend(obstacle);
    row.notes.extend(parts.iter().map(|part| format!("part: {}", headline(&part.title, 120))));
    row.notes.extend(links.iter().map(|(link, other)| match link {
        Link::Part => format!("part: {other}"),
        Link::Blocker => format!("blocked by {other}"),
    }));
    Marks { row, parts, links, labels }
}

/// Never a second type or a second size.
fn lacking(has: &[String], kind: Kind, size: Option<Size>) -> Vec<Label> {
    let kind = Kind::among(has).is_none().then(|| kind.label());
    let size = size.filter(|_| Size::among(has).is_none()).map(Size::label);
    kind.into_iter().chain(size).collect()
}

fn split(candidate: &Candidate, reading: &Reading) -> Vec<NewPart> {
    let titled = reading.parts.iter().filter(|part| !part.title.trim().is_empty());
    let parts = titled.enumerate().map(|(place, part)| {
        let earlier = candidate.opened.iter().find(|(at, _)| *at == place).map(|(_, issue)| issue);
        let has = earlier.map_or(&[][..], |issue| &issue.labels[..]);
        NewPart {
            title: earlier.map_or(&part.title, |issue| &issue.title).clone(),
            body: format!("Part of {}.\n\n{}", candidate.issue.number, part.body),
            // A part that was split in its turn would let one issue breed without end.
            labels: lacking(has, part.kind, Some(part.size.min(Size::L))),
            is_new: earlier.is_none(),
        }
    });
    parts.collect()
}

/// Only to issues that the agent was shown or, for a blocker, that the issue itself names.
fn links(candidate: &Candidate, reading: &Reading, page: &Page) -> Vec<(Link, IssueNumber)> {
    let issue = &candidate.issue;
    let was_shown = |number: IssueNumber| {
        page.candidates.iter().any(|it| it.issue.number == number)
            || page.others.iter().any(|(other, _)| *other == number)
    };
    let is_named = |number: IssueNumber| {
        let name = number.to_string();
        issue.body.split(&name).skip(1).any(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let mut links = Vec::<(Link, IssueNumber)>::new();
    for (link, numbers) in [(Link::Part, &reading.children), (Link::Blocker, &reading.blocked_by)] {
        for other in numbers.iter().copied().map(IssueNumber) {
            let is_known = was_shown(other) || link == Link::Blocker && is_named(other);
            if is_known && other != issue.number && links.iter().all(|(_, it)| *it != other) {
                links.push((link, other));
            }
        }
    }
    links
}
