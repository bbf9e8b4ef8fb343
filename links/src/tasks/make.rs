//! Targets of a makefile.

use std::{collections::BTreeMap, path::Path};

use pacts::tasks::{TaskFile, TaskList, TaskRunner};

use super::manifest;

/// How many times a variable's value may itself name variables.
const MAX_EXPANSIONS: usize = 2;

/// A longer value is a list of files, which says nothing of what a target runs.
const MAX_VALUE_BYTES: usize = 200;

type Variables<'a> = BTreeMap<&'a str, &'a str>;

struct Target {
    name: String,
    /// Its name is a pattern, or a guess at a variable's value, so it only serves other targets.
    is_internal: bool,
}

pub struct Make;

impl TaskRunner for Make {
    fn file(&self) -> TaskFile {
        TaskFile::Makefile
    }

    fn tasks(&self, folder: &Path) -> Option<TaskList> {
        let makefile = manifest::first_text(folder, &["GNUmakefile", "makefile", "Makefile"])?;
        let includes = makefile
            .lines()
            .filter_map(|line| line.trim_start_matches('-').strip_prefix("include "))
            .flat_map(str::split_whitespace)
            .filter_map(|name| manifest::text(&folder.join(name)));
        let whole = includes.fold(makefile.clone(), |whole, included| whole + "\n" + &included);
        Some(read_rules(&whole.replace("\\\n", " ")))
    }
}

fn read_rules(makefile: &str) -> TaskList {
    let variables: Variables = makefile.lines().rev().filter_map(assignment).collect();
    let mut list = TaskList::run_by("make");
    let mut targets = Vec::new();
    let mut in_definition = false;
    for line in makefile.lines() {
        in_definition =
            (in_definition || line.starts_with("define ")) && !line.starts_with("endef");
        if in_definition {
            continue;
        }
        let (needs, script) = if let Some(script) = line.strip_prefix('\t') {
            ("", script)
        } else if let Some((names, rest)) = rule(line, &variables) {
            targets = names;
            rest.split_once(';').unwrap_or((rest, ""))
        } else {
            continue;
        };
        let needs = expanded(needs, &variables, MAX_EXPANSIONS);
        let script = expanded(script, &variables, MAX_EXPANSIONS);
        for target in &targets {
            let task = list.entry(&target.name);
            task.is_internal = target.is_internal;
            task.needs.extend(needs.split_whitespace().map(str::to_owned));
            task.script.extend([&*script, "\n"]);
        }
    }
    list
}

/// The two sides of a rule's colon. Assignments have colons too.
fn rule<'a>(line: &'a str, variables: &Variables<'_>) -> Option<(Vec<Target>, &'a str)> {
    let (names, rest) = line.split('#').next()?.split_once(':')?;
    let rest = rest.trim_start_matches(':');
    if names.contains('=') || rest.starts_with('=') {
        return None;
    }
    let mut targets = Vec::new();
    for written in names.split_whitespace() {
        let names = expanded(written, variables, MAX_EXPANSIONS);
        if names.contains('(') {
            return None;
        }
        let is_internal = written.contains(['%', '$']);
        let names = names.split_whitespace().map(str::to_owned);
        targets.extend(names.map(|name| Target { name, is_internal }));
    }
    Some((targets, rest))
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split('#').next()?.split_once('=')?;
    let name = name.trim_end_matches([':', '?']).trim_end();
    let is_plain = value.len() <= MAX_VALUE_BYTES && !value.contains("$(shell");
    if is_name(name) && is_plain { Some((name, value.trim())) } else { None }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// `text` with values for its variables. One with no known value is usually named for its program,
/// as `$(MAKE)` and `$(CC)` are.
fn expanded(text: &str, variables: &Variables<'_>, expansions_left: usize) -> String {
    let mut pieces = text.split('$');
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let reference = piece.strip_prefix(['(', '{']).and_then(|it| it.split_once([')', '}']));
        let Some((name, rest)) = reference.filter(|(name, _)| is_name(name)) else {
            result.extend(["$", piece]);
            continue;
        };
        result += &match variables.get(name) {
            Some(value) if expansions_left > 0 => expanded(value, variables, expansions_left - 1),
            _ if rest.starts_with(|c: char| c.is_ascii_alphabetic()) => String::new(),
            _ => name.to_ascii_lowercase(),
        };
        result += rest;
    }
    result
}
