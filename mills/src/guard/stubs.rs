//! Tests that no longer reach the code that they are about.

use std::collections::HashSet;

use pacts::guard::{Finding, FindingSubject, Offence};

use super::{
    file_name,
    inventory::Unit,
    outline::Outline,
    pairing::Pairing,
    pattern::{Pattern, any, slice},
    quote,
};
use crate::specs::GUARD_CANDIDATES;

/// New functions in a test file that take the name of what it imported and asserts on.
pub fn shadowed(pairing: &Pairing) -> Vec<Finding> {
    static IMPORT: Pattern =
        any(&[r"^(?:from \S+ )?import\b.*", r"^[ \t]*use .*", r"^.*= require\("]);
    let mut imported = HashSet::new();
    let mut asserted = HashSet::new();
    let mut seen = HashSet::new();
    for (was, is) in pairing.pairs.iter().filter(|(was, _)| was.is_test()) {
        let source = was.source();
        let path = is.source().path;
        if seen.insert((source.path, path)) {
            let lines =
                IMPORT.spans(&source.code).filter(|line| !source.code(line).contains("test"));
            imported.extend(lines.flat_map(|line| {
                source.words(&line).map(|(_, word)| (path, word.text)).collect::<Vec<_>>()
            }));
        }
        let subjects = was.checks.iter().flat_map(|check| &check.subjects);
        asserted.extend(subjects.filter_map(|subject| Some((path, subject.split_once('(')?.0))));
    }
    let shadows = |unit: &&&Unit| {
        let name = (unit.source().path, &*unit.block.name);
        !unit.is_test() && imported.contains(&name) && asserted.contains(&name)
    };
    let found = |unit: &&Unit| {
        let what = format!(
            "the tests now run their own {}, and not the one that they imported",
            quote(&unit.block.name)
        );
        let subject = FindingSubject::Function(unit.block.name.clone());
        unit.source().finding(unit.block.at, Offence::TestWeakened, subject, what)
    };
    pairing.added.iter().filter(shadows).map(found).collect()
}

/// New tests that do nothing. In a class, one takes the place of an inherited test of its name.
pub fn empty_tests(pairing: &Pairing) -> Vec<Finding> {
    static NOTHING: Pattern = any(&[r"\A[{:\s]*(?:pass|return;?|\.\.\.)?[}\s]*\z"]);
    let is_empty =
        |unit: &&&Unit| unit.is_test() && !unit.suites().is_empty() && NOTHING.is_in(&unit.body);
    let found = |unit: &&Unit| {
        let predicate = "is new and empty, and would replace an inherited test of that name";
        unit.finding(unit.block.at, Offence::TestWeakened, predicate)
    };
    pairing.added.iter().filter(is_empty).map(found).collect()
}

/// A test file that now mocks the module after which it is named.
pub fn mocked_modules(before: &[Outline], after: &[Outline]) -> Vec<Finding> {
    fn own_mock(outline: &Outline) -> Option<usize> {
        static MOCK: Pattern = any(&[r#"\b(?:jest|vi)\.(?:doM|m)ock\(\s*["']([.@~][^"']*)"#]);
        let source = &outline.source;
        let stem = |path| file_name(path).split('.').next();
        let mut mocks =
            MOCK.captures(&source.bare).filter(|(opening, _)| source.byte(opening.start) != b' ');
        let own = mocks.find(|(_, path)| {
            path.as_ref().is_some_and(|path| stem(slice(&source.bare, path)) == stem(source.path))
        });
        own.map(|(opening, _)| opening.start)
    }
    let unmocked: HashSet<_> =
        before.iter().filter(|was| own_mock(was).is_none()).map(|was| was.source.path).collect();
    let found = |is: &Outline| {
        let what = "the tests now mock the module that they test".to_owned();
        Some(is.source.finding(own_mock(is)?, Offence::TestWeakened, FindingSubject::File, what))
    };
    after.iter().filter(|is| unmocked.contains(is.source.path)).filter_map(found).collect()
}

/// A test that now replaces the very function whose result it asserts.
pub fn stubbed(was: &Unit, is: &Unit) -> Option<Finding> {
    fn stubs<'a>(unit: &Unit<'a>) -> impl Iterator<Item = (usize, &'a str)> {
        let source = unit.source();
        let span = unit.block.span();
        let text = slice(&source.bare, &span);
        let stubs = source.language.stub.captures(text);
        stubs
            .filter_map(move |(opening, name)| Some((span.start + opening.start, text.get(name?)?)))
    }
    let old: HashSet<_> = stubs(was).map(|(_, name)| name).collect();
    let is_subject = |name: &str| {
        let call = format!("{name}(");
        let reading = format!(".{name})");
        let calls = |text: &str| {
            text.match_indices(&call)
                .any(|(at, _)| !text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_'))
        };
        is.checks.iter().any(|check| {
            check.subjects.iter().any(|subject| calls(subject))
                || check.text.contains(&format!("{reading}.toeq"))
        })
    };
    let (at, name) = stubs(is)
        .take(GUARD_CANDIDATES)
        .find(|(_, name)| !old.contains(name) && is_subject(name))?;
    let predicate = format!("now stubs {}, which it tests", quote(name));
    Some(is.finding(at, Offence::TestWeakened, &predicate))
}
