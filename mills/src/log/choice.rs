//! Fills a budget with the best lines, and marks what is left out.

use std::borrow::Cow;

use pacts::text::count;

use super::{
    Line,
    assertions::Role,
    failed_tests::{self, KeyLines},
    kind::Kind,
    lines::clipped,
    score,
};

/// A line may take a fifth of the budget, within these bounds.
const MIN_LINE_BYTES: usize = 80;
const MAX_LINE_BYTES: usize = 1000;

/// The percentage of the budget that failed tests' names, messages and values may take. The rest
/// is for the end of the step, and for failures that are not tests.
const ASSERTIONS_PERCENT: usize = 92;
/// Their details are added while less than this percentage is used.
const DETAILS_PERCENT: usize = 60;

fn mark(lines: u64) -> String {
    format!("[… {} cut …]\n", count(lines as usize, "line"))
}

/// How many lines a mark stands for, so that an excerpt can be cut again.
pub fn lines_in_mark(line: &str) -> Option<u32> {
    let (number, rest) = line.strip_prefix("[… ")?.split_once(' ')?;
    match rest {
        "line cut …]" | "lines cut …]" => number.parse().ok(),
        _ => None,
    }
}

pub struct Choice<'a> {
    lines: &'a [Line],
    text: &'a str,
    /// How many lines the whole log has.
    total: u64,
    ends_in_cut: bool,
    kept: Vec<bool>,
    /// The most bytes that are shown of each line.
    widths: Vec<usize>,
    /// The size of the excerpt so far, with every mark at its longest.
    used: usize,
    mark_bytes: usize,
}

impl<'a> Choice<'a> {
    pub fn new(lines: &'a [Line], text: &'a str, total: u64, ends_in_cut: bool) -> Self {
        Self {
            lines,
            text,
            total,
            ends_in_cut,
            kept: vec![true; lines.len()],
            widths: vec![usize::MAX; lines.len()],
            used: 0,
            mark_bytes: mark(total.max(2)).len(),
        }
    }

    pub fn within(mut self, budget: usize) -> String {
        if self.text.len() <= budget
            && let whole = self.render()
            && whole.len() <= budget
        {
            return whole;
        }
        if budget < self.mark_bytes {
            return String::new();
        }
        self.kept.fill(false);
        self.used = self.mark_bytes;
        let width = (budget / 5).clamp(MIN_LINE_BYTES, MAX_LINE_BYTES);
        self.widths.fill(width);
        self.keep_failed_tests(budget, width);
        self.keep_best_lines(budget);
        self.close_small_cuts();
        self.render()
    }

    fn keep_failed_tests(&mut self, budget: usize, width: usize) {
        let keys = failed_tests::key_lines(self.lines, self.text, budget);
        let room = budget / 100 * ASSERTIONS_PERCENT;
        let shared_width = self.width_that_fits(&keys, room, width);
        for key in keys.lines {
            if key.role == Role::Detail {
                self.keep_if_within(key.at, budget / 100 * DETAILS_PERCENT);
                continue;
            }
            self.widths[key.at] = shared_width;
            if !self.keep_if_within(key.at, room) {
                self.widths[key.at] = width;
            }
        }
    }

    /// How far long values must be clipped to leave room for those of every test.
    fn width_that_fits(&self, keys: &KeyLines, room: usize, mut width: usize) -> usize {
        // One cut follows a test's heading, and one its values.
        let marks = 2 * keys.tests * self.mark_bytes;
        while width > MIN_LINE_BYTES {
            let assertions = keys.lines.iter().filter(|key| key.role != Role::Detail);
            let bytes: usize = assertions.map(|key| self.cost(key.at).min(width + 2)).sum();
            if bytes + marks <= room {
                break;
            }
            width = (width * 7 / 8).max(MIN_LINE_BYTES);
        }
        width
    }

    fn keep_best_lines(&mut self, budget: usize) {
        let mut is_tight = false;
        for at in score::ranking(self.lines, self.text, &self.kept) {
            // Spend the last few bytes next to lines that are shown, not on any short line that
            // fits.
            let is_filler =
                is_tight && self.cuts_beside(at) == 2 && self.lines[at].kind < Kind::Mention;
            if !is_filler && !self.keep_if_within(at, budget) {
                is_tight = true;
            }
        }
    }

    /// Whether the line is now kept.
    fn keep_if_within(&mut self, at: usize, limit: usize) -> bool {
        if self.kept[at] {
            return true;
        }
        // Keeping the line splits a cut in two, shortens one, or closes one.
        let marks = self.mark_bytes * self.cuts_beside(at);
        let used = self.used + self.cost(at) + marks - self.mark_bytes;
        if used > limit {
            return false;
        }
        self.kept[at] = true;
        self.used = used;
        true
    }

    fn shown(&self, at: usize) -> Cow<'a, str> {
        clipped(&self.text[self.lines[at].text.clone()], self.widths[at])
    }

    fn cost(&self, at: usize) -> usize {
        let line = &self.lines[at];
        line.text.len().min(self.widths[at]) + 1 + usize::from(line.follows_blank)
    }

    /// Whether something is left out just before this place, which may be one past the last.
    fn is_cut_before(&self, at: usize) -> bool {
        self.lines.get(at).map_or(self.ends_in_cut, |line| line.follows_cut)
            || (at > 0 && !self.kept[at - 1])
    }

    fn cuts_beside(&self, at: usize) -> usize {
        let after = match self.lines.get(at + 1) {
            Some(next) => next.follows_cut || !self.kept[at + 1],
            None => self.ends_in_cut,
        };
        usize::from(self.is_cut_before(at)) + usize::from(after)
    }

    /// Shows the lines that take less room than their mark.
    fn close_small_cuts(&mut self) {
        let mut start = 0;
        for run in self.kept.clone().chunk_by(|a, b| a == b) {
            let indexes = start..start + run.len();
            start = indexes.end;
            let is_held =
                |at| !self.lines.get(at).map_or(self.ends_in_cut, |l: &Line| l.follows_cut);
            if indexes.clone().map(|at| self.cost(at)).sum::<usize>() <= mark(1).len()
                && (indexes.start..=indexes.end).all(is_held)
            {
                self.kept[indexes].fill(true);
            }
        }
    }

    fn render(&self) -> String {
        let mut excerpt = String::new();
        let mut done = 0;
        for (at, line) in self.lines.iter().enumerate().filter(|(at, _)| self.kept[*at]) {
            if self.is_cut_before(at) {
                excerpt += &mark(line.number - done - 1);
            } else if line.follows_blank && at > 0 {
                excerpt.push('\n');
            }
            excerpt.extend([&self.shown(at), "\n"]);
            done = line.number;
        }
        if self.is_cut_before(self.lines.len()) {
            excerpt += &mark(self.total - done);
        }
        excerpt
    }
}
