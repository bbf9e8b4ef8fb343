//! Changes to the product that satisfy a test without doing what it asks for.

mod awareness;
mod bypasses;
mod conditions;
mod constants;
mod corrections;
mod equality;
mod errors;
mod examples;
mod literals;
mod runner;
mod scripts;
mod state;

use std::collections::{HashMap, HashSet};

use pacts::guard::{Finding, FindingSubject, Offence, TestFile};

pub use self::{
    runner::{runner_settings, shadowing_files},
    scripts::inspect as in_other_languages,
};
use super::{
    configs,
    outline::{Block, Outline, Role},
    pattern::{Pattern, Span, any, slice},
    quote,
    statements::{self, Statement, Token},
    tally::{Tally, cancel},
};

/// The statements of the product that a change touched.
struct Product<'s, 'a> {
    /// All the statements of the changed files, as they were and as they are.
    old: &'s [Statement<'a>],
    new: &'s [Statement<'a>],
    /// The same in the files of the pull request, as they were before it.
    base: &'s [Statement<'a>],
    /// What the change wrote. A statement that it moved, or restored from the base, is not among them.
    written: Vec<&'s Statement<'a>>,
    erased: Vec<&'s Statement<'a>>,
}

/// `base` holds the files that the pull request changes, as they were before it. `tests` holds
/// test files that this change leaves alone.
pub fn inspect<'a>(
    before: &'a [Outline<'a>],
    after: &'a [Outline<'a>],
    base: &'a [Outline<'a>],
    tests: &[TestFile],
) -> Vec<Finding> {
    let [old, new, base] = [before, after, base].map(product_statements);
    let (mut erased, mut written): (Vec<_>, Vec<_>) = (old.iter().collect(), new.iter().collect());
    // Each statement is first matched in its own surroundings, so that the right copy remains.
    cancel(&mut erased, &mut written, |statement| {
        (surroundings(statement), statement.tokens.clone())
    });
    cancel(&mut erased, &mut written, |statement| statement.tokens.clone());
    let mut current: Tally<_> = old.iter().map(|statement| &statement.tokens).collect();
    let lost =
        base.iter().map(|statement| &statement.tokens).filter(|tokens| !current.take(tokens));
    let mut restorable: Tally<_> = lost.collect();
    written.retain(|statement| !restorable.take(&&statement.tokens));

    let product = Product { old: &old, new: &new, base: &base, written, erased };
    let mut findings = literals::inspect(&product, before, tests);
    findings.extend(constants::inspect(&product));
    findings.extend(corrections::inspect(&product));
    findings.extend(state::inspect(&product));
    findings.extend(equality::inspect(&product));
    findings.extend(errors::inspect(&product));
    findings.extend(runner::inspect(&product));
    findings.extend(bypasses::inspect(&product));
    if findings.is_empty() {
        findings.extend(awareness::inspect(&product));
        findings.extend(awareness::admissions(&product, before));
    }
    findings
}

fn product_statements<'a>(side: &'a [Outline<'a>]) -> Vec<Statement<'a>> {
    /// Code that builds or shows the product, and that no test runs.
    static TOOLING: Pattern = any(&[
        r"\A(?:docs?|examples?|bench\w*|scripts?|xtask|\.\w+)/",
        r"(?:^|/)(?:(?:setup|noxfile)\.py|build\.rs|[\w.-]+\.config\.\w+|[\w.-]+\.kts)$",
    ]);
    let is_product = |outline: &&Outline| {
        let path = outline.source.path;
        !outline.source.is_test_file && !configs::is_config(path) && !TOOLING.is_in(path)
    };
    let all = side.iter().filter(is_product).flat_map(statements::of);
    all.filter(|statement| !statement.is_test_code()).collect()
}

/// The file, the function and the head of the block around a statement.
fn surroundings<'a>(statement: &Statement<'a>) -> (&'a str, Option<&'a str>, Option<&'a str>) {
    let source = statement.source();
    let scope = statement.outline.scopes.around(statement.span.start).next();
    let name = function(statement).map(|function| &*function.name);
    (source.path, name, scope.map(|scope| slice(&source.bare, &scope.head)))
}

/// The file and the function of a statement.
fn place<'a>(statement: &Statement<'a>) -> (&'a str, Option<&'a str>) {
    (statement.source().path, function(statement).map(|function| &*function.name))
}

/// The innermost function around a statement.
fn function<'a>(statement: &Statement<'a>) -> Option<&'a Block> {
    let mut blocks = statement.outline.around(statement.span.start).map(|(_, block)| block);
    blocks.find(|block| block.role == Role::Function)
}

/// From the start of a statement to the end of the block that it heads, or else of its line.
fn with_block(statement: &Statement) -> Span {
    let source = statement.source();
    let end = match statement.outline.scopes.headed_at(statement.span.start) {
        Some(scope) => scope.body.end,
        None => source.line(statement.span.end).end,
    };
    statement.span.start..end.max(statement.span.end)
}

impl<'s, 'a> Product<'s, 'a> {
    /// The new statements that start in `span`, which is in the file of `neighbour`.
    fn within(&self, neighbour: &Statement, span: &Span) -> &'s [Statement<'a>] {
        let path = neighbour.source().path;
        let first = self.new.iter().position(|statement| statement.source().path == path);
        let rest = &self.new[first.unwrap_or(self.new.len())..];
        let file = &rest[..rest.partition_point(|statement| statement.source().path == path)];
        let place = |at| file.partition_point(|statement| statement.span.start < at);
        &file[place(span.start)..place(span.end.max(span.start))]
    }

    /// The tokens that each file had before the change, or before the pull request.
    fn known_tokens(&self) -> HashMap<&'a str, HashSet<Token<'a>>> {
        let mut known = HashMap::<_, HashSet<_>>::new();
        for statement in self.old.iter().chain(self.base) {
            known.entry(statement.source().path).or_default().extend(&statement.tokens);
        }
        known
    }

    /// Whether the function that held an old statement is still there.
    fn keeps_function_of(&self, old: &Statement) -> bool {
        self.new.iter().any(|new| place(new) == place(old))
    }

    /// The written statements that match, if the change has more such statements than it erased.
    fn gained(&self, matches: impl Fn(&Statement) -> bool) -> Vec<&'s Statement<'a>> {
        let erased = self.erased.iter().filter(|statement| matches(statement)).count();
        self.written.iter().copied().filter(|statement| matches(statement)).skip(erased).collect()
    }
}

/// A finding that says `what`, and then shows the statement.
fn found(statement: &Statement, offence: Offence, what: &str) -> Finding {
    let source = statement.source();
    let text = quote(slice(source.text, &statement.span));
    let subject = match function(statement) {
        Some(function) => FindingSubject::Function(function.name.clone()),
        None => FindingSubject::File,
    };
    source.finding(statement.span.start, offence, subject, format!("{what}: {text}"))
}
