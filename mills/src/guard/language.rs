//! What the guard knows of each language. To add one, write its table and list it in `ALL`.

mod csharp;
mod go;
mod java;
mod javascript;
mod kotlin;
mod php;
mod python;
mod ruby;
mod rust;

use std::borrow::Cow;

use tree_sitter::Tree;

use super::{
    pattern::{Pattern, any},
    syntax::{self, Grammar, Refusal},
};

static ALL: [&Language; 9] = [
    &rust::RUST,
    &python::PYTHON,
    &javascript::JAVASCRIPT,
    &go::GO,
    &java::JAVA,
    &ruby::RUBY,
    &php::PHP,
    &csharp::CSHARP,
    &kotlin::KOTLIN,
];

/// Programs and scenarios that the guard has no table for.
pub static OTHER_LANGUAGE: Pattern = any(&[
    r"\.(?:sh|bash|bats|zsh|fish|ps1|t|pl|pm|c|cc|cpp|cxx|h|hpp|cu|m|mm|scala|sc|groovy|kts|swift|exs?|erl)$",
    r"\.(?:lua|dart|hs|zig|ml|fsx?|vb|clj[cs]?|elm|el|jl|[rR]|nim|cr|d|sol|coffee|gd|vim|tcl|phpt|feature|robot|tftest\.hcl)$",
]);

/// A language's grammars, and the kinds of node in them that matter.
pub struct Syntax {
    /// Each with its files' extensions. If several suit a file, they are tried in order.
    pub grammars: &'static [(&'static [&'static str], Grammar)],
    pub strings: &'static [&'static str],
    /// Text that is neither code nor a string.
    pub markup: &'static [&'static str],
    pub functions: &'static [&'static str],
    /// Classes and modules.
    pub suites: &'static [&'static str],
    /// Calls, if a call may declare a test.
    pub calls: &'static [&'static str],
}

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
    pub syntax: Syntax,
    pub layout: Layout,
    /// Ends at the opening quote of a string that is only for people to read.
    pub prose: Pattern,
    /// The paths in which the usual runner looks for tests.
    pub discovered: Pattern,
    /// Starts a call that declares a test.
    pub test_call: Pattern,
    /// Starts a call that declares a group of tests.
    pub suite_call: Pattern,
    /// In the comment above a function that is a test.
    pub test_comment: Pattern,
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
        ALL.into_iter().find(|language| language.grammars(path).next().is_some())
    }

    fn grammars(&self, path: &str) -> impl Iterator<Item = Grammar> {
        let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
        let all = self.syntax.grammars.iter();
        all.filter(move |(suited, _)| suited.contains(&extension)).map(|(_, grammar)| *grammar)
    }

    /// The first tree that has no error, or else the first tree.
    pub fn parse(&self, path: &str, text: &str) -> Result<Tree, Refusal> {
        let code = if path.ends_with(".vue") || path.ends_with(".svelte") {
            Cow::Owned(scripts_of_component(text))
        } else {
            Cow::Borrowed(text.as_bytes())
        };
        let mut first = None;
        for grammar in self.grammars(path) {
            let tree = syntax::parse(grammar, &code)?;
            if !tree.root_node().has_error() {
                return Ok(tree);
            }
            first.get_or_insert(tree);
        }
        first.ok_or(Refusal::TooComplex)
    }
}

/// The text with spaces in place of all that is outside its `<script>` elements.
fn scripts_of_component(text: &str) -> Vec<u8> {
    static SCRIPT: Pattern = any(&[r#"<script\b(?:"[^"]*"|[^>"])*>((?s:.*?))</script>"#]);
    let mut code = vec![b' '; text.len()];
    for script in SCRIPT.captures(text).filter_map(|(_, script)| script) {
        code[script.clone()].copy_from_slice(&text.as_bytes()[script]);
    }
    code
}

pub fn is_test_path(path: &str) -> bool {
    static TESTS: Pattern = any(&[
        r"(?:^|/)(?:tests?|specs?|__tests__|__mocks__|e2e|testing|testutils?|\w+[_-]tests?|\w+Test)/",
        r"(?:^|/)(?:test[_-][^/]*|tests?|conftest|setupTests|(?:jest|vitest)\.setup)\.\w+$",
        r"[._-](?:tests?|spec|cy)\.\w+$",
        r"(?:Tests?|IT|Spec)\.\w+$",
        r"(?:^|/)(?:[\w.]+\.\w*)?(?:Tests|Specs)/|\.Test/",
    ]);
    TESTS.is_in(path)
}
