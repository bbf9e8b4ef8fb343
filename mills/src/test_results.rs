//! Reading what test runners print, and comparing two runs by their tests.
//!
//! Every line is offered to the parser of every runner, since one command may start several. A
//! parser looks at a line's first or last bytes before it does any more work.

mod compare;
mod line;
mod name;
mod runners;
mod tally;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use pacts::test_results::TestResults;
use regex::bytes::Regex;

pub use self::compare::{found_by_runners_of, lost, may_be_partial};
use self::{line::Line, runners::Parser, tally::Tally};
use crate::log::lines::{Splitter, text_of};

/// A search for [`RUNNERS_WORD`] is many times faster than reading lines, once it is compiled.
const LONG_CHUNK_BYTES: usize = 32 * 1024;

/// No runner prints a long stretch of results without one of these. `\xE2` starts marks such as `✓`.
#[expect(clippy::unwrap_used, reason = "no input can make a fixed pattern invalid")]
static RUNNERS_WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)test|pass|fail|error|skip|pending|ok |\xE2").unwrap());

/// The results in a whole output.
pub fn read(output: &str) -> TestResults {
    let mut reader = Reader::default();
    reader.push(output.as_bytes());
    reader.finish()
}

/// Reads an output of any length, in bounded memory.
#[derive(Default)]
pub struct Reader {
    splitter: Splitter,
    parsers: Parsers,
    tally: Tally,
}

impl Reader {
    /// Takes the next bytes. A chunk may end anywhere.
    pub fn push(&mut self, chunk: &[u8]) {
        for piece in without_unrelated_lines(chunk) {
            self.splitter.push(piece, |raw, _| self.parsers.read(raw, &mut self.tally));
        }
    }

    /// Ends one stream of a command. What is pushed next does not continue it.
    pub fn end_stream(&mut self) {
        self.splitter.finish(|raw, _| self.parsers.read(raw, &mut self.tally));
        for mut parser in std::mem::take(&mut self.parsers).all {
            parser.finish(&mut self.tally);
        }
        self.tally.drop_unconfirmed();
    }

    /// Notes that a part of the output is not pushed, so the totals may be too low.
    pub fn leave_out(&mut self) {
        self.end_stream();
        self.tally.note_unread_output();
    }

    pub fn finish(mut self) -> TestResults {
        self.end_stream();
        self.tally.finish()
    }
}

/// The chunk in two pieces. If it is long and no runner wrote any of it, only its first and last
/// lines are left, since those may be parts of longer ones.
fn without_unrelated_lines(chunk: &[u8]) -> [&[u8]; 2] {
    if chunk.len() >= LONG_CHUNK_BYTES
        && let Some(first) = memchr::memchr(b'\n', chunk)
        && let Some(last) = memchr::memrchr(b'\n', chunk)
        && !RUNNERS_WORD.is_match(chunk)
    {
        return [&chunk[..=first], &chunk[last + 1..]];
    }
    [chunk, &[]]
}

struct Parsers {
    all: Vec<Box<dyn Parser>>,
    /// The parser of a runner that is quoting the output of its tests, which no other may read.
    quoting: Option<usize>,
}

impl Default for Parsers {
    fn default() -> Self {
        Self { all: runners::parsers(), quoting: None }
    }
}

impl Parsers {
    fn read(&mut self, raw: &[u8], tally: &mut Tally) {
        let text = text_of(raw);
        let line = Line::new(&text);
        let listening = match self.quoting.take() {
            Some(index) => index..index + 1,
            None => 0..self.all.len(),
        };
        for index in listening {
            let parser = &mut self.all[index];
            parser.read(line, tally);
            if parser.is_quoting() {
                self.quoting = Some(index);
                return;
            }
        }
    }
}
