//! What a person sees at the terminal, or reads in a log.

pub mod ask;
mod blocks;
pub mod call;
pub mod card;
pub mod fit;
pub mod graph;
pub mod screen;
pub mod table;
pub mod tree;
mod writer;

use console::{Style, StyledObject};
use pacts::{event::Mark, text::printable};

/// Whether output may be coloured.
#[derive(Clone, Copy)]
pub struct Paint(pub bool);

impl Paint {
    pub fn style(self) -> Style {
        Style::new().force_styling(self.0)
    }

    pub fn dim<T>(self, text: T) -> StyledObject<T> {
        self.style().dim().apply_to(text)
    }

    pub fn mark(self, mark: Mark) -> StyledObject<&'static str> {
        match mark {
            Mark::Open => self.style().cyan().apply_to("↳"),
            Mark::Passed => self.style().green().apply_to("✓"),
            Mark::Failed => self.style().red().apply_to("✗"),
            Mark::Cancelled => self.style().yellow().apply_to("⊘"),
        }
    }
}

/// Anybody's text, made safe and made to fit on one line.
pub fn inline(text: &str) -> String {
    printable(text).trim_end().replace(['\n', '\t'], " ")
}
