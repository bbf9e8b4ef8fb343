//! Splits shell scripts into statements, and statements into commands, by bash's grammar.

use std::collections::HashMap;

use pacts::text::headline;
use tree_sitter::{Node, Tree};

use super::{
    pattern::{Pattern, Span, any, slice},
    syntax::{self, Refusal, children},
};
use crate::specs::GUARD_KEY_BYTES;

/// The expressions of CI systems and task runners are parsed as plain words.
pub fn parse(script: &str) -> Result<Tree, Refusal> {
    static TEMPLATE: Pattern =
        any(&[r"\$?\{\{[^\n{}]*\}\}|<< *(?:parameters|pipeline)\.[\w.-]+ *>>"]);
    let mut code = format!("{script}\n").into_bytes();
    for template in TEMPLATE.spans(script) {
        code[template].fill(b'_');
    }
    syntax::parse(|| tree_sitter_bash::LANGUAGE.into(), &code)
}

/// A line of a script without its comment, joined with the lines that continue it.
#[derive(Default)]
pub struct Statement {
    /// Counted from zero.
    pub line: usize,
    /// How many blocks are around it, however it is indented.
    pub depth: usize,
    pub text: String,
    pub enclosure: Enclosure,
}

/// What the blocks around a statement do to it.
#[derive(Clone, Default)]
pub struct Enclosure {
    /// What follows a block, from its operator on, such as `|| true`.
    pub tail: Option<String>,
    /// A function whose name occurs nowhere else in the script.
    pub uncalled_function: Option<String>,
}

/// `None` if `script` is not valid.
pub fn statements(script: &str) -> Option<Vec<Statement>> {
    let tree = parse(script).ok().filter(|tree| !tree.root_node().has_error())?;
    let mut layout = Layout {
        script,
        code: script.as_bytes().to_vec(),
        places: HashMap::new(),
        uses: uses_of_names(&tree, script),
    };
    layout.add(tree.root_node(), Some(&Place::default()));
    let code = String::from_utf8_lossy(&layout.code);
    let mut statements = Vec::<Statement>::new();
    let mut end = 0;
    for (line, written) in code.split_inclusive('\n').enumerate() {
        end += written.len();
        let text = written.trim();
        let place = layout.places.get(&(end - written.trim_start().len()));
        match (statements.last_mut(), place) {
            _ if text.is_empty() => {}
            (Some(last), _) if last.text.ends_with(['\\', '|']) || last.text.ends_with("&&") => {
                last.text.truncate(last.text.trim_end_matches(['\\', ' ']).len());
                last.text.extend([" ", text]);
            }
            (Some(last), None) => last.text.extend(["\n", text]),
            _ => {
                let Place { depth, enclosure } = place.cloned().unwrap_or_default();
                statements.push(Statement { line, depth, text: text.to_owned(), enclosure });
            }
        }
    }
    Some(statements)
}

#[derive(Clone, Default)]
struct Place {
    depth: usize,
    enclosure: Enclosure,
}

struct Layout<'a> {
    script: &'a str,
    /// The script with spaces in place of comments, and of here-documents that are only data.
    code: Vec<u8>,
    /// For each byte where a statement may start.
    places: HashMap<usize, Place>,
    uses: HashMap<&'a str, Vec<Option<String>>>,
}

/// For each word that is not the name in a function's definition, the tail of each of its uses.
fn uses_of_names<'a>(tree: &Tree, script: &'a str) -> HashMap<&'a str, Vec<Option<String>>> {
    let mut uses = HashMap::<_, Vec<_>>::new();
    syntax::walk(tree, |parent| {
        let parts = children(parent);
        for (index, part) in parts.iter().enumerate() {
            if let ("command", Some(name)) = (part.kind(), part.child_by_field_name("name")) {
                let name = slice(script, &name.byte_range());
                uses.entry(name).or_default().push(tail(script, &parts[index + 1..]));
            } else if ["word", "string_content", "raw_string"].contains(&part.kind())
                && !["function_definition", "command_name"].contains(&parent.kind())
            {
                for word in slice(script, &part.byte_range()).split([' ', '\'', ';']) {
                    uses.entry(word).or_default().push(None);
                }
            }
        }
        true
    });
    uses
}

