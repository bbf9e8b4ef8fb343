//! Finds the commands in a shell script, by bash's grammar.

use std::ops::Range;

use pacts::text::flat;
use tree_sitter::{Node, Parser, Tree};

use super::placeholder::{self, Placeholder};

/// One simple command.
#[derive(Debug)]
pub struct Command {
    /// Its words without their quotes. Assignments before the program are left out.
    pub words: Vec<String>,
    pub word_ranges: Vec<Range<usize>>,
    /// The smallest whole statement around it, with pipes and redirections.
    pub statement: Range<usize>,
    /// Its failure is thrown away, as by `|| true` or `&`.
    pub is_masked: bool,
    /// Its result only steers an `if`, a loop or a following `&&`, or feeds another command.
    pub is_intermediate: bool,
    /// It reads another command's output.
    pub is_piped_into: bool,
}

/// A script's commands in the order of their starts, and its comments.
pub struct Parsed {
    pub commands: Vec<Command>,
    pub comments: Vec<Range<usize>>,
}

fn tree(script: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    parser.parse(script, None)
}

/// `None` if `script` is not valid.
pub fn parse(script: &str) -> Option<Parsed> {
    let tree = tree(&format!("{script}\n"))?;
    if tree.root_node().has_error() {
        return None;
    }
    let mut parsed = Parsed { commands: Vec::new(), comments: Vec::new() };
    let mut left = vec![tree.root_node()];
    while let Some(node) = left.pop() {
        match node.kind() {
            "command" | "test_command" => parsed.commands.push(command(node, script)),
            "comment" => parsed.comments.push(range(node, script)),
            _ => {}
        }
        left.extend(children(node).into_iter().rev());
    }
    Some(parsed)
}

/// The commands of a script that has nothing else, each of which must pass for it to pass. They are
/// joined by `&&`, or they stand on lines of their own in a shell that `ends_at_a_failure`.
pub fn chain(script: &str, ends_at_a_failure: bool) -> Option<Vec<Command>> {
    let tree = tree(&format!("{script}\n"))?;
    let root = tree.root_node();
    let mut left = children(root);
    left.retain(|statement| statement.kind() != "comment");
    let is_one_statement = left.len() == 1;
    if root.has_error() || !(is_one_statement || ends_at_a_failure) {
        return None;
    }
    left.reverse();
    let mut commands = Vec::new();
    while let Some(node) = left.pop() {
        match node.kind() {
            _ if is_in_background(node) => return None,
            "command" => commands.push(command(node, script)),
            "list" if is_one_statement && operator(node) == "&&" => {
                left.extend(children(node).into_iter().rev());
            }
            _ => return None,
        }
    }
    Some(commands)
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

/// The parser was given one more line feed than `script` has.
fn range(node: Node<'_>, script: &str) -> Range<usize> {
    node.start_byte().min(script.len())..node.end_byte().min(script.len())
}

fn command(node: Node<'_>, script: &str) -> Command {
    let mut parts = children(node);
    parts.retain(|part| part.kind() != "variable_assignment" && !part.kind().ends_with("redirect"));
    let word_ranges: Vec<_> = parts.iter().map(|part| range(*part, script)).collect();
    let mut words: Vec<_> = word_ranges.iter().map(|at| unquoted(&script[at.clone()])).collect();
    if node.kind() == "test_command" {
        words = script[range(node, script)].split_whitespace().map(str::to_owned).collect();
    }
    let statement = statement(node);
    let piped = node.parent().filter(|parent| parent.kind() == "pipeline");
    let is_substituted = ancestors(node).any(|outer| outer.kind().ends_with("_substitution"));
    Command {
        words,
        word_ranges,
        statement: range(statement, script),
        is_masked: is_masked(statement, script) || is_in_background(statement),
        is_intermediate: is_substituted || steers(statement),
        is_piped_into: piped.is_some() && node.prev_named_sibling().is_some(),
    }
}

fn unquoted(word: &str) -> String {
    match shlex::split(word).as_deref() {
        Some([only]) => only.clone(),
        _ => word.to_owned(),
    }
}

fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}

