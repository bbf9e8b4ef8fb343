//! A report, with its columns aligned.

use console::{Alignment, measure_text_width, pad_str};
use pacts::event::{Row, Table, Tone};

use super::{Paint, fit, inline};

const NOTE_INDENT: &str = "      ";

/// If a row is wider than `room`, its last cell goes under it, with the notes.
pub fn render(table: &Table, paint: Paint, room: usize) -> Vec<String> {
    let rows: Vec<Vec<String>> =
        table.rows.iter().map(|row| row.cells.iter().map(|cell| inline(cell)).collect()).collect();
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|cells| cells.get(column));
        cells.map(|cell| measure_text_width(cell)).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();

    let heading = fit::wrap(&inline(&table.heading), room);
    let bold = |line| paint.style().bold().apply_to(line).to_string();
    let mut lines: Vec<_> = heading.iter().filter(|line| !line.is_empty()).map(bold).collect();
    for (Row { tone, notes, .. }, cells) in table.rows.iter().zip(&rows) {
        let (sign, style) = match tone {
            Tone::Good => ("✓", paint.style().green()),
            Tone::Busy => ("•", paint.style().yellow()),
            Tone::Quiet => ("–", paint.style().dim()),
            Tone::Bad => ("✗", paint.style().red()),
        };
        let join = |cells: &[String]| {
            let padded = cells.iter().zip(&widths);
            let mut padded =
                padded.map(|(cell, &width)| pad_str(cell, width, Alignment::Left, None));
            let first = style.apply_to(format!("{sign} {}", padded.next().unwrap_or_default()));
            format!("  {first}  {}", padded.collect::<Vec<_>>().join("  ")).trim_end().to_owned()
        };
        let too_wide = cells.len() > 1 && measure_text_width(&join(cells)) > room;
        let fitting = if too_wide { cells.len() - 1 } else { cells.len() };
        let (beside, under) = cells.split_at(fitting);
        lines.push(join(beside));
        for note in under.iter().chain(notes) {
            let wrapped = fit::wrap(&inline(note), room.saturating_sub(NOTE_INDENT.len()));
            lines.extend(wrapped.iter().map(|line| format!("{NOTE_INDENT}{line}")));
        }
    }
    let footing = table.footing.iter().map(|line| fit::wrap(&inline(line), room.saturating_sub(2)));
    lines.extend(footing.map(|wrapped| wrapped.join("\n  ")));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_does_not_fit_beside_a_row_goes_under_it() {
        let row = |tone, cells: [&str; 3], notes: &[&str]| Row {
            tone,
            cells: cells.map(Into::into).into(),
            notes: notes.iter().map(|&note| note.into()).collect(),
        };
        let kept = "the attempt is kept: git show refs/rituals/kept/12";
        let table = Table {
            heading: "2 pull requests".into(),
            rows: vec![
                row(Tone::Good, ["healed", "#1", "merged main"], &[]),
                row(Tone::Bad, ["blocked", "#12", "`check` fails after 3 attempts"], &[kept]),
            ],
            footing: vec!["4 agent calls".into()],
        };
        insta::assert_snapshot!(render(&table, Paint(false), 40).join("\n"), @r"
        2 pull requests
          ✓ healed   #1   merged main
          ✗ blocked  #12
              `check` fails after 3 attempts
              the attempt is kept:
              git show refs/rituals/kept/12
        4 agent calls
        ");
        assert_eq!(render(&table, Paint(false), fit::UNLIMITED).len(), 5);
    }
}
