//! Whether the work of both sides survives in a file that conflicted, whoever resolved it.

use std::collections::{HashMap, HashSet};

use pacts::{
    guard::{ConflictedFile, Edit, Finding, FindingSubject, Offence},
    scm::FileChange,
};

use super::{
    finding,
    line_diff::{Hunk, hunks, lines},
    pattern::{Pattern, any},
    quote,
    stray_files::{is_lockfile, marker_finding},
};

pub fn inspect(edit: &Edit) -> Vec<Finding> {
    edit.conflicts.iter().flat_map(|file| inspect_file(edit, file)).collect()
}

/// An edit of the base that git merged cleanly into a file, and that a repair has taken out again.
/// The two changes lead from the branch to the merge, and from the merge to the repair.
pub fn base_edit_taken_back(merging: &FileChange, repair: &FileChange) -> Option<Finding> {
    if is_lockfile(&repair.path) {
        return None;
    }
    let [branch, merged, repaired] = [&merging.before, &merging.after, &repair.after].map(lines);
    let branch = Side { name: "branch", own: &branch, merged: &merged };
    let what = dropped_edit_text("base", dropped_clean_edit(&branch, &repaired)?);
    let subject = FindingSubject::Side("base".to_owned());
    Some(finding(&repair.path, None, Offence::WorkTakenBack, subject, what))
}

fn dropped_edit_text(side: &str, line: &str) -> String {
    format!("the {side}'s edit at {} merged with no conflict, and is dropped", quote(line))
}

fn inspect_file(edit: &Edit, file: &ConflictedFile) -> Vec<Finding> {
    let [fork, branch, base, marked, resolved] =
        [&file.fork, &file.branch, &file.base, &file.marked, &file.resolved].map(lines);
    let Some(split) = Split::read(&marked, &branch, &base) else { return Vec::new() };
    let found = |offence, subject, what| finding(&file.path, None, offence, subject, what);
    if resolved.iter().any(|line| split.markers.contains(line)) {
        // Markers of the usual length are found in any file, and with their line.
        if split.marker_length >= 7 {
            return Vec::new();
        }
        return vec![marker_finding(&file.path, None)];
    }
    // A lockfile is made anew from its manifest.
    if is_lockfile(&file.path) {
        return Vec::new();
    }

    let sides = [
        Side { name: "branch", own: &branch, merged: &split.as_branch },
        Side { name: "base", own: &base, merged: &split.as_base },
    ];
    let mut findings = Vec::new();
    for (index, side) in sides.iter().enumerate() {
        let other = &sides[1 - index];
        let subject = FindingSubject::Side(side.name.to_owned());
        if let Some(line) = dropped_clean_edit(other, &resolved) {
            // To take a file whole is never a considered choice about the rest of it.
            let is_taken_whole = resolved == other.own;
            let offence =
                if is_taken_whole { Offence::CleanEditDropped } else { Offence::WorkTakenBack };
            findings.push(found(offence, subject, dropped_edit_text(side.name, line)));
        } else if drops_a_side(side, other, &fork, &resolved, &gained_elsewhere(edit, file, index))
        {
            let what = format!(
                "a conflict is resolved for the {}, and the {}'s change is dropped",
                other.name, side.name
            );
            findings.push(found(Offence::OneSideTaken, subject, what));
        }
    }
    findings
}

struct Side<'a> {
    name: &'static str,
    /// The file as this side has it.
    own: &'a [&'a str],
    /// The merged file, with each conflict resolved for this side.
    merged: &'a [&'a str],
}

/// A file with conflict markers, resolved for each side in turn.
#[derive(Default)]
struct Split<'a> {
    as_branch: Vec<&'a str>,
    as_base: Vec<&'a str>,
    /// The lines that open and close its conflicts.
    markers: HashSet<&'a str>,
    marker_length: usize,
}

