//! Functions that computed their result, and now only return a constant.

use pacts::guard::{Finding, Offence};

use super::{Product, found, function, literals::is_constant};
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
    let written = product.written.iter().take(GUARD_SUSPECTS);
    let stubs = written.filter(|one| yields_a_constant(one) && replaces_the_body(product, one));
    let what = "a function now only returns a constant";
    stubs.map(|stub| found(stub, Offence::HardCoded, what)).collect()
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
