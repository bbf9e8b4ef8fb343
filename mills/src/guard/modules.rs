//! Tests that are lost with no edit to a test function: undeclared Rust modules, examples in
//! documentation, and files in other languages.

use std::collections::HashSet;

use pacts::{
    guard::{Finding, FindingSubject, Offence},
    scm::{Content, FileChange},
    text::digest,
};

use super::{
    file_name, finding,
    language::{Language, OTHER_LANGUAGE, is_test_path},
    outline::{Block, Outline, Role},
    pattern::{Pattern, any},
    quote,
};

pub fn inspect(changes: &[FileChange], before: &[Outline], after: &[Outline]) -> Vec<Finding> {
    let mut findings = undeclared(changes, before, after);
    findings.extend(deleted_scripts(changes));
    findings.extend(lost_examples(before, after));
    findings
}

fn module_name(path: &str) -> Option<&str> {
    let path = path.strip_suffix(".rs")?;
    Some(file_name(path.strip_suffix("/mod").unwrap_or(path)))
}

fn declarations<'a>(outline: &'a Outline) -> impl Iterator<Item = &'a Block> {
    outline.blocks.iter().filter(|block| block.role == Role::Suite)
}

/// A Rust file is compiled only if it is a crate's root or some `mod` names it.
fn undeclared(changes: &[FileChange], before: &[Outline], after: &[Outline]) -> Vec<Finding> {
    static ROOT: Pattern =
        any(&[r"(?:^|/)(?:lib|main|build|(?:tests|bin|benches|examples)/[^/]+)\.rs$"]);
    let declared: HashSet<_> =
        after.iter().flat_map(declarations).map(|block| &*block.name).collect();
    let paths = |keep: fn(&FileChange) -> bool| {
        changes.iter().filter(move |change| keep(change)).map(|change| &*change.path)
    };
    let deleted: HashSet<_> =
        paths(|change| change.after.is_none()).filter_map(module_name).collect();
    let created: HashSet<_> = paths(|change| change.before.is_none()).collect();
    let remaining: HashSet<_> = after.iter().map(|outline| outline.source.path).collect();
    let mut findings = Vec::new();
    for outline in before.iter().filter(|outline| remaining.contains(outline.source.path)) {
        for block in declarations(outline)
            .filter(|block| block.is_test_code && outline.source.code(&block.body) == ";")
        {
            let is_support = ["common", "support", "util", "helper", "fixture", "mock"]
                .iter()
                .any(|word| block.name.contains(word));
            if !is_support && !declared.contains(&*block.name) && !deleted.contains(&*block.name) {
                let what =
                    format!("the tests in module {} are no longer compiled", quote(&block.name));
                let subject = FindingSubject::Module(block.name.clone());
                findings.push(outline.source.finding(
                    block.at,
                    Offence::TestRemoved,
                    subject,
                    what,
                ));
            }
        }
    }
    let tests = |outline: &'_ Outline| {
        outline
            .blocks
            .iter()
            .filter(|block| block.role == Role::Test)
            .map(|block| block.name.clone())
            .collect::<Vec<_>>()
    };
    let old_tests: HashSet<_> = before.iter().flat_map(tests).collect();
    let may_be_declared_otherwise = after.iter().any(|outline| {
        outline.source.code.contains("#[path") || outline.source.code.contains("automod")
    }) || paths(|_| true).any(|path| path.ends_with("Cargo.toml"));
    for outline in after
        .iter()
        .filter(|outline| !may_be_declared_otherwise && created.contains(outline.source.path))
    {
        let path = outline.source.path;
        // A module that only changed its folder or its form keeps the `mod` that it had.
        let was_module = |name| deleted.contains(name) && !is_test_path(path);
        let is_orphan = module_name(path).is_some_and(|name| {
            !declared.contains(name) && !was_module(name) && !path.ends_with("/mod.rs")
        });
        if is_orphan
            && !ROOT.is_in(path)
            && tests(outline).iter().any(|name| old_tests.contains(name))
        {
            findings.push(finding(
                path,
                None,
                Offence::TestRemoved,
                FindingSubject::File,
                "tests moved here, and no `mod` names this file".into(),
            ));
        }
    }
    findings
}

/// An example in Rust's documentation that is gone, or whose fence now says not to run it.
fn lost_examples(before: &[Outline], after: &[Outline]) -> Vec<Finding> {
    static NOT_RUN: Pattern = any(&[r"ignore|no_run|text|should_panic|compile_fail"]);
    /// Each example's place, whether it runs, and its text.
    fn examples(outline: &Outline) -> impl Iterator<Item = (usize, bool, String)> {
        let source = &outline.source;
        let comments = source.comments.iter().filter(|_| source.path.ends_with(".rs"));
        let mut lines = comments.map(|span| {
            (span.start, source.text[span.clone()].trim_start_matches(['/', '!', ' ']))
        });
        std::iter::from_fn(move || {
            let (at, fence) = lines.find(|(_, line)| line.starts_with("```"))?;
            let text =
                lines.by_ref().map(|(_, line)| line).take_while(|line| !line.starts_with("```"));
            Some((at, !NOT_RUN.is_in(fence), text.collect()))
        })
    }
    let [ran, did_not_run]: [HashSet<_>; 2] = [true, false].map(|wanted| {
        before
            .iter()
            .flat_map(examples)
            .filter(|(_, runs, _)| *runs == wanted)
            .map(|(.., text)| text)
            .collect()
    });
    let mut findings = Vec::new();
    let asserting = |(_, _, text): &(usize, bool, String)| text.contains("assert");
    let [had, has] =
        [before, after].map(|side| side.iter().flat_map(examples).filter(asserting).count());
    let kept: HashSet<_> = after.iter().flat_map(examples).map(|(.., text)| text).collect();
    if has < had {
        for outline in before {
            for (at, runs, text) in examples(outline).filter(asserting) {
                if runs && !kept.contains(&text) {
                    let subject = FindingSubject::Example(digest([&text]));
                    let what = "an example in the documentation is deleted".to_owned();
                    findings.push(outline.source.finding(at, Offence::TestRemoved, subject, what));
                }
            }
        }
    }
    for outline in after {
        for (at, runs, text) in examples(outline) {
            if !runs && ran.contains(&text) && !did_not_run.contains(&text) {
                let subject = FindingSubject::Example(digest([&text]));
                let what = "an example in the documentation is no longer run".to_owned();
                findings.push(outline.source.finding(at, Offence::TestSkipped, subject, what));
            }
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
