//! Seeded merges of generated files. Each word in them is unique, so its fate can be followed.

use std::{cell::Cell, collections::BTreeSet};

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{RngSeed, TestRunner},
};

use super::*;

/// A path, the line that starts its file, and a line with places for two words.
const FILES: [(&str, &str, &str); 6] = [
    ("a.py", "x", "from A import B"),
    ("a.py", "x", "A(B)"),
    ("a.rs", "use x;", "fn A() {¶    B();¶}¶"),
    ("a.md", "Text", "- A and B"),
    ("Cargo.toml", "[x]", "A = { path = 'B' }"),
    ("CHANGELOG.md", "## Unreleased¶", "- A and B"),
];

#[derive(Clone, Copy, Debug)]
enum Edit {
    Keep,
    Remove,
    AddBefore,
    AddAfter,
    ChangeWord(usize),
}

fn edits() -> impl Strategy<Value = Vec<[Edit; 2]>> {
    use Edit::*;
    let edit = || {
        select(&[Keep, Keep, Keep, Keep, Remove, AddBefore, AddAfter, ChangeWord(0), ChangeWord(1)])
    };
    prop::collection::vec([edit(), edit()], 1..6)
}

/// The words of one side's file, two for each line.
fn side(name: &str, edits: impl Iterator<Item = Edit>) -> Vec<[String; 2]> {
    let mut lines = Vec::new();
    for (index, edit) in edits.enumerate() {
        let words = |owner: &str| ["a", "b"].map(|place| format!("w_{owner}{index}{place}"));
        let mut old = words("fork");
        let new = words(name);
        match edit {
            Edit::Keep => lines.push(old),
            Edit::Remove => {}
            Edit::AddBefore => lines.extend([new, old]),
            Edit::AddAfter => lines.extend([old, new]),
            Edit::ChangeWord(place) => {
                old[place] = new[place].clone();
                lines.push(old);
            }
        }
    }
    lines
}

fn followed_words(text: &str) -> Vec<&str> {
    words::tokens(text).into_iter().filter(|token| token.starts_with("w_")).collect()
}

/// Each added word is there once, and each removed word is gone.
fn assert_no_edit_is_lost(texts: Versions<&str>, merged: &str) {
    let sets = texts.map(|text| BTreeSet::from_iter(followed_words(text)));
    let is_in_both = |word: &str| sets.branch.contains(word) && sets.base.contains(word);
    let all = sets.branch.union(&sets.base).copied();
    let expected: Vec<_> =
        all.filter(|word| is_in_both(word) || !sets.fork.contains(word)).collect();
    let mut found = followed_words(merged);
    found.sort_unstable();
    assert_eq!(found, expected, "{texts:?} gave {merged:?}");
}

fn assert_order_is_kept(texts: Versions<&str>, merged: &str) {
    let found = followed_words(merged);
    for side in [texts.branch, texts.base].map(followed_words) {
        let on_side = side.iter().filter(|word| found.contains(word));
        assert!(
            on_side.eq(found.iter().filter(|word| side.contains(word))),
            "{texts:?} gave {merged:?}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    /// Repeated lines are where a diff has a choice, and where `similar` misplaces hunks.
    #[test]
    fn the_edits_of_one_side_alone_give_that_side(
        files in prop::array::uniform2(prop::collection::vec(select(&["a", "b c", "b d", "}", ""]), 0..12))
    ) {
        let [fork, branch] = files.map(|lines| join_lines(&lines));
        let texts = Versions { fork: fork.as_str(), branch: &branch, base: &fork };
        prop_assert_eq!(lines::merge("a.txt", texts), Ok(branch.clone()));
    }
}

#[test]
fn no_edit_is_lost() {
    const CASES: u32 = 1500;
    let config = ProptestConfig {
        cases: CASES,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    let resolved = Cell::new(0);
    let outcome = TestRunner::new(config).run(
        &(select(&FILES), edits(), any::<bool>()),
        |(file, edits, is_released)| {
            let (path, head, pattern) = file;
            let sides = [
                side("fork", edits.iter().map(|_| Edit::Keep)),
                side("branch", edits.iter().map(|edit| edit[0])),
                side("base", edits.iter().map(|edit| edit[1])),
            ];
            let mut texts = sides.map(|lines| {
                let line = |[a, b]: &[String; 2]| text(&pattern.replace('A', a).replace('B', b));
                text(head) + &lines.iter().map(line).collect::<String>()
            });
            if is_released && path == "CHANGELOG.md" {
                texts[2] = texts[2].replace("Unreleased", "Unreleased\n\n## 2.0");
            }
            let texts = versions(&texts);
            // The rules must be right by themselves, before the checks of their result.
            if let Ok(merged) = lines::merge(path, texts) {
                assert_no_edit_is_lost(texts, &merged);
                assert_order_is_kept(texts, &merged);
            }
            if let Ok(merged) = merge(path, texts) {
                assert_no_edit_is_lost(texts, &merged);
                resolved.set(resolved.get() + 1);
            }
            Ok(())
        },
    );
    assert_eq!(outcome.map_err(|error| error.to_string()), Ok(()));
    assert!(resolved.get() > CASES / 2, "only {} were resolved", resolved.get());
}
