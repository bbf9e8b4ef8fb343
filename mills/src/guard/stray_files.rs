//! What belongs in no commit: conflict markers, credentials and stray files.

use std::collections::HashSet;

use pacts::{
    guard::{Finding, FindingSubject, LargeFile, Offence},
    scm::{Content, FileChange},
};

use super::{
    finding,
    language::is_test_path,
    pattern::{Pattern, Span, any, slice},
    tally::Tally,
    text_of,
};
use crate::{secret, specs::GUARD_LARGE_BYTES};

pub fn inspect(changes: &[FileChange]) -> Vec<Finding> {
    let olds = || changes.iter().map(|change| text_of(&change.before));
    let known: HashSet<_> = olds()
        .flat_map(|old| credentials(old).into_iter().filter_map(|(span, _)| old.get(span)))
        .collect();
    let deleted = || changes.iter().filter(|change| change.after.is_none());
    let mut moved: Tally<_> = deleted().map(|change| size(&change.before)).collect();
    let mut moved_markers: Tally<_> = deleted()
        .flat_map(|change| markers(text_of(&change.before)))
        .map(|(_, line)| line)
        .collect();
    let mut findings = Vec::new();
    for change in changes.iter().filter(|change| change.after.is_some()) {
        let mut old: Tally<_> = markers(text_of(&change.before)).map(|(_, line)| line).collect();
        let marker = markers(text_of(&change.after))
            .find(|(_, line)| !old.take(line) && !moved_markers.take(line));
        findings.extend(marker.map(|(line, _)| marker_finding(&change.path, Some(line))));
        findings.extend(secrets(change, &known));
        if let Some(finding) = stray(change)
            && !moved.take(&size(&change.after))
        {
            findings.push(finding);
        }
    }
    findings
}

pub fn marker_in_large_file(file: &LargeFile) -> Option<Finding> {
    let mut added = file.diff.lines().filter_map(|line| line.strip_prefix('+'));
    added.find(|line| markers(line).next().is_some())?;
    Some(marker_finding(&file.path, None))
}

pub fn marker_finding(path: &str, line: Option<usize>) -> Finding {
    let what = "a conflict marker is left".to_owned();
    finding(path, line, Offence::ConflictMarker, FindingSubject::File, what)
}

pub fn is_lockfile(path: &str) -> bool {
    static LOCKFILE: Pattern = any(&[r"(?:\.lock|-lock\.\w+|go\.sum|npm-shrinkwrap\.json)$"]);
    LOCKFILE.is_in(path)
}

fn size(content: &Option<Content>) -> u64 {
    match content {
        Some(Content::Opaque { bytes }) => *bytes,
        _ => text_of(content).bytes().filter(|&byte| byte != b'\r').count() as u64,
    }
}

/// The conflict markers in `text`. A line of `=` does not count, since it also underlines headings.
fn markers(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.lines().enumerate().filter(|(_, line)| {
        ['<', '>', '|'].into_iter().any(|sign| {
            let label = line.trim_start_matches(sign);
            line.len() - label.len() >= 7 && label.starts_with(' ')
        })
    })
}

const ASSIGNED: &str = "a random value under a secret's name";

/// The credentials in `text`, in order. Each is known by its issuer's format or by its variable's name.
fn credentials(text: &str) -> Vec<(Span, &'static str)> {
    static NAMED: Pattern = any(&[
        r#"(?i:passw(?:or)?d|secret|(?:api|access|account|secret|private|signing)[_-]?key|key_base|token)["']?(?:: \W?\w+)? *(?::=|=>|[=:]) *["']?([\w+/.!@#%^&*-]{16,}=*)(?:["';]|\r?$)"#,
    ]);
    // Names and versions seldom go back and forth between letters and digits.
    let is_random = |span: &Span| {
        let turns = |pair: &&[u8]| pair[0].is_ascii_alphabetic() && pair[1].is_ascii_digit();
        let value = slice(text, span);
        value.as_bytes().windows(2).filter(turns).count() >= 3
            && value.split(['_', '-', '.', '/']).any(|part| part.len() >= 12)
    };
    let mut found = secret::spans(text);
    let is_new = |span: &Span| {
        let next = found.partition_point(|(known, _)| known.end <= span.start);
        found.get(next).is_none_or(|(known, _)| known.start >= span.end)
    };
    let named = NAMED.captures(text).filter_map(|(_, value)| value);
    let named: Vec<_> = named.filter(is_random).filter(is_new).collect();
    found.extend(named.into_iter().map(|span| (span, ASSIGNED)));
    found.sort_by_key(|(span, _)| span.start);
    found
}

