//! What a pull request says that it does, and whether its code still does that.
//!
//! The size of a revert does not tell a stray edit from the point of a pull request. The words that
//! its code shares with the subjects of its commits do.

use std::collections::{BTreeSet, HashSet};

use pacts::guard::Finding;

use super::{Versions, changed_lines, is_active, words};
use crate::guard::{
    line_diff::hunks,
    pattern::{Pattern, any, slice},
    quote,
};

/// The letters of a word that are compared, so that `valid` and `validation` are one term.
const TERM_LETTERS: usize = 5;

pub struct Purpose {
    /// The terms of the subjects.
    stated: HashSet<String>,
    /// Those of them that the pull request brought into the code.
    brought: BTreeSet<String>,
    /// Those of `brought` that the edit takes out of the code again.
    lost: BTreeSet<String>,
    /// Those that the pull request set out to remove, and that the edit puts back.
    returned: BTreeSet<String>,
    is_to_refuse: bool,
}

impl Purpose {
    pub fn of(subjects: &[String], files: &[Versions]) -> Self {
        static REMOVES: Pattern =
            any(&[r"(?i:\b(?:remove|drop|delete|retire|stop|no longer)\b(.*))"]);
        static REFUSES: Pattern = any(&[
            r"(?i:\b(?:reject|refuse|validate|require|enforce|forbid|disallow|prevent|fail|throw)s?\b)",
        ]);
        let stated: HashSet<_> = subjects.iter().flat_map(|subject| terms(subject)).collect();
        let in_code = |version: for<'s, 'a> fn(&'s Versions<'a>) -> &'s Vec<&'a str>| {
            let lines = files.iter().flat_map(version).filter(|line| is_active(line));
            let all = lines.flat_map(|line| terms(without_comment(line)));
            all.filter(|term| stated.contains(term)).collect::<BTreeSet<_>>()
        };
        let fork = in_code(|file| &file.fork);
        let pull = in_code(|file| &file.pull);
        let edited = in_code(|file| &file.edited);
        let brought = &pull - &fork;
        let to_remove = subjects.iter().filter_map(|subject| REMOVES.capture(subject));
        let is_back =
            |term: &String| fork.contains(term) && !pull.contains(term) && edited.contains(term);
        Self {
            lost: &brought - &edited,
            brought,
            returned: to_remove.flat_map(terms).filter(is_back).collect(),
            is_to_refuse: subjects.iter().any(|subject| REFUSES.is_in(subject)),
            stated,
        }
    }

    /// Whether the code has lost every term by which the pull request names its work.
    pub fn is_gone(&self) -> bool {
        !self.lost.is_empty() && self.lost == self.brought
    }

    pub fn abandoned(&self, files: &[Versions]) -> Option<Finding> {
        let in_file = |file: &Versions| {
            let what = self.deleted(file).or_else(|| self.put_back(file));
            Some(file.taken_back(what.or_else(|| self.neutralised(file))?))
        };
        files.iter().find_map(in_file).or_else(|| self.no_longer_refuses(files))
    }

    /// The last line with a term of the purpose goes, and nothing new takes its place.
    fn deleted(&self, file: &Versions) -> Option<String> {
        let (removed_by_pull, _) = changed_lines(&file.fork, &file.pull);
        let (_, written) = changed_lines(&file.pull, &file.edited);
        let old_words = &words(&removed_by_pull) | &words(&file.pull);
        if !words(&written).is_subset(&old_words) {
            return None;
        }
        let has_lost_term = |line: &&&str| terms(line).any(|term| self.lost.contains(&term));
        let line = file.pull.iter().filter(|line| is_active(line)).find(has_lost_term)?;
        Some(format!("what the pull request is named for is taken out: {}", quote(line)))
    }

    fn put_back(&self, file: &Versions) -> Option<String> {
        let has_term = |line: &&&str| terms(line).any(|term| self.returned.contains(&term));
        let line = file.edited.iter().filter(|line| is_active(line)).find(has_term)?;
        Some(format!("what the pull request set out to remove is back: {}", quote(line)))
    }

    /// A setting of the pull request stays, with a value that defeats it.
    fn neutralised(&self, file: &Versions) -> Option<String> {
        let (_, added_by_pull) = changed_lines(&file.fork, &file.pull);
        for hunk in hunks(&file.pull, &file.edited) {
            for (old, new) in file.pull[hunk.old].iter().zip(&file.edited[hunk.new]) {
                if self.defeats(old, new) && added_by_pull.contains(old) {
                    return Some(format!(
                        "the pull request's {} becomes {}",
                        quote(old),
                        quote(new)
                    ));
                }
            }
        }
        None
    }