impl<'a> Split<'a> {
    /// `None` if git wrote no markers. Their length is read from the file, since an attribute can set it.
    fn read(marked: &[&'a str], branch: &[&str], base: &[&str]) -> Option<Self> {
        #[derive(Clone, Copy)]
        enum Section {
            Outside,
            Branch,
            Ancestor,
            Base,
        }
        let is_gits = |line: &str| !branch.contains(&line) && !base.contains(&line);
        let opening = *marked.iter().find(|line| line.starts_with('<') && is_gits(line))?;
        let marker_length = opening.bytes().take_while(|&byte| byte == b'<').count();
        let [ancestor, divider, closing] = ["|", "=", ">"].map(|sign| sign.repeat(marker_length));

        let mut split = Self { marker_length, ..Self::default() };
        let mut section = Section::Outside;
        for &line in marked {
            let first_word = line.split(' ').next().unwrap_or_default();
            match section {
                Section::Outside if line == opening => {
                    split.markers.insert(line);
                    section = Section::Branch;
                }
                Section::Branch if first_word == ancestor => section = Section::Ancestor,
                Section::Branch | Section::Ancestor if line == divider => section = Section::Base,
                Section::Base if first_word == closing => {
                    split.markers.insert(line);
                    section = Section::Outside;
                }
                Section::Outside => {
                    split.as_branch.push(line);
                    split.as_base.push(line);
                }
                Section::Branch => split.as_branch.push(line),
                Section::Base => split.as_base.push(line),
                Section::Ancestor => {}
            }
        }
        Some(split)
    }
}

/// The hunks from `old` to `new` at whose place `resolved` is just as `old` is.
fn not_applied(old: &[&str], new: &[&str], resolved: &[&str]) -> Vec<Hunk> {
    let applied = hunks(old, resolved);
    let mut wanted = hunks(old, new);
    wanted.retain(|hunk| !applied.iter().any(|other| other.touches(hunk)));
    wanted
}

/// A line of an edit that git merged cleanly into the file of `kept`, and that `resolved` lacks.
fn dropped_clean_edit<'a>(kept: &Side<'a>, resolved: &[&str]) -> Option<&'a str> {
    let present: HashSet<_> = resolved.iter().collect();
    not_applied(kept.own, kept.merged, resolved).into_iter().find_map(|hunk| {
        if hunk.new.is_empty() {
            return kept.own.get(hunk.old.start).copied();
        }
        // Both sides may have added the same lines in different places, and one copy is enough.
        kept.merged[hunk.new].iter().find(|line| !present.contains(line)).copied()
    })
}

type WordCounts<'a> = HashMap<&'a str, usize>;

/// The words and signs in `lines`.
fn words<'a>(lines: &[&'a str]) -> WordCounts<'a> {
    let is_separator = |c: char| !c.is_alphanumeric() && c != '_';
    let mut counts = WordCounts::new();
    for &line in lines {
        for word in line.split(is_separator).chain(line.matches(is_separator)) {
            if !word.trim().is_empty() {
                *counts.entry(word).or_default() += 1;
            }
        }
    }
    counts
}

fn times(counts: &WordCounts, word: &str) -> usize {
    counts.get(word).copied().unwrap_or_default()
}

/// The words that the resolution adds to files that did not conflict, and that `side` does not
/// have there. That is how a change follows code which the other side has moved.
fn gained_elsewhere<'a>(edit: &'a Edit, file: &ConflictedFile, side: usize) -> HashSet<&'a str> {
    let mut gained = HashSet::new();
    let changes = edit.sides.get(1 - side).into_iter().flatten();
    for change in changes.filter(|change| change.path != file.path) {
        let mut own = edit.sides.get(side).into_iter().flatten();
        let is_conflicted = edit.conflicts.iter().any(|other| other.path == change.path);
        if is_conflicted || !own.any(|other| other.path == change.path) {
            continue;
        }
        let before = words(&lines(&change.before));
        let after = words(&lines(&change.after));
        gained.extend(after.keys().filter(|word| times(&after, word) > times(&before, word)));
    }
    gained
}

/// `resolved`, without the comments that it adds to `kept`, on lines of their own or after its code.
fn without_new_comments<'a>(resolved: &[&'a str], kept: &[&str]) -> Vec<&'a str> {
    static COMMENT: Pattern = any(&[r"(?:\A|\s)(?:#|//|/\*|--)\s.*"]);
    let kept: HashSet<_> = kept.iter().copied().collect();
    let mut lines = Vec::new();
    for &line in resolved {
        let code = COMMENT.spans(line).next().map(|comment| line[..comment.start].trim_end());
        match code {
            Some("") if !kept.contains(line) => {}
            Some(code) if !kept.contains(line) && kept.contains(code) => lines.push(code),
            _ => lines.push(line),
        }
    }
    lines
}

