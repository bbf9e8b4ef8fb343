//! One frame: the list, the selected cast under it, a message, and the keys or a prompt.

use console::measure_text_width;
use pacts::{
    budget::{Spend, Usd},
    child::Order,
    event::Tone,
    text::printable,
};
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::Style,
    text::{Line, Span},
    widgets::{Block, Borders, Paragraph, Row, Table},
};

use super::{
    age,
    cast_list::Entry,
    detail::{self, Passage},
    state::{Prompt, WatchState},
};
use crate::view::{Paint, ask, fit, inline};

const KEYS: &str = "a answer  c cancel  r resume  n new  tab output  enter children  q quit";
const MESSAGE_ROWS: usize = 5;
/// A narrower list has no room for ids and folders.
const WIDE: u16 = 80;

pub fn all(frame: &mut Frame, state: &mut WatchState, paint: Paint) {
    let Rect { width, height, .. } = frame.area();
    let mut message = lines(state.message.as_slice(), width.into(), paint);
    message.truncate(MESSAGE_ROWS);
    let listed = state.casts.entries.len().min(usize::from(height) / 3).max(1) + 1;
    let rows = |count: usize| Constraint::Length(count.try_into().unwrap_or(u16::MAX));
    let [top, middle, said, bottom] =
        Layout::vertical([rows(listed), Constraint::Fill(1), rows(message.len()), rows(1)])
            .areas(frame.area());
    list(frame, top, state, paint);
    selected(frame, middle, state, paint);
    frame.render_widget(Paragraph::new(message), said);
    footer(frame, bottom, state, paint);
}

fn style(tone: Option<Tone>, paint: Paint) -> Style {
    if !paint.0 {
        return Style::new();
    }
    match tone {
        None => Style::new(),
        Some(Tone::Good) => Style::new().green(),
        Some(Tone::Busy) => Style::new().yellow(),
        Some(Tone::Quiet) => Style::new().dim(),
        Some(Tone::Bad) => Style::new().red(),
    }
}

fn list(frame: &mut Frame, area: Rect, state: &mut WatchState, paint: Paint) {
    if state.casts.entries.is_empty() {
        return frame.render_widget("Nothing has been cast yet. Press n to start a ritual.", area);
    }
    let columns = [
        ("STATE", Constraint::Length(9)),
        ("CAST", Constraint::Fill(3)),
        ("STEP", Constraint::Fill(3)),
        ("AGE", Constraint::Length(4)),
        ("COST", Constraint::Length(8)),
        ("ID", Constraint::Length(8)),
        ("FOLDER", Constraint::Fill(2)),
    ];
    let columns = &columns[..if area.width < WIDE { 5 } else { columns.len() }];
    let rows = state.casts.entries.iter().map(|entry| row(entry, paint));
    let table = Table::new(rows, columns.iter().map(|(_, width)| *width))
        .header(Row::new(columns.iter().map(|(name, _)| *name)).style(Style::new().bold()))
        .highlight_symbol("› ")
        .row_highlight_style(Style::new().reversed());
    // A list that has gained room, or lost rows, would stay scrolled.
    let hidden = (state.casts.entries.len() + 1).saturating_sub(area.height.into());
    *state.list.offset_mut() = state.list.offset().min(hidden);
    frame.render_stateful_widget(table, area, &mut state.list);
}

fn row(entry: &Entry, paint: Paint) -> Row<'static> {
    let Order { id, project, .. } = &entry.record.order;
    let folder = project.root.file_name().unwrap_or_default().to_string_lossy();
    let of_root = |text: &str| if entry.depth == 0 { inline(text) } else { String::new() };
    let state = format!("{}{}", entry.state, if entry.repeats { " ↻" } else { "" });
    Row::new([
        Span::styled(state, style(Some(entry.tone), paint)),
        format!("{}{}", "  ".repeat(entry.depth), inline(&entry.name)).into(),
        inline(&entry.step).into(),
        age(entry.record.began).into(),
        cost(entry.record.spend).into(),
        of_root(id.as_str()).into(),
        of_root(&folder).into(),
    ])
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

fn selected(frame: &mut Frame, area: Rect, state: &mut WatchState, paint: Paint) {
    let Some(entry) = state.entry() else { return };
    let width = usize::from(area.width);
    let height = usize::from(area.height.saturating_sub(1));
    let mut passages = match &state.output {
        Some(output) => vec![Passage(None, output.clone())],
        None => state.rites.tree(entry, width),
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
    let title = inline(&format!("{ritual} {}", flags.join(" ")));

    let mut lines = lines(&passages, width, paint);
    let hidden = lines.len().saturating_sub(height);
    state.scrolled = state.scrolled.min(hidden);
    state.page = height.saturating_sub(1).max(1);
    let above = hidden - state.scrolled;
    let mut more = String::new();
    if above > 0 {
        more += " PgUp ";
    }
    if state.scrolled > 0 {
        more += " PgDn ";
    }
    let title = format!("─ {} ", fit::cut(&title, width.saturating_sub(more.len() + 4)));
    let rule =
        Block::new().borders(Borders::TOP).title(title).title(Line::from(more).right_aligned());
    frame.render_widget(Paragraph::new(lines.split_off(above)).block(rule), area);
}

fn footer(frame: &mut Frame, area: Rect, state: &WatchState, paint: Paint) {
    let prompt = match &state.prompt {
        Some(Prompt::Answer(asked)) => format!("answer {}", ask::prompt(&asked.question).trim()),
        Some(Prompt::Cancel(id)) => format!("stop cast {id} and all its children? [y/N]"),
        Some(Prompt::Cast) => "rituals cast".to_owned(),
        None => {
            // A question must be noticed even when its cast is scrolled out of sight.
            let asking = match state.casts.questions.len() {
                0 => String::new(),
                count => format!("? {count}  "),
            };
            let asking = Span::styled(asking, style(Some(Tone::Busy), paint).bold());
            let keys = Span::styled(KEYS, style(Some(Tone::Quiet), paint));
            return frame.render_widget(Line::from(vec![asking, keys]), area);
        }
    };
    // What does not fit is lost on the left, so that the cursor stays in sight.
    let line = Line::from(printable(&format!("{prompt} {}", state.typed)));
    let room = Rect { width: area.width.saturating_sub(1), ..area };
    let end = u16::try_from(line.width()).unwrap_or(u16::MAX).min(room.width);
    frame.render_widget(line.right_aligned(), Rect { width: end, ..room });
    frame.set_cursor_position((end, area.y));
}

/// Printable lines of at most `width` columns. Nothing is cut off.
fn lines(passages: &[Passage], width: usize, paint: Paint) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for Passage(tone, text) in passages {
        let text = printable(text).replace('\t', "    ");
        let pieces = text.lines().flat_map(|line| wrap(line, width));
        lines.extend(pieces.map(|piece| Line::styled(piece, style(*tone, paint))));
    }
    lines
}

/// Breaks between words, unless one is longer than a line.
fn wrap(line: &str, width: usize) -> Vec<String> {
    let wrapped = fit::wrap(line, width);
    if wrapped.iter().all(|line| measure_text_width(line) <= width) {
        return wrapped;
    }
    let mut pieces = Vec::new();
    let mut piece = String::new();
    let mut used = 0;
    for letter in line.chars() {
        let columns = measure_text_width(letter.encode_utf8(&mut [0; 4]));
        if used + columns > width && used > 0 {
            pieces.push(std::mem::take(&mut piece));
            used = 0;
        }
        piece.push(letter);
        used += columns;
    }
    pieces.push(piece);
    pieces
}
