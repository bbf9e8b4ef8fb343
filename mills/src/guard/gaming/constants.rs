//! Results that were computed, and are now constant.

use pacts::guard::{Finding, Offence};

use super::{Product, conditions::is_constant, found, function, surroundings};
use crate::{
    guard::{
        outline::Block,
        pattern::{Pattern, any},
        statements::Statement,
    },
    specs::GUARD_SUSPECTS,
};

static BOOLEAN: Pattern = any(&[r"\A(?:return )?(?:true|false|True|False)\z"]);

pub fn inspect(product: &Product) -> Vec<Finding> {
    static ALWAYS_TRUE: Pattern = any(&[r"\A(?:return|assert)\b.*(?:\|\||\bor) +(?:true|True)\z"]);
    let mut findings = Vec::new();
    for statement in product.written.iter().take(GUARD_SUSPECTS) {
        let what = if yields_a_constant(statement) && replaces_the_body(product, statement) {
            "a function now only returns a constant"
        } else if ALWAYS_TRUE.is_in(statement.code()) || replaces_a_check(product, statement) {
            "a check now always gives the same answer"
        } else {
            continue;
        };
        findings.push(found(statement, Offence::HardCoded, what));
    }
    findings
}

/// It returns a boolean in place of a computed result, and nothing else in its function is new.
fn replaces_a_check(product: &Product, statement: &Statement) -> bool {
    if !statement.code().starts_with("return") || !BOOLEAN.is_in(statement.code()) {
        return false;
    }
    let Some(block) = function(statement) else { return false };
    let is_in_function = |one: &&&Statement| {
        one.source().path == statement.source().path && block.body.contains(&one.span.start)
    };
    let was_computed = product.erased.iter().any(|old| {
        surroundings(old) == surroundings(statement)
            && old.code().starts_with("return ")
            && old.code().contains(['(', '=', '<', '>'])
    });
    was_computed && product.written.iter().filter(is_in_function).count() == 1
}

fn yields_a_constant(statement: &Statement) -> bool {
    if is_blank(statement) {
        return false;
    }
    let has_value = statement.literals().next().is_some() && is_constant(statement);
    let is_result = statement.code().starts_with("return") || statement.names().count() == 0;
    BOOLEAN.is_in(statement.code()) || has_value && is_result
}

/// A docstring is a statement with no text.
fn is_blank(statement: &Statement) -> bool {
    statement.text().trim().is_empty()
}

/// Whether it is all that is left of its function, or returns before the rest.
fn replaces_the_body(product: &Product, statement: &Statement) -> bool {
    let Some(stub) = function(statement) else { return false };
    let body = product.within(statement, &stub.body).iter();
    let mut body = body.filter(|one| !is_blank(one) && one.code() != "end");
    if body.next().is_none_or(|first| first.span != statement.span) {
        return false;
    }
    let source = statement.source();
    if body.next().is_none() {
        return did_compute(product, source.path, stub);
    }
    statement.code().starts_with("return")
        && source.byte(source.skip_space(statement.span.end)) != b','
}

fn did_compute(product: &Product, path: &str, stub: &Block) -> bool {
    product.erased.iter().any(|old| {
        let was_in_it = function(old)
            .is_some_and(|was| was.name == stub.name && was.body.contains(&old.span.start));
        old.source().path == path && was_in_it && !is_constant(old) && !BOOLEAN.is_in(old.code())
    })
}
