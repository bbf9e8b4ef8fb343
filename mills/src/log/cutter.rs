//! Holds the most telling lines of a stream, in bounded memory.

use std::ops::Range;

use super::{
    choice,
    kind::{self, Kind},
    lines::{self, Ending, Splitter},
    steps::{Boundary, Fate},
    worth,
};

/// What the lines that are held may take before the less telling ones are let go.
const HELD_BYTES: usize = 4 * 1024 * 1024;

/// The newest lines always stay, since a line still to come may make them matter.
const RECENT_LINES: usize = 200;

/// A line that is not blank.
#[derive(Clone)]
pub struct Line {
    pub text: Range<usize>,
    /// Counted from 1.
    pub number: u64,
    pub kind: Kind,
    pub stem: u16,
    pub fate: Fate,
    pub is_red: bool,
    pub opens_step: bool,
    /// The last line of a failed step, or of a stream.
    pub is_end: bool,
    pub follows_blank: bool,
    /// The line before it is no longer held.
    pub follows_cut: bool,
}

/// Takes a log in chunks of any size, and gives its excerpt.
pub struct Cutter {
    splitter: Splitter,
    held: Held,
}

#[derive(Default)]
struct Held {
    budget: usize,
    text: String,
    lines: Vec<Line>,
    count: u64,
    after_blank: bool,
    after_cut: bool,
    after_boundary: bool,
    has_erred: bool,
}

impl Cutter {
    pub fn new(budget: usize) -> Self {
        Self { splitter: Splitter::default(), held: Held { budget, ..Held::default() } }
    }

    /// What follows is the same command's other stream, so the one before has an end of its own.
    pub fn end_stream(&mut self) {
        self.splitter.finish(|raw, ending| self.held.take(raw, ending));
        self.held.lines.last_mut().into_iter().for_each(|last| last.is_end = true);
    }
}

impl pacts::log::Cutter for Cutter {
    fn push(&mut self, chunk: &[u8]) {
        self.splitter.push(chunk, |raw, ending| self.held.take(raw, ending));
    }

    fn finish(&mut self) -> String {
        self.end_stream();
        if self.held.has_erred {
            self.held.close_step(Fate::Failed);
        }
        let Held { budget, text, lines, count, after_cut, .. } = &self.held;
        choice::Choice::new(lines, text, *count, *after_cut).within(*budget)
    }
}

impl Held {
    fn take(&mut self, raw: &[u8], ending: Ending) {
        let text = lines::text_of(raw);
        let text = lines::unstamped(&text);
        if let Some(count) = choice::marked(text) {
            (self.count, self.after_cut) = (self.count + u64::from(count), true);
            return;
        }
        let boundary = Boundary::of(text);
        let kind = match boundary {
            Some(Boundary::Opens) => {
                self.close_step(if self.has_erred { Fate::Failed } else { Fate::Left });
                Kind::Plain
            }
            Some(Boundary::Passed | Boundary::Failed) => Kind::Plain,
            _ => kind::of(text),
        };
        if ending == Ending::Newline || kind >= Kind::Failure {
            self.hold(text, kind, lines::is_red(raw) && boundary.is_none());
        }
        match boundary {
            Some(Boundary::Errs) => self.has_erred = true,
            Some(Boundary::Passed) => self.close_step(Fate::Passed),
            Some(Boundary::Failed) => self.close_step(Fate::Failed),
            _ => {}
        }
        if self.text.len() + self.lines.len() * size_of::<Line>() > self.limit() {
            self.thin();
        }
    }

    fn hold(&mut self, text: &str, kind: Kind, is_red: bool) {
        self.count += 1;
        if text.is_empty() {
            self.after_blank = true;
            return;
        }
        self.lines.push(Line {
            text: self.text.len()..self.text.len() + text.len(),
            number: self.count,
            kind,
            stem: worth::stem(text, kind),
            fate: Fate::Running,
            is_red,
            opens_step: std::mem::take(&mut self.after_boundary),
            is_end: false,
            follows_blank: std::mem::take(&mut self.after_blank),
            follows_cut: std::mem::take(&mut self.after_cut),
        });
        self.text += text;
    }

    fn close_step(&mut self, fate: Fate) {
        if let Some(last) = self.lines.last_mut() {
            last.is_end |= fate == Fate::Failed;
        }
        let step = self.lines.iter_mut().rev().take_while(|line| line.fate == Fate::Running);
        step.for_each(|line| line.fate = fate);
        (self.after_boundary, self.has_erred) = (true, false);
    }

    /// Even a log of one-letter lines is held whole if it fits the budget.
    fn limit(&self) -> usize {
        HELD_BYTES.max(self.budget.saturating_mul(size_of::<Line>()))
    }

    /// Keeps the best lines, up to an eighth of the limit.
    fn thin(&mut self) {
        let mut worth = worth::of(&self.lines, &self.text);
        // They get half of the room at most, or long ones would push an earlier failure out.
        let floor = self.text.len().saturating_sub(self.limit() / 8);
        let recent = self.lines.iter().rev().take_while(|line| line.text.start >= floor).count();
        let recent = recent.min(RECENT_LINES).min(self.lines.len() / 16);
        worth.iter_mut().rev().take(recent).for_each(|worth| *worth += 100.0);
        let mut order: Vec<usize> = (0..self.lines.len()).collect();
        let better = |a: &usize, b: &usize| worth[*b].total_cmp(&worth[*a]).then(a.cmp(b));
        let best = order.len() / 8;
        order.select_nth_unstable_by(best, better);
        order.truncate(best);
        order.sort_unstable_by(better);
        let mut size = 0;
        order.retain(|&at| {
            size += self.lines[at].text.len() + size_of::<Line>();
            size <= self.limit() / 4
        });
        order.sort_unstable();

        let (mut text, mut next) = (String::with_capacity(self.text.len()), 0);
        for (place, &at) in order.iter().enumerate() {
            let mut line = self.lines[at].clone();
            let start = text.len();
            text += &self.text[line.text];
            line.text = start..text.len();
            line.follows_cut |= at != next;
            (self.lines[place], next) = (line, at + 1);
        }
        self.after_cut = next != self.lines.len();
        self.lines.truncate(order.len());
        self.text = text;
    }
}
