//! Findings that tools print with no word of failure, in a shape that `kind` does not know.

use super::kind::starts_with_any;

const FINDING_PREFIXES: &[&str] = &[
    // Formatters: black, ruff and prettier
    "would reformat ",
    "Would reformat: ",
    "Code style issues found",
    // The JVM and anyhow
    "Caused by:",
    // Perl
    "Can't locate ",
    // Linkers
    "Undefined symbols for ",
    "duplicate symbol ",
    // Package managers
    "No matching distribution ",
    "Could not find ",
    "Could not resolve ",
    "Your requirements could not ",
    "The following packages have unmet ",
    // git
    "CONFLICT (",
];

/// `text` is the line without its indentation and tag.
pub fn is_finding(text: &str) -> bool {
    starts_with_any(text, FINDING_PREFIXES)
        || is_shellcheck_heading(text)
        || starts_with_spaced_location(text)
}

/// As in `In deploy.sh line 3:`.
fn is_shellcheck_heading(text: &str) -> bool {
    text.starts_with("In ") && text.ends_with(':') && text.contains(" line ")
}

/// As in `a.ts (7,13): text` or `a.md:3:1 MD009 text`.
fn starts_with_spaced_location(text: &str) -> bool {
    let Some(space) = memchr::memchr(b' ', text.as_bytes()) else { return false };
    let first = &text[..space];
    let rest = &text[space + 1..];
    if let Some(after_bracket) = rest.strip_prefix('(') {
        let after_numbers = after_bracket.trim_start_matches(|c| matches!(c, '0'..='9' | ','));
        return after_numbers.starts_with("): ") && has_extension(first);
    }
    let path = first.trim_end_matches(|c| matches!(c, '0'..='9' | ':'));
    // One number could be a port.
    let has_line_and_column = first[path.len()..].bytes().filter(|&byte| byte == b':').count() == 2;
    has_line_and_column && !first.ends_with(':') && has_extension(path)
}

fn has_extension(path: &str) -> bool {
    let Some((_, extension)) = path.rsplit_once('.') else { return false };
    !extension.is_empty() && extension.bytes().all(|byte| byte.is_ascii_alphabetic())
}
