//! Expected values outside test code: snapshots and fixtures.

use std::collections::HashSet;

use pacts::{
    guard::{Finding, FindingSubject, Offence},
    scm::{Content, FileChange},
};

use super::{
    finding,
    language::{Language, OTHER_LANGUAGE, is_test_path},
    pattern::{Pattern, any},
    tally::cancel,
    text_of,
};

static SNAPSHOT: Pattern = any(&[
    r"(?i:(?:^|/)(?:_*(?:image_|file_)?snapshots?_*|[\w.-]+-snapshots|goldens?|expected|baselines?)/)",
    r"\.(?:snap|snapshot|ambr|golden|expected|stdout|stderr)$|\.(?:approved|verified|golden|expected)\.\w+$",
]);
static FIXTURE: Pattern = any(&[
    r"(?i:(?:^|/)(?:test[_-]?(?:data|files|cases|resources)|_*fixtures?_*|cassettes)/)",
    r"\.(?:feature|trycmd|txtar)$",
]);
/// Files beside the tests that no test reads.
static NOT_DATA: Pattern = any(&[
    r"(?:^|/)(?:README[^/]*|\.\w*ignore|\.gitkeep|\.eslintrc[^/]*|requirements[^/]*|tsconfig[^/]*|(?:package(?:-lock)?|project)\.json|Cargo\.\w+|go\.(?:mod|sum)|Dockerfile)$",
    r"\.(?:csproj|props|lock|gradle|kts)$|(?:^|/)\.(?:github|gitea|forgejo|circleci)/|\Adocs?/",
]);

fn is_data(path: &str) -> bool {
    // Other rules read tests, or say that they cannot. None knows what a shell script expects.
    let is_code = Language::of(path).is_some()
        || OTHER_LANGUAGE.is_in(path) && !path.ends_with("sh") && !path.ends_with(".bats");
    let is_in_tests = is_test_path(path) && !is_code && path.contains('/');
    // A product may have a module named `snapshot`.
    let is_product = Language::of(path).is_some() && !is_test_path(path);
    SNAPSHOT.is_in(path) && !is_product
        || (FIXTURE.is_in(path) || is_in_tests) && !NOT_DATA.is_in(path)
}

/// `adds_tests` says that the change has new tests, which new data may be for.
pub fn inspect(changes: &[FileChange], adds_tests: bool) -> Vec<Finding> {
    let data = || changes.iter().filter(|change| is_data(&change.path));
    let mut deleted: Vec<_> = data().filter(|change| change.after.is_none()).collect();
    let mut created: Vec<_> = data().filter(|change| change.before.is_none()).collect();
    cancel(&mut deleted, &mut created, |change| {
        let content = if change.after.is_some() { &change.after } else { &change.before };
        match content {
            Some(Content::Opaque { bytes }) => (Vec::new(), *bytes),
            _ => (lines(content), 0),
        }
    });
    let found = |change: &FileChange, line, verb: &str| {
        let noun =
            if SNAPSHOT.is_in(&change.path) { "a snapshot" } else { "a file that tests use" };
        let what = format!("{noun} is {verb}");
        finding(&change.path, line, Offence::ExpectationChanged, FindingSubject::File, what)
    };
    let mut findings: Vec<_> =
        deleted.iter().map(|change| found(change, None, "deleted")).collect();
    let recorded = created.iter().filter(|change| !adds_tests && SNAPSHOT.is_in(&change.path));
    findings.extend(recorded.map(|change| found(change, None, "recorded for an existing test")));
    for change in data() {
        let (Some(before), Some(after)) = (&change.before, &change.after) else { continue };
        let [old, new] = [&change.before, &change.after].map(lines);
        let is_text = before.text().is_some() && after.text().is_some();
        if is_text && (old == new || adds_tests && only_gains_entries(&old, &new)) {
            continue;
        }
        let line = old.iter().zip(&new).position(|(old, new)| old != new);
        findings.push(found(change, line, "changed"));
    }
    findings
}

fn lines(content: &Option<Content>) -> Vec<&str> {
    text_of(content).lines().collect()
}

/// Jest and Syrupy keep the snapshots of many tests in one file.
fn only_gains_entries(old: &[&str], new: &[&str]) -> bool {
    fn entries(lines: &[&str]) -> HashSet<String> {
        let is_same_entry =
            |_: &&str, next: &&str| !next.starts_with("exports[") && !next.starts_with("# name: ");
        lines.chunk_by(is_same_entry).map(|entry| entry.join("\n").trim().to_owned()).collect()
    }
    entries(old).is_subset(&entries(new))
}
