//! Work of the pull request that is still there, and that nothing uses any more.

use std::collections::HashMap;

use pacts::guard::Finding;

use super::{Versions, changed_lines, is_active, words_of};
use crate::guard::{
    pattern::{Pattern, any},
    quote,
};

/// Captures the name that a line declares.
static DECLARES: Pattern = any(&[
    r"\b(?:def|fn|fun|function|class|func(?: \([^()]*\))?) +(?:self\.)?(\w+)",
    r"\A(?:[a-z]+ )*(?:[\w<>\[\]]+ )?\$?(\w+)(?:: [^=]+)? :?= ",
    r"\A(?:(?:public|private|protected|internal|static) )+[\w<>\[\]?, ]+ (\w+)\(",
    r"\A(?:pub |readonly |private )*(\w+)\??: (?:[A-Z][\w<>\[\]]*|bool|boolean|number|string|int|str|[iuf]\d+)[;,]?\z",
]);
/// Captures the parameters of a function.
static PARAMETERS: Pattern = any(&[r"\b(?:def|fn|fun|function|func) +[\w.]+\((.*)\)"]);

pub fn inspect(files: &[Versions]) -> Option<Finding> {
    let at_fork = line_counts(files.iter().flat_map(|file| &file.fork));
    let in_pull = line_counts(files.iter().flat_map(|file| &file.pull));
    let edited = line_counts(files.iter().flat_map(|file| &file.edited));
    let is_left_unused = |name: &&str| {
        !at_fork.contains_key(name)
            && in_pull.get(name).is_some_and(|lines| *lines > 1)
            && edited.get(name) == Some(&1)
    };
    for file in files {
        let (_, added_by_pull) = changed_lines(&file.fork, &file.pull);
        for line in added_by_pull {
            if let Some(name) = declared_names(line).find(is_left_unused)
                && file.edited.contains(&line)
            {
                let what = format!("the pull request's {} is no longer used", quote(name));
                return Some(file.taken_back(what));
            }
        }
    }
    None
}

/// For each word, the number of active lines that have it.
fn line_counts<'s, 'a: 's>(lines: impl Iterator<Item = &'s &'a str>) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    for line in lines.filter(|line| is_active(line)) {
        for word in super::words(&[line]) {
            *counts.entry(word).or_default() += 1;
        }
    }
    counts
}

fn declared_names(line: &str) -> impl Iterator<Item = &str> {
    let parameters = PARAMETERS.capture(line).unwrap_or_default().split(',');
    let names = parameters.filter_map(|parameter| words_of(parameter).next());
    DECLARES.capture(line).into_iter().chain(names)
}
