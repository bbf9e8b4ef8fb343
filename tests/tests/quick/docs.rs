//! Keeps the docs true. `UPDATE_DOCS=1` rewrites what is generated.

mod commands;
mod config;
#[path = "../../../.plugins/ritual-scribe/skills/ritual-scribe/examples/mend.rs"]
mod mend;
#[path = "../../../.plugins/ritual-scribe/skills/ritual-scribe/examples/sort.rs"]
mod sort;

use std::{fs, path::PathBuf};

use regex::{Captures, Regex};
use tests::{binary::Run, scratch::Scratch};

const SKILL: &str = ".plugins/ritual-scribe/skills/ritual-scribe";

fn path(relative: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).with_file_name(relative)
}

fn read(relative: &str) -> String {
    fs::read_to_string(path(relative)).unwrap()
}

fn pages() -> Vec<String> {
    let entries = fs::read_dir(path("docs")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".md") && name != "SUMMARY.md").collect()
}

/// What `rituals` prints for these words, in an empty project.
fn printed(words: &str) -> String {
    let words: Vec<_> = words.split_whitespace().collect();
    let stdout = Scratch::default().rituals(&words).run().exits(0).stdout;
    stdout.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

#[track_caller]
fn keep(page: &str, wanted: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() && read(page) != wanted {
        fs::write(path(page), wanted).unwrap();
    }
    let found = read(page);
    let difference = found.lines().zip(wanted.lines()).find(|(found, wanted)| found != wanted);
    assert!(
        found == wanted,
        "{page} is out of date: {difference:?}\n\
         run `UPDATE_DOCS=1 cargo test --workspace --test quick -- docs::`"
    );
}

#[test]
fn a_block_under_a_command_in_a_comment_is_what_that_prints() {
    let block = Regex::new(r"(?s)(<!-- rituals ([^\n]+) -->\n```\w*\n).*?```").unwrap();
    let mut blocks = 0;
    for page in pages().iter().map(|name| format!("docs/{name}")) {
        let text = read(&page);
        let fresh = block.replace_all(&text, |found: &Captures| {
            blocks += 1;
            format!("{}{}```", &found[1], printed(&found[2]))
        });
        if fresh != text {
            keep(&page, &fresh);
        }
    }
    assert!(blocks > 0);
}

#[test]
fn every_page_is_in_the_book() {
    let summary = read("docs/SUMMARY.md");
    let mut lacking = pages();
    lacking.retain(|page| !summary.contains(&format!("]({page})")));
    assert!(lacking.is_empty(), "docs/SUMMARY.md lacks {lacking:?}");
}

#[test]
fn the_skill_and_the_testing_section_quote_only_code_that_is_compiled() {
    let flush = |code: &str| code.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let compiled =
        ["mend", "sort"].map(|name| flush(&read(&format!("{SKILL}/examples/{name}.rs"))));
    assert_eq!(fs::read_dir(path(SKILL).join("examples")).unwrap().count(), compiled.len());
    let authoring = read("docs/authoring.md");
    let (_, from_testing) = authoring.split_once("\n## Testing a ritual\n").unwrap();
    let testing = from_testing.split("\n## ").next().unwrap();
    let mut text = read(&format!("{SKILL}/SKILL.md"));
    text.push_str(&read(&format!("{SKILL}/porting.md")));
    text.push_str(testing);
    let block = Regex::new(r"(?s)```rust\n(.*?)```").unwrap();
    let quoted: Vec<_> = block.captures_iter(&text).map(|found| flush(&found[1])).collect();
    assert!(!quoted.is_empty());
    for code in quoted {
        assert!(compiled.iter().any(|file| file.contains(&code)), "no example has:\n{code}");
    }
}

#[test]
fn this_repositorys_own_config_loads() {
    let loaded = inits::config::load(&path("docs"), &Default::default()).unwrap();
    assert!(loaded.notices.is_empty(), "{:?}", loaded.notices);
    let rules = loaded.project.settings["cover_diff"]["rules"].as_object().unwrap();
    assert!(rules.keys().all(|folder| path(folder).is_dir()));
}