/// The text of the `later` nodes, if they start with an operator that may discard an exit status.
fn tail(script: &str, later: &[Node]) -> Option<String> {
    let start = later.first()?.start_byte();
    let end = match later.first()?.kind() {
        "||" | "|" | "|&" => later.last()?.end_byte(),
        "&" => start + 1,
        _ => return None,
    };
    let end = script.floor_char_boundary(end.min(start + GUARD_KEY_BYTES));
    Some(slice(script, &(start..end)).to_owned())
}

const SIMPLE_COMMANDS: [&str; 4] =
    ["command", "test_command", "variable_assignment", "declaration_command"];

impl Layout<'_> {
    /// `place` is `None` inside a simple command, where no statement starts.
    fn add(&mut self, node: Node, place: Option<&Place>) {
        const BLOCKS: [&str; 6] = [
            "if_statement",
            "do_group",
            "compound_statement",
            "subshell",
            "case_statement",
            "case_item",
        ];
        const EDGES: [&str; 6] = ["fi", "done", "}", ")", "esac", "if"];
        if let Some(place) = place {
            self.places.entry(node.start_byte()).or_insert_with(|| place.clone());
        }
        match node.kind() {
            "comment" => return self.blank(node),
            "redirected_statement" => self.add_here_document(node, place),
            _ => {}
        }
        let is_block = BLOCKS.contains(&node.kind()) || node.kind().ends_with("_clause");
        let place = if SIMPLE_COMMANDS.contains(&node.kind()) { None } else { place };
        let parts = children(node);
        for (index, child) in parts.iter().enumerate() {
            let is_edge = EDGES.contains(&child.kind()) || child.kind().ends_with("_clause");
            let inner = place.map(|outer| Place {
                depth: outer.depth + usize::from(is_block && !is_edge),
                enclosure: self.enclosure(node, &parts[index + 1..], &outer.enclosure),
            });
            self.add(*child, inner.as_ref());
        }
    }

    /// The enclosure of the child of `parent` that the `later` ones follow.
    fn enclosure(&self, parent: Node, later: &[Node], outer: &Enclosure) -> Enclosure {
        let mut inner = outer.clone();
        inner.tail = tail(self.script, later).or(inner.tail);
        if parent.kind() == "function_definition"
            && later.is_empty()
            && let Some(name) = parent.child_by_field_name("name")
        {
            let name = slice(self.script, &name.byte_range());
            match self.uses.get(name).map(Vec::as_slice) {
                None => inner.uncalled_function = Some(headline(name, GUARD_KEY_BYTES)),
                Some([only_call]) => inner.tail = only_call.clone(),
                Some(_) => {}
            }
        }
        inner
    }

    /// The lines of a here-document are statements only if a shell reads them.
    fn add_here_document(&mut self, statement: Node, place: Option<&Place>) {
        static SHELL: Pattern = any(&[r"\A[^\n]*(?:^|[\s/])(?:ba|s|z|da)?sh\b"]);
        let is_run = SHELL.is_in(slice(self.script, &statement.byte_range()));
        let redirects =
            children(statement).into_iter().filter(|it| it.kind() == "heredoc_redirect");
        for part in redirects.flat_map(children) {
            match (part.kind(), place) {
                ("heredoc_body", Some(place)) if is_run => {
                    let inner = Place { depth: place.depth + 1, ..place.clone() };
                    let mut end = part.start_byte();
                    for line in slice(self.script, &part.byte_range()).split_inclusive('\n') {
                        end += line.len();
                        self.places.insert(end - line.trim_start().len(), inner.clone());
                    }
                }
                ("heredoc_body" | "heredoc_end", _) => self.blank(part),
                _ => {}
            }
        }
    }

    fn blank(&mut self, node: Node) {
        let bytes = self.code.iter_mut().take(node.end_byte()).skip(node.start_byte());
        for byte in bytes.filter(|byte| **byte != b'\n') {
            *byte = b' ';
        }
    }
}

