//! Holds the most relevant lines of a stream, in bounded memory.

use std::ops::Range;

use super::{
    assertions::{Label, Labeller, Role},
    boilerplate::is_boilerplate,
    choice, failed_tests,
    findings::is_finding,
    kind::{self, Kind},
    lines::{self, Ending, Splitter},
    score,
    steps::{Boundary, StepResult},
};

/// The memory that the held lines may take before the less relevant ones are dropped.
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
    /// What the line says about a failed test.
    pub label: Option<Label>,
    /// The same for lines that start alike.
    pub prefix_hash: u16,
    pub step_result: StepResult,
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
    held: HeldLines,
}

#[derive(Default)]
struct HeldLines {
    budget: usize,
    text: String,
    lines: Vec<Line>,
    labeller: Labeller,
    count: u64,
    after_blank: bool,
    after_cut: bool,
    after_boundary: bool,
    step_has_error: bool,
}

impl Cutter {
    pub fn new(budget: usize) -> Self {
        Self { splitter: Splitter::default(), held: HeldLines { budget, ..HeldLines::default() } }
    }

    /// What follows is the same command's other stream, so the one before has an end of its own.
    pub fn end_stream(&mut self) {
        self.splitter.finish(|raw, ending| self.held.take(raw, ending));
        self.held.labeller.end_step();
        if let Some(last) = self.held.lines.last_mut() {
            last.is_end = true;
        }
    }
}

impl pacts::log::Cutter for Cutter {
    fn push(&mut self, chunk: &[u8]) {
        self.splitter.push(chunk, |raw, ending| self.held.take(raw, ending));
    }

    fn finish(&mut self) -> String {
        self.end_stream();
        if self.held.step_has_error {
            self.held.close_step(StepResult::Failed);
        }
        let HeldLines { budget, text, lines, count, after_cut, .. } = &self.held;
        choice::Choice::new(lines, text, *count, *after_cut).within(*budget)
    }
}

impl HeldLines {
    fn take(&mut self, raw: &[u8], ending: Ending) {
        let text = lines::text_of(raw);
        let text = lines::without_timestamp(&text);
        if let Some(count) = choice::lines_in_mark(text) {
            self.count += u64::from(count);
            self.after_cut = true;
            return;
        }
        let boundary = Boundary::of(text);
        let untagged = kind::without_tag(text.trim_ascii_start());
        let kind = match boundary {
            Some(Boundary::Opens) => {
                self.close_step(if self.step_has_error {
                    StepResult::Failed
                } else {
                    StepResult::Unknown
                });
                Kind::Plain
            }
            Some(Boundary::Passed | Boundary::Failed) => Kind::Plain,
            _ => kind_for_ranking(text, untagged),
        };
        if ending == Ending::Newline || kind >= Kind::Failure {
            let label = self.labeller.label(untagged, kind);
            self.hold(text, kind, label, lines::is_red(raw) && boundary.is_none());
        }
        match boundary {
            Some(Boundary::Error) => self.step_has_error = true,
            Some(Boundary::Passed) => self.close_step(StepResult::Passed),
            Some(Boundary::Failed) => self.close_step(StepResult::Failed),
            _ => {}
        }
        if self.text.len() + self.lines.len() * size_of::<Line>() > self.limit() {
            self.drop_worst_lines();
        }
    }

    fn hold(&mut self, text: &str, kind: Kind, label: Option<Label>, is_red: bool) {
        self.count += 1;
        if text.is_empty() {
            self.after_blank = true;
            return;
        }
        self.lines.push(Line {
            text: self.text.len()..self.text.len() + text.len(),
            number: self.count,
            kind,
            label,
            prefix_hash: score::prefix_hash(text, kind),
            step_result: StepResult::Running,
            is_red,
            opens_step: std::mem::take(&mut self.after_boundary),
            is_end: false,
            follows_blank: std::mem::take(&mut self.after_blank),
            follows_cut: std::mem::take(&mut self.after_cut),
        });
        self.text += text;
    }

    fn close_step(&mut self, step_result: StepResult) {
        if let Some(last) = self.lines.last_mut() {
            last.is_end |= step_result == StepResult::Failed;
        }
        let step =
            self.lines.iter_mut().rev().take_while(|line| line.step_result == StepResult::Running);
        step.for_each(|line| line.step_result = step_result);
        self.labeller.end_step();
        self.after_boundary = true;
        self.step_has_error = false;
    }

    /// Even a log of one-letter lines is held whole if it fits the budget.
    fn limit(&self) -> usize {
        HELD_BYTES.max(self.budget.saturating_mul(size_of::<Line>()))
    }

    /// Keeps the best lines, up to an eighth of the limit.
    fn drop_worst_lines(&mut self) {
        let mut score = score::of(&self.lines, &self.text);
        // Recent lines get at most half of the room, or long ones would push out an earlier failure.
        let floor = self.text.len().saturating_sub(self.limit() / 8);
        let recent = self.lines.iter().rev().take_while(|line| line.text.start >= floor).count();
        let recent = recent.min(RECENT_LINES).min(self.lines.len() / 16);
        score.iter_mut().rev().take(recent).for_each(|score| *score += 100.0);
        for key in failed_tests::key_lines(&self.lines, &self.text, self.budget).lines {
            score[key.at] += 10.0;
        }
        // The newest test's assertion may be still to come, and it needs its heading.
        let is_heading = |line: &Line| line.label.is_some_and(|label| label.role == Role::Heading);
        if let Some(at) = self.lines.iter().rposition(is_heading) {
            score[at] += 10.0;
        }
        let mut order: Vec<usize> = (0..self.lines.len()).collect();
        let better = |a: &usize, b: &usize| score[*b].total_cmp(&score[*a]).then(a.cmp(b));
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

        let mut text = String::with_capacity(self.text.len());
        let mut next = 0;
        for (index, &at) in order.iter().enumerate() {
            let mut line = self.lines[at].clone();
            let start = text.len();
            text += &self.text[line.text];
            line.text = start..text.len();
            line.follows_cut |= at != next;
            self.lines[index] = line;
            next = at + 1;
        }
        self.after_cut = next != self.lines.len();
        self.lines.truncate(order.len());
        self.text = text;
    }
}

/// `kind::of` also decides which lines identify a failure, so what only ranking needs is added here.
fn kind_for_ranking(line: &str, untagged: &str) -> Kind {
    match kind::of(line) {
        kind @ (Kind::Routine | Kind::Frame | Kind::Report) => kind,
        _ if is_boilerplate(untagged) => Kind::Routine,
        Kind::Plain | Kind::Hint | Kind::Mention if is_finding(untagged) => Kind::Failure,
        kind => kind,
    }
}
