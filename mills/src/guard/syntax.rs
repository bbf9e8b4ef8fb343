//! Parses a file with tree-sitter, within a fixed amount of work.

use std::{cell::Cell, ops::ControlFlow};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::pattern::Span;
use crate::specs::{GUARD_PARSED_BYTES, GUARD_SYNTAX_DEPTH};

/// Hands out a grammar. Its tables are not touched until a file is parsed with it.
pub type Grammar = fn() -> tree_sitter::Language;

/// Why a whole file could not be parsed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    TooLarge,
    TooComplex,
}

/// The parser is fed this much at a time, so that text which it scans again is counted again.
const CHUNK_BYTES: usize = 256;
/// Work is counted in chunks read and in the parser's reports of progress, and never in time, so
/// that a file gets the same answer on every machine.
const WORK_PER_CHUNK: usize = 64;
const WORK_FOR_ANY_FILE: usize = 2_000;

/// The tree may hold syntax errors.
pub fn parse(grammar: Grammar, text: &[u8]) -> Result<Tree, Refusal> {
    if text.len() > GUARD_PARSED_BYTES {
        return Err(Refusal::TooLarge);
    }
    let mut parser = Parser::new();
    parser.set_language(&grammar()).expect("the grammars suit this version of tree-sitter");
    let budget = WORK_FOR_ANY_FILE + text.len() / CHUNK_BYTES * WORK_PER_CHUNK;
    let work = Cell::new(0);
    let may_go_on = || {
        work.set(work.get() + 1);
        work.get() <= budget
    };
    let mut read = |at: usize, _| {
        let chunk = text.get(at..text.len().min(at + CHUNK_BYTES)).unwrap_or_default();
        if may_go_on() { chunk } else { &[] }
    };
    let mut progress = |_: &ParseState| {
        if may_go_on() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    match parser.parse_with_options(&mut read, None, Some(options)) {
        Some(tree) if work.get() <= budget && !is_too_deep(&tree) => Ok(tree),
        _ => Err(Refusal::TooComplex),
    }
}

fn is_too_deep(tree: &Tree) -> bool {
    let mut left = vec![(tree.root_node(), 0)];
    while let Some((node, depth)) = left.pop() {
        if depth + node.descendant_count() <= GUARD_SYNTAX_DEPTH {
            continue;
        }
        if depth == GUARD_SYNTAX_DEPTH {
            return true;
        }
        left.extend(children(node).into_iter().map(|child| (child, depth + 1)));
    }
    false
}

pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

/// Visits the nodes in the order of their starts. `enter` says whether to visit a node's children.
pub fn walk<'t>(tree: &'t Tree, mut enter: impl FnMut(Node<'t>) -> bool) {
    let mut cursor = tree.walk();
    loop {
        if enter(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

/// The parts of the text that the grammar could not make sense of.
pub fn errors(tree: &Tree) -> Vec<Span> {
    let mut errors = Vec::new();
    walk(tree, |node| {
        if !node.has_error() {
            return false;
        }
        // A missing token may be one that the tree does not show.
        let is_innermost = node.is_error() || !children(node).iter().any(Node::has_error);
        if is_innermost {
            errors.push(node.byte_range());
        }
        !is_innermost
    });
    errors
}
