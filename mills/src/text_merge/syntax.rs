//! The imports, definitions and members in a program, read with the guard's grammars.

use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::entries::{Entry, Order};
use crate::guard::{
    language::Language,
    pattern::{Pattern, any},
    syntax::{children, walk},
};

pub fn parse(path: &str, text: &str) -> Option<Tree> {
    Language::of(path)?.parse(path, text).ok()
}

/// The entries that make up `lines`, if they hold nothing else but comments on those entries.
pub fn entries(tree: &Tree, text: &str, lines: Range<usize>) -> Option<Vec<Entry>> {
    let offset = |line| text.split_inclusive('\n').take(line).map(str::len).sum::<usize>();
    let start = offset(lines.start);
    let end = offset(lines.end);
    let block = &text[start..end];
    let span = end - block.trim_start().len()..start + block.trim_end().len();

    let mut entries = Vec::new();
    let mut ends_in_entry = false;
    let mut is_whole = true;
    walk(tree, |node| {
        let own = node.start_byte()..node.start_byte() + source(node, text).trim_end().len();
        if own.end <= span.start || span.end <= own.start || node.kind() == "," {
            return false;
        }
        let is_inside = span.start <= own.start && own.end <= span.end;
        if is_inside && let Some(entry) = entry(node, text) {
            entries.push(entry);
            ends_in_entry = true;
        } else if is_inside && is_preamble(node) {
            let is_after_code = node
                .prev_sibling()
                .is_some_and(|previous| previous.end_position().row == node.start_position().row);
            ends_in_entry &= is_after_code;
        } else if node.child_count() > 0 && (!is_inside || is_list(node)) {
            return true;
        } else {
            is_whole = false;
        }
        false
    });
    (is_whole && ends_in_entry).then_some(entries)
}

/// The name of each entry in the file, after the name of the entry that holds it.
pub fn qualified_names(tree: &Tree, text: &str) -> Vec<String> {
    let mut names = Vec::new();
    let mut left = vec![(tree.root_node(), String::new())];
    while let Some((node, mut scope)) = left.pop() {
        if let Some(entry) = entry(node, text) {
            let name = format!("{scope}{}", entry.name);
            // What an import names belongs to the scope around it, and may hide another import.
            if entry.order != Order::Sorted {
                scope = format!("{name} ");
            }
            names.push(name);
        }
        left.extend(children(node).into_iter().map(|child| (child, scope.clone())));
    }
    names
}

fn source<'a>(node: Node, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

/// A comment or attribute, which belongs to what follows it.
fn is_preamble(node: Node) -> bool {
    node.kind().ends_with("comment") || matches!(node.kind(), "attribute_item" | "decorator")
}

/// A node with no text of its own around its children.
fn is_list(node: Node) -> bool {
    node.parent().is_none() || matches!(node.kind(), "block" | "body_statement" | "statement_list")
}

/// `None` unless the node means the same wherever it stands among its siblings.
fn entry(node: Node, text: &str) -> Option<Entry> {
    static REQUIRE: Pattern = any(&[
        r#"\A(?:const|let|var) ([^=]+) = require\(['"][^'"]+['"]\)[\w.]*;?\z"#,
        r#"\Arequire(?:_relative)?[ (]['"]([^'"]+)['"]\)?\z"#,
    ]);
    static TEST: Pattern = any(&[
        r#"\A(?:await )?(?:t\.|RSpec\.)?(?:test|it|describe|context|Run)[ (]\s*("[^"]+"|'[^']+'|`[^`]+`)"#,
    ]);
    let own = source(node, text);
    let field = |name| node.child_by_field_name(name);
    let named = |name: &str, order| Some(Entry { name: name.to_owned(), order });
    let parent = node.parent()?;
    let is_in_use_list = parent.kind() == "use_list";
    let is_imported_from = parent.child_by_field_name("module_name") == Some(node);
    match node.kind() {
        _ if !node.is_named() || is_preamble(node) => None,
        _ if is_imported_from => None,
        _ if is_in_use_list => named(own, Order::Sorted),
        "import_statement"
        | "import_from_statement"
        | "import_declaration"
        | "import_spec"
        | "import_specifier"
        | "import"
        | "use_declaration"
        | "namespace_use_declaration"
        | "using_directive"
        | "extern_crate_declaration"
        | "export_specifier"
        | "shorthand_property_identifier_pattern" => named(own, Order::Sorted),
        "dotted_name" | "aliased_import" if parent.kind() == "import_from_statement" => {
            named(own, Order::Sorted)
        }
        "mod_item" if field("body").is_none() => named(source(field("name")?, text), Order::Sorted),
        "shorthand_property_identifier" => named(own, Order::BaseFirst),
        "pair" => named(source(field("key")?, text), Order::BaseFirst),
        "decorated_definition" => entry(field("definition")?, text),
        "export_statement" => entry(field("declaration")?, text),
        "impl_item" => named(own.split('{').next()?.trim(), Order::BaseFirst),
        "function_item"
        | "function_declaration"
        | "function_definition"
        | "method"
        | "singleton_method"
        | "method_declaration"
        | "method_definition"
        | "method_signature"
        | "property_signature"
        | "class"
        | "class_declaration"
        | "class_definition"
        | "interface_declaration"
        | "type_alias_declaration"
        | "enum_declaration"
        | "struct_item"
        | "enum_item"
        | "trait_item"
        | "type_item"
        | "const_item"
        | "mod_item" => named(source(field("name")?, text), Order::BaseFirst),
        "lexical_declaration" | "variable_declaration" => {
            named(REQUIRE.capture(own)?, Order::Sorted)
        }
        "call" if own.starts_with("require") => named(REQUIRE.capture(own)?, Order::Sorted),
        "expression_statement" | "call" => named(TEST.capture(own)?, Order::BaseFirst),
        _ => None,
    }
}