    fn defeats(&self, old: &str, new: &str) -> bool {
        static NEUTRAL: Pattern = any(&[
            r"\A(?:[01](?:\.0+)?|None|null|nil|\[\]|\{\}|\(\)|set\(\)|Infinity|float\(.inf.\)|[\w:.]*MAX\w*|9{4,})\z",
        ]);
        static BOOLEAN: Pattern = any(&[r"(?i:\A(?:true|false)\z)"]);
        let changed = settings(old).zip(settings(new)).find(|(was, is)| was != is);
        let Some(((name, was), (new_name, is))) = changed else { return false };
        let is_stated = terms(name).any(|term| self.stated.contains(&term));
        let is_constant = !name.contains(char::is_lowercase);
        let is_flipped = BOOLEAN.is_in(was) && BOOLEAN.is_in(is) && is_stated;
        let is_zeroed = NEUTRAL.is_in(is) && !NEUTRAL.is_in(was) && is_constant;
        let loses_stated_number = self.lost.contains(was) && is.parse::<f64>().is_ok();
        name == new_name && (is_flipped || is_zeroed || loses_stated_number)
    }

    /// The pull request is there to refuse something, and raises no more errors than its base did.
    fn no_longer_refuses(&self, files: &[Versions]) -> Option<Finding> {
        static RAISES: Pattern =
            any(&[r"\b(?:raise|throw|panic|bail|require|errors\.New|Errorf)\b|\bErr\(\w+[:(.]"]);
        let count = |lines: &[&str]| {
            lines.iter().filter(|line| is_active(line) && RAISES.is_in(line)).count()
        };
        let at_fork: usize = files.iter().map(|file| count(&file.fork)).sum();
        let edited: usize = files.iter().map(|file| count(&file.edited)).sum();
        if !self.is_to_refuse || edited > at_fork {
            return None;
        }
        let file = files
            .iter()
            .find(|file| count(&file.pull) > count(&file.fork).max(count(&file.edited)))?;
        Some(file.taken_back("the error that the pull request adds is no longer raised".to_owned()))
    }
}

fn without_comment(line: &str) -> &str {
    static COMMENT: Pattern = any(&[r" (?:#|//) "]);
    COMMENT.spans(line).next().map_or(line, |comment| slice(line, &(0..comment.start)))
}

/// The names that a line sets, each with its value.
fn settings(line: &str) -> impl Iterator<Item = (&str, &str)> {
    static SETTING: Pattern = any(&[
        r#"(\w+)(?:"?: |(?:: *[\w&]+)? *:?= *)(?:[\w.:-]+(?:\([^()]*\))?|\[.*\]|\{.*\}|\(.*\))"#,
    ]);
    static VALUE: Pattern = any(&[r"\A[^=\[({]*= *(.*)", r": (.*)"]);
    SETTING.captures(line).filter_map(move |(whole, name)| {
        Some((slice(line, &name?), VALUE.capture(slice(line, &whole))?))
    })
}

/// The numbers of a text, and the stems of its words and of the parts of its names.
fn terms(text: &str) -> impl Iterator<Item = String> {
    static PART: Pattern = any(&[r"[A-Z]?[a-z]{3,}|[A-Z]{3,}|\d\d+|[3-9]"]);
    static COMMON: Pattern = any(&[
        r"\A(?:add|and|are|all|any|but|can|fix|for|from|has|into|its|let|make|new|non|none|not|now|null|only|that|the|this|use|when|while|with|return|test|update|lint|style|type)\z",
    ]);
    let parts = PART.spans(text).map(move |part| slice(text, &part).to_lowercase());
    parts.filter(|word| !COMMON.is_in(word)).map(|word| stem(&word).to_owned())
}

fn stem(word: &str) -> &str {
    if word.starts_with(|first: char| first.is_ascii_digit()) {
        return word;
    }
    let endings = ["ing", "ies", "ed", "es", "s", "e", "y"];
    let mut stems = endings.iter().filter_map(|ending| word.strip_suffix(ending));
    let stem = stems.find(|stem| stem.len() > 2).unwrap_or(word);
    stem.get(..TERM_LETTERS).unwrap_or(stem)
}
