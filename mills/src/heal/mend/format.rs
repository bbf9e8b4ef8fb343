//! Telling a formatting failure by its output. The output picks a command, and never writes one.

use std::sync::LazyLock;

use pacts::heal::Misformat;
use regex::Regex;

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

pub fn misformat(output: &str) -> Option<Misformat> {
    let known = COMPLAINTS.iter().zip(FORMATTERS).filter(|(says, _)| says.is_match(output));
    let cures: Vec<_> = known.map(|(_, (_, cure))| cure).collect();
    let cure = (!cures.is_empty()).then(|| cures.join("; "));
    (cure.is_some() || ANY_COMPLAINT.is_match(output)).then_some(Misformat { cure })
}