fn statement(command: Node<'_>) -> Node<'_> {
    const HOLD_STATEMENTS: [&str; 12] = [
        "program",
        "list",
        "subshell",
        "compound_statement",
        "do_group",
        "if_statement",
        "elif_clause",
        "else_clause",
        "case_item",
        "case_statement",
        "for_statement",
        "while_statement",
    ];
    let mut statement = command;
    for outer in ancestors(command) {
        if HOLD_STATEMENTS.contains(&outer.kind()) {
            break;
        }
        statement = outer;
    }
    statement
}

fn operator(list: Node<'_>) -> &'static str {
    list.child(1).map_or("", |operator| if operator.kind() == "||" { "||" } else { "&&" })
}

fn is_masked(statement: Node<'_>, script: &str) -> bool {
    let mut lists = ancestors(statement).take_while(|outer| outer.kind() == "list");
    lists.any(|list| {
        let Some(fallback) = children(list).pop() else { return false };
        let program = script[range(fallback, script)].split_whitespace().next();
        operator(list) == "||"
            && fallback != statement
            && matches!(program, Some("true" | ":" | "echo"))
    })
}

fn is_in_background(statement: Node<'_>) -> bool {
    statement.next_sibling().is_some_and(|next| next.kind() == "&")
}

fn steers(statement: Node<'_>) -> bool {
    let mut inner = statement;
    for outer in ancestors(statement) {
        if outer.kind() != "list" {
            let mut siblings = std::iter::successors(inner.next_sibling(), Node::next_sibling);
            return siblings.any(|later| matches!(later.kind(), "then" | "do_group"));
        }
        if operator(outer) == "&&" && inner.next_sibling().is_some() {
            return true;
        }
        inner = outer;
    }
    false
}

/// `script` with each range replaced. An edit inside an earlier, wider one is ignored.
pub fn edited(script: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
    let mut edited = String::new();
    let mut done = 0;
    for (range, replacement) in edits {
        if range.start >= done {
            edited += &script[done..range.start];
            edited += &replacement;
            done = range.end;
        }
    }
    edited + &script[done..]
}

/// `script` with each placeholder read from its variable, so that the value is never run as code.
/// `None` if one is where the shell expands nothing.
pub fn with_variables(script: &str) -> Option<String> {
    if placeholder::is_settled(script) {
        return Some(script.to_owned());
    }
    let tree = tree(script)?;
    let mut is_possible = true;
    let replaced = placeholder::replace(script, |at, placeholder| {
        let node = tree.root_node().descendant_for_byte_range(at, at + 1);
        let (Placeholder::Variable(name), Some(node)) = (placeholder, node) else {
            is_possible = false;
            return String::new();
        };
        match node.kind() {
            "raw_string" => format!("'\"${{{name}}}\"'"),
            "ansi_c_string" => format!("'\"${{{name}}}\"$'"),
            "heredoc_body" if is_literal_heredoc(node, script) => {
                is_possible = false;
                String::new()
            }
            _ => format!("${{{name}}}"),
        }
    });
    is_possible.then_some(replaced)
}

fn is_literal_heredoc(body: Node<'_>, script: &str) -> bool {
    let parts = body.parent().map(children).unwrap_or_default();
    let mut starts = parts.into_iter().filter(|part| part.kind() == "heredoc_start");
    starts.any(|start| script[range(start, script)].contains(['\'', '"', '\\']))
}

/// A statement on one line.
pub fn one_line(statement: &str) -> String {
    flat(&statement.replace("\\\n", " "))
}

/// Whether `script` reads the variable `name`.
pub fn reads_variable(script: &str, name: &str) -> bool {
    script.match_indices(name).any(|(at, _)| {
        let after = &script[at + name.len()..];
        (script[..at].ends_with('$') || script[..at].ends_with("${"))
            && !after.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
    })
}
