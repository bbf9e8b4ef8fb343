//! Finds functions, classes and the calls that declare tests in a syntax tree.

use tree_sitter::Node;

use super::{
    language::Layout,
    outline::Role,
    pattern::{Pattern, Span, any, slice},
    source::Source,
    syntax::{self, children},
};
use crate::specs::{GUARD_KEY_BYTES, GUARD_STATEMENT_BYTES};

pub struct Declaration {
    /// A named function is a `Function` here, even if it is a test.
    pub role: Role,
    pub name: Span,
    /// Where it starts, after its attributes.
    pub at: usize,
    pub head: Span,
    pub body: Span,
}

/// In the order in which they start.
pub fn of(source: &Source) -> Vec<Declaration> {
    let mut found = Vec::new();
    syntax::walk(&source.tree, |parent| {
        let siblings = children(parent);
        for (index, &node) in siblings.iter().enumerate() {
            let earlier = &siblings[..index];
            found.extend(match parent.kind() {
                "token_tree" => in_macro(source, earlier, &siblings[index..]),
                _ => named(source, earlier, node).or_else(|| called(source, node)),
            });
        }
        true
    });
    found.sort_by_key(|declaration| declaration.head.start);
    // The calls of a chain all start at one place, and the outermost is the declaration.
    found.dedup_by_key(|declaration| declaration.head.start);
    found
}

/// A function, a class or a module.
fn named(source: &Source, earlier: &[Node], node: Node) -> Option<Declaration> {
    let kinds = &source.language.syntax;
    let role = match node.kind() {
        kind if kinds.functions.contains(&kind) => Role::Function,
        kind if kinds.suites.contains(&kind) => Role::Suite,
        _ => return None,
    };
    if source.language.layout == Layout::Calls {
        return script_function(node);
    }
    let name = node.child_by_field_name("name")?;
    let parts = children(node);
    let keyword = parts.iter().take_while(|part| **part != name).last();
    let keyword = keyword.filter(|keyword| !keyword.is_named());
    let is_attribute = |node: &&Node| ["attribute_item", "decorator"].contains(&node.kind());
    let attributes = earlier.iter().rev().filter(|node| !node.is_extra()).take_while(is_attribute);
    let start = attributes.last().unwrap_or(&node).start_byte();
    let (head_end, body) =
        body_of(source, node).unwrap_or_else(|| without_body(source, node, name));
    Some(Declaration {
        role,
        name: name.byte_range(),
        at: keyword.unwrap_or(&name).start_byte(),
        head: start..head_end,
        body,
    })
}

/// A function of JavaScript, which may be the value of a variable. Its name ends its head.
fn script_function(node: Node) -> Option<Declaration> {
    let mut named = node;
    if let Some(variable) = node.named_child(0).filter(|part| part.kind() == "variable_declarator")
    {
        let value = variable.child_by_field_name("value")?;
        if !value.kind().contains("function") {
            return None;
        }
        named = variable;
    }
    let name = named.child_by_field_name("name")?.byte_range();
    Some(Declaration {
        role: Role::Function,
        at: node.start_byte(),
        head: node.start_byte()..name.end,
        body: name.end..node.end_byte(),
        name,
    })
}

/// Where the head of `node` ends, and its body without the braces or the `end`.
fn body_of(source: &Source, node: Node) -> Option<(usize, Span)> {
    const BODIES: [&str; 6] =
        ["function_body", "class_body", "block", "do_block", "annotated_lambda", "lambda_literal"];
    let parts = children(node);
    let last = parts.last()?;
    if parts[0].kind() == "{" && last.kind() == "}" {
        return Some((node.start_byte(), node.start_byte() + 1..last.start_byte()));
    }
    let is_body = |part: &Node| BODIES.contains(&part.kind());
    let body = node.child_by_field_name("body").or_else(|| parts.iter().copied().find(is_body))?;
    if let Some(inner) = body_of(source, body) {
        return Some(inner);
    }
    let head_end = source.trim(node.start_byte()..body.start_byte()).end;
    let end = if last.kind() == "end" { last.start_byte() } else { body.end_byte() };
    Some((head_end, head_end..source.trim(head_end..end).end))
}

