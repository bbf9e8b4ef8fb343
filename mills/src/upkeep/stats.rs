//! What has become of the heals, by project and agent.

use std::collections::BTreeMap;

use pacts::{
    agent::AgentKind,
    budget::{Spend, Usd},
    event::{Row, Table, Tone},
    heal::{PullRecord, RecordKey},
    text::count,
};
use serde::Serialize;

/// The four counts are of pull requests, and one pull request may be in several of them.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Line {
    project: String,
    agent: Option<AgentKind>,
    healed: usize,
    held: usize,
    rejected: usize,
    undone: usize,
    agent_calls: u32,
    cost_usd: Usd,
    #[serde(skip)]
    spend: Spend,
}

pub fn lines(records: &[(RecordKey, PullRecord)]) -> Vec<Line> {
    let mut lines = BTreeMap::<_, Line>::new();
    for (key, record) in records {
        for tally in &record.tallies {
            let line = lines.entry((&key.repository, tally.agent)).or_default();
            line.project = key.repository.clone();
            line.agent = tally.agent;
            line.healed += usize::from(tally.was_healed);
            line.held += usize::from(tally.was_held);
            line.rejected += usize::from(tally.was_rejected);
            line.undone += usize::from(tally.was_undone);
            line.spend = line.spend + tally.spend;
            line.agent_calls = line.spend.agent_calls;
            line.cost_usd = line.spend.cost;
        }
    }
    lines.into_values().collect()
}

pub fn table(lines: &[Line]) -> Table {
    if lines.is_empty() {
        let heading = "No heal has worked on a pull request yet.".to_owned();
        return Table { heading, rows: Vec::new(), footing: Vec::new() };
    }
    let total = lines.iter().fold(Spend::default(), |sum, line| sum + line.spend);
    Table {
        heading: "Pull requests, by project and agent".to_owned(),
        rows: lines.iter().map(row).collect(),
        footing: Vec::from_iter(cost(total)),
    }
}

fn row(line: &Line) -> Row {
    let Line { healed, held, rejected, undone, .. } = line;
    let cells = vec![
        line.project.clone(),
        line.agent.map_or("no agent".to_owned(), |agent| agent.to_string()),
        format!("{healed} healed, {held} held, {rejected} rejected, {undone} undone"),
    ];
    Row { tone: Tone::Quiet, cells, notes: Vec::from_iter(cost(line.spend)) }
}

fn cost(spend: Spend) -> Option<String> {
    if spend.agent_calls == 0 {
        return None;
    }
    Some(format!("{}, {spend}", count(spend.agent_calls as usize, "agent call")))
}
