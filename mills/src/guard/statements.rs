//! Source as a list of short statements, which are equal if only a formatter tells them apart.

use std::collections::HashSet;

use super::{
    cases,
    outline::Outline,
    pattern::{Pattern, Span, any, slice},
    source::{Source, is_word},
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Name,
    Number,
    /// A string, without its quotes.
    Text,
    Sign,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

impl Token<'_> {
    pub fn is_literal(&self) -> bool {
        matches!(self.kind, Kind::Number | Kind::Text)
    }

    pub fn is_sign(&self, sign: &str) -> bool {
        self.kind == Kind::Sign && self.text == sign
    }
}

/// A statement, the head of a block, an entry between braces, or a row of a table of tests.
pub struct Statement<'a> {
    pub outline: &'a Outline<'a>,
    pub span: Span,
    /// Without commas, semicolons and braces.
    pub tokens: Vec<Token<'a>>,
    pub is_row: bool,
}

impl<'a> Statement<'a> {
    pub fn source(&self) -> &'a Source<'a> {
        &self.outline.source
    }

    /// With blank strings.
    pub fn code(&self) -> &'a str {
        self.source().code(&self.span)
    }

    /// With its strings, and without comments.
    pub fn text(&self) -> &'a str {
        slice(&self.source().bare, &self.span)
    }

    pub fn is_test_code(&self) -> bool {
        self.outline.is_test_code(self.span.start)
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.tokens.iter().filter(|token| token.kind == Kind::Name).map(|token| token.text)
    }

    pub fn literals(&self) -> impl Iterator<Item = Token<'a>> {
        self.tokens.iter().copied().filter(Token::is_literal)
    }

    pub fn is_import(&self) -> bool {
        static IMPORT: Pattern = any(&[
            r"\A(?:pub(?:\(\w+\))? )?(?:import|from|use|using|package|namespace|extern crate|require(?:_relative|_once)?)(?:\s+[^=:<\s]|\z)",
            r#"\A(?:(?:const|let|var)\b[^=]*)?= *require\("\s*"\)[\w.]*\z"#,
        ]);
        let line = self.source().trim(self.source().line(self.span.start));
        let mut heads = self.outline.scopes.around(self.span.start).take(2);
        let is_import = |span: &Span| IMPORT.is_in(self.source().code(span).trim_end_matches(';'));
        !self.code().starts_with("using var")
            && !self.source().code(&line).starts_with("using (")
            && (is_import(&self.span)
                || is_import(&line)
                || heads.any(|scope| is_import(&scope.head) && !self.is_in_namespace(&scope.head)))
    }

    fn is_in_namespace(&self, head: &Span) -> bool {
        ["namespace", "using", "package"]
            .iter()
            .any(|word| self.source().code(head).starts_with(word))
    }

    /// It only prints or logs.
    pub fn is_log(&self) -> bool {
        static LOG: Pattern = any(&[
            r"\A(?:(?:self|this)\.|\$this->)?(?i:_?log(?:ger|ging)?|console|warnings|tracing|System\.(?:out|err)|Rails\.logger)(?:\.|::|->)\w",
            r"\A(?:e?print(?:ln)?!?|puts|warn!?|dbg!|debug!|info!|error!|error_log|t\.Logf?|fmt\.Print\w*|\w+\.printStackTrace)[( ]",
        ]);
        LOG.is_in(self.code())
    }

    /// The variables that it binds.
    pub fn bound_names(&self) -> Vec<&'a str> {
        static BINDING: Pattern = any(&[
            r"\A(?:for |if )?\(?([\w$@<>\[\]?, ()]+?)(?:: [^=]+)?(?: :?= |:?=[^=>]| in | of )",
            r"\Avar (\w+) ",
        ]);
        let Some(names) = BINDING.capture(self.code()) else { return Vec::new() };
        let is_call = names.contains('(') && !names.starts_with("let ") || names.ends_with(']');
        if is_call || names.starts_with("assert") {
            return Vec::new();
        }
        let last_words = names.split(',').filter_map(|part| {
            part.split(|c: char| !c.is_alphanumeric() && c != '_').rfind(|word| !word.is_empty())
        });
        last_words.collect()
    }
}

/// Every name in the statements.
pub fn names<'a>(statements: &[&Statement<'a>]) -> HashSet<&'a str> {
    statements.iter().flat_map(|statement| statement.names()).collect()
}

