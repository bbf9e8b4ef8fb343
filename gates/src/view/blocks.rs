//! Child casts on a terminal. They run side by side, and their lines would be mixed up, so each
//! has a block of its own: redrawn while it runs, and printed whole when it ends.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Instant,
};

use pacts::{
    agent::AgentEvent,
    event::{Event, Mark},
    journal::{CastId, RiteId},
    text::{count, printable},
};

use super::{Paint, call, fit, inline};

/// How many of its last lines a call keeps, until a failure's cause takes their place.
/// `rituals log` has more.
const COMMAND_LINES: usize = 3;
const AGENT_LINES: usize = 8;
/// The most rows that a running block takes, however tall the terminal is.
const RUNNING_ROWS: usize = 12;
/// A block with this many entries is printed without waiting for its end.
const MAX_ENTRIES: usize = 100;

const HEADING_INDENT: &str = "  ";
const ENTRY_INDENT: &str = "    ";
const OUTPUT_INDENT: &str = "        ";

pub struct Blocks {
    paint: Paint,
    /// By the parent's call, so the oldest comes first.
    running: BTreeMap<RiteId, Block>,
}

struct Block {
    cast: CastId,
    name: String,
    step: String,
    began: Instant,
    entries: Vec<Entry>,
}

enum Entry {
    Line(String),
    Call(Call),
}

struct Call {
    rite: RiteId,
    name: String,
    began: Instant,
    ended: Option<(Mark, String)>,
    /// Its last lines.
    lines: VecDeque<String>,
    /// How many of an agent's lines came before those.
    earlier: usize,
    is_agent: bool,
}

impl Blocks {
    pub fn new(paint: Paint) -> Self {
        Self { paint, running: BTreeMap::new() }
    }

    pub fn open(&mut self, rite: RiteId, title: &str, cast: CastId) {
        let name = call::name("cast", title);
        let began = Instant::now();
        let block = Block { cast, name, step: String::new(), began, entries: Vec::new() };
        self.running.insert(rite, block);
    }

    /// The lines to print, if `rite` was a child cast.
    pub fn close(
        &mut self,
        rite: RiteId,
        mark: Mark,
        aside: &str,
        width: usize,
    ) -> Option<Vec<String>> {
        Some(self.running.remove(&rite)?.render(mark, aside, self.paint, width))
    }

    /// Records a child's event, and gives the lines that must be printed before the child ends.
    pub fn record(&mut self, cast: &CastId, event: &Event<'_>, width: usize) -> Vec<String> {
        let paint = self.paint;
        let Some(block) = self.running.values_mut().find(|block| block.cast == *cast) else {
            return Vec::new();
        };
        // The user needs to see what led to a question.
        let asks = matches!(event, Event::CallBegan { medium: "decide", .. });
        let mut to_print = Vec::new();
        if (asks && !block.entries.is_empty()) || block.entries.len() >= MAX_ENTRIES {
            to_print = block.render(Mark::Open, &call::elapsed(block.began), paint, width);
            block.entries.retain(|entry| matches!(entry, Entry::Call(Call { ended: None, .. })));
        }
        block.record(event, paint, width);
        to_print
    }

    /// Every block's heading, and as many of its newest lines as its share of `rows` holds.
    pub fn draw(&self, rows: usize, width: usize) -> Vec<String> {
        let share = (rows / self.running.len().max(1)).clamp(1, RUNNING_ROWS);
        let draw = |block: &Block| {
            let aside = format!("{}  {}", block.step, call::elapsed(block.began));
            let mut lines = block.render(Mark::Open, aside.trim_start(), self.paint, width);
            lines.drain(1..=lines.len().saturating_sub(share));
            lines
        };
        self.running.values().flat_map(draw).collect()
    }
}