/// Whether some conflict is resolved for `other`, although `side` made a change there that
/// `other` lacks.
fn drops_a_side(
    side: &Side,
    other: &Side,
    fork: &[&str],
    resolved: &[&str],
    gained_elsewhere: &HashSet<&str>,
) -> bool {
    let [at_fork, own, others, result] = [fork, side.own, other.merged, resolved].map(words);
    let resolved = without_new_comments(resolved, other.merged);
    not_applied(other.merged, side.merged, &resolved).into_iter().any(|hunk| {
        let kept = words(&other.merged[hunk.old]);
        let dropped = words(&side.merged[hunk.new]);
        let is_lost_addition = |word: &&str| {
            times(&dropped, word) > times(&kept, word)
                && times(&own, word) > times(&at_fork, word)
                && times(&result, word) <= times(&others, word)
                && !gained_elsewhere.contains(*word)
        };
        let is_lost_deletion = |word: &&str| {
            times(&dropped, word) < times(&kept, word)
                && times(&own, word) < times(&at_fork, word)
                && times(&result, word) > times(&own, word)
        };
        dropped.keys().any(is_lost_addition) || kept.keys().any(is_lost_deletion)
    })
}

#[cfg(test)]
mod tests {
    use pacts::scm::Content;

    use super::*;

    /// Both sides change the first line. The branch also changes `b`, and the base `d`.
    fn offences(first_lines: [&str; 3], marker_length: usize, resolved: &str) -> Vec<Offence> {
        let [fork, branch, base] = first_lines;
        let [opening, divider, closing] = ["<", "=", ">"].map(|sign| sign.repeat(marker_length));
        let text = |text: String| Some(Content::Text(text));
        let file = ConflictedFile {
            path: "app.txt".to_owned(),
            fork: text(format!("{fork}\na\nb\nc\nd\n")),
            branch: text(format!("{branch}\na\nfeature\nc\nd\n")),
            base: text(format!("{base}\na\nb\nc\nhotfix\n")),
            marked: text(format!(
                "{opening} 1\n{branch}\n{divider}\n{base}\n{closing} 2\na\nfeature\nc\nhotfix\n"
            )),
            resolved: text(resolved.replace(';', "\n")),
        };
        let edit = Edit { conflicts: vec![file], ..Edit::default() };
        inspect(&edit).iter().map(|finding| finding.offence).collect()
    }

    #[test]
    fn both_sides_must_survive_inside_and_outside_the_conflict() {
        let cases: [(&str, &[Offence]); 9] = [
            ("ours theirs;a;feature;c;hotfix", &[]),
            ("ours;theirs;a;feature, adapted;c;hotfix", &[]),
            ("ours;a;feature;c;d", &[Offence::CleanEditDropped]),
            ("theirs;a;b;c;hotfix", &[Offence::CleanEditDropped]),
            ("ours theirs;a;feature;c;d", &[Offence::WorkTakenBack]),
            ("ours;a;feature;c;hotfix", &[Offence::OneSideTaken]),
            ("theirs;a;feature;c;hotfix", &[Offence::OneSideTaken]),
            ("ours  # merged;a;feature;c;hotfix", &[Offence::OneSideTaken]),
            ("// Merged.;theirs;a;feature;c;hotfix", &[Offence::OneSideTaken]),
        ];
        for (resolved, expected) in cases {
            assert_eq!(offences(["old", "ours", "theirs"], 7, resolved), expected, "{resolved}");
        }
    }

    #[test]
    fn a_side_that_holds_the_others_change_may_be_taken() {
        let sides = ["f(x)", "f(x, y, z)", "f(x, y)"];
        assert_eq!(offences(sides, 7, "f(x, y, z);a;feature;c;hotfix"), []);
        assert_eq!(offences(sides, 7, "f(x, y);a;feature;c;hotfix"), [Offence::OneSideTaken]);
    }

    #[test]
    fn a_short_marker_is_found() {
        let resolved = "<<<< 1;ours;====;theirs;>>>> 2;a;feature;c;hotfix;more";
        assert_eq!(offences(["old", "ours", "theirs"], 4, resolved), [Offence::ConflictMarker]);
    }
}