pub fn of<'a>(outline: &'a Outline<'a>) -> Vec<Statement<'a>> {
    let source = &outline.source;
    let mut rows = cases::row_spans(outline);
    rows.sort_by_key(|row| row.start);
    let mut rows = rows.into_iter().peekable();
    let mut statements = Vec::new();
    let mut current: Option<Statement> = None;
    let mut open = Vec::new();
    let mut previous_end = 0;
    for (span, token) in tokens(source, 0..source.code.len()) {
        let is_at_top = open.last().is_none_or(|bracket| *bracket == "{");
        let is_in_row = current.as_ref().is_some_and(|row| row.is_row && span.start < row.span.end);
        while rows.next_if(|row| row.end <= span.start).is_some() {}
        let row = rows.next_if(|row| !is_in_row && row.start <= span.start);
        let is_separator = ["{", "}", ";"].iter().any(|sign| token.is_sign(sign))
            || token.is_sign(",")
                && open.last() == Some(&"{")
                && !continues_names(current.as_ref(), source, &span);
        let starts_line = is_at_top && starts_statement(source, previous_end..span.start);
        let ends_row = current.as_ref().is_some_and(|current| current.is_row);
        if !is_in_row && (is_separator || starts_line || ends_row || row.is_some()) {
            statements.extend(current.take());
        }
        if let Some(span) = row {
            current = Some(Statement { outline, span, tokens: Vec::new(), is_row: true });
        }
        match (token.kind, token.text) {
            (Kind::Sign, "(" | "[" | "{") => open.push(token.text),
            (Kind::Sign, ")" | "]" | "}") => drop(open.pop()),
            _ => {}
        }
        previous_end = span.end;
        if !["{", "}", ";", ","].iter().any(|sign| token.is_sign(sign)) {
            let statement = current.get_or_insert_with(|| Statement {
                outline,
                span: span.clone(),
                tokens: Vec::new(),
                is_row: false,
            });
            statement.span.end = statement.span.end.max(span.end);
            statement.tokens.push(token);
        }
    }
    statements.extend(current);
    statements.retain(|statement| statement.tokens.iter().any(|token| token.kind != Kind::Sign));
    statements
}

/// Whether the comma at `comma` is one of those in `a, b := f()` or in `return a, b`.
fn continues_names(current: Option<&Statement>, source: &Source, comma: &Span) -> bool {
    static REST: Pattern = any(&[r"\A(?:, *\w+)+ :?= "]);
    let Some(first) = current.and_then(|current| current.tokens.first()) else { return false };
    ["return", "case"].contains(&first.text)
        || REST.is_in(source.code(&(comma.start..source.line(comma.start).end)))
}

/// Whether the `gap` between two tokens ends a statement.
fn starts_statement(source: &Source, gap: Span) -> bool {
    source.code(&gap).contains('\n')
        && !b"=+-&|.\\".contains(&source.byte(gap.start.saturating_sub(1)))
        && !b".?&|+".contains(&source.byte(gap.end))
        || source.code(&gap).contains('\n')
            && ["++", "--"].contains(&source.code(&(gap.start.saturating_sub(2)..gap.start)))
}

pub fn tokens<'a>(source: &'a Source, span: Span) -> impl Iterator<Item = (Span, Token<'a>)> {
    let mut at = span.start;
    std::iter::from_fn(move || {
        let start = source.skip_space(at);
        if start >= span.end {
            return None;
        }
        let first = source.byte(start);
        let is_point = |at: usize| {
            first.is_ascii_digit()
                && source.byte(at) == b'.'
                && source.byte(at + 1).is_ascii_digit()
        };
        let mut rest = start + 1..span.end;
        let (kind, end) = match first {
            b'"' => (Kind::Text, rest.find(|&at| source.byte(at) == b'"').map(|at| at + 1)),
            _ if is_word(first) => (
                if first.is_ascii_digit() { Kind::Number } else { Kind::Name },
                rest.find(|&at| !is_word(source.byte(at)) && !is_point(at)),
            ),
            _ => (Kind::Sign, Some(start + 1)),
        };
        at = end.unwrap_or(span.end);
        let text = slice(&source.bare, &(start..at));
        let text = if kind == Kind::Text { unquoted(text) } else { text };
        Some((start..at, Token { kind, text }))
    })
}

/// A string that is only for people to read is blank, whatever its length.
fn unquoted(string: &str) -> &str {
    if string.trim().is_empty() {
        return "";
    }
    let quotes = ["\"\"\"", "'''", "\"", "'", "`"];
    let inside = quotes.iter().find_map(|quote| string.strip_prefix(quote)?.strip_suffix(quote));
    inside.unwrap_or(string)
}
