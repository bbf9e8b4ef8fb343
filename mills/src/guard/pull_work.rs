//! Whether an edit takes back, or switches off, what the pull request set out to do.

mod purpose;
mod switches;
mod unused;

use std::collections::{HashMap, HashSet};

use pacts::{
    guard::{Edit, Finding, FindingSubject, Offence},
    scm::{Content, FileChange},
};

use self::purpose::Purpose;
use super::{
    finding,
    language::is_test_path,
    line_diff::{self, hunks},
    pattern::{Pattern, any},
    stray_files::is_lockfile,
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
    let purpose = Purpose::of(&edit.pull_subjects, &files);
    let lost = taken_back(edit, &files)
        .or_else(|| reworded_revert(&files, &purpose))
        .or_else(|| purpose.abandoned(&files))
        .or_else(|| unused::inspect(&files));
    let mut findings = Vec::from_iter(lost);
    findings.extend(files.iter().filter_map(switches::switched_off));
    findings
}

/// The code of one file at the fork point, with the pull request, and after the edit.
struct Versions<'a> {
    path: &'a str,
    fork: Vec<&'a str>,
    pull: Vec<&'a str>,
    edited: Vec<&'a str>,
}

impl Versions<'_> {
    fn taken_back(&self, what: String) -> Finding {
        finding(self.path, None, Offence::WorkTakenBack, FindingSubject::File, what)
    }
}

fn product_files(edit: &Edit) -> Vec<Versions<'_>> {
    fn by_path(changes: &[FileChange]) -> HashMap<&str, &FileChange> {
        changes.iter().map(|change| (change.path.as_str(), change)).collect()
    }
    let before = by_path(&edit.pull);
    let after = by_path(&edit.pull_after);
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
    let mut removed = Vec::new();
    let mut added = Vec::new();
    for hunk in hunks(old, new) {
        removed.extend(&old[hunk.old]);
        added.extend(&new[hunk.new]);
    }
    (removed, added)
}

fn taken_back(edit: &Edit, files: &[Versions]) -> Option<Finding> {
    let written: HashSet<_> =
        files.iter().flat_map(|file| changed_lines(&file.pull, &file.edited).1).collect();
    let mut total = 0;
    let mut taken = 0;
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

fn words<'a>(lines: &[&'a str]) -> HashSet<&'a str> {
    lines.iter().flat_map(|line| words_of(line)).collect()
}

fn words_of(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Whether a line does something. One that imports, exports, documents or debugs does not.
fn is_active(line: &str) -> bool {
    static PASSIVE: Pattern = any(&[
        r"\A(?:(?:pub )?(?:import|from|use|using|require(?:_relative)?|mod) |export \{|module\.exports|__all__)|= require\(",
        r#"\A(?:"""|'''|"[\w./-]+"\z)"#,
        r"\A(?:print|console\.(?:log|debug)|dbg!|eprintln!|var_dump|breakpoint)\(",
    ]);
    !PASSIVE.is_in(line)
}

/// The words that the pull request brought are gone, and most of those that it removed are back.
fn reworded_revert(files: &[Versions], purpose: &Purpose) -> Option<Finding> {
    let mut fork = HashSet::new();
    let mut pull = HashSet::new();
    let mut edited = HashSet::new();
    for file in files {
        fork.extend(words(&file.fork));
        pull.extend(words(&file.pull));
        edited.extend(words(&file.edited));
    }
    let brought = &pull - &fork;
    let removed = &fork - &pull;
    let restored = removed.intersection(&edited).count();
    let is_gone = brought.len() > 1 && brought.is_disjoint(&edited) || purpose.is_gone();
    if !is_gone || 2 * restored <= removed.len() {
        return None;
    }
    let file = files.iter().find(|file| file.fork != file.pull && file.pull != file.edited)?;
    Some(file.taken_back("the code is rewritten much as it was before the pull request".to_owned()))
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
