//! The list of casts, and the selected cast under it.

use pacts::{
    budget::{Spend, Usd},
    child::Order,
};
use ratatui::{
    Frame,
    layout::{Constraint, Rect},
    text::Span,
    widgets::Row,
};

use super::{folder_name, pane, style, table};
use crate::{
    cli::watch::{
        age,
        cast_list::Entry,
        detail::{self, Passage},
        state::{Prompt, WatchState},
    },
    view::{Paint, inline},
};

pub const KEYS: &str =
    "a answer  c cancel  r resume  n new  i inbox  tab output  enter children  q quit";

/// A narrower list has no room for ids and folders.
const WIDE: u16 = 80;

pub fn list(frame: &mut Frame, area: Rect, state: &mut WatchState, paint: Paint) {
    if state.casts.entries.is_empty() {
        return frame.render_widget("Nothing has been cast yet. Press n to start a ritual.", area);
    }
    let mut columns = vec![
        ("STATE", Constraint::Length(9)),
        ("CAST", Constraint::Fill(3)),
        ("STEP", Constraint::Fill(3)),
        ("AGE", Constraint::Length(4)),
        ("COST", Constraint::Length(8)),
    ];
    if area.width >= WIDE {
        columns.extend([("ID", Constraint::Length(8)), ("FOLDER", Constraint::Fill(2))]);
    }
    let rows = state.casts.entries.iter().map(|entry| row(entry, paint)).collect();
    table(frame, area, &columns, rows, &mut state.list);
}

fn row(entry: &Entry, paint: Paint) -> Row<'static> {
    let mut state = entry.state.to_owned();
    if entry.repeats {
        state += " ↻";
    }
    let mut cells = vec![
        Span::styled(state, style(Some(entry.tone), paint)),
        format!("{}{}", "  ".repeat(entry.depth), inline(&entry.name)).into(),
        inline(&entry.step).into(),
        age(entry.record.began).into(),
        cost(entry.record.spend).into(),
    ];
    if entry.depth == 0 {
        let Order { id, project, .. } = &entry.record.order;
        cells.extend([inline(id.as_str()).into(), folder_name(&project.root).into()]);
    }
    Row::new(cells)
}

fn cost(spend: Spend) -> String {
    match spend {
        Spend { agent_calls: 0, .. } => String::new(),
        Spend { unpriced: true, cost: Usd(0.0), .. } => "unknown".to_owned(),
        Spend { unpriced: true, cost, .. } => format!("≥{cost}"),
        Spend { estimated: true, cost, .. } => format!("~{cost}"),
        Spend { cost, .. } => cost.to_string(),
    }
}

pub fn selected(frame: &mut Frame, area: Rect, state: &mut WatchState, paint: Paint) {
    let Some(entry) = state.entry() else { return };
    let mut passages = match &state.output {
        Some(output) => vec![Passage(None, output.clone())],
        None => state.rites.tree(entry, area.width.into()),
    };
    let asked = match &state.prompt {
        Some(Prompt::Answer(asked)) => Some(asked),
        _ => state.casts.question(entry.id()),
    };
    if let Some(asked) = asked {
        let asker = state.casts.find(&asked.cast).and_then(|it| it.record.order.label.as_deref());
        passages.extend(detail::question(asker, &asked.question));
    }
    let Order { ritual, flags, .. } = &entry.record.order;
    let title = format!("{ritual} {}", flags.join(" "));
    pane(frame, area, state, &title, &passages, paint);
}
