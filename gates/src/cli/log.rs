//! `rituals log`.

use std::{
    process::ExitCode,
    time::{Duration, UNIX_EPOCH},
};

use pacts::{
    child::Order,
    clock::{Timestamp, span},
    coding::Reply,
    engine::App,
    event::{Mark, Row, Table, Tone},
    failure::{Failure, FailureKind, Result, Signal},
    journal::{CallRecord, CastFilter, CastId, CastRecord, Journal},
    shell::ShellRun,
    text::{count, printable},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Global, flags, json_line};
use crate::{
    background,
    view::{call::aside, inline, screen::Screen, table},
};

const CASTS_LISTED: u32 = 20;
const STEPS_SHOWN: u32 = 1000;
const FAILURE_LINES_SHOWN: usize = 40;

pub fn run(app: &dyn App, global: &Global, id: Option<String>) -> Result<ExitCode> {
    let history = History { app, journal: &*app.journal()?, screen: Screen::stdout() };
    match id {
        None => history.list(global.json)?,
        Some(id) if global.json => {
            history.screen.line(&json_line(&history.to_json(&history.find(&id)?)?));
        }
        Some(id) => history.print_with_summary(&history.find(&id)?)?,
    }
    history.screen.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// `--stats`.
pub fn stats(app: &dyn App, global: &Global) -> Result<ExitCode> {
    let mut records = Vec::new();
    for record in app.records()?.list(None)? {
        match record {
            Ok(record) => records.push(record),
            Err(failure) => Screen::stderr().line(&printable(&format!("note: {failure}"))),
        }
    }
    let (table, json) = app.upkeep_rules().stats(&records);
    let screen = Screen::stdout();
    if global.json {
        screen.line(&json_line(&json));
    } else {
        table::render(&table, screen.paint, screen.width())
            .iter()
            .for_each(|line| screen.line(line));
    }
    screen.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// The one cast whose id starts with `prefix`.
pub fn find(journal: &dyn Journal, prefix: &str) -> Result<CastRecord> {
    let filter =
        CastFilter { id_prefix: Some(prefix.to_owned()), limit: 2, ..CastFilter::default() };
    let problem = match <[_; 1]>::try_from(journal.casts(&filter)?) {
        Ok([record]) => return Ok(record),
        Err(found) if found.is_empty() => format!("no cast's id starts with `{prefix}`"),
        Err(_) => format!("more than one cast's id starts with `{prefix}`"),
    };
    Err(Failure::setup(problem).hint("`rituals log` lists the ids"))
}

pub fn state(record: &CastRecord, is_live: bool) -> (&'static str, Tone) {
    match record.ended.as_ref().map(|(_, result)| result) {
        None if is_live => ("running", Tone::Busy),
        None => ("killed", Tone::Bad),
        Some(Ok(finish)) if finish.gave_up => ("gave up", Tone::Bad),
        Some(Ok(_)) => ("done", Tone::Good),
        Some(Err(failure)) => match failure.kind {
            FailureKind::Paused => ("paused", Tone::Busy),
            FailureKind::Stopped(Signal::Kill) => ("killed", Tone::Bad),
            FailureKind::Stopped(_) => ("stopped", Tone::Quiet),
            FailureKind::Failed | FailureKind::Setup => ("failed", Tone::Bad),
        },
    }
}

struct History<'a> {
    app: &'a dyn App,
    journal: &'a dyn Journal,
    screen: Screen,
}

impl History<'_> {
    /// Also finds a child cast, by its whole id.
    fn find(&self, id: &str) -> Result<CastRecord> {
        match self.journal.cast(&CastId::new(id))? {
            Some(record) => Ok(record),
            None => find(self.journal, id),
        }
    }

    fn state(&self, record: &CastRecord) -> Result<(&'static str, Tone)> {
        let is_live = record.ended.is_none() && self.app.is_live(&record.order.id)?;
        Ok(state(record, is_live))
    }

    fn is_plan(&self, record: &CastRecord) -> bool {
        flags::is_plan_only(self.app.catalogue(), &record.order)
    }

    fn overview_json(&self, record: &CastRecord) -> Result<Value> {
        let Order { id, label, ritual, flags, project, .. } = &record.order;
        let result = record.ended.as_ref().map(|(_, result)| result);
        Ok(json!({
            "id": id,
            "label": label,
            "ritual": ritual,
            "flags": flags,
            "plan_only": self.is_plan(record),
            "folder": project.root,
            "state": self.state(record)?.0,
            "began": date(record.began),
            "ended": record.ended.as_ref().map(|(at, _)| date(*at)),
            "agent_calls": record.spend.agent_calls,
            "cost_usd": record.spend.cost,
            "result": record.finish().map(|finish| &finish.value),
            "error": result.and_then(|result| result.as_ref().err()).map(Failure::in_full),
        }))
    }

    fn list(&self, json: bool) -> Result<()> {
        let records =
            self.journal.casts(&CastFilter { limit: CASTS_LISTED, ..CastFilter::default() })?;
        if json {
            let overviews = records.iter().map(|record| self.overview_json(record));
            self.screen.line(&json_line(&overviews.collect::<Result<_>>()?));
            return Ok(());
        }
        let rows = records.iter().map(|record| self.row(record)).collect::<Result<Vec<_>>>()?;
        let heading = if rows.is_empty() { "Nothing has been cast yet." } else { "" };
        self.table(&Table { heading: heading.to_owned(), rows, footing: Vec::new() });
        Ok(())
    }

    fn table(&self, table: &Table) {
        let lines = table::render(table, self.screen.paint, self.screen.width());
        lines.iter().for_each(|line| self.screen.line(line));
    }

    fn row(&self, record: &CastRecord) -> Result<Row> {
        let (state, tone) = self.state(record)?;
        let mut ritual = record.order.ritual.clone();
        if self.is_plan(record) {
            ritual += " (plan)";
        }
        let cells = [
            state.to_owned(),
            record.order.id.to_string(),
            ritual,
            date(record.began),
            record.ended.as_ref().map(|(at, _)| span(at.since(record.began))).unwrap_or_default(),
            if record.spend.agent_calls > 0 { record.spend.to_string() } else { String::new() },
            record.order.project.root.display().to_string(),
        ];
        let id = &record.order.id;
        let mut notes = Vec::from_iter(self.app.upkeep_rules().outcomes(record));
        if id.root() == *id && background::repeats(self.app, id)? {
            notes.push(format!("repeats until: rituals cancel {id}"));
        }
        Ok(Row { tone, cells: cells.into(), notes })
    }

    /// The cast's last steps, each with its calls.
    fn rites(&self, record: &CastRecord) -> Result<Vec<(u32, String, Vec<CallRecord>)>> {
        let steps = self.journal.checkpoints(&record.order.id, STEPS_SHOWN)?;
        let first = steps.first().map_or(0, |step| step.visit);
        let mut calls = self.journal.calls(&record.order.id, first)?;
        let rites = steps.into_iter().map(|step| {
            let own = calls.extract_if(.., |call| call.visit == step.visit).collect();
            (step.visit, step.payload.step, own)
        });
        Ok(rites.collect())
    }

    fn to_json(&self, record: &CastRecord) -> Result<Value> {
        let call = |call: CallRecord| {
            json!({
                "medium": call.medium,
                "title": call.title,
                "input": call.input,
                "mark": call.mark,
                "detail": call.detail,
                "millis": call.ended.since(call.began).as_millis(),
                "cost_usd": call.spend.cost,
                "result": call.result.and_then(Result::ok),
            })
        };
        let steps = self.rites(record)?.into_iter().map(|(visit, step, calls)| {
            json!({ "visit": visit, "step": step, "calls": calls.into_iter().map(call).collect::<Value>() })
        });
        let children = self.journal.children(&record.order.id)?;
        let mut whole = self.overview_json(record)?;
        whole["steps"] = steps.collect();
        whole["children"] =
            children.iter().map(|child| self.to_json(child)).collect::<Result<_>>()?;
        Ok(whole)
    }

    fn print_with_summary(&self, record: &CastRecord) -> Result<()> {
        self.print_heading(record)?;
        let calls = self.calls_with_children(&record.order.id)?;
        let summary = self.app.upkeep_rules().summary(record, self.is_plan(record), &calls);
        self.table(&summary);
        self.screen.line("");
        self.print_detail(record)
    }

    fn calls_with_children(&self, id: &CastId) -> Result<Vec<CallRecord>> {
        let mut calls = self.journal.calls(id, 0)?;
        for child in self.journal.children(id)? {
            calls.extend(self.calls_with_children(&child.order.id)?);
        }
        Ok(calls)
    }

    fn print_heading(&self, record: &CastRecord) -> Result<()> {
        let Order { label, ritual, flags, .. } = &record.order;
        let label = label.iter().filter(|label| *label != ritual);
        let typed = label.chain([ritual]).chain(flags).cloned().collect::<Vec<_>>().join(" ");
        self.table(&Table { heading: typed, rows: vec![self.row(record)?], footing: Vec::new() });
        Ok(())
    }

    /// Prints the steps and the calls of the cast, and then those of each child.
    fn print_detail(&self, record: &CastRecord) -> Result<()> {
        let rites = self.rites(record)?;
        if let Some(&(first, ..)) = rites.first()
            && first > 1
        {
            self.screen.line(&format!("… {} before", count(first as usize - 1, "step")));
        }
        for (_, step, calls) in rites {
            self.screen.line(&format!("▶ {}", inline(&step)));
            calls.iter().for_each(|call| self.print_call(call));
        }
        match record.ended.as_ref().map(|(_, result)| result) {
            Some(Ok(finish)) => self.screen.line(&format!("result: {}", json_line(&finish.value))),
            Some(Err(failure)) => self.screen.line(&printable(&failure.in_full())),
            None => {}
        }
        for child in self.journal.children(&record.order.id)? {
            self.screen.line("");
            self.print_heading(&child)?;
            self.print_detail(&child)?;
        }
        Ok(())
    }

    fn print_call(&self, call: &CallRecord) {
        let paint = self.screen.paint;
        let outcome = match call.mark {
            Mark::Open => "(did not end)".to_owned(),
            _ => aside(&call.detail, call.ended.since(call.began)),
        };
        let mark = paint.mark(call.mark);
        let medium = inline(&call.medium);
        let title = inline(&call.title);
        self.screen.line(&format!("  {mark} {medium}  {title}  {}", paint.dim(&outcome)));

        let quote = |sign: &str, text: &str| {
            for line in printable(text).lines() {
                self.screen.line(format!("    {} {line}", paint.dim(sign)).trim_end());
            }
        };
        let is_cut = call.title.ends_with('…');
        match call.medium.as_str() {
            "coding" => quote(">", &call.input),
            "shell" | "decide" if is_cut => quote(">", &call.input),
            _ => {}
        }
        if let Some(Err(failure)) = &call.result {
            // The call's own line has room for the start of the message only.
            if !outcome.contains(&failure.in_full()) {
                quote("│", &failure.in_full());
            }
        } else if call.medium == "coding" {
            quote("<", &result::<Reply>(call).unwrap_or_default().text);
        } else if let Some(run) = result::<ShellRun>(call).filter(|run| !run.passed()) {
            let ending = last_lines(&run.text());
            if let Some(cause) = &run.cause
                && cause.lines().any(|line| !ending.contains(line))
            {
                quote("!", cause);
            }
            quote("│", &ending);
            for file in [run.stdout.file, run.stderr.file].into_iter().flatten() {
                quote("│", &format!("the whole output: {}", file.display()));
            }
        }
    }
}

/// The end of a failed command's output, with `…` in place of the rest.
fn last_lines(text: &str) -> String {
    match text.rmatch_indices('\n').nth(FAILURE_LINES_SHOWN - 1) {
        Some((newline, _)) => format!("…{}", &text[newline..]),
        None => text.to_owned(),
    }
}

/// The result of a call that succeeded, if it is a `T`.
pub fn result<T: DeserializeOwned>(call: &CallRecord) -> Option<T> {
    Deserialize::deserialize(call.result.as_ref()?.as_ref().ok()?).ok()
}

fn date(at: Timestamp) -> String {
    let since_epoch = Duration::from_millis(at.0.try_into().unwrap_or(0));
    humantime::format_rfc3339_seconds(UNIX_EPOCH + since_epoch).to_string()
}
