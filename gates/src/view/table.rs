//! A report, with its columns aligned.

use console::{Alignment, measure_text_width, pad_str};
use pacts::event::{Row, Table, Tone};

use super::{Paint, inline};

pub fn render(table: &Table, paint: Paint) -> Vec<String> {
    let rows: Vec<Vec<String>> =
        table.rows.iter().map(|row| row.cells.iter().map(|cell| inline(cell)).collect()).collect();
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|cells| cells.get(column));
        cells.map(|cell| measure_text_width(cell)).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();

    let heading =
        (!table.heading.is_empty()).then(|| paint.style().bold().apply_to(inline(&table.heading)));
    let mut lines: Vec<_> = heading.iter().map(ToString::to_string).collect();
    for (Row { tone, notes, .. }, cells) in table.rows.iter().zip(&rows) {
        let (sign, style) = match tone {
            Tone::Good => ("✓", paint.style().green()),
            Tone::Busy => ("•", paint.style().yellow()),
            Tone::Quiet => ("–", paint.style().dim()),
            Tone::Bad => ("✗", paint.style().red()),
        };
        let mut cells = cells
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| pad_str(cell, width, Alignment::Left, None));
        let first = style.apply_to(format!("{sign} {}", cells.next().unwrap_or_default()));
        lines.push(
            format!("  {first}  {}", cells.collect::<Vec<_>>().join("  ")).trim_end().to_owned(),
        );
        lines.extend(notes.iter().map(|note| format!("        {}", inline(note))));
    }
    lines.extend(table.footing.iter().map(|line| inline(line)));
    lines
}