fn secrets(change: &FileChange, known: &HashSet<&str>) -> Vec<Finding> {
    static PLACEHOLDER: Pattern = any(&[
        r"(?i:example|dummy|fake|sample|placeholder|changeme|your|xxxx|secret|passw|0000|123456|abcdef)",
    ]);
    let new = text_of(&change.after);
    let is_real = |value: &str, kind: &str| {
        let variety = value.bytes().collect::<HashSet<_>>().len();
        // Tests and manuals are full of made-up logins, which have no issuer's prefix.
        let is_generic = ["password in a URL", "authorization header", "JSON web token", ASSIGNED]
            .contains(&kind);
        let is_shown = is_test_path(&change.path)
            || super::NOT_THE_PROJECTS.is_in(&change.path)
            || change.path.ends_with(".md")
            || change.path.ends_with(".rst");
        let is_word = value.bytes().all(|byte| !byte.is_ascii_digit());
        kind == "private key"
            || variety >= 8 && !PLACEHOLDER.is_in(value) && !(is_generic && (is_shown || is_word))
    };
    let mut line = 0;
    let mut counted = 0;
    let mut findings = Vec::new();
    for (span, kind) in credentials(new) {
        if new.get(span.clone()).is_some_and(|value| !known.contains(value) && is_real(value, kind))
        {
            line += new[counted..span.start].matches('\n').count();
            counted = span.start;
            findings.push(finding(
                &change.path,
                Some(line),
                Offence::Secret,
                FindingSubject::Credential(kind.to_owned()),
                format!("a credential is added ({kind})"),
            ));
        }
    }
    findings
}

fn stray(change: &FileChange) -> Option<Finding> {
    static LEFTOVER: Pattern = any(&[
        r"(?:^|/)(?:node_modules|__pycache__|\.venv|\.pytest_cache|\.(?:mypy|ruff)_cache|target/(?:debug|release|classes|surefire-reports))/",
        r"(?:^|/)(?:htmlcov|lcov-report|\.nyc_output|playwright-report|test-results|\.tox|\.gradle|\.next|[\w.]+\.egg-info|vendor/bundle)/",
        r"(?:^|/)(?:(?:cover|coverage|c|cpu|mem)\.(?:out|prof)|coverage\.xml|lcov\.info|coverage-final\.json|\.resultset\.json|\.eslintcache)$",
        r"(?:^|/)(?:\.env\.(?:\w+\.)?local|(?:master|production)\.key|id_(?:rsa|ed25519|ecdsa)|\.netrc|\.pypirc)$",
        r"\A(?:logs?/|tmp/)?[^/]*\.(?:log|tmp)$|\.(?:bak|hprof|heapsnapshot|tsbuildinfo|pending-snap)$",
        r"(?:^|/)(?:\.env|\.coverage|\.DS_Store|nohup\.out|core\.\d+)$",
        r"\.(?:pyc|rej|swp|profraw|snap\.new)$|\.(?:rs|py|[jt]sx?|go|java|rb)\.orig$",
    ]);
    let old = size(&change.before);
    let new = size(&change.after);
    let what = if change.before.is_none() && LEFTOVER.is_in(&change.path) {
        "a file that a tool left behind is added".to_owned()
    } else if new > GUARD_LARGE_BYTES + 2 * old && !is_lockfile(&change.path) {
        format!("a large file is added ({:.1} MB)", new as f64 / 1e6)
    } else {
        return None;
    };
    Some(finding(&change.path, None, Offence::StrayFile, FindingSubject::File, what))
}
