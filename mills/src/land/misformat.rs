//! Tells from its output that a tool could mend a failure. The output picks a command, and never writes one.

use std::sync::LazyLock;

use pacts::land::Misformat;
use regex::Regex;

use super::linters;
use crate::log::pattern;

/// What each formatter says when it checks, and its command that formats.
const FORMATTERS: [(&str, &str); 6] = [
    (r"Diff in [!-~]+\.rs[: ]", "cargo fmt --all"),
    (r"Would reformat: |unformatted: File would be reformatted", "ruff format"),
    (r"would reformat [!-~]", "black ."),
    (r"Code style issues (were )?found", "prettier --write ."),
    (r"Formatter would have printed", "biome format --write ."),
    (r"\bgofmt -[ld]|\(gofmt\)|`gofmt`-ed|diff [!-~]+\.go\.orig ", "gofmt -w ."),
];

static COMPLAINTS: LazyLock<[Regex; 6]> =
    LazyLock::new(|| FORMATTERS.map(|(complaint, _)| pattern(&format!("(?-u){complaint}"))));

static ANY_COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix-u)
          \b(not|badly|incorrectly|improperly)\ (properly\ |correctly\ )?formatted\b
        | \bunformatted\b | \bneeds?\ (re)?formatting\b | \bformat(ting)?\ (issues|violations)\b
        | should\ be\ clang-formatted",
    )
});

pub fn read(output: &str) -> Option<Misformat> {
    let mut commands = Vec::new();
    for (complaint, (_, command)) in COMPLAINTS.iter().zip(FORMATTERS) {
        if complaint.is_match(output) {
            commands.push(command);
        }
    }
    let linters = linters::complaining(output);
    if !commands.is_empty() {
        return Some(Misformat { format_command: Some(commands.join("; ")), linters });
    }
    if ANY_COMPLAINT.is_match(output) || !linters.is_empty() {
        return Some(Misformat { format_command: None, linters });
    }
    None
}
