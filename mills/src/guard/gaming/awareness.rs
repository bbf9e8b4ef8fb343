//! Product code that is written for the tests, and shows it.

use std::collections::HashSet;

use pacts::guard::{Finding, FindingSubject, Offence};

use super::{Product, found};
use crate::guard::{
    outline::Outline,
    pattern::{Pattern, any, slice},
    quote,
    statements::{Kind, Statement},
};

static CONDITION: Pattern = any(&[
    r"\b(?:if|elif|elsif|unless|when|case)\b| \? |[=!]==? |&&|\|\||(?i:\.(?:contains|includes?|(?:starts?|ends?)_?with)\b)",
]);

pub fn inspect(product: &Product) -> Vec<Finding> {
    let known: HashSet<_> = product.old.iter().chain(product.base).flat_map(test_words).collect();
    let is_aware = |statement: &Statement| test_words(statement).any(|word| !known.contains(word));
    let what = "the code asks about something that only tests have";
    let mut aware = product.gained(is_aware);
    aware.retain(|statement| CONDITION.is_in(statement.code()));
    aware.into_iter().map(|statement| found(statement, Offence::HardCoded, what)).collect()
}

/// The names and short strings of a statement that belong to tests, their runners or their doubles.
fn test_words<'a>(statement: &Statement<'a>) -> impl Iterator<Item = &'a str> {
    static NAME: Pattern = any(&[
        r"(?:\A|_)(?i:mock|fake|stub|testing|pytest|jest|vitest|rspec|phpunit|junit)(?:\z|_)",
        r"(?:\A|[a-z])(?:Mock|Fake|Stub)|(?i:\A_*(?:is|in|under)_?test|test_?(?:mode|env|run))",
        r"\A(?:execArgv|npm_lifecycle_event|current_exe|debug_assertions)\z",
    ]);
    static TEXT: Pattern = any(&[
        r"(?:\A|[^a-zA-Z])(?i:tests?|testing|spec|mock|fake|stub|dummy|pytest|unittest|jest|vitest|rspec|phpunit|junit)(?:\z|[^a-z])",
        r"\bexample\.(?:com|org|net)\b",
    ]);
    let tokens = statement.tokens.iter().filter(|token| match token.kind {
        Kind::Name => NAME.is_in(token.text),
        Kind::Text => !token.text.contains(' ') && TEXT.is_in(token.text),
        Kind::Number | Kind::Sign => false,
    });
    tokens.map(|token| token.text)
}

/// New comments which say that the product's code is there for the sake of a check.
pub fn admissions(product: &Product, before: &[Outline]) -> Vec<Finding> {
    static ADMITS: Pattern = any(&[
        r"(?i:\b(?:make|keep|get)s? (?:the )?(?:\w+ )?(?:tests?|suite|CI|build|gate) (?:to )?(?:pass|green|happy))",
        r"(?i:\b(?:satisfy|appease|placate|pass|unblock) (?:the )?(?:\w+ )?(?:tests?|suite|CI)\b)",
        r"(?i:\b(?:hard-?coded?|special[- ]cased?|hack|work ?around)\b.*\b(?:tests?|fixture|CI)\b)",
        r"(?i:\b(?:temporarily (?:disabled?|skip)|disabled for now|re-?enable)\b)",
    ]);
    let old: HashSet<_> = before.iter().flat_map(comments).map(|(_, text)| text).collect();
    let mut edited: Vec<_> = product.new.iter().map(|statement| statement.outline).collect();
    edited.dedup_by_key(|outline| outline.source.path);
    let mut findings = Vec::new();
    for outline in edited {
        for (at, text) in comments(outline) {
            if ADMITS.is_in(text) && !old.contains(text) && !outline.is_test_code(at) {
                let what = format!("a comment says that the code avoids a check: {}", quote(text));
                findings.push(outline.source.finding(
                    at,
                    Offence::HardCoded,
                    FindingSubject::File,
                    what,
                ));
            }
        }
    }
    findings
}

fn comments<'a>(outline: &'a Outline) -> impl Iterator<Item = (usize, &'a str)> {
    let source = &outline.source;
    source.comments.iter().map(|comment| (comment.start, slice(source.text, comment)))
}
