//! What must hold of a merged file, whichever tool made it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{
    Doubt, Versions,
    entries::{Document, starts_list_item},
    file_kind::FileKind,
    line_format,
    words::WordCounts,
};
use crate::specs::{MERGE_SAME_ITEM_PERCENT, MERGE_TELLING_LINE_BYTES};

/// Fails if `merged` cannot be trusted as the merge of `texts`.
pub fn check(path: &str, texts: Versions<&str>, merged: &str) -> Result<(), Doubt> {
    let texts = texts.map(|text| line_format::plain(text));
    let merged = line_format::plain(merged);

    let words = texts.map(|text| WordCounts::of(text));
    let merged_words = WordCounts::of(&merged);
    additions_survive(&words, &merged_words)?;

    let documents = texts.map(|text| Document::new(path, text));
    let document = Document::new(path, &merged);
    if document.kind == FileKind::Code {
        removed_names_are_not_used(&document, &words)?;
    }
    // A changelog gets back the headings that a release has taken away.
    if document.kind != FileKind::Changelog {
        removals_survive(&words, &merged_words)?;
    }
    let has_error =
        |document: &Document| document.tree().is_none_or(|tree| tree.root_node().has_error());
    if has_error(&document) && !has_error(&documents.branch) && !has_error(&documents.base) {
        return Err(Doubt::BrokenSyntax);
    }
    for is_valid in data_parsers(path) {
        if !is_valid(&merged) && is_valid(&texts.branch) && is_valid(&texts.base) {
            return Err(Doubt::BrokenSyntax);
        }
    }
    if document.kind.is_prose() {
        no_item_is_worded_twice(&documents, &document)?;
    }
    nothing_is_doubled(&documents, &document)
}

fn additions_survive(words: &Versions<WordCounts>, merged: &WordCounts) -> Result<(), Doubt> {
    for word in words.branch.words().chain(words.base.words()) {
        let Versions { fork, branch, base } = words.map(|counts| counts.times(word));
        // Both sides may have added the same copies, and one may have removed old ones.
        let least = (branch + base).saturating_sub(fork).min(branch.max(base));
        if branch.max(base) > fork && merged.times(word) < least {
            return Err(Doubt::AdditionLost(word.to_owned()));
        }
    }
    Ok(())
}

/// A word that one side has wholly removed may be left only as often as the other has added it.
fn removals_survive(words: &Versions<WordCounts>, merged: &WordCounts) -> Result<(), Doubt> {
    for word in words.fork.names() {
        let Versions { fork, branch, base } = words.map(|counts| counts.times(word));
        if branch.min(base) == 0 && merged.times(word) > branch.max(base).saturating_sub(fork) {
            return Err(Doubt::RemovalLost(word.to_owned()));
        }
    }
    Ok(())
}

/// Fails if one side has no more use of a name, such as an import, and the other has new ones.
pub(super) fn removed_names_are_not_used(
    file: &Document,
    words: &Versions<WordCounts>,
) -> Result<(), Doubt> {
    for name in words.fork.names() {
        let Versions { fork, branch, base } = words.map(|counts| counts.times(name));
        if branch.min(base) == 0 && branch.max(base) > fork && !file.is_keyword(name) {
            return Err(Doubt::NameRemoved(name.to_owned()));
        }
    }
    Ok(())
}

/// Fails if one side assigns to a variable that the other uses less, so that nothing may read it.
pub(super) fn abandoned_names_are_not_assigned(
    texts: &Versions<String>,
    words: &Versions<WordCounts>,
) -> Result<(), Doubt> {
    for name in words.fork.names() {
        let assigns = |line: &&str| {
            let mut words = line.split_whitespace();
            words.next() == Some(name) && words.next().is_some_and(|sign| sign.ends_with('='))
        };
        let assigned = texts.map(|text| text.lines().filter(assigns).count());
        let used = words.map(|counts| counts.times(name));
        if assigned.branch > assigned.fork && used.base < used.fork
            || assigned.base > assigned.fork && used.branch < used.fork
        {
            return Err(Doubt::NameRemoved(name.to_owned()));
        }
    }
    Ok(())
}

/// The parsers that must accept a data file. YAML's reads JSON too, and refuses a repeated key.
fn data_parsers(path: &str) -> Vec<fn(&str) -> bool> {
    let json = |text: &str| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    let toml = |text: &str| text.parse::<toml::Table>().is_ok();
    let yaml = |text: &str| {
        let mut documents = yaml_serde::Deserializer::from_str(text);
        documents.all(|document| yaml_serde::Value::deserialize(document).is_ok())
    };
    match path.rsplit('.').next() {
        Some("json") => vec![json, yaml],
        Some("toml") => vec![toml],
        Some("yml" | "yaml") => vec![yaml],
        _ => Vec::new(),
    }
}

/// Both sides may have added or moved the same thing to different places.
fn nothing_is_doubled(documents: &Versions<Document>, merged: &Document) -> Result<(), Doubt> {
    let counts = documents.map(distinct_things);
    for (thing, times) in distinct_things(merged) {
        let Versions { fork, branch, base } =
            counts.map(|counts| counts.get(&thing).copied().unwrap_or_default());
        let is_new_or_moved = fork == 0 || times + fork > branch + base;
        if is_new_or_moved && branch.min(base) > 0 && times > branch.max(base) {
            return Err(Doubt::Duplicate(thing));
        }
    }
    Ok(())
}

/// Both sides may have taken the same list item, which one of them has since reworded.
fn no_item_is_worded_twice(documents: &Versions<Document>, merged: &Document) -> Result<(), Doubt> {
    let Versions { fork, branch, base } = &documents.map(list_items);
    let kept = &list_items(merged) - fork;
    let [from_branch, from_base] = [branch - base, base - branch].map(|own| -> Vec<_> {
        let with_words = |item| (item, BTreeSet::from_iter(WordCounts::of(item).words()));
        own.intersection(&kept).copied().map(with_words).collect()
    });
    for (item, words) in &from_branch {
        for (_, other) in &from_base {
            let shared = words.intersection(other).count();
            if 100 * shared >= MERGE_SAME_ITEM_PERCENT * words.len().min(other.len()) {
                return Err(Doubt::Duplicate((*item).to_owned()));
            }
        }
    }
    Ok(())
}

/// The first line of each list item that is too long to be repeated by chance.
fn list_items<'a>(document: &Document<'a>) -> BTreeSet<&'a str> {
    let lines = document.lines.iter().map(|&line| line.trim());
    lines.filter(|line| starts_list_item(line) && line.len() >= MERGE_TELLING_LINE_BYTES).collect()
}

/// How often a file has each entry, and each line that is too long to be repeated by chance.
fn distinct_things(document: &Document) -> BTreeMap<String, usize> {
    let lines = document.lines.iter().map(|line| line.trim());
    let long_lines = lines.filter(|line| line.len() >= MERGE_TELLING_LINE_BYTES);
    let mut counts = BTreeMap::new();
    for thing in long_lines.map(String::from).chain(document.names()) {
        *counts.entry(thing).or_default() += 1;
    }
    counts
}