impl Block {
    fn record(&mut self, event: &Event<'_>, paint: Paint, width: usize) {
        let dim = |line: String| paint.dim(inline(&line)).to_string();
        match *event {
            Event::StepBegan { step } => step.clone_into(&mut self.step),
            Event::StepEnded { step, mark: mark @ Mark::Failed } => {
                self.entries.push(Entry::Line(format!("{} {step}", paint.mark(mark))));
            }
            Event::CallBegan { rite, medium, title } => self.entries.push(Entry::Call(Call {
                rite,
                name: call::name(medium, title),
                began: Instant::now(),
                ended: None,
                lines: VecDeque::new(),
                earlier: 0,
                is_agent: false,
            })),
            Event::Output { rite, text } => {
                let Some(call) = self.call(rite) else { return };
                let newest: Vec<_> = call::nonblank_lines(text).rev().take(COMMAND_LINES).collect();
                call.push_lines(newest.into_iter().rev().map(dim), COMMAND_LINES);
            }
            Event::Cause { rite, text } => {
                let Some(call) = self.call(rite) else { return };
                call.lines = call::nonblank_lines(text).map(dim).collect();
            }
            Event::Agent { rite, event } => {
                let Some(call) = self.call(rite) else { return };
                let mut lines = call::agent_lines(event, paint);
                if let AgentEvent::Text(_) = event {
                    let room = width.saturating_sub(OUTPUT_INDENT.len());
                    lines = lines.iter().flat_map(|line| fit::wrap(&inline(line), room)).collect();
                }
                call.is_agent = true;
                let lines = lines.into_iter().filter(|line| !line.is_empty());
                call.earlier += call.push_lines(lines, AGENT_LINES);
            }
            Event::CallEnded { rite, mark, detail, took } => {
                let Some(call) = self.call(rite) else { return };
                call.ended = Some((mark, call::aside(detail, took)));
                if mark == Mark::Passed && !call.is_agent {
                    call.lines.clear();
                }
            }
            Event::CallReused { medium, title } => {
                let room = width.saturating_sub(ENTRY_INDENT.len());
                self.entries.push(Entry::Line(call::reused(medium, title, paint, room)));
            }
            Event::Said(text) => {
                let room = width.saturating_sub(ENTRY_INDENT.len());
                for line in printable(text).lines() {
                    self.entries
                        .extend(fit::wrap(&inline(line), room).into_iter().map(Entry::Line));
                }
            }
            Event::StepEnded { .. }
            | Event::ChildBegan { .. }
            | Event::Asked { .. }
            | Event::Report(_) => {}
        }
    }

    fn call(&mut self, rite: RiteId) -> Option<&mut Call> {
        self.entries.iter_mut().rev().find_map(|entry| match entry {
            Entry::Call(call) if call.rite == rite => Some(call),
            _ => None,
        })
    }

    fn render(&self, mark: Mark, aside: &str, paint: Paint, width: usize) -> Vec<String> {
        let marked = |indent: &str, mark, name: &str, aside: &str| {
            let room = width.saturating_sub(indent.len());
            format!("{indent}{}", call::marked(mark, name, aside, paint, room))
        };
        let name = paint.style().bold().apply_to(&self.name).to_string();
        let mut lines = vec![marked(HEADING_INDENT, mark, &name, aside)];
        for entry in &self.entries {
            let call = match entry {
                Entry::Call(call) => call,
                Entry::Line(line) => {
                    lines.push(format!("{ENTRY_INDENT}{line}"));
                    continue;
                }
            };
            lines.push(match &call.ended {
                Some((mark, aside)) => marked(ENTRY_INDENT, *mark, &call.name, aside),
                None => marked(ENTRY_INDENT, Mark::Open, &call.name, &call::elapsed(call.began)),
            });
            if call.earlier > 0 {
                let earlier = paint.dim(format!("… {}", count(call.earlier, "line")));
                lines.push(fit::cut(&format!("{OUTPUT_INDENT}{earlier}"), width));
            }
            let under = call.lines.iter();
            lines.extend(under.map(|line| fit::cut(&format!("{OUTPUT_INDENT}{line}"), width)));
        }
        lines
    }
}

impl Call {
    /// Adds lines, and says how many old ones had to go.
    fn push_lines(&mut self, lines: impl Iterator<Item = String>, max: usize) -> usize {
        self.lines.extend(lines);
        self.lines.drain(..self.lines.len().saturating_sub(max)).count()
    }
}

#[cfg(test)]
mod tests;
