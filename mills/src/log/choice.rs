//! Fills a budget with the best lines, and marks what is left out.

use std::borrow::Cow;

use pacts::text::count;

use super::{Line, kind::Kind, lines::clipped, score};

/// A line may take a fifth of the budget, within these bounds.
const MIN_LINE_BYTES: usize = 80;
const MAX_LINE_BYTES: usize = 1000;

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
    width: usize,
}

impl<'a> Choice<'a> {
    pub fn new(lines: &'a [Line], text: &'a str, total: u64, ends_in_cut: bool) -> Self {
        Self { lines, text, total, ends_in_cut, kept: vec![true; lines.len()], width: usize::MAX }
    }

    pub fn within(mut self, budget: usize) -> String {
        if self.text.len() <= budget
            && let whole = self.render()
            && whole.len() <= budget
        {
            return whole;
        }
        let mark = mark(self.total.max(2)).len();
        if budget < mark {
            return String::new();
        }
        self.kept.fill(false);
        self.width = (budget / 5).clamp(MIN_LINE_BYTES, MAX_LINE_BYTES);
        let mut used = mark;
        let mut is_tight = false;
        for at in score::ranking(self.lines, self.text) {
            // Keeping the line splits a cut in two, shortens one, or closes one.
            let cuts = self.cuts_beside(at);
            let used_with_line = used + self.cost(at) + mark * cuts - mark;
            // Spend the last few bytes next to lines that are shown, not on any short line that
            // fits.
            let is_filler = is_tight && cuts == 2 && self.lines[at].kind < Kind::Mention;
            is_tight |= used_with_line > budget;
            if used_with_line <= budget && !is_filler {
                self.kept[at] = true;
                used = used_with_line;
            }
        }
        self.close_small_cuts();
        self.render()
    }

    fn shown(&self, at: usize) -> Cow<'a, str> {
        clipped(&self.text[self.lines[at].text.clone()], self.width)
    }

    fn cost(&self, at: usize) -> usize {
        let line = &self.lines[at];
        line.text.len().min(self.width) + 1 + usize::from(line.follows_blank)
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