/// A simple command, and what its statement does with its exit status.
#[derive(Clone, Default)]
pub struct Command {
    pub span: Span,
    /// Where the `||` stands that handles its failure.
    pub fallback: Option<usize>,
    /// Where the `|` stands that its output goes into.
    pub pipe: Option<usize>,
    /// Where the `;` stands after which another command runs.
    pub semicolon: Option<usize>,
    pub is_in_background: bool,
    pub is_negated: bool,
}

/// The commands of one statement. Text that is not shell, such as a line of Groovy, is one command.
/// A quoted argument in which `program` matches is a script too, as in `sh -c "lint && test"`.
pub fn commands(statement: &str, program: &Pattern) -> Vec<Command> {
    if !statement.contains(['&', '|', ';', '!', '\n']) {
        return vec![Command { span: 0..statement.len(), ..Command::default() }];
    }
    let mut splitter = Splitter { statement, program, commands: Vec::new() };
    splitter.add_script(0..statement.len(), &Command::default());
    splitter.commands
}

struct Splitter<'a> {
    statement: &'a str,
    program: &'a Pattern,
    commands: Vec<Command>,
}

impl Splitter<'_> {
    fn add_script(&mut self, span: Span, around: &Command) {
        /// The prefixes of a recipe, and the keywords of a block that other lines complete.
        static FRAGMENT: Pattern = any(&[
            r"\A[@+-]*(?:(?:if|elif|while|until|then|else|do) )?((?s:.*?))(?:; *(?:then|do)|(?:\|\||&&) *[{(])?\z",
        ]);
        let text = slice(self.statement, &span);
        let unprefixed = text.len() - text.trim_start_matches(['@', '+', '-']).len()..text.len();
        let fragment = FRAGMENT.captures(text).filter_map(|(_, inner)| inner);
        for part in [unprefixed].into_iter().chain(fragment) {
            let Ok(tree) = parse(slice(text, &part)) else { break };
            if !tree.root_node().has_error() {
                let mut around = around.clone();
                if text[part.end..].starts_with("||") {
                    around.fallback = Some(span.start + part.end);
                }
                return self.add(tree.root_node(), span.start + part.start, around);
            }
        }
        self.commands.push(Command { span, ..around.clone() });
    }

    /// The places in the tree of `node` count from `offset`.
    fn add(&mut self, node: Node, offset: usize, mut around: Command) {
        let parts = children(node);
        if SIMPLE_COMMANDS.contains(&node.kind()) {
            let span = offset + node.start_byte()..offset + node.end_byte();
            match parts.iter().find_map(|part| self.quoted_script(*part, offset)) {
                Some(script) => self.add_script(script, &around),
                None => self.commands.push(Command { span, ..around }),
            }
            return;
        }
        around.is_negated ^= node.kind() == "negated_command";
        for (index, part) in parts.iter().enumerate() {
            let mut inner = around.clone();
            if let [operator, later @ ..] = &parts[index + 1..] {
                let at = Some(offset + operator.start_byte());
                match operator.kind() {
                    "||" => inner.fallback = at,
                    "|" | "|&" => inner.pipe = at,
                    ";" if later.first().is_some_and(Node::is_named) => inner.semicolon = at,
                    "&" => inner.is_in_background = true,
                    _ => {}
                }
            }
            self.add(*part, offset, inner);
        }
    }

    fn quoted_script(&self, argument: Node, offset: usize) -> Option<Span> {
        static OPERATOR: Pattern = any(&[r"&&|\|\||; | \| |\n"]);
        if !["string", "raw_string"].contains(&argument.kind()) {
            return None;
        }
        let span = offset + argument.start_byte() + 1..offset + argument.end_byte() - 1;
        let text = slice(self.statement, &span);
        let before = slice(self.statement, &(0..span.start - 1)).trim_end();
        let is_printed = before.ends_with("echo") || before.ends_with("printf");
        if is_printed
            || text.starts_with("$(")
            || !OPERATOR.is_in(text)
            || !self.program.is_in(text)
        {
            return None;
        }
        Some(span)
    }
}
