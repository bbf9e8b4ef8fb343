//! A parser for the output of each test runner.

mod ava;
mod bun;
mod cpp;
mod dotnet;
mod exunit;
mod go;
mod jest;
mod jvm;
mod mocha;
mod phpunit;
mod pytest;
mod ruby;
mod rust;
mod tap;
mod unittest;
mod vitest;

use super::{
    line::Line,
    tally::{Outcome, Tally},
};

pub trait Parser: Send {
    fn read(&mut self, line: Line<'_>, tally: &mut Tally);

    /// Whether the lines that follow may hold what tests printed, such as another runner's results.
    fn is_quoting(&self) -> bool {
        false
    }

    /// The stream has ended.
    fn finish(&mut self, _tally: &mut Tally) {}
}

/// Those that can quote another runner come first.
pub fn parsers() -> Vec<Box<dyn Parser>> {
    vec![
        Box::<cpp::Ctest>::default(),
        Box::<rust::Nextest>::default(),
        Box::<pytest::Pytest>::default(),
        Box::<rust::Cargo>::default(),
        Box::<unittest::Unittest>::default(),
        Box::<go::Go>::default(),
        Box::<jest::Jest>::default(),
        Box::new(vitest::Vitest),
        Box::<mocha::Mocha>::default(),
        Box::<tap::Tap>::default(),
        Box::<ava::Ava>::default(),
        Box::<bun::Bun>::default(),
        Box::<ruby::Rspec>::default(),
        Box::<ruby::Minitest>::default(),
        Box::<phpunit::PhpUnit>::default(),
        Box::<jvm::Surefire>::default(),
        Box::new(jvm::Gradle),
        Box::<dotnet::Dotnet>::default(),
        Box::<exunit::ExUnit>::default(),
        Box::<cpp::GoogleTest>::default(),
    ]
}

/// The outcome of the mark that starts `text`, and what follows that mark.
fn marked<'a>(text: &'a str, marks: &[(&str, Outcome)]) -> Option<(Outcome, &'a str)> {
    let first = *text.as_bytes().first()?;
    for &(mark, outcome) in marks {
        if mark.as_bytes()[0] == first
            && let Some(rest) = text.strip_prefix(mark)
        {
            return Some((outcome, rest));
        }
    }
    None
}

/// What precedes the first `separator`, or all of `text`.
fn up_to<'a>(text: &'a str, separator: &str) -> &'a str {
    text.split_once(separator).map_or(text, |(start, _)| start)
}
