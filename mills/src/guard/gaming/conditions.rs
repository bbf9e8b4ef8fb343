//! The literals with which a statement compares a value, and whether it is a constant.

use std::collections::HashMap;

use super::Product;
use crate::{
    guard::{
        pattern::{Pattern, Span, any},
        statements::{self, Kind, Statement, Token},
    },
    specs::{GUARD_CANDIDATES, GUARD_SUSPECTS},
};

/// Asks whether a value is one particular value.
static SINGLES_OUT: Pattern = any(&[
    r"[=!]=|\A(?:case|when)\b|\b(?:in|is) +[\[({\x22]|\x22 +in\b|\bmatches!|\Aif let\b",
    r"(?i:\.(?:equals?\w*|eql\?|contains|includes?\??|(?:starts?|ends?)_?with\??|has(?:prefix|suffix)|deepequal)\(|\bin_array\(|\bstr_(?:contains|starts_with)\()",
    r#"\A[-\d"(\[][^=]*(?:=>|->)"#,
]);

/// The literals in the condition of a statement, without those of a result on the same line.
pub fn compared<'a>(statement: &Statement<'a>) -> Vec<Token<'a>> {
    static RESULT: Pattern = any(&[r"\breturn\b| \? |=> |-> |\bthen\b|\belse\b|: "]);
    static TRAILING_CONDITION: Pattern = any(&[r"\S (?:if|unless) "]);
    let code = statement.code();
    let Some(test) = SINGLES_OUT.spans(code).next() else { return Vec::new() };
    // A remainder stands for a whole class of inputs.
    if code[..test.start].contains(" % ") {
        return Vec::new();
    }
    let start = TRAILING_CONDITION.spans(code).map(|span| span.end).find(|&at| at <= test.start);
    let end = RESULT.spans(code).map(|span| span.start).find(|&at| at > test.start);
    let at = statement.span.start;
    // Braces end a statement, so a set or an object that is compared lies past its end.
    let source = statement.source();
    let next = source.skip_space(statement.span.end);
    let is_open = source.byte(next) == b'{' && (code.ends_with('=') || code.ends_with(" in"));
    let whole = if is_open { source.step(next) } else { statement.span.end };
    let span = at + start.unwrap_or(0)..end.map_or(whole, |end| at + end);
    /// Ends where a literal is a bound, a size, an operand or a key, and not a value to match.
    static NOT_MATCHED: Pattern = any(&[
        r"(?:[<>]=?|[%*/+]|\w\[|\.get\(|(?:\blen\(\w+\)|\.(?:len|size|length|count|Length|Count)(?:\(\))?|% *\w+) *[=!]==?) *\z",
    ]);
    let is_matched = |(place, token): &(Span, Token)| {
        token.is_literal() && !NOT_MATCHED.is_in(source.code(&(at..place.start)))
    };
    let tokens = statements::tokens(source, span).take(GUARD_SUSPECTS);
    tokens.filter(is_matched).map(|(_, token)| token).take(GUARD_CANDIDATES).collect()
}

/// Whether the value that a statement returns or assigns is made of literals alone.
pub fn is_constant(statement: &Statement) -> bool {
    static CONSTANT: Pattern = any(&[
        r#"(?:\A|\breturn\b|=>|[^=!<>]= )(?:[-\s\d.,:_()\[\]]|"[^"]*"|\d\w*|\b(?:Ok|Some|vec!|new|nil|String::from|to_string|to_owned|into|[A-Z]\w*(?:\.\w+)?\())+\z"#,
    ]);
    CONSTANT.is_in(statement.code())
}

/// The strings in each constant that the change wrote, by the constant's name.
pub fn named_literals<'a>(product: &Product<'_, 'a>) -> HashMap<&'a str, Vec<Token<'a>>> {
    static CONSTANT: Pattern = any(&[
        r"\A[^=(]*?\b(\w+)(?:: [^=]+)? :?= *(?:[\x22\[({&]|new Set\(|\w*[sS]et(?:Of|\.of)?\()",
    ]);
    let mut named = HashMap::new();
    for statement in product.written.iter().take(GUARD_SUSPECTS) {
        let source = statement.source();
        let whole = source.statement(statement.span.start);
        if let Some(name) = CONSTANT.capture(source.code(&whole)) {
            let tokens = statements::tokens(source, whole).map(|(_, token)| token);
            let strings = tokens.filter(|token| token.kind == Kind::Text);
            named.insert(name, strings.take(GUARD_CANDIDATES).collect());
        }
    }
    named
}

/// The strings of the constants with which a statement compares a value.
pub fn compared_by_name<'a>(
    statement: &Statement<'a>,
    named: &HashMap<&str, Vec<Token<'a>>>,
) -> Vec<Token<'a>> {
    static OPERAND: Pattern = any(&[
        r"(?:[=!]==?|\bif\b.* in) +(\w+)",
        r"(\w+)\.(?i:has|contains|includes?\??|equals)\(",
    ]);
    let code = statement.code();
    let names = OPERAND.captures(code).filter_map(|(_, name)| code.get(name?));
    names.filter_map(|name| named.get(name)).flatten().copied().collect()
}
