//! The report of `identify`, as a person reads it.

use std::collections::BTreeMap;

use pacts::{
    budget::Spend,
    event::{self, Table, Tone},
    forge::Issues,
    identify::{Outcome, Report, Row},
    text::{count, headline},
};

pub fn table(forge: &str, report: &Report, spend: Spend) -> Table {
    let mut tally = BTreeMap::<Outcome, usize>::new();
    for row in &report.issues {
        *tally.entry(row.outcome).or_default() += 1;
    }
    let tally: Vec<_> = tally.iter().map(|(&it, n)| format!("{n} {}", looks(it).0)).collect();
    let heading = match report.issues.len() {
        0 => format!("No open issue of yours on {forge} lacks a type or a size."),
        total => format!("{} on {forge}: {}", count(total, "issue"), tally.join(", ")),
    };
    let calls = spend.agent_calls as usize;
    let footing = [
        report.stopped.as_ref().map(|why| format!("Stopped early: {why}")),
        report.truncated.then(|| format!("Only the newest {} were listed.", Issues::LIMIT)),
        (calls > 0).then(|| format!("{}, {spend}", count(calls, "agent call"))),
    ];
    let rows = report.issues.iter().map(line).collect();
    Table { heading, rows, footing: footing.into_iter().flatten().collect() }
}

fn looks(outcome: Outcome) -> (&'static str, Tone) {
    match outcome {
        Outcome::Identified => ("identified", Tone::Good),
        Outcome::Planned => ("planned", Tone::Busy),
        Outcome::Waiting => ("waiting", Tone::Busy),
        Outcome::Blocked => ("blocked", Tone::Bad),
    }
}

fn line(row: &Row) -> event::Row {
    let (word, tone) = looks(row.outcome);
    let (labels, title) = (row.labels.join(", "), headline(&row.title, 60));
    let cells = vec![word.to_owned(), row.number.to_string(), labels, title];
    event::Row { tone, cells, notes: row.notes.clone() }
}
