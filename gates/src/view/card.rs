//! One item of the inbox.

use pacts::{event::Table, inbox::Card};

use super::{Paint, inline, table};

/// The commands are indented less than the notes, so no line of a note can pass for a command.
pub fn render(card: &Card, paint: Paint, room: usize) -> Vec<String> {
    let row = Table { rows: vec![card.row.clone()], ..Table::default() };
    let mut lines = table::render(&row, paint, room);
    for suggestion in &card.commands {
        let purpose = paint.dim(format!("{:7}", format!("{}:", suggestion.purpose)));
        lines.push(format!("    {purpose} {}", inline(&suggestion.command)));
    }
    lines
}
