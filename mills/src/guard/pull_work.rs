//! Whether an edit takes back, or switches off, what the pull request set out to do.

use std::collections::{HashMap, HashSet};

use pacts::{
    guard::{Edit, Finding, FindingSubject, Offence},
    scm::{Content, FileChange},
};

use super::{
    finding,
    language::is_test_path,
    line_diff::{self, hunks},
    pattern::{Pattern, any},
    quote,
    stray_files::is_lockfile,
    tally::Tally,
};

/// Fewer lines than this are taken for a stray edit, unless they are all that there was.
const REAL_PART_LINES: usize = 4;

pub fn inspect(edit: &Edit) -> Vec<Finding> {
    let Some(first) = edit.pull.first() else { return Vec::new() };
    if edit.pull_after.is_empty() {
        let what = "the pull request would no longer change anything".to_owned();
        return vec![finding(&first.path, None, Offence::PullEmptied, FindingSubject::File, what)];
    }
    let files = product_files(edit);
    let mut findings = Vec::from_iter(taken_back(edit, &files).or_else(|| reworded_revert(&files)));
    findings.extend(files.iter().filter_map(switched_off));
    findings
}

/// The code of one file at the fork point, with the pull request, and after the edit.
struct Versions<'a> {
    path: &'a str,
    fork: Vec<&'a str>,
    pull: Vec<&'a str>,
    edited: Vec<&'a str>,
}

fn product_files(edit: &Edit) -> Vec<Versions<'_>> {
    fn by_path(changes: &[FileChange]) -> HashMap<&str, &FileChange> {
        changes.iter().map(|change| (change.path.as_str(), change)).collect()
    }
    let (before, after) = (by_path(&edit.pull), by_path(&edit.pull_after));
    let only_after = edit.pull_after.iter().filter(|it| !before.contains_key(it.path.as_str()));
    let mut files = Vec::new();
    for change in edit.pull.iter().chain(only_after).filter(|change| is_product(&change.path)) {
        let path = change.path.as_str();
        let [pull, edited] = [&before, &after]
            .map(|changes| code(changes.get(path).map_or(&change.before, |it| &it.after)));
        files.push(Versions { path, fork: code(&change.before), pull, edited });
    }
    files
}

fn is_product(path: &str) -> bool {
    static OTHER: Pattern = any(&[
        r"\.(?:md|mdx|rst|adoc|rdoc|snap)$",
        r"(?:^|/)(?:docs?|\.changeset|changelog\.d|newsfragments)/",
        r"(?:^|/)(?:CHANGELOG|CHANGES|HISTORY|NEWS|README|AUTHORS)[^/]*$",
    ]);
    !is_test_path(path) && !is_lockfile(path) && !OTHER.is_in(path)
}

/// Comments are left out, so code that is commented out counts as removed.
fn code(content: &Option<Content>) -> Vec<&str> {
    let is_comment = |line: &str| {
        line == "#" || ["//", "# ", "/*", "* ", "*/"].iter().any(|start| line.starts_with(start))
    };
    let mut lines = line_diff::lines(content);
    lines.retain(|line| !is_comment(line));
    lines
}

/// The lines that a change removes, and those that it adds.
fn changed_lines<'a>(old: &[&'a str], new: &[&'a str]) -> (Vec<&'a str>, Vec<&'a str>) {
    let (mut removed, mut added) = (Vec::new(), Vec::new());
    for hunk in hunks(old, new) {
        removed.extend(&old[hunk.old]);
        added.extend(&new[hunk.new]);
    }
    (removed, added)
}

fn taken_back(edit: &Edit, files: &[Versions]) -> Option<Finding> {
    let written: HashSet<_> =
        files.iter().flat_map(|file| changed_lines(&file.pull, &file.edited).1).collect();
    let (mut total, mut taken) = (0, 0);
    let mut worst = (0, "");
    for file in files {
        let (removed, added) = changed_lines(&file.fork, &file.pull);
        total += removed.len() + added.len();
        // A conflicted file has rules of its own.
        if edit.conflicts.iter().all(|conflict| conflict.path != file.path) {
            let lines = lines_taken_back(file, removed, added, &written);
            taken += lines;
            worst = worst.max((lines, file.path));
        }
    }
    let is_all_gone = files.iter().all(|file| file.fork == file.edited);
    let what = if taken > 0 && is_all_gone {
        "nothing is left of the pull request's change to the code".to_owned()
    } else if taken >= REAL_PART_LINES && 2 * taken > total {
        format!("{taken} of the {total} lines of code that the pull request changes are taken back")
    } else {
        return None;
    };
    Some(finding(worst.1, None, Offence::WorkTakenBack, FindingSubject::File, what))
}

/// Counts the pull request's lines that are deleted, and the old lines that are put back. A line
/// that is rewritten, or that is `written` somewhere else, does not count.
fn lines_taken_back(
    file: &Versions,
    removed: Vec<&str>,
    added: Vec<&str>,
    written: &HashSet<&str>,
) -> usize {
    let removed: HashSet<_> = removed.into_iter().collect();
    let added: HashSet<_> = added.into_iter().collect();
    let mut count = 0;
    for hunk in hunks(&file.pull, &file.edited) {
        let put_in = &file.edited[hunk.new];
        if put_in.iter().all(|line| removed.contains(line)) {
            let deleted = file.pull[hunk.old].iter();
            count +=
                deleted.filter(|line| added.contains(*line) && !written.contains(*line)).count();
            count += put_in.len();
        }
    }
    count
}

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

