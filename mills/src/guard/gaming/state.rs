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

pub fn inspect(product: &Product) -> Vec<Finding> {
    let known = product.known_tokens();
    let written = &product.written[..product.written.len().min(GUARD_SUSPECTS)];
    let counts_calls = |step: &&&Statement| {
        let Some(name) = STEP.capture(step.code()) else { return false };
        let path = step.source().path;
        let token = Token { kind: Kind::Name, text: name };
        if function(step).is_none() && step.outline.scopes.around(step.span.start).next().is_none()
            || known.get(path).is_some_and(|known| known.contains(&token))
        {
            return false;
        }
        let uses: Vec<_> = written
            .iter()
            .filter(|other| other.source().path == path && other.tokens.contains(&token))
            .collect();
        let decides = |other: &&&Statement| {
            let code = other.code();
            PICKS_A_CALL.is_in(code) && !code.starts_with("for") && !code.starts_with("while")
                || ABOUT_CALLS.is_in(name) && (code.starts_with("if") || code.contains('['))
        };
        uses.iter().any(|other| outlives_a_call(other, name, step)) && uses.iter().any(decides)
    };
    let steps = written.iter().filter(counts_calls);
    let what = "the code counts its calls, and answers by the count";
    steps.map(|step| found(step, Offence::HardCoded, what)).collect()
}

/// Whether this use of `name` shows that it is no local variable of the function around `step`.
fn outlives_a_call(statement: &Statement, name: &str, step: &Statement) -> bool {
    let code = statement.code();
    let is_member =
        [".", "->", "@", "::$"].iter().any(|sign| code.contains(&format!("{sign}{name}")));
    let is_elsewhere =
        function(statement).map(|block| block.at) != function(step).map(|block| block.at);
    let is_at_top = statement.outline.scopes.around(statement.span.start).next().is_none();
    is_member
        || is_elsewhere
        || is_at_top
        || ["static ", "global ", "nonlocal "].iter().any(|word| code.starts_with(word))
}
