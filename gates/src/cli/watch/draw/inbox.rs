//! The inbox's list, and what stands under it.

use pacts::{event::Tone, inbox::Action, text::count};
use ratatui::{
    Frame,
    layout::{Constraint, Rect},
    text::Span,
    widgets::Row,
};

use super::{folder_name, pane, style, table};
use crate::{
    cli::watch::{
        detail::Passage,
        inbox_list::{InboxList, Item},
        jobs::Proposal,
        state::WatchState,
    },
    view::{Paint, fit, inline},
};

pub const KEYS: &str = "a accept or answer  r reject  h hint  u undo  t take  i casts  q quit";

pub fn list(frame: &mut Frame, area: Rect, inbox: &mut InboxList, paint: Paint) {
    if inbox.items.is_empty() {
        return frame.render_widget("Nothing waits for you.", area);
    }
    let columns = [
        ("STATE", Constraint::Length(10)),
        ("WHAT", Constraint::Fill(2)),
        ("FOLDER", Constraint::Fill(1)),
    ];
    let rows = inbox.items.iter().map(|item| row(item, paint)).collect();
    table(frame, area, &columns, rows, &mut inbox.table);
}

fn row(item: &Item, paint: Paint) -> Row<'static> {
    let row = &item.card.row;
    let state = row.cells.first().cloned().unwrap_or_default();
    let folder = item.root().map(folder_name).unwrap_or_default();
    Row::new([Span::styled(state, style(Some(row.tone), paint)), name(item).into(), folder.into()])
}

/// The cells that follow the item's state, such as `#7 topic`.
fn name(item: &Item) -> String {
    inline(&item.card.row.cells.get(1..).unwrap_or_default().join(" "))
}

pub fn selected(frame: &mut Frame, area: Rect, state: &mut WatchState, paint: Paint) {
    let Some(item) = state.inbox.selected() else { return };
    let text = state.inbox_text.clone().unwrap_or_else(|| item.card.row.notes.join("\n"));
    let root = match state.proposal() {
        Some(proposal) => Some(proposal.pull.root.as_path()),
        None => item.root(),
    };
    let title = root.map(|root| root.display().to_string()).unwrap_or_default();
    pane(frame, area, state, &title, &[Passage(None, text)], paint);
}

pub fn prompt(Proposal { pull, action }: &Proposal) -> String {
    let branch = inline(pull.branch.as_str());
    match action {
        Action::Accept => format!("push to {branch}? [y/N]"),
        Action::Undo => format!("undo the last heal of {branch}? [y/N]"),
        Action::Take => format!("open a worktree for {branch}? [y/N]"),
        Action::AnswerThreads => format!("go through the threads of {branch}? [y/N]"),
        Action::Reject => "enter rejects, esc cancels; an optional hint:".to_owned(),
        Action::Hint => "enter heals, esc cancels; your hint:".to_owned(),
    }
}

/// One line for the page of casts, where what waits would otherwise be out of sight.
pub fn reminder(inbox: &InboxList, width: usize) -> Option<Passage> {
    let waiting = inbox.items.iter().filter(|item| item.is_waiting());
    let labels: Vec<_> = waiting.map(|item| inline(&item.card.row.cells.join(" "))).collect();
    if labels.is_empty() {
        return None;
    }
    let line = format!("{} in the inbox: {}", count(labels.len(), "item"), labels.join("; "));
    Some(Passage(Some(Tone::Busy), fit::cut(&line, width)))
}
