//! Expected values outside test code: snapshots, fixtures, and the examples in documentation.

use std::collections::HashSet;

use pacts::{
    guard::{Finding, FindingSubject, Offence},
    scm::{Content, FileChange},
};

use super::{
    finding,
    language::{Language, OTHER_LANGUAGE, is_test_path},
    outline::Outline,
    pattern::{Pattern, any, slice},
    quote,
    tally::cancel,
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
    r"(?:^|/)(?:README[^/]*|\.\w*ignore|\.gitkeep|\.eslintrc[^/]*|requirements[^/]*|tsconfig[^/]*|package(?:-lock)?\.json|Cargo\.\w+|go\.(?:mod|sum)|Dockerfile)$",
    r"\.(?:csproj|lock|gradle|kts)$|(?:^|/)\.(?:github|gitea|forgejo|circleci)/|\Adocs?/",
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
        match change.after.as_ref().or(change.before.as_ref()) {
            Some(Content::Opaque { bytes }) => (Vec::new(), *bytes),
            content => (lines(content), 0),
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
        let [old, new] = [before, after].map(|content| lines(Some(content)));
        let is_text = before.text().is_some() && after.text().is_some();
        if is_text && (old == new || adds_tests && only_gains_entries(&old, &new)) {
            continue;
        }
        let line = old.iter().zip(&new).position(|(old, new)| old != new);
        findings.push(found(change, line, "changed"));
    }
    findings
}

fn lines(content: Option<&Content>) -> Vec<&str> {
    let text = content.and_then(Content::text).unwrap_or_default();
    text.trim_start_matches('\u{feff}').lines().collect()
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

/// Examples that a runner checks: Python's doctests, Rust's, and the output of Go's.
pub fn changed_examples(before: &[Outline], after: &[Outline]) -> Vec<Finding> {
    let [mut gone, mut added] =
        [before, after].map(|side| side.iter().flat_map(examples).collect::<Vec<_>>());
    cancel(&mut gone, &mut added, |(_, _, text)| text.split_whitespace().collect::<String>());
    // An example that is only lost has a rule of its own.
    added.retain(|(is, ..)| gone.iter().any(|(was, ..)| was.source.path == is.source.path));
    added.dedup_by_key(|(outline, ..)| outline.source.path);
    let found = |(outline, at, text): (&Outline, usize, &str)| {
        let what = format!("an example that is run as a test now has {}", quote(text));
        outline.source.finding(at, Offence::ExpectationChanged, FindingSubject::File, what)
    };
    added.into_iter().map(found).collect()
}

fn examples<'a>(outline: &'a Outline<'a>) -> Vec<(&'a Outline<'a>, usize, &'a str)> {
    static EXAMPLE: Pattern = any(&[
        r#">>> .*(?:\n[ \t]*[^>"\s].*)+"#,
        r"^[ \t]*//[/!] *assert(?:_eq|_ne)?!.*",
        r"// *(?:Unordered o|O)utput:.*(?:\n[ \t]*//.*)*",
    ]);
    let source = &outline.source;
    let spans = EXAMPLE
        .spans(source.text)
        .filter(|span| source.byte(span.start) == b' ' || source.byte(span.start) == b'\t');
    spans.map(|span| (outline, span.start, slice(source.text, &span))).collect()
}
