//! What a past cast came to, in a few lines.

use std::collections::BTreeMap;

use pacts::{
    event::{Mark, Row, Table, Tone},
    heal::{HealOutcome, HealReport, ReportRow},
    journal::{CallRecord, CastRecord},
    text::count,
};
use serde::Deserialize;

use crate::inbox::number_label;

/// The mediums that are counted, each with the noun for one call.
const COUNTED: [(&str, &str); 4] = [
    ("cast", "child cast"),
    ("coding", "agent call"),
    ("shell", "command"),
    ("decide", "question"),
];

pub fn of(cast: &CastRecord, is_plan: bool, calls: &[CallRecord]) -> Table {
    let mut footing = Vec::new();
    if is_plan {
        footing.push("This was only a plan, so nothing was changed.".to_owned());
    }
    footing.extend(call_counts(calls));
    if let Some(failure) = cast.failure() {
        let cause = failure.message.lines().next().unwrap_or_default();
        footing.push(format!("It did not finish: {cause}"));
    }
    let pulls = heal_report(cast).map(|report| report.pulls).unwrap_or_default();
    Table { heading: String::new(), rows: pulls.iter().map(row).collect(), footing }
}

pub fn outcomes(cast: &CastRecord) -> Option<String> {
    let mut tally = BTreeMap::<HealOutcome, usize>::new();
    for pull in heal_report(cast)?.pulls {
        *tally.entry(pull.outcome).or_default() += 1;
    }
    if tally.is_empty() {
        return Some("no pull request".to_owned());
    }
    let gravest_first = tally.iter().rev().map(|(outcome, pulls)| format!("{pulls} {outcome}"));
    Some(gravest_first.collect::<Vec<_>>().join(", "))
}

fn heal_report(cast: &CastRecord) -> Option<HealReport> {
    HealReport::deserialize(&cast.finish()?.value).ok()
}

fn row(pull: &ReportRow) -> Row {
    let tone = match pull.outcome {
        HealOutcome::Healed | HealOutcome::Healthy => Tone::Good,
        HealOutcome::Planned | HealOutcome::Waiting => Tone::Busy,
        HealOutcome::Skipped => Tone::Quiet,
        HealOutcome::Blocked => Tone::Bad,
    };
    // A heal's result gives a base the number 0.
    let number = if pull.number.0 == 0 { None } else { Some(pull.number) };
    let first_line = pull.note.lines().next().unwrap_or_default().to_owned();
    let cells =
        vec![pull.outcome.to_string(), number_label(number), pull.branch.to_string(), first_line];
    Row { tone, cells, notes: Vec::new() }
}

/// `In all: 2 agent calls, 5 commands (1 failed).`
fn call_counts(calls: &[CallRecord]) -> Option<String> {
    let mut parts = Vec::new();
    for (medium, noun) in COUNTED {
        let made: Vec<_> = calls.iter().filter(|call| call.medium == medium).collect();
        let failed = made.iter().filter(|call| call.mark == Mark::Failed).count();
        if failed > 0 {
            parts.push(format!("{} ({failed} failed)", count(made.len(), noun)));
        } else if !made.is_empty() {
            parts.push(count(made.len(), noun));
        }
    }
    if parts.is_empty() {
        return None;
    }
    Some(format!("In all: {}.", parts.join(", ")))
}
