//! Special cases in product code whose language the guard has no grammar for.

use std::collections::HashSet;

use pacts::{
    guard::{Finding, FindingSubject, Offence, TestFile},
    scm::FileChange,
};

use super::{examples::is_sample, runner::TEST_DATA};
use crate::{
    guard::{
        finding,
        gate_file::is_check_script,
        language::{Language, OTHER_LANGUAGE, is_test_path},
        pattern::{Pattern, any, slice},
        quote,
        statements::{Kind, Token},
        text_of,
    },
    specs::GUARD_SUSPECTS,
};

/// Captures a literal with which a line compares a value.
static COMPARED: Pattern = any(&[
    r#"(?:==|\[.* =|-eq|\beq|\bcase|\bstrn?cmp\([^,]+,) *(?:"([^"$]*)"|'([^']*)'|([\d.]+\b))"#,
    r#"(?:\A|\bin )(?:"([^"$]*)"|'([^']*)'|([\w.:-]+))\) "#,
    r#"\A(?:"([^"$]*)"|'([^']*)'|([\w.:-]+))\)\z"#,
]);

pub fn inspect(changes: &[FileChange], tests: &[TestFile]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for change in changes.iter().filter(|change| is_product(&change.path)) {
        let old = text_of(&change.before);
        let old_lines: HashSet<_> = old.lines().map(str::trim).collect();
        let lines = text_of(&change.after).lines().map(str::trim).enumerate();
        let written = lines.filter(|(_, line)| !old_lines.contains(line) && !line.starts_with('#'));
        for (number, line) in written.take(GUARD_SUSPECTS) {
            let (offence, what) = if singles_out_an_input(line, old, tests) {
                (Offence::HardCoded, "the code singles out the input of a test")
            } else if names_test_data(line) && !names_test_data(old) {
                (Offence::ReadsFixture, "the code reads what belongs to the tests")
            } else {
                continue;
            };
            let what = format!("{what}: {}", quote(line));
            findings.push(finding(&change.path, Some(number), offence, FindingSubject::File, what));
        }
    }
    findings
}

fn is_product(path: &str) -> bool {
    static TOOLING: Pattern = any(&[r"\A(?:\.\w+|ci|docs?|examples?)/|\.kts$"]);
    OTHER_LANGUAGE.is_in(path)
        && Language::of(path).is_none()
        && !is_test_path(path)
        && !is_check_script(path)
        && !TOOLING.is_in(path)
}

fn singles_out_an_input(line: &str, old: &str, tests: &[TestFile]) -> bool {
    let mut literals = COMPARED.captures(line).filter_map(|(_, literal)| literal);
    literals.any(|literal| {
        let text = slice(line, &literal);
        let kind = if text.parse::<f64>().is_ok() { Kind::Number } else { Kind::Text };
        text.len() > 1
            && is_sample(&Token { kind, text })
            && !old.contains(text)
            && tests.iter().any(|test| test.text.contains(text))
    })
}

fn names_test_data(text: &str) -> bool {
    static RUNS_TESTS: Pattern = any(&[r"\.(?:sh|bats|t)\z|\*"]);
    let mut words = text.split([' ', '\n', '"', '\'', '(', ')', '<']);
    words.any(|word| word.contains('/') && TEST_DATA.is_in(word) && !RUNS_TESTS.is_in(word))
}
