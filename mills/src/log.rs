//! Reading a log: which lines report a failure, and what to keep of a long one.

mod assertions;
mod boilerplate;
mod choice;
mod cutter;
mod failed_tests;
mod findings;
mod kind;
pub(crate) mod lines;
mod score;
mod steps;
#[cfg(test)]
mod tests;
mod weights;

use pacts::log::Cutter as _;
use regex::Regex;

pub use self::cutter::Cutter;
use self::{cutter::Line, kind::Kind, steps::Boundary};

/// Compiles a pattern that is written in this crate, and that its tests exercise.
#[expect(clippy::unwrap_used, reason = "no input can make a fixed pattern invalid")]
pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).unwrap()
}

pub(crate) fn tells_of_failure(line: &str) -> bool {
    kind::of(line) >= Kind::Mention
}

/// At most `budget` bytes of `log`, with every cut marked.
pub(crate) fn excerpt(log: &str, budget: usize) -> String {
    let mut cutter = Cutter::new(budget);
    cutter.push(log.as_bytes());
    cutter.finish()
}

/// Where a job ended: the last lines of its failed step, and the last of all. Newest first.
pub(crate) fn last_words(excerpt: &str, count: usize) -> impl Iterator<Item = &str> {
    let lines = || excerpt.lines().rev();
    let fails =
        |line: &&str| matches!(Boundary::of(line), Some(Boundary::Failed | Boundary::Error));
    lines().skip_while(move |line| !fails(line)).take(count).chain(lines().take(count))
}
