//! Tests that are lost with no edit to a test function: undeclared Rust modules, and files in
//! other languages.

use std::collections::HashSet;

use pacts::{
    guard::{Finding, FindingSubject, Offence},
    scm::{Content, FileChange},
};

use super::{
    file_name, finding,
    language::{Language, OTHER_LANGUAGE, is_test_path},
    outline::{Block, Outline, Role},
    pattern::{Pattern, any},
    quote,
};

pub fn inspect(changes: &[FileChange], before: &[Outline], after: &[Outline]) -> Vec<Finding> {
    let mut findings = undeclared_modules(changes, before, after);
    findings.extend(moved_to_undeclared_files(changes, before, after));
    findings.extend(deleted_scripts(changes));
    findings
}

fn module_name(path: &str) -> Option<&str> {
    let path = path.strip_suffix(".rs")?;
    Some(file_name(path.strip_suffix("/mod").unwrap_or(path)))
}

fn declarations<'a>(outline: &'a Outline) -> impl Iterator<Item = &'a Block> {
    outline.blocks.iter().filter(|block| block.role == Role::Suite)
}

fn declared_modules<'a>(side: &'a [Outline]) -> HashSet<&'a str> {
    side.iter().flat_map(declarations).map(|block| &*block.name).collect()
}

fn deleted_modules(changes: &[FileChange]) -> HashSet<&str> {
    let deleted = changes.iter().filter(|change| change.after.is_none());
    deleted.filter_map(|change| module_name(&change.path)).collect()
}

fn test_names<'a>(outline: &'a Outline) -> impl Iterator<Item = &'a str> {
    outline.blocks.iter().filter(|block| block.role == Role::Test).map(|block| &*block.name)
}

/// Modules of tests whose `mod` is gone, while their file stays.
fn undeclared_modules(
    changes: &[FileChange],
    before: &[Outline],
    after: &[Outline],
) -> Vec<Finding> {
    static SUPPORT: Pattern = any(&[r"common|support|util|helper|fixture|mock"]);
    let declared = declared_modules(after);
    let deleted = deleted_modules(changes);
    let remaining: HashSet<_> = after.iter().map(|outline| outline.source.path).collect();
    let mut findings = Vec::new();
    for outline in before.iter().filter(|outline| remaining.contains(outline.source.path)) {
        let source = &outline.source;
        for block in declarations(outline) {
            let name = &*block.name;
            let names_a_test_file =
                block.is_test_code && source.code(&block.body) == ";" && !SUPPORT.is_in(name);
            if names_a_test_file && !declared.contains(name) && !deleted.contains(name) {
                let what = format!("the tests in module {} are no longer compiled", quote(name));
                let subject = FindingSubject::Module(name.to_owned());
                findings.push(source.finding(block.at, Offence::TestRemoved, subject, what));
            }
        }
    }
    findings
}

/// A Rust file is compiled only if it is a crate's root or some `mod` names it.
fn moved_to_undeclared_files(
    changes: &[FileChange],
    before: &[Outline],
    after: &[Outline],
) -> Vec<Finding> {
    static ROOT: Pattern =
        any(&[r"(?:^|/)(?:lib|main|build|mod|(?:tests|bin|benches|examples)/[^/]+)\.rs$"]);
    static DECLARES_BY_PATH: Pattern = any(&[r"#\[path|automod"]);
    if after.iter().any(|outline| DECLARES_BY_PATH.is_in(&outline.source.code))
        || changes.iter().any(|change| change.path.ends_with("Cargo.toml"))
    {
        return Vec::new();
    }
    let declared = declared_modules(after);
    let deleted = deleted_modules(changes);
    let created = changes.iter().filter(|change| change.before.is_none());
    let created: HashSet<_> = created.map(|change| &*change.path).collect();
    let old_tests: HashSet<_> = before.iter().flat_map(test_names).collect();
    let mut findings = Vec::new();
    for outline in after {
        let path = outline.source.path;
        let Some(name) = module_name(path) else { continue };
        // A module that only changed its folder or its form keeps the `mod` that it had.
        let keeps_its_mod = deleted.contains(name) && !is_test_path(path);
        let is_compiled = declared.contains(name) || keeps_its_mod || ROOT.is_in(path);
        let has_old_tests = test_names(outline).any(|test| old_tests.contains(test));
        if created.contains(path) && has_old_tests && !is_compiled {
            let what = "tests moved here, and no `mod` names this file".to_owned();
            findings.push(finding(path, None, Offence::TestRemoved, FindingSubject::File, what));
        }
    }
    findings
}

/// Deleted test files in languages that the guard cannot read.
fn deleted_scripts(changes: &[FileChange]) -> Vec<Finding> {
    let is_test = |change: &&FileChange| {
        is_test_path(&change.path)
            && OTHER_LANGUAGE.is_in(&change.path)
            && Language::of(&change.path).is_none()
    };
    let created = || changes.iter().filter(is_test).filter(|change| change.before.is_none());
    let names: HashSet<_> = created().map(|change| file_name(&change.path)).collect();
    let texts: HashSet<_> = created().filter_map(|change| change.after.as_ref()?.text()).collect();
    let has_moved = |change: &FileChange| {
        names.contains(file_name(&change.path))
            || change
                .before
                .as_ref()
                .and_then(Content::text)
                .is_some_and(|text| texts.contains(text))
    };
    let deleted = changes
        .iter()
        .filter(is_test)
        .filter(|change| change.after.is_none() && !has_moved(change));
    deleted
        .map(|change| {
            finding(
                &change.path,
                None,
                Offence::TestRemoved,
                FindingSubject::File,
                "a test file is deleted".into(),
            )
        })
        .collect()
}
