//! The plan and the report, as a person reads them.

use std::{collections::BTreeMap, sync::Arc};

use pacts::{
    budget::Spend,
    event::{self, Table, Tone},
    forge::{PullNumber, Pulls},
    heal::{Outcome, Plan, Report, Reports, Row, Survey},
    project::Project,
    text::{count, headline},
};

pub struct Reporter {
    pub project: Arc<Project>,
}

impl Reporter {
    fn commands(&self) -> Vec<String> {
        let tasks = &self.project.tasks;
        let gate = tasks.gate.as_deref().unwrap_or("none found, so nothing can be pushed");
        let prepare = tasks.shown_prepare().map(|prepare| format!("Prepare: {prepare}"));
        [format!("Gate: {gate}")].into_iter().chain(prepare).collect()
    }
}

impl Reports for Reporter {
    fn plan(&self, survey: &Survey) -> Table {
        let mut rows: Vec<_> = survey.plans.iter().map(Plan::row).collect();
        rows.sort_by_key(|row| row.number);
        let truncated =
            survey.truncated.then(|| format!("Only the first {} were read.", Pulls::LIMIT));
        Table {
            heading: format!(
                "The plan for {} on {}",
                count(rows.len(), "pull request"),
                survey.forge
            ),
            rows: rows
                .iter()
                .map(|row| line(&Row { outcome: Outcome::Planned, ..row.clone() }))
                .collect(),
            footing: self.commands().into_iter().chain(truncated).collect(),
        }
    }

    fn outcome(&self, forge: &str, report: &Report, spend: Spend) -> Table {
        let mut tally = BTreeMap::<Outcome, usize>::new();
        for row in &report.pulls {
            *tally.entry(row.outcome).or_default() += 1;
        }
        let is_unfinished =
            [Outcome::Planned, Outcome::Waiting].iter().any(|it| tally.contains_key(it));
        let tally: Vec<_> =
            tally.iter().rev().map(|(outcome, n)| format!("{n} {outcome}")).collect();
        let heading = match report.pulls.len() {
            0 => format!("You have no open pull request on {forge}."),
            1 if report.pulls[0].number == PullNumber::UNOPENED => {
                format!("The base on {forge}: {}", report.pulls[0].outcome)
            }
            total => format!("{} on {forge}: {}", count(total, "pull request"), tally.join(", ")),
        };
        let footing = match spend.agent_calls {
            0 if is_unfinished => self.commands(),
            0 => Vec::new(),
            calls => vec![format!("{}, {spend}", count(calls as usize, "agent call"))],
        };
        Table { heading, rows: report.pulls.iter().map(line).collect(), footing }
    }
}

fn line(row: &Row) -> event::Row {
    let tone = match row.outcome {
        Outcome::Healed | Outcome::Healthy => Tone::Good,
        Outcome::Planned | Outcome::Waiting => Tone::Busy,
        Outcome::Skipped => Tone::Quiet,
        Outcome::Blocked => Tone::Bad,
    };
    let mut notes = row.note.lines().map(str::to_owned);
    let first = notes.next().unwrap_or_default();
    let link = row.url.clone().filter(|_| row.outcome == Outcome::Blocked);
    event::Row {
        tone,
        cells: vec![
            row.outcome.to_string(),
            if row.number == PullNumber::UNOPENED { "base".into() } else { row.number.to_string() },
            headline(row.branch.as_str(), 32),
            first,
        ],
        notes: notes.chain(link).collect(),
    }
}
