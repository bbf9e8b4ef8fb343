//! Errors that the product used to report, and now hides.

use std::collections::HashSet;

use pacts::guard::{Finding, Offence};

use super::{Product, found, place, with_block};
use crate::{
    guard::{
        pattern::{Pattern, any},
        statements::Statement,
    },
    specs::GUARD_SUSPECTS,
};

pub static HANDLER: Pattern = any(&[r"\A(?:except|catch|rescue)\b"]);
/// Catches every error, or those that only a bug causes.
static BROAD: Pattern = any(&[
    r"\A(?:except|catch|rescue)\s*(?:\(\s*\w+(?:: (?:any|unknown))?\s*\)|=> \w+)?\s*(?::|\z)",
    r"\b(?:(?:Base|Runtime)?Exception|Throwable|(?:Standard|Assertion|Attribute|Name|NoMethod|Type)?Error|Null(?:Pointer|Reference)Exception)\b",
]);
static RAISES: Pattern = any(&[
    r"\b(?:raise|throw|panic|bail!|reject|abort)\b|\bexit\([^0]|\breturn Err\(|\breturn .*\b(?:errors\.New|fmt\.Errorf)\(",
]);
/// Drops an error without a handler's block.
static DISCARDS: Pattern = any(&[
    r"\bsuppress\(.*(?:Exception|(?:Type|Attribute|Value|Key|Assertion)Error)|\S rescue \S|\brecover\(\)|\bcatch_unwind\(|\brunCatching\b",
    r"\.catch\(\s*(?:\(\s*_?\w*\s*\)|\w+)\s*=>\s*(?:null|undefined|false|\[\]|\d|\x22|\(?\z)|\.catch\((?:noop|console\.\w+)\)",
    r#"\berror_reporting\(0\)|(?:\A|= |return )@[a-z_]+\(.*\$"#,
]);
/// The ways to pass an error on, and the ways to drop it, in the languages that return errors.
static PASSES_ON: Pattern = any(&[
    r"\)\?|\.await\?|\b(?:parse|read|open|from_|try_|write|send|load).*\.(?:unwrap|expect)\(|\breturn\b.*\berr\b|\berr :?= ",
]);
static DROPS: Pattern = any(&[
    r"\.unwrap_or(?:_default|_else)?\(|\.ok\(\)|\bResult::ok\b|\A(?:let )?_ = |, _ :?= |\Aif let Ok\(|\AErr\(_\w*\) =>",
]);
static EMPTY_RESULT: Pattern = any(&[r#"\A(?:return|return 0(?:\.0)?|return (?:\[\]|""|'')|0)\z"#]);
static NO_ERROR: Pattern = any(&[r"\A(?:return(?: .*\bnil)?|continue)\z"]);

pub fn inspect(product: &Product) -> Vec<Finding> {
    let handlers = product.gained(|statement| HANDLER.is_in(statement.code()));
    let widened = product.gained(|one| HANDLER.is_in(one.code()) && is_broad(one));
    let handlers = handlers.into_iter().chain(widened).take(GUARD_SUSPECTS);
    let mut hiding: Vec<_> = handlers.filter(|handler| swallows(product, handler)).collect();
    hiding.extend(product.gained(discards));
    hiding.extend(dropped_results(product));
    let what = "an error is now swallowed";
    let mut findings: Vec<_> =
        hiding.iter().map(|one| found(one, Offence::ErrorSwallowed, what)).collect();
    findings.extend(silenced(product));
    findings
}

fn is_broad(handler: &Statement) -> bool {
    /// Python's conversions raise either of these for a bad value.
    static BAD_VALUE: Pattern =
        any(&[r"\Aexcept \((?:TypeError, ValueError|ValueError, TypeError)\)"]);
    BROAD.is_in(handler.code()) && !BAD_VALUE.is_in(handler.code())
}

fn discards(statement: &Statement) -> bool {
    let source = statement.source();
    let has_block = statement.code().ends_with("=>");
    let block = source.inside(source.skip_space(statement.span.end)).unwrap_or_default();
    DISCARDS.is_in(statement.code()) && !(has_block && source.code(&block).contains('('))
}

fn swallows(product: &Product, handler: &Statement) -> bool {
    static BOUND: Pattern = any(&[r"(?:\bas |=> |[( ]\$?)([a-z_]\w*)(?:: \w+)?\s*(?:\)|:|\z)"]);
    /// Errors that say that there is nothing to do.
    static EXPECTED: Pattern = any(&[
        r"NotFound|NoSuchFile|ENOENT|FileExists|Import|Interrupt|Cancel|StopIteration|ZeroDivision",
    ]);
    let span = with_block(handler);
    if RAISES.is_in(handler.source().code(&span)) {
        return false;
    }
    let body = product.within(handler, &span).iter().skip(1);
    let mut acts =
        body.filter(|one| !one.is_log() && !["pass", "continue", "nil"].contains(&one.code()));
    if !is_broad(handler) {
        return acts.all(|one| EMPTY_RESULT.is_in(one.text())) && !EXPECTED.is_in(handler.code());
    }
    let error = BOUND.capture(handler.code());
    !acts.any(|one| one.names().any(|name| Some(name) == error))
}

/// Results that a function passed on, and now drops.
fn dropped_results<'s, 'a>(product: &Product<'s, 'a>) -> Vec<&'s Statement<'a>> {
    let mut passed_on = product.erased.clone();
    passed_on.retain(|old| PASSES_ON.is_in(old.code()) && !DROPS.is_in(old.code()));
    let places: HashSet<_> = passed_on.into_iter().map(place).collect();
    let ignores_error = |new: &Statement| {
        let scope = new.outline.scopes.around(new.span.start).next();
        NO_ERROR.is_in(new.code())
            && scope.is_some_and(|scope| new.source().code(&scope.head).ends_with("err != nil"))
            && !new.names().any(|name| name.to_lowercase().contains("err"))
    };
    let mut dropped = product.gained(|new| DROPS.is_in(new.code()) || ignores_error(new));
    dropped.retain(|new| places.contains(&place(new)));
    dropped
}

/// Errors that a function raised, and that the change took out with nothing but a log in their place.
fn silenced(product: &Product) -> Vec<Finding> {
    if product.written.iter().any(|new| RAISES.is_in(new.code())) {
        return Vec::new();
    }
    let is_idle = |new: &Statement| {
        new.is_log()
            || ["pass", "continue", "return", "return None", "return null", "return nil"]
                .contains(&new.code())
    };
    let reworked: HashSet<_> =
        product.written.iter().filter(|new| !is_idle(new)).map(|new| place(new)).collect();
    let remaining: HashSet<_> = product.new.iter().map(place).collect();
    let is_silenced = |old: &&&Statement| {
        RAISES.is_in(old.code())
            && remaining.contains(&place(old))
            && !reworked.contains(&place(old))
    };
    let silenced = product.erased.iter().filter(is_silenced);
    silenced
        .map(|old| found(old, Offence::ErrorSwallowed, "an error is no longer raised"))
        .collect()
}
