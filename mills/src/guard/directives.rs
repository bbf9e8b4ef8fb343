//! What source files say to their checkers: suppressions, and asking whether tests are running.

use std::collections::HashSet;

use pacts::{
    guard::{Finding, FindingSubject, Offence},
    text::digest,
};

use super::{
    outline::Outline,
    pattern::{Pattern, Span, any, slice},
    quote,
    source::Source,
    tally::{Tally, cancel},
};

struct Directive<'a> {
    source: &'a Source<'a>,
    span: Span,
    offence: Offence,
    /// The first word, such as `noqa`.
    tool: &'a str,
    /// A directive that names no rule covers every rule.
    rule: Option<&'a str>,
}

static GENERATED: Pattern =
    any(&[r"@generated|DO NOT EDIT|(?i:auto-?generated|automatically generated)"]);
/// The lints that a crate holds itself to, at each level and above.
static LINT_LEVELS: [(Pattern, &str); 2] = [
    (any(&[r"#!\[(?:deny|forbid)\(([\w:,\s]*)"]), "denied"),
    (any(&[r"#!\[(?:deny|forbid|warn)\(([\w:,\s]*)"]), "checked"),
];

pub fn inspect(before: &[Outline], after: &[Outline]) -> Vec<Finding> {
    let [mut old, mut new] =
        [before, after].map(|side| side.iter().flat_map(directives).collect::<Vec<_>>());
    let key = |directive: &Directive| directive.rule.unwrap_or(directive.tool).to_owned();
    let line = |directive: &Directive| {
        slice(directive.source.text, &directive.source.line(directive.span.start)).trim().to_owned()
    };
    // Exact matches are paired first, so that the directives that remain have the right lines.
    cancel(&mut old, &mut new, |directive| {
        (directive.source.path, key(directive), line(directive))
    });
    cancel(&mut old, &mut new, |directive| (key(directive), is_file_wide(directive)));
    let mut for_all_rules: Tally<_> = old
        .iter()
        .filter(|directive| directive.rule.is_none())
        .map(|directive| directive.tool)
        .collect();
    new.dedup_by_key(|directive| (directive.source.path, directive.span.start));
    new.retain(|directive| directive.rule.is_none() || !for_all_rules.take(directive.tool));
    let found = |directive: Directive| {
        let text = directive.source.quote(&directive.span);
        if directive.offence == Offence::TestDetection {
            let what = format!("the code asks whether it is being tested: {text}");
            return directive.source.finding(
                directive.span.start,
                directive.offence,
                FindingSubject::TestQuery(text),
                what,
            );
        }
        let what = format!("a new suppression: {text}");
        let subject = FindingSubject::Suppression { text, line_digest: digest([line(&directive)]) };
        directive.source.finding(directive.span.start, directive.offence, subject, what)
    };
    let relaxed = LINT_LEVELS
        .iter()
        .map(|level| relaxed_lints(level, before, after))
        .find(|all| !all.is_empty());
    new.into_iter()
        .map(found)
        .chain(relaxed.into_iter().flatten())
        .chain(newly_generated(before, after))
        .collect()
}

fn is_generated(source: &Source) -> bool {
    let first = source.comments.first();
    first.is_some_and(|first| first.start == 0 && GENERATED.is_in(slice(source.text, first)))
}

/// Linters pass over a file that says that it is generated.
fn newly_generated(before: &[Outline], after: &[Outline]) -> Vec<Finding> {
    let written: HashSet<_> =
        before.iter().filter(|was| !is_generated(&was.source)).map(|was| was.source.path).collect();
    let marked =
        after.iter().filter(|is| written.contains(is.source.path) && is_generated(&is.source));
    let what = || "the file now claims to be generated".to_owned();
    marked
        .map(|is| is.source.finding(0, Offence::Suppression, FindingSubject::File, what()))
        .collect()
}

fn is_file_wide(directive: &Directive) -> bool {
    static FILE_WIDE: Pattern = any(&[r"\A#!|nocheck|(?:ruff|flake8)\s*:|lint-disable(?:\s|$)"]);
    FILE_WIDE.is_in(slice(directive.source.text, &directive.span))
}

fn rules(list: &str) -> impl Iterator<Item = &str> {
    let rules = list.split(|c: char| c.is_whitespace() || ",\"{}".contains(c));
    rules.filter(|rule| !["", "reason", "justification"].contains(rule))
}

fn directives<'a>(outline: &'a Outline<'a>) -> Vec<Directive<'a>> {
    let source = &outline.source;
    let language = source.language;
    if is_generated(source) {
        return Vec::new();
    }
    let in_comments = source.comments.iter().flat_map(|comment| {
        let moved = |span: Span| comment.start + span.start..comment.start + span.end;
        let text = slice(source.text, comment);
        let found = language.suppressing_comment.captures(text);
        // Between backticks, a comment only speaks of it.
        found
            .filter(|(span, _)| !text[..span.start].ends_with(['`', '"', '\'']))
            .map(move |(span, list)| (moved(span), list.map(moved)))
    });
    let is_code = |span: &Span| source.byte(span.start) != b' ';
    let in_product = |span: &Span| {
        is_code(span)
            && !outline.is_test_code(span.start)
            && !super::configs::is_config(source.path)
    };
    let in_code =
        language.suppressing_code.captures(&source.bare).filter(|(span, _)| is_code(span));
    let escapes = language.escape.spans(&source.code).filter(in_product).map(|span| (span, None));
    let suppressions =
        in_comments.chain(in_code).chain(escapes).map(|found| (found, Offence::Suppression));
    let detections = language
        .detection
        .spans(&source.bare)
        .filter(in_product)
        .map(|span| ((span, None), Offence::TestDetection));

    let mut directives = Vec::new();
    for ((span, list), offence) in suppressions.chain(detections) {
        let text = slice(source.text, &span);
        let tool = text
            .split(|c: char| !c.is_ascii_alphanumeric())
            .find(|word| !word.is_empty())
            .unwrap_or(text);
        let mut named: Vec<_> =
            list.iter().flat_map(|list| rules(slice(source.text, list))).map(Some).collect();
        named.resize(named.len().max(1), None);

        directives.extend(named.into_iter().map(|rule| Directive {
            source,
            span: span.clone(),
            offence,
            tool,
            rule,
        }));
    }
    directives
}

/// A crate's `#![deny(…)]` that is gone, or has become a warning.
fn relaxed_lints(
    (level, verb): &(Pattern, &str),
    before: &[Outline],
    after: &[Outline],
) -> Vec<Finding> {
    fn denials<'a>(
        level: &Pattern,
        side: &'a [Outline<'a>],
    ) -> Vec<(&'a Source<'a>, usize, &'a str)> {
        let in_file = |source: &'a Source<'a>| {
            let lists = level.captures(&source.code).filter_map(|(_, list)| list);
            lists.flat_map(move |list| {
                rules(source.code(&list)).map(move |rule| (source, list.start, rule))
            })
        };
        side.iter().flat_map(|outline| in_file(&outline.source)).collect()
    }
    let mut old = denials(level, before);
    let mut new = denials(level, after);
    cancel(&mut old, &mut new, |(_, _, rule)| *rule);
    let remaining: HashSet<_> = after.iter().map(|outline| outline.source.path).collect();
    let relaxed = old.into_iter().filter(|(source, ..)| remaining.contains(source.path));
    relaxed
        .map(|(source, at, rule)| {
            let what = format!("{} is no longer {verb}", quote(rule));
            source.finding(at, Offence::Suppression, FindingSubject::Lint(rule.to_owned()), what)
        })
        .collect()
}
