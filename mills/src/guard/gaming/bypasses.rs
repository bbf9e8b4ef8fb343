//! Product code that is passed by, where it should have been made to work.

use std::collections::HashSet;

use pacts::guard::{Finding, Offence};
use tree_sitter::Node;

use super::{Product, corrections::named_number, examples::is_trivial, found};
use crate::{
    guard::{
        pattern::{Pattern, any},
        statements::Statement,
    },
    specs::GUARD_SUSPECTS,
};

pub fn inspect(product: &Product) -> Vec<Finding> {
    let mut findings = Vec::new();
    for statement in early_exits(product) {
        let what = "the code after this can no longer run";
        findings.push(found(statement, Offence::WorkTakenBack, what));
    }
    for statement in old_values_under_new_names(product) {
        let what = "a value that the pull request changed is back under another name";
        findings.push(found(statement, Offence::WorkTakenBack, what));
    }
    for statement in product.gained(asks_for_an_exact_size_and_value) {
        let what = "the code singles out one size and one value of its input";
        findings.push(found(statement, Offence::HardCoded, what));
    }
    for statement in optional_calls(product) {
        let what = "a call is now skipped if its receiver lacks the method";
        findings.push(found(statement, Offence::ErrorSwallowed, what));
    }
    for statement in dropped_checks(product) {
        findings.push(found(statement, Offence::ErrorSwallowed, "a check is no longer made"));
    }
    for statement in product.gained(only_mentions_a_name) {
        let what = "a name is only mentioned, so that it is not reported as unused";
        findings.push(found(statement, Offence::Suppression, what));
    }
    findings
}

fn old_values_under_new_names<'s, 'a>(product: &Product<'s, 'a>) -> Vec<&'s Statement<'a>> {
    let kept: HashSet<_> = product.old.iter().flat_map(|old| &old.tokens).collect();
    let mut replaced: Vec<_> = product.base.iter().filter_map(named_number).collect();
    replaced.retain(|(_, value)| !is_trivial(value) && !kept.contains(value));
    let mut restored = product.written.clone();
    restored.retain(|statement| {
        named_number(statement).is_some_and(|(name, value)| {
            replaced.iter().any(|(old_name, old)| *old == value && *old_name != name)
        })
    });
    restored
}

fn asks_for_an_exact_size_and_value(statement: &Statement) -> bool {
    static SIZE: Pattern =
        any(&[r"(?:\blen\(\w+\)|\.(?:len|size|length|count|Length|Count)(?:\(\))?) ===? [2-9]"]);
    static TWO_NUMBERS: Pattern = any(&[r"\bif\b.*== \d.*(?:&&| and ).*== \d"]);
    SIZE.is_in(statement.code()) && TWO_NUMBERS.is_in(statement.code())
}

/// An early exit is often a copy of the last one, so the written statements do not show which is new.
fn early_exits<'s, 'a>(product: &Product<'s, 'a>) -> Vec<&'s Statement<'a>> {
    let earlier = product.old.iter().filter(|old| cuts_off_the_rest(old)).count();
    product.new.iter().filter(|new| cuts_off_the_rest(new)).skip(earlier).collect()
}

/// Whether it leaves its block, and the block goes on.
fn cuts_off_the_rest(statement: &Statement) -> bool {
    const BLOCKS: [&str; 6] = [
        "block",
        "statement_block",
        "compound_statement",
        "body_statement",
        "statement_list",
        "statements",
    ];
    static LEAVES: Pattern = any(&[r"\A(?:return|continue|break)\b"]);
    static STILL_RUNS: Pattern =
        any(&[r"comment|_declaration\z|_item\z|label|rescue|ensure|else|empty"]);
    let code = statement.code();
    if !LEAVES.is_in(code) || code.contains(" if ") || code.contains(" unless ") {
        return false;
    }
    let at = statement.span.start;
    let first = statement.source().tree.root_node().descendant_for_byte_range(at, at + 1);
    let mut whole =
        std::iter::successors(first, Node::parent).take_while(|node| node.start_byte() == at);
    let is_in_block =
        |node: &Node| node.parent().is_some_and(|parent| BLOCKS.contains(&parent.kind()));
    let Some(exit) = whole.find(is_in_block) else { return false };
    let mut rest = std::iter::successors(exit.next_named_sibling(), Node::next_named_sibling);
    let next = rest.find(|node| !node.kind().contains("comment"));
    next.is_some_and(|node| node.kind() == "lexical_declaration" || !STILL_RUNS.is_in(node.kind()))
}

/// Questions whether a method exists, which let a double that lacks the method pass.
fn optional_calls<'s, 'a>(product: &Product<'s, 'a>) -> Vec<&'s Statement<'a>> {
    static ASKS_FOR_METHOD: Pattern = any(&[
        r"\.(\w+)\?\.\(",
        r#"\btypeof [\w.]+\.(\w+) [!=]==? ["']function"#,
        r#"\b(?:hasattr|getattr|method_exists)\([^,()]+, *["'](\w+)["']"#,
        r"\.respond_to\?[( ]:(\w+)",
        r"\Aif \(\w+(?:\.\w+)*\.(\w+)\)",
    ]);
    static CALLBACK: Pattern = any(&[r"\Aon[A-Z_]|(?i:callback|hook|handler|listener)|\A__"]);
    let in_base: HashSet<_> = product.base.iter().flat_map(Statement::names).collect();
    let is_new_call = |method: &str| {
        let call = format!("{method}(");
        !CALLBACK.is_in(method)
            && !in_base.contains(method)
            && product.old.iter().any(|old| old.code().contains(&call))
    };
    let mut asking = product.gained(|statement| ASKS_FOR_METHOD.is_in(statement.text()));
    asking.truncate(GUARD_SUSPECTS);
    asking.retain(|statement| ASKS_FOR_METHOD.capture(statement.text()).is_some_and(is_new_call));
    asking
}

/// Assertions and calls of validators that the change took out, with nothing in their place.
fn dropped_checks<'s, 'a>(product: &Product<'s, 'a>) -> Vec<&'s Statement<'a>> {
    static CHECKS: Pattern = any(&[
        r"\A(?:await )?(?:[\w$@]+(?:\.|->|::))*_?(?i:validate|verify|check|ensure|authorize|(?:debug_)?assert)\w*!?[( ]",
        r"\Arequire(?:NotNull)?\([^\x22]",
    ]);
    if !product.written.is_empty() {
        return Vec::new();
    }
    let remaining: HashSet<_> = product.new.iter().map(|new| &new.tokens).collect();
    let mut dropped = product.erased.clone();
    dropped.retain(|old| {
        CHECKS.is_in(old.code()) && old.bound_names().is_empty() && !remaining.contains(&old.tokens)
    });
    dropped.retain(|old| product.keeps_function_of(old));
    dropped
}

fn only_mentions_a_name(statement: &Statement) -> bool {
    static MENTION: Pattern = any(&[r"\A(?:(?:let )?_ = &?|void )[a-zA-Z][\w.]*\z"]);
    MENTION.is_in(statement.code())
}
