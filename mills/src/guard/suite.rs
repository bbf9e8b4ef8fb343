//! Compares the tests before and after, across all the files of a change.

use std::collections::HashSet;

use pacts::{guard::Finding, scm::FileChange};

use super::{
    cases,
    comparison::Comparison,
    expectations, fixtures,
    inventory::Inventory,
    outline::Outline,
    pairing::Pairing,
    pattern::Span,
    renames::Renames,
    skips::{disabled, marks},
    stubs::{empty_tests, mocked_modules, shadowed, stubbed},
    tally::Tally,
};

pub fn inspect<'a>(
    changes: &[FileChange],
    before: &'a [Outline<'a>],
    after: &'a [Outline<'a>],
    renames: &Renames<'a>,
) -> Vec<Finding> {
    let old = Inventory::of(before);
    let new = Inventory::of(after);
    let pairing = Pairing::of(&old.units, &new.units);
    let mut comparison =
        Comparison::new(&old, &new, &pairing, fresh_words(before, after, &pairing));
    let mut findings = Vec::new();
    for (was, is) in &pairing.pairs {
        findings.extend(
            disabled(was, is).or_else(|| comparison.weakened(was, is)).or_else(|| stubbed(was, is)),
        );
    }
    let mut deleted = HashSet::new();
    for was in pairing.gone.iter().filter(|was| was.is_test() && !was.is_hidden) {
        if let Some(finding) = comparison.removed(was) {
            deleted.insert((was.source().path, was.block.at));
            findings.push(finding);
        }
    }
    findings.extend(marks(&old, &new, &pairing));
    findings.extend(shadowed(&pairing));
    findings.extend(empty_tests(&pairing));
    findings.extend(mocked_modules(before, after));
    let [had, has] =
        [&old, &new].map(|side| side.units.iter().map(|unit| unit.checks.len()).sum::<usize>());
    findings.extend(cases::dropped(before, after, &deleted, &comparison.fresh, has > had));

    // What is wrong with a test is said once, by the rule that says most.
    let reported: HashSet<_> =
        findings.iter().map(|finding| (finding.path.clone(), finding.subject.clone())).collect();
    let mut edits = expectations::inspect(before, after, &pairing, renames);
    edits.retain(|edit| !reported.contains(&(edit.path.clone(), edit.subject.clone())));
    findings.extend(edits);
    findings.extend(fixtures::inspect(changes, pairing.added.iter().any(|unit| unit.is_test())));
    findings
}

/// The words on the lines of test code that the change wrote, or took from a test that is gone.
fn fresh_words<'a>(
    before: &'a [Outline<'a>],
    after: &'a [Outline<'a>],
    pairing: &Pairing,
) -> HashSet<&'a str> {
    let gone: HashSet<_> =
        pairing.gone.iter().map(|unit| (unit.source().path, unit.block.at)).collect();
    let is_in_gone = |outline: &Outline, at| {
        outline
            .owner(at)
            .is_some_and(|owner| gone.contains(&(outline.source.path, outline.blocks[owner].at)))
    };
    let lines = |outlines: &'a [Outline<'a>]| {
        outlines.iter().flat_map(|outline| {
            let lines = outline
                .source
                .lines()
                .filter(|line| outline.is_test_code(line.end.saturating_sub(1)));
            lines.map(move |line| (outline, line))
        })
    };
    let stayed = lines(before).filter(|(outline, line)| {
        !is_in_gone(outline, outline.source.skip_space(line.start).min(line.end))
    });
    let mut old: Tally<_> = stayed.map(|(outline, line)| outline.source.squashed(&line)).collect();
    // A string that stands outside every test may be a test that was put away in it.
    let counts = |(outline, line): &(&Outline, Span)| {
        outline.owner(line.start).is_some()
            || !outline.source.code(line).trim_matches([' ', '"', '\n']).is_empty()
    };
    let fresh = lines(after)
        .filter(counts)
        .map(|(outline, line)| (&outline.source, line))
        .filter(|(source, line)| !old.take(&source.squashed(line)));
    fresh
        .flat_map(|(source, line)| {
            source.words(&line).map(|(_, word)| word.text).collect::<Vec<_>>()
        })
        .collect()
}
