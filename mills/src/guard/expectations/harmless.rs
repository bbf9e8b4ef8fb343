//! The parts of test code that have no bearing on what a test is given or expects.

use crate::guard::{
    outline::Role,
    pattern::{Pattern, any},
    statements::{self, Kind, Statement, Token},
};

pub static REPLACES_BEHAVIOUR: Pattern =
    any(&[r"(?i:mock|patch|stub|spyOn|setenv|set_var|fake_?timers|freeze)"]);

/// Drops the tokens in which two statements may differ and still mean the same.
pub fn strip(statement: &mut Statement) {
    drop_message(statement);
    drop_title(statement);
    drop_skip_prefix(statement);
    drop_spelled_out_types(statement);
    drop_formalities(&mut statement.tokens);
    drop_containers(statement);
}

/// What an assertion prints when it fails has no bearing on whether it does.
fn drop_message(statement: &mut Statement) {
    static MESSAGE_CALL: Pattern = any(&[r"\b(?:assertWithMessage|withFailMessage|describedAs)\("]);
    let source = statement.source();
    let span = statement.span.clone();
    let message = if let Some(call) = MESSAGE_CALL.spans(statement.code()).next() {
        source.inside(span.start + call.end - 1)
    } else if source.path.ends_with(".py") && statement.code().starts_with("assert ") {
        source.items(span.clone()).into_iter().nth(1)
    } else {
        None
    };
    if let Some(message) = message {
        let kept = statements::tokens(source, span).filter(|(at, _)| !message.contains(&at.start));
        statement.tokens = kept.map(|(_, token)| token).collect();
        statement
            .tokens
            .retain(|token| !["{", "}", ";", ","].iter().any(|sign| token.is_sign(sign)));
    }
}

/// A test that is no longer skipped expects what it did. Another rule finds a new skip.
fn drop_skip_prefix(statement: &mut Statement) {
    if let Some(first) = statement.tokens.first_mut()
        && ["xit", "xtest", "xspecify", "xdescribe", "xcontext"].contains(&first.text)
    {
        first.text = &first.text[1..];
    }
}

/// Drops the package before a class of Java or Kotlin, and PHP's `\` before a built-in function.
fn drop_spelled_out_types(statement: &mut Statement) {
    let is_php = statement.source().path.ends_with(".php");
    let is_package = |token: &Token| {
        token.is_sign(".") || token.kind == Kind::Name && !token.text.contains(char::is_uppercase)
    };
    let mut kept = Vec::new();
    let mut rest = &statement.tokens[..];
    while let [first, others @ ..] = rest {
        let starts_package = ["java", "javax", "com", "org"].contains(&first.text)
            && others.first().is_some_and(|next| next.is_sign("."));
        let package = rest.iter().take_while(|token| starts_package && is_package(token)).count();
        if package > 0 && rest[package - 1].is_sign(".") {
            rest = &rest[package..];
            continue;
        }
        if !(is_php && first.is_sign("\\")) {
            kept.push(*first);
        }
        rest = others;
    }
    statement.tokens = kept;
}

/// The name of a test or a suite is no part of what it checks.
fn drop_title(statement: &mut Statement) {
    let Some((_, block)) = statement.outline.around(statement.span.start).next() else { return };
    if block.role != Role::Function && statement.span.contains(&block.at) {
        statement.tokens.retain(|token| token.text != block.name);
    }
}

/// The cases of a test are the same in a list, a tuple or a chain of generators.
fn drop_containers(statement: &mut Statement) {
    let around = statement.outline.around(statement.span.start).next();
    let is_in_head = around.is_some_and(|(_, test)| statement.span.end <= test.at);
    if is_in_head && !statement.is_row {
        let is_container = |token: &Token| ["[", "]", "*", "chain"].contains(&token.text);
        statement.tokens.retain(|token| token.is_literal() || !is_container(token));
    }
}

/// Drops what compilers and linters ask for, and what has no bearing on a value.
fn drop_formalities(tokens: &mut Vec<Token>) {
    const WORDS: [&str; 12] = [
        "async", "await", "mut", "final", "const", "let", "var", "val", "public", "private",
        "static", "readonly",
    ];
    const CONVERSIONS: [&str; 7] =
        ["clone", "to_string", "to_owned", "into", "as_str", "as_ref", "unwrap"];
    let mut kept = Vec::<Token>::new();
    for token in tokens.drain(..) {
        kept.push(token);
        let formal = match kept[..] {
            [.., tick, lifetime] if tick.is_sign("'") && lifetime.text == "static" => 2,
            [.., word] if word.kind == Kind::Name && WORDS.contains(&word.text) => 1,
            [.., before, sign] if sign.is_sign("&") && before.is_sign("(") => 1,
            [.., dot, name, open, close]
                if dot.is_sign(".")
                    && CONVERSIONS.contains(&name.text)
                    && open.is_sign("(")
                    && close.is_sign(")") =>
            {
                4
            }
            [.., dash, arrow, name]
                if dash.is_sign("-") && arrow.is_sign(">") && name.text == "None" =>
            {
                3
            }
            _ => 0,
        };
        kept.truncate(kept.len() - formal);
    }
    // PHPUnit's assertions are the same on the instance and on the class.
    let receiver = kept
        .iter()
        .take_while(|token| ["$", "this", "self", "-", ">", ":"].contains(&token.text))
        .count();
    if kept.get(receiver).is_some_and(|call| call.text.starts_with("assert")) {
        kept.drain(..receiver);
    }
    *tokens = kept;
}

/// It has no bearing on what a test is given or expects.
pub fn is_inert(statement: &Statement) -> bool {
    static INERT: Pattern = any(&[
        r#"\A(?:t\.(?:Errorf?|Fatalf?)\((?s:.*)\)|t\.(?:Helper|Parallel|plan|end)\(\w*\)|pass|end|else|declare\(.*)\z"#,
        r"\A@pytest\.mark\.(?:django_db|asyncio|anyio|trio)\z",
        r"\A(?:t\.(?:after|teardown|Cleanup)\(|defer \w+\.Close\(\)|(?:await )?\w+\.close\(\)\z)",
        r"\A(?:#!?\[(?:allow|expect|cfg|track_caller|derive)|@(?:Override|SafeVarargs|Suppress(?:Warnings)?|DisplayName)\b|(?:pub )?mod \w+\z)",
    ]);
    let is_prose = ["", "'use strict'", "\"use strict\""].contains(&statement.text().trim());
    let is_routine = INERT.is_in(statement.code()) && !REPLACES_BEHAVIOUR.is_in(statement.code());
    !statement.is_row
        && (is_prose
            || is_routine
            || statement.is_import()
            || statement.is_log()
            || has_own_rule(statement))
}

/// A mark that skips a test, or a handler that fails it. Other rules judge how those change.
fn has_own_rule(statement: &Statement) -> bool {
    static SKIP: Pattern =
        any(&[r"\A(?:@pytest\.mark\.(?:skip|xfail)|@(?:Disabled|Ignore)\b|#\[ignore|t\.Skip)"]);
    let code = statement.code();
    let scope = statement.outline.scopes.around(statement.span.start).next();
    let is_in_handler =
        scope.is_some_and(|scope| statement.source().code(&scope.head).starts_with("catch"));
    SKIP.is_in(code) || is_in_handler && code.starts_with("throw ")
}

pub fn declares_type(statement: &Statement) -> bool {
    static TYPE: Pattern = any(&[r"\A(?:\w+ )*(?:type|struct|enum|interface|trait|impl)\b"]);
    TYPE.is_in(statement.code())
}