/// The semicolon stands for the body of a declaration such as `mod tests;`.
fn without_body(source: &Source, node: Node, name: Node) -> (usize, Span) {
    let end = node.end_byte();
    let start = if source.byte(end - 1) == b';' { end - 1 } else { name.end_byte() };
    (start, start..end)
}

/// A function or a module among the tokens of a Rust macro, such as `proptest!`.
fn in_macro(source: &Source, earlier: &[Node], rest: &[Node]) -> Option<Declaration> {
    let [keyword, name, later @ ..] = rest else { return None };
    let role = match (keyword.kind(), name.kind()) {
        ("fn", "identifier") => Role::Function,
        ("mod", "identifier") => Role::Suite,
        _ => return None,
    };
    let ends_item = |node: &&Node| b"{;".contains(&source.byte(node.start_byte()));
    let end = later.iter().take(GUARD_KEY_BYTES).find(ends_item)?.start_byte();
    let is_in_head = |node: &&Node| {
        let is_inner_attribute = source.code(&(0..node.start_byte())).ends_with("#!");
        !ends_item(node) && !is_inner_attribute
    };
    let head = earlier.iter().skip(1).rev().take(GUARD_KEY_BYTES).take_while(is_in_head);
    Some(Declaration {
        role,
        name: name.byte_range(),
        at: keyword.start_byte(),
        head: source.skip_space(head.last().unwrap_or(keyword).start_byte())..end,
        body: source.inside(end).unwrap_or(end..end + 1),
    })
}

/// A test or a suite that is declared by a call, such as `it("adds", …)`.
fn called(source: &Source, node: Node) -> Option<Declaration> {
    let language = source.language;
    if !language.syntax.calls.contains(&node.kind()) {
        return None;
    }
    let start = node.start_byte();
    let opening = source.code(&(start..node.end_byte().min(start + GUARD_KEY_BYTES)));
    let role = if language.suite_call.is_in(opening) {
        Role::Suite
    } else if language.test_call.is_in(opening) {
        Role::Test
    } else {
        return None;
    };
    match node.child_by_field_name("function") {
        Some(callee) => with_callback(source, role, node, callee),
        None => with_block(source, role, node),
    }
}

/// The first argument names the test and ends its head, and a later one is its code.
fn with_callback(source: &Source, role: Role, call: Node, callee: Node) -> Option<Declaration> {
    let list = call.child_by_field_name("arguments").filter(|list| list.kind() == "arguments")?;
    let mut arguments = children(list);
    arguments.retain(|argument| argument.is_named() && !argument.is_extra());
    let (title, later) = arguments.split_first()?;
    // `test.skip(condition, "reason")` declares nothing.
    let has_code = later.iter().any(|argument| source.byte(argument.start_byte()) != b'"');
    if !has_code && !source.code(&callee.byte_range()).ends_with("todo") {
        return None;
    }
    let title = title.byte_range();
    let text = source.strings(&title).iter().find(|string| string.span == title);
    Some(Declaration {
        role,
        at: call.start_byte(),
        head: call.start_byte()..title.end,
        body: title.end..(list.end_byte() - 1).max(title.end),
        name: text.map_or(title, |text| text.content.clone()),
    })
}

/// A block follows the call, as in Ruby and Kotlin. A test with no title is named by its line.
fn with_block(source: &Source, role: Role, call: Node) -> Option<Declaration> {
    static SHARED_EXAMPLES: Pattern = any(&[r"\A(?:it_behaves_like|include_examples)\b"]);
    let Span { start, end } = call.byte_range();
    let (head_end, body) = match body_of(source, call) {
        Some(block) => block,
        // The name of shared examples stands for the code that they run.
        None if SHARED_EXAMPLES.is_in(source.code(&(start..end))) => {
            (end, call.child_by_field_name("arguments")?.byte_range())
        }
        // A pending test of RSpec has no block.
        None if role == Role::Test && source.language.layout == Layout::Indented => (end, end..end),
        None => return None,
    };
    let head = start..head_end;
    let title = source.strings(&head).first();
    let first_line = || {
        let text = slice(source.text, &(start..end.min(start + GUARD_STATEMENT_BYTES)));
        start..start + text.lines().next().map_or(0, str::len)
    };
    let name = title.map_or_else(first_line, |title| title.content.clone());
    Some(Declaration { role, name, at: start, head, body })
}
