//! One frame: a list, its selected item under it, a message, and the keys or a prompt.

mod casts;
mod inbox;

use std::path::Path;

use console::measure_text_width;
use pacts::{event::Tone, text::printable};
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::Style,
    text::Line,
    widgets::{Block, Borders, Paragraph, Row, Table, TableState},
};

use super::{
    detail::Passage,
    state::{Page, Prompt, WatchState},
};
use crate::view::{Paint, ask, fit, inline};

const MESSAGE_ROWS: usize = 5;

pub fn all(frame: &mut Frame, state: &mut WatchState, paint: Paint) {
    let Rect { width, height, .. } = frame.area();
    let mut message = lines(state.message.as_slice(), width.into(), paint);
    message.truncate(MESSAGE_ROWS);
    if state.page == Page::Casts && state.prompt.is_none() {
        let reminder = inbox::reminder(&state.inbox, width.into());
        message.extend(lines(reminder.as_slice(), width.into(), paint));
    }
    let items = match state.page {
        Page::Casts => state.casts.entries.len(),
        Page::Inbox => state.inbox.items.len(),
    };
    // The list takes up to a third of the screen, and one row for its header.
    let list_rows = items.min(usize::from(height) / 3).max(1) + 1;
    let rows = |count: usize| Constraint::Length(count.try_into().unwrap_or(u16::MAX));
    let [list_area, pane_area, message_area, footer_area] =
        Layout::vertical([rows(list_rows), Constraint::Fill(1), rows(message.len()), rows(1)])
            .areas(frame.area());
    match state.page {
        Page::Casts => {
            casts::list(frame, list_area, state, paint);
            casts::selected(frame, pane_area, state, paint);
        }
        Page::Inbox => {
            inbox::list(frame, list_area, &mut state.inbox, paint);
            inbox::selected(frame, pane_area, state, paint);
        }
    }
    frame.render_widget(Paragraph::new(message), message_area);
    footer(frame, footer_area, state, paint);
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

fn table(
    frame: &mut Frame,
    area: Rect,
    columns: &[(&str, Constraint)],
    rows: Vec<Row>,
    position: &mut TableState,
) {
    // Without this, a list that has gained room or lost rows would stay scrolled.
    let hidden = (rows.len() + 1).saturating_sub(area.height.into());
    *position.offset_mut() = position.offset().min(hidden);
    let table = Table::new(rows, columns.iter().map(|(_, width)| *width))
        .header(Row::new(columns.iter().map(|(name, _)| *name)).style(Style::new().bold()))
        .highlight_symbol("› ")
        .row_highlight_style(Style::new().reversed());
    frame.render_stateful_widget(table, area, position);
}

fn folder_name(root: &Path) -> String {
    inline(&root.file_name().unwrap_or_default().to_string_lossy())
}

/// The scrolling text under the list.
fn pane(
    frame: &mut Frame,
    area: Rect,
    state: &mut WatchState,
    title: &str,
    passages: &[Passage],
    paint: Paint,
) {
    let width = usize::from(area.width);
    let height = usize::from(area.height.saturating_sub(1));
    let mut lines = lines(passages, width, paint);
    let hidden = lines.len().saturating_sub(height);
    state.scrolled = state.scrolled.min(hidden);
    state.scroll_step = height.saturating_sub(1).max(1);
    let above = hidden - state.scrolled;
    let mut more = String::new();
    if above > 0 {
        more += " PgUp ";
    }
    if state.scrolled > 0 {
        more += " PgDn ";
    }
    let title = format!("─ {} ", fit::cut(&inline(title), width.saturating_sub(more.len() + 4)));
    let rule =
        Block::new().borders(Borders::TOP).title(title).title(Line::from(more).right_aligned());
    frame.render_widget(Paragraph::new(lines.split_off(above)).block(rule), area);
}

fn footer(frame: &mut Frame, area: Rect, state: &WatchState, paint: Paint) {
    let prompt = match &state.prompt {
        Some(Prompt::Answer(asked)) => format!("answer {}", ask::prompt(&asked.question).trim()),
        Some(Prompt::Cancel(id)) => format!("stop cast {id} and all its children? [y/N]"),
        Some(Prompt::Cast) => "rituals cast".to_owned(),
        Some(Prompt::Confirm(proposal)) => inbox::prompt(proposal),
        None => {
            let keys = match state.page {
                Page::Casts => casts::KEYS,
                Page::Inbox => inbox::KEYS,
            };
            return frame.render_widget(Line::styled(keys, style(Some(Tone::Quiet), paint)), area);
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
