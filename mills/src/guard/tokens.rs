//! The comments and strings of a source file, from its syntax tree.

use tree_sitter::{Node, Tree};

use super::{
    language::Syntax,
    pattern::{Span, slice},
    syntax,
};

/// Also a character, a regular expression or a here-document. One inside a comment or another
/// string does not count.
pub struct StringLiteral {
    /// With its quotes.
    pub span: Span,
    /// Without its quotes. Escapes and interpolations stay as they are written.
    pub content: Span,
    /// It has code inside, so its value is not fixed.
    pub is_interpolated: bool,
}

/// Each list is in the order of the file.
#[derive(Default)]
pub struct Tokens {
    pub comments: Vec<Span>,
    pub strings: Vec<StringLiteral>,
    /// Text that is not code and has no quotes around it, as between the tags of JSX.
    pub markup: Vec<Span>,
}

impl Tokens {
    pub fn of(tree: &Tree, text: &str, kinds: &Syntax) -> Self {
        let mut tokens = Self::default();
        syntax::walk(tree, |node| !tokens.add(node, text, kinds));
        tokens
    }

    /// Returns whether `node` is a token.
    fn add(&mut self, node: Node, text: &str, kinds: &Syntax) -> bool {
        let span = node.byte_range();
        let written = slice(text, &span);
        if !node.is_named() || written.is_empty() {
            return false;
        }
        let kind = node.kind();
        // Kotlin allows any text in a name that is between backticks.
        let is_quoted_name = kind == "identifier" && written.starts_with('`');
        if kind.ends_with("comment") {
            self.comments.push(span.start..span.start + written.trim_end().len());
        } else if kinds.strings.contains(&kind) {
            self.strings.push(string(node, written));
        } else if kinds.markup.contains(&kind) || is_quoted_name {
            self.markup.push(span);
        } else {
            return false;
        }
        true
    }
}

const QUOTES: [char; 3] = ['"', '\'', '`'];

fn string(node: Node, written: &str) -> StringLiteral {
    let end = node.end_byte();
    // A prefix, such as Python's `f`, is left in the code.
    let unprefixed = written.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let quoted = if unprefixed.starts_with(QUOTES) { unprefixed } else { written };
    let span = end - quoted.len()..end;
    let content = match quote_length(quoted) {
        Some(length) => span.start + length..end - length,
        None => between_delimiters(node),
    };
    let is_code = |part: &Node| {
        ["interpolation", "template_substitution", "variable_name"].contains(&part.kind())
    };
    let is_interpolated = syntax::children(node).iter().any(is_code);
    StringLiteral { span, content, is_interpolated }
}

fn quote_length(quoted: &str) -> Option<usize> {
    let encloses =
        |quote: &&str| quoted.strip_prefix(quote).is_some_and(|rest| rest.ends_with(quote));
    ["\"\"\"", "'''", "\"", "'", "`"].into_iter().find(encloses).map(str::len)
}

/// The content of a string with other delimiters, such as `r#"…"#` or a here-document.
fn between_delimiters(node: Node) -> Span {
    let is_content = |part: &Node| {
        let is_delimiter = ["start", "end", "quote", "flags", "encoding"]
            .iter()
            .any(|ending| part.kind().ends_with(ending));
        part.is_named() && !is_delimiter
    };
    let parts: Vec<_> = syntax::children(node).into_iter().filter(is_content).collect();
    match (parts.first(), parts.last()) {
        (Some(first), Some(last)) => first.start_byte()..last.end_byte(),
        _ => node.byte_range(),
    }
}
