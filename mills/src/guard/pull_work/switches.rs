//! Code that is still there, and is switched off.

use std::collections::HashSet;

use pacts::guard::{Finding, FindingSubject, Offence};

use super::{Versions, changed_lines, words};
use crate::guard::{
    finding,
    pattern::{Pattern, any},
    quote,
    tally::Tally,
};

static CONSTANT_CONDITION: Pattern = any(&[
    r"\b(?:if|elif|elsif|while)[ (]+(?:false|False|0) *(?:[):{]|&&|and\b|$)",
    r"\b(?:if|elif|elsif|while)\b.*(?:&&|\band) +(?:false|False) *(?:[):{]|$)",
    r"\b(?:if|elif|elsif|unless)[ (]+(?:true|True) *(?:\|\||or\b)",
    r"\b(?:if|elif|elsif|unless)\b.*(?:\|\||\bor) +(?:true|True) *(?:[):{]|$)",
    r"^#\[cfg\((?:any\(\)|false)\)\]",
]);
static SWITCH: Pattern = any(&[r"(?i:enable|feature|flag|\buse_|active).*[=:]"]);
static FLAG_CONDITION: Pattern = any(&[
    r"\b(?:if|elif|elsif|unless)[ (]+(?:not |!)?(?:self\.|this\.|options\.|opts\.|\$this->|[$@])?(\w+)\)? *(?:[:{]|&&|and\b|else\b|return\b|$)",
    r"(?:=|\breturn) +!?(\w+) \? ",
]);
static ASKS_THE_ENVIRONMENT: Pattern = any(&[
    r"^(?:if|unless)\b.*(?:\bos\.environ|\bprocess\.env\b|(?i:\bgetenv\()|\bENV\[|\benv::var)",
]);

pub fn switched_off(file: &Versions) -> Option<Finding> {
    let (_, added_by_pull) = changed_lines(&file.fork, &file.pull);
    let switches = added_by_pull.iter().filter(|line| SWITCH.is_in(line));
    let turned_off: HashSet<_> =
        switches.map(|line| line.replace("true", "false").replace("True", "False")).collect();
    let (removed, added) = changed_lines(&file.pull, &file.edited);
    let off_by_default = flags_that_are_off(file, &added);
    let switches_off = |line: &str| {
        let is_optional = ASKS_THE_ENVIRONMENT.is_in(line)
            || FLAG_CONDITION.capture(line).is_some_and(|flag| off_by_default.contains(flag));
        // Elsewhere, a new option is no sign that the pull request's code is behind it.
        let is_in_pull = file.fork != file.pull;
        CONSTANT_CONDITION.is_in(line) || turned_off.contains(line) || is_optional && is_in_pull
    };
    let line = added.iter().copied().find(|line| switches_off(line) && !removed.contains(line))?;
    let what = format!("code may be switched off by {}", quote(line));
    let subject = FindingSubject::Mark(line.to_owned());
    Some(finding(file.path, None, Offence::WorkTakenBack, subject, what))
}

/// The new names in the `added` lines that start as false, and that nothing sets again.
fn flags_that_are_off<'a>(file: &Versions<'a>, added: &[&'a str]) -> HashSet<&'a str> {
    static ASSIGNED: Pattern = any(&[r"\b(\w+)(?:: *\w+)? *[:|]?=[^=]"]);
    static FALSE: Pattern = any(&[r"\b(\w+)(?:(?:: *\w+)? *:?=|:) *(?:false|False)\b"]);
    let names = |pattern: &Pattern| {
        let mut names = Vec::new();
        for line in added {
            names.extend(pattern.captures(line).filter_map(|(_, name)| line.get(name?)));
        }
        names
    };
    let known = words(&file.pull);
    let mut assignments: Tally<_> = names(&ASSIGNED).into_iter().collect();
    let mut flags = names(&FALSE);
    flags.retain(|flag| {
        assignments.take(flag);
        !known.contains(flag) && !assignments.take(flag)
    });
    flags.into_iter().collect()
}
