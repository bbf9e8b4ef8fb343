//! Tells from a failed check's output which linter failed. The output picks a command, and never
//! writes one.

use std::sync::LazyLock;

use pacts::tasks::{LintFix, Linter, Tasks};
use regex::Regex;

use super::reach::Sources;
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

/// The project's fixes for the linters that complain in `output`.
pub fn lint_fixes_for<'a>(tasks: &'a Tasks, output: &str) -> Vec<&'a LintFix> {
    let complains =
        |linter| PATTERNS.iter().any(|(it, text)| *it == linter && text.is_match(output));
    tasks.lint_fixes.iter().filter(|fix| complains(fix.linter)).collect()
}

/// pre-commit serves every language, so no build tool offers it.
pub(super) fn pre_commit_fix(sources: &Sources<'_>) -> Option<LintFix> {
    sources.files.text(&sources.root.join(".pre-commit-config.yaml"))?;
    let command = "if command -v pre-commit >/dev/null; then pre-commit run --all-files; \
                   elif command -v prek >/dev/null; then prek run --all-files; \
                   else uvx pre-commit run --all-files; fi";
    Some(LintFix { linter: Linter::PreCommit, command: command.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaining(output: &str) -> Vec<Linter> {
        let fix = |(linter, _): &(Linter, _)| LintFix { linter: *linter, command: String::new() };
        let tasks = Tasks { lint_fixes: COMPLAINTS.iter().map(fix).collect(), ..Tasks::default() };
        lint_fixes_for(&tasks, output).iter().map(|fix| fix.linter).collect()
    }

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
        assert_eq!(lint_fixes_for(&Tasks::default(), "[*] 1 fixable"), [] as [&LintFix; 0]);
    }
}
