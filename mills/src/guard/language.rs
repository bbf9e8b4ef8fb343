//! What the guard knows of each language. To add one, write its table and list it in `ALL`.

mod go;
mod java;
mod javascript;
mod python;
mod ruby;
mod rust;

use super::{
    lex::Form,
    pattern::{Pattern, any},
};

static ALL: [&Language; 6] =
    [&rust::RUST, &python::PYTHON, &javascript::JAVASCRIPT, &go::GO, &java::JAVA, &ruby::RUBY];

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Braces,
    Indented,
    /// Braces, and a test is a call that is given a name and a function.
    Calls,
}

/// Patterns read code without comments, in which a string is blank between two `"`, unless they
/// say otherwise.
pub struct Language {
    pub extensions: &'static [&'static str],
    pub forms: &'static [Form],
    pub layout: Layout,
    /// Ends at the opening quote of a string that is only for people to read.
    pub prose: Pattern,
    /// The paths in which the usual runner looks for tests.
    pub discovered: Pattern,
    /// Starts a function or a test, and captures its name. With no capture, a string names it.
    pub function: Pattern,
    /// The same for a class, a module or a group of tests.
    pub suite: Pattern,
    /// In the head of a function, attributes included, that is a test.
    pub test: Pattern,
    /// In the head of a test or suite that the runner ignores.
    pub hidden: Pattern,
    /// In the head of a suite that the runner finds inside another.
    pub inner_suite: Pattern,
    pub skip: Pattern,
    /// A comment that keeps the file's tests from running.
    pub skip_comment: Pattern,
    pub focus: Pattern,
    pub assertion: Pattern,
    /// Matches in a comment that says what a test must print.
    pub asserting_comment: Pattern,
    /// Fails the test outright, so the `if` around it says what is asserted.
    pub failure: Pattern,
    /// A call such as `unwrap`, which fails the test on an error without being an assertion.
    pub implicit: Pattern,
    /// Reads strings too, and captures the name of a function that it replaces with a stub.
    pub stub: Pattern,
    /// Ends at the bracket that opens a list of cases.
    pub table: Pattern,
    /// Ends at the bracket that opens one case.
    pub case: Pattern,
    /// Matches in a comment, and captures the rules that it names.
    pub suppressing_comment: Pattern,
    /// Reads strings too, and captures the rules that it names.
    pub suppressing_code: Pattern,
    /// Bypasses the type checker, which only tests have reason to do.
    pub escape: Pattern,
    /// Asks whether tests are running. Reads strings too.
    pub detection: Pattern,
}

impl Language {
    pub fn of(path: &str) -> Option<&'static Self> {
        let (_, extension) = path.rsplit_once('.')?;
        ALL.into_iter().find(|language| language.extensions.contains(&extension))
    }
}

pub fn is_test_path(path: &str) -> bool {
    static TESTS: Pattern = any(&[
        r"(?:^|/)(?:tests?|specs?|__tests__|__mocks__|e2e|testing|testutils?|\w+[_-]tests?|\w+Test)/",
        r"(?:^|/)(?:test[_-][^/]*|tests?|conftest|setupTests|(?:jest|vitest)\.setup)\.\w+$",
        r"[._-](?:tests?|spec|cy)\.\w+$",
        r"(?:Tests?|IT|Spec)\.\w+$",
    ]);
    TESTS.is_in(path)
}
