//! How a call is written, wherever it is shown.

use std::time::{Duration, Instant};

use pacts::{
    agent::AgentEvent,
    clock::span,
    event::Mark,
    text::{headline, printable},
};

use super::{Paint, fit, inline};

const LINE_CHARS: usize = 400;

pub fn name(medium: &str, title: &str) -> String {
    format!("{}  {}", inline(medium), inline(title))
}

/// `✗ shell  make test  (exit 1, 2.5s)`
pub fn marked(mark: Mark, name: &str, aside: &str, paint: Paint, width: usize) -> String {
    fit::with_aside(&format!("{} {name}", paint.mark(mark)), &paint.dim(aside).to_string(), width)
}

pub fn reused(medium: &str, title: &str, paint: Paint, width: usize) -> String {
    let aside = paint.dim("(from the journal)").to_string();
    fit::with_aside(&format!("↺ {}", name(medium, title)), &aside, width)
}

/// `(exit 1, 2.5s)`
pub fn aside(detail: &str, took: Duration) -> String {
    let detail = inline(&headline(detail, 100));
    if detail.is_empty() {
        return format!("({})", span(took));
    }
    format!("({detail}, {})", span(took))
}

/// The time since `began`, in whole seconds, so that it does not flicker.
pub fn elapsed(began: Instant) -> String {
    span(Duration::from_secs(began.elapsed().as_secs().max(1))).replace(".0", "")
}

pub fn agent_lines(event: &AgentEvent, paint: Paint) -> Vec<String> {
    match event {
        AgentEvent::Text(text) => printable(text).lines().map(str::to_owned).collect(),
        AgentEvent::Tool { name, detail } => {
            let tool = format!("· {} {}", inline(name), inline(&headline(detail, 100)));
            vec![paint.dim(tool).to_string()]
        }
        AgentEvent::Notice(text) => vec![paint.style().yellow().apply_to(inline(text)).to_string()],
    }
}

/// The lines of a command's output that are not blank.
pub fn nonblank_lines(text: &str) -> impl DoubleEndedIterator<Item = String> {
    text.lines().filter(|line| !line.trim().is_empty()).map(shorten)
}

/// Cuts a very long line of a command's output.
pub fn shorten(line: &str) -> String {
    match line.char_indices().nth(LINE_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}
