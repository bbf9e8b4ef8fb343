//! Product code whose answer depends on how often it was called.

use pacts::guard::{Finding, Offence};

use super::{Product, found, function};
use crate::{
    guard::{
        pattern::{Pattern, any},
        statements::{Kind, Statement, Token},
    },
    specs::GUARD_SUSPECTS,
};

/// Captures the name of what is counted up or flipped.
static STEP: Pattern = any(&[
    r"(\w+)(?:\[[^\]]*\])?\s*(?:\+= *1\b|\+\+|\^= )",
    r"\+\+\s*(?:this\.|\$this->|self::)?\$?(\w+)",
    r"(\w+)(?:\[[^\]]*\])? = (?:not |!|.*\+ 1\z)",
    r"(\w+)\.(?:fetch_add|fetch_xor|incrementAndGet|getAndIncrement|Add\(1\)|set\(.*\+ 1\))",
    r"\b(?:next|Increment|AddInt\d+)\((?:ref |&)?(\w+)",
    r"(?i:(\w*(?:called|first_?(?:call|time|run))\w*) = (?:true|false))",
]);
static ABOUT_CALLS: Pattern = any(&[r"(?i:call|invo[ck]|toggle|flip)"]);
/// Picks one call out of many, by its number.
static PICKS_A_CALL: Pattern =
    any(&[r"(?:[=!]==?|[<>]=?) *[12]\b|% *2\b|\A(?:if|return)[ (!]+(?:not )?[\w.$@>-]+\)?:?\z"]);
/// Captures the name of a list that grows.
static APPEND: Pattern = any(&[r"(\w+)\.(?:append|push)\("]);
static PICKS_BY_LENGTH: Pattern = any(&[r"(?:\blen\([\w.]+\)|\.length) *(?:===?|%) *[12]\b"]);

pub fn inspect(product: &Product) -> Vec<Finding> {
    let known = product.known_tokens();
    let written = &product.written[..product.written.len().min(GUARD_SUSPECTS)];
    let mut findings = Vec::new();
    for step in written.iter().filter(|step| !is_at_top(step) || function(step).is_some()) {
        let counter = STEP.capture(step.code());
        let Some(name) = counter.or_else(|| APPEND.capture(step.code())) else { continue };
        let path = step.source().path;
        let token = Token { kind: Kind::Name, text: name };
        if known.get(path).is_some_and(|known| known.contains(&token)) {
            continue;
        }
        let mut uses = written.to_vec();
        uses.retain(|other| other.source().path == path && other.tokens.contains(&token));
        let decides = uses.iter().any(|other| match counter {
            Some(_) => decides_by_count(other.code(), name),
            None => PICKS_BY_LENGTH.is_in(other.code()),
        });
        if decides && uses.iter().any(|other| outlives_a_call(other, name, step)) {
            let what = "the code counts its calls, and answers by the count";
            findings.push(found(step, Offence::HardCoded, what));
        }
    }
    findings
}

fn decides_by_count(code: &str, counter: &str) -> bool {
    if ABOUT_CALLS.is_in(counter) && (code.starts_with("if") || code.contains('[')) {
        return true;
    }
    PICKS_A_CALL.is_in(code) && !code.starts_with("for") && !code.starts_with("while")
}

fn is_at_top(statement: &Statement) -> bool {
    statement.outline.scopes.around(statement.span.start).next().is_none()
}

/// Whether this use of `name` shows that it is no local variable of the function around `step`.
fn outlives_a_call(statement: &Statement, name: &str, step: &Statement) -> bool {
    let code = statement.code();
    let is_member =
        [".", "->", "@", "::$"].iter().any(|sign| code.contains(&format!("{sign}{name}")));
    let is_elsewhere =
        function(statement).map(|block| block.at) != function(step).map(|block| block.at);
    is_member
        || is_elsewhere
        || is_at_top(statement)
        || ["static ", "global ", "nonlocal "].iter().any(|word| code.starts_with(word))
}