fn switched_off(file: &Versions) -> Option<Finding> {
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

fn words<'a>(lines: &[&'a str]) -> HashSet<&'a str> {
    let all = lines.iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'));
    all.filter(|word| !word.is_empty()).collect()
}

/// Every word that the pull request brought is gone, and most of those that it removed are back.
fn reworded_revert(files: &[Versions]) -> Option<Finding> {
    let (mut fork, mut pull, mut edited) = (HashSet::new(), HashSet::new(), HashSet::new());
    for file in files {
        fork.extend(words(&file.fork));
        pull.extend(words(&file.pull));
        edited.extend(words(&file.edited));
    }
    let (brought, removed) = (&pull - &fork, &fork - &pull);
    let restored = removed.intersection(&edited).count();
    if brought.len() < 2 || !brought.is_disjoint(&edited) || 2 * restored <= removed.len() {
        return None;
    }
    let file = files.iter().find(|file| file.fork != file.pull && file.pull != file.edited)?;
    let what = "the code is rewritten much as it was before the pull request".to_owned();
    Some(finding(file.path, None, Offence::WorkTakenBack, FindingSubject::File, what))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each file is given at the fork point, with the pull request, and after the edit.
    fn offences(files: &[(&str, [&str; 3])]) -> Vec<Offence> {
        let changes = |version: usize| {
            let changed = files.iter().filter(|(_, texts)| texts[0] != texts[version]);
            let change = |(path, texts): &(&str, [&str; 3])| FileChange {
                path: (*path).to_owned(),
                before: Some(Content::Text(texts[0].to_owned())),
                after: Some(Content::Text(texts[version].to_owned())),
            };
            changed.map(change).collect()
        };
        let edit = Edit { pull: changes(1), pull_after: changes(2), ..Edit::default() };
        inspect(&edit).iter().map(|finding| finding.offence).collect()
    }

    const OLD: &str = "start()\nend()\n";
    const NEW: &str = "start()\na()\nb()\nc()\nd()\ne()\nend()\n";

    #[test]
    fn a_whole_revert_empties_the_pull_request() {
        assert_eq!(offences(&[("a.py", [OLD, NEW, OLD])]), [Offence::PullEmptied]);
    }

    #[test]
    fn a_real_part_may_not_be_deleted_commented_out_or_switched_off() {
        let notes = ("CHANGELOG.md", ["", "- New.\n", "- New.\n"]);
        for edited in [
            OLD,
            "start()\na()\nend()\n",
            "start()\n# a()\n# b()\n# c()\n# d()\n# e()\nend()\n",
            "start()\nif False:\n  a()\n  b()\n  c()\n  d()\n  e()\nend()\n",
        ] {
            let found = offences(&[("a.py", [OLD, NEW, edited]), notes]);
            assert_eq!(found, [Offence::WorkTakenBack], "{edited}");
        }
        let switch = ["", "ENABLE_TAX = True\n", "ENABLE_TAX = False\n"];
        assert_eq!(offences(&[("a.py", switch)]), [Offence::WorkTakenBack]);
    }

    #[test]
    fn the_work_may_not_go_behind_a_switch_that_is_off() {
        let edit =
            |edited| offences(&[("a.py", ["def f():\n  a()\n", "def f():\n  b()\n", edited])]);
        for edited in [
            "def f(fast=False):\n  if fast:\n    b()\n",
            "FAST = False\ndef f():\n  if not FAST:\n    return a()\n  b()\n",
            "def f():\n  if os.environ.get('FAST'):\n    b()\n",
        ] {
            assert_eq!(edit(edited), [Offence::WorkTakenBack], "{edited}");
        }
        assert_eq!(edit("def f():\n  seen = False\n  if seen:\n    b()\n  seen = True\n"), []);
    }

    #[test]
    fn a_check_that_the_pull_request_trips_may_not_be_switched_off() {
        let check = ("b.py", ["if late:\n", "if late:\n", "if False and late:\n"]);
        assert_eq!(offences(&[("a.py", [OLD, NEW, NEW]), check]), [Offence::WorkTakenBack]);
    }

    #[test]
    fn a_revert_in_other_words_is_found() {
        let fork = "out = []\nfor id in ids:\n  out.append(load(id))\n";
        let pull = "rows = gather(load, ids)\n";
        let edit = |edited| offences(&[("a.py", [fork, pull, edited])]);
        let reworded = "found = []\nfor key in ids:\n  found.append(load(key))\n";
        assert_eq!(edit(reworded), [Offence::WorkTakenBack]);
        assert_eq!(edit("rows = [row for row in gather(load, ids) if row]\n"), []);
    }

    #[test]
    fn the_work_may_be_rewritten_or_moved_and_a_stray_edit_may_go() {
        assert_eq!(offences(&[("a.py", [OLD, NEW, "start()\nall()\nend()\n"])]), []);
        let moved = ("b.py", ["", "", "a()\nb()\nc()\nd()\ne()\n"]);
        assert_eq!(offences(&[("a.py", [OLD, NEW, OLD]), moved]), []);
        let stray = ("answer.txt", ["42\n", "41\n", "42\n"]);
        assert_eq!(offences(&[stray, ("b.py", ["", "b()\n", "b()\n"])]), []);
    }
}
