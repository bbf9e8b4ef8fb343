//! The plan, the report and a review, as tables.

use std::{collections::BTreeMap, path::Path};

use pacts::{
    budget::Spend,
    event::{Row, Table, Tone},
    forge::Pulls,
    heal::{HealOutcome, PullStatus, ReviewComment, ReviewDraft, Severity, Statuses},
    project::Project,
    text::{count, headline},
};

use super::notes;

pub fn plan(project: &Project, planned: &Statuses, truncated: bool) -> Table {
    let Statuses { forge, pulls } = planned;
    let mut footing = commands(project);
    if truncated {
        footing.push(format!("Only the first {} were read.", Pulls::LIMIT));
    }
    Table {
        heading: format!("The plan for {} on {forge}", count(pulls.len(), "pull request")),
        rows: pulls.iter().map(row).collect(),
        footing,
    }
}

pub fn report(project: &Project, statuses: &Statuses, spend: Spend) -> Table {
    let Statuses { forge, pulls } = statuses;
    let heading = match &pulls[..] {
        [] => format!("You have no open pull request on {forge}."),
        [PullStatus { number: None, outcome, .. }] => format!("The base on {forge}: {outcome}"),
        _ => format!("{} on {forge}: {}", count(pulls.len(), "pull request"), tally(pulls)),
    };
    let is_plan = pulls.iter().any(|pull| pull.outcome == HealOutcome::Planned);
    let footing = match spend.agent_calls {
        0 if is_plan => commands(project),
        0 => Vec::new(),
        _ => vec![cost(spend)],
    };
    Table { heading, rows: pulls.iter().map(row).collect(), footing }
}

/// The report of `--all`.
pub fn projects(projects: &[(&Path, Vec<PullStatus>)], spend: Spend) -> Table {
    let mut rows = Vec::new();
    for (folder, pulls) in projects {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        for pull in pulls {
            let mut row = row(pull);
            row.cells[1] = match pull.number {
                Some(number) => format!("{name}{number}"),
                None => name.to_string(),
            };
            rows.push(row);
        }
    }
    let pulls: Vec<_> = projects.iter().flat_map(|(_, pulls)| pulls.clone()).collect();
    let outcomes = if pulls.is_empty() { "no open pull request".to_owned() } else { tally(&pulls) };
    let footing = if spend.agent_calls > 0 { vec![cost(spend)] } else { Vec::new() };
    Table { heading: format!("{}: {outcomes}", count(projects.len(), "project")), rows, footing }
}

fn cost(spend: Spend) -> String {
    format!("{}, {spend}", count(spend.agent_calls as usize, "agent call"))
}

/// `1 blocked, 2 healed`, the gravest first.
fn tally(pulls: &[PullStatus]) -> String {
    let mut tally = BTreeMap::<HealOutcome, usize>::new();
    for pull in pulls {
        *tally.entry(pull.outcome).or_default() += 1;
    }
    let parts = tally.iter().rev().map(|(outcome, pulls)| format!("{pulls} {outcome}"));
    parts.collect::<Vec<_>>().join(", ")
}

fn commands(project: &Project) -> Vec<String> {
    let gate = project.tasks.gate.as_deref().unwrap_or("none found, so nothing can be pushed");
    let mut lines = vec![format!("Gate: {gate}")];
    lines.extend(project.tasks.shown_prepare().map(|prepare| format!("Prepare: {prepare}")));
    lines
}

fn row(pull: &PullStatus) -> Row {
    let tone = match pull.outcome {
        HealOutcome::Healed | HealOutcome::Healthy => Tone::Good,
        HealOutcome::Planned | HealOutcome::Waiting => Tone::Busy,
        HealOutcome::Skipped => Tone::Quiet,
        HealOutcome::Blocked => Tone::Bad,
    };
    let text = notes(&pull.notes);
    let mut lines = text.lines().map(str::to_owned);
    let number = pull.number.map_or("base".to_owned(), |number| number.to_string());
    let branch = headline(pull.branch.as_str(), 32);
    let cells = vec![pull.outcome.to_string(), number, branch, lines.next().unwrap_or_default()];
    let mut notes: Vec<_> = lines.collect();
    if pull.outcome == HealOutcome::Blocked {
        notes.extend(pull.url.clone());
    }
    Row { tone, cells, notes }
}

pub fn findings(findings: usize) -> String {
    match findings {
        0 => "no findings".to_owned(),
        _ => count(findings, "finding"),
    }
}

pub fn review(subject: &str, review: &ReviewDraft) -> Table {
    let lines = |text: &str| text.trim().lines().map(str::to_owned).collect();
    let rows = review.findings.iter().map(|ReviewComment { path, line, severity, body }| {
        let tone = match severity {
            Severity::Blocker => Tone::Bad,
            Severity::Important => Tone::Busy,
            Severity::Minor => Tone::Quiet,
        };
        let place = line.map_or_else(|| path.clone(), |line| format!("{path}:{line}"));
        Row { tone, cells: vec![severity.to_string(), place], notes: lines(body) }
    });
    Table {
        heading: format!("Review of {subject}: {}", findings(review.findings.len())),
        rows: rows.collect(),
        footing: lines(&review.summary),
    }
}
