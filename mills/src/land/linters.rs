//! Tells from a failed check's output which linter failed. The output picks a command, and never
//! writes one.

use std::sync::LazyLock;

use pacts::tasks::Linter;
use regex::Regex;

use crate::log::pattern;

/// What each linter prints when it fails. Where a linter says that it has a fix, that is matched.
const COMPLAINTS: &[(Linter, &str)] = &[
    (Linter::Biome, r"(lint|assist)/[a-z0-9A-Z/]+ +FIXABLE|organizeImports"),
    (Linter::Clippy, r"rust-clippy/[!-~]+/index\.html|implied by `-D warnings`"),
    (Linter::DotnetFormat, r"error (WHITESPACE|IMPORTS|FINALNEWLINE|ENDOFLINE|CHARSET):"),
    (
        Linter::Eslint,
        r"potentially fixable with the `--fix` option|Run `standard --fix`|(?m)^ +[0-9]+ errors?$",
    ),
    (Linter::GolangciLint, r"(?m)\.go:[0-9]+(:[0-9]+)?: [ -~]+ \([a-z0-9_]+\)$"),
    (Linter::Isort, r"Imports are incorrectly sorted"),
    (Linter::MixFormat, r"mix format failed due to --check-formatted"),
    (Linter::PhpCodeSniffer, r"PHPCBF CAN FIX"),
    (Linter::PhpCsFixer, r"-+ begin diff -+|files? that can be fixed|[0-9]+ style issues?"),
    (Linter::PreCommit, r"- files were modified by this hook"),
    (Linter::Rubocop, r"\[Correctable\]|offenses? auto-?correctable|standardrb --fix"),
    (Linter::Ruff, r"\[\*\] [0-9]+ fixable"),
    (Linter::Spotless, r"spotless(:apply|Apply)"),
    (Linter::Stylelint, r#"potentially fixable with the "--fix" option"#),
];

static PATTERNS: LazyLock<Vec<(Linter, Regex)>> = LazyLock::new(|| {
    let compiled = COMPLAINTS.iter().map(|(linter, it)| (*linter, pattern(&format!("(?-u){it}"))));
    compiled.collect()
});

pub(super) fn complaining(output: &str) -> Vec<Linter> {
    let found = PATTERNS.iter().filter(|(_, complaint)| complaint.is_match(output));
    found.map(|(linter, _)| *linter).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linter_is_known_by_what_it_prints() {
        for (output, linter) in [
            ("1 error and 0 warnings potentially fixable with the `--fix` option.", Linter::Eslint),
            ("Found 1 error.\n[*] 1 fixable with the `--fix` option.", Linter::Ruff),
            ("= note: `-D clippy::len-zero` implied by `-D warnings`", Linter::Clippy),
            (
                "tidy...Failed\n- hook id: tidy\n- files were modified by this hook",
                Linter::PreCommit,
            ),
            ("a.rb:1:1: C: [Correctable] Style/StringLiterals: Prefer", Linter::Rubocop),
            ("a.go:3:2: `teh` is a misspelling of `the` (misspell)\n", Linter::GolangciLint),
        ] {
            assert_eq!(complaining(output), [linter], "{output}");
        }
    }

    #[test]
    fn a_failed_test_or_a_fault_with_no_fix_picks_nothing() {
        assert_eq!(complaining("FAILED t.py::test_a\nF821 Undefined name `a`\nFound 1 error."), []);
    }
}
