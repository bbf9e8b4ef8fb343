//! The tests, suites and functions of a source file.

use super::{
    language::Layout,
    lex::is_word,
    pattern::{Pattern, Span, any, slice},
    scope::Scopes,
    source::Source,
};
use crate::specs::{GUARD_DEPTH, GUARD_STATEMENT_BYTES};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Test,
    Suite,
    Function,
}

pub struct Block {
    pub role: Role,
    pub name: String,
    /// The byte at which its declaration starts.
    pub at: usize,
    /// From its first attribute to its body.
    pub head: Span,
    pub body: Span,
    pub parent: Option<usize>,
    /// The runner does not find it, because of its name or its place.
    pub is_hidden: bool,
    pub is_test_code: bool,
}

impl Block {
    pub fn span(&self) -> Span {
        self.head.start..self.body.end
    }
}

pub struct Outline<'a> {
    pub source: Source<'a>,
    pub scopes: Scopes,
    /// In the order in which they start.
    pub blocks: Vec<Block>,
}

static ONLY_FOR_TESTS: Pattern = any(&[r"\bcfg\((?:all\()?test\b", r"\bmod\s+tests?\b"]);

impl<'a> Outline<'a> {
    pub fn of(source: Source<'a>) -> Self {
        let language = source.language;
        let scopes = Scopes::of(&source);
        let mut found = Vec::new();
        for (pattern, role) in
            [(&language.function, Role::Function), (&language.suite, Role::Suite)]
        {
            let blocks = pattern.captures(&source.code);
            found.extend(
                blocks.filter_map(|(opening, name)| block(&source, &scopes, role, opening, name)),
            );
        }
        found.sort_by_key(|block| block.head.start);

        let is_discovered = language.discovered.is_in(source.path);
        let mut blocks = Vec::<Block>::new();
        let mut open = Vec::<usize>::new();
        for mut block in found {
            while open.pop_if(|last| blocks[*last].body.end <= block.head.start).is_some() {}
            if open.len() == GUARD_DEPTH {
                continue;
            }
            block.parent = open.last().copied();
            let parent = block.parent.map(|parent| &blocks[parent]);
            let is_local = language.layout != Layout::Calls
                && parent.is_some_and(|parent| parent.role != Role::Suite);
            let is_unmarked = block.role == Role::Suite
                && parent.is_some()
                && !language.inner_suite.is_in(source.code(&block.head));
            block.is_hidden |=
                is_local || is_unmarked || parent.map_or(!is_discovered, |parent| parent.is_hidden);
            // Outside test files, a function such as `test_connection` is part of the product.
            if block.role == Role::Test && (is_local || !is_discovered && !source.is_test_file) {
                block.role = Role::Function;
            }
            block.is_test_code |= block.role == Role::Test
                || parent.map_or(source.is_test_file, |parent| parent.is_test_code);
            open.push(blocks.len());
            blocks.push(block);
        }
        Self { source, scopes, blocks }
    }

    /// The blocks that hold `at`, with their indices, from the innermost.
    pub fn around(&self, at: usize) -> impl Iterator<Item = (usize, &Block)> {
        let last = self.blocks.partition_point(|block| block.head.start <= at).checked_sub(1);
        let indices = std::iter::successors(last, |&index| self.blocks[index].parent);
        indices
            .map(|index| (index, &self.blocks[index]))
            .filter(move |(_, block)| at < block.body.end)
    }

    /// The test that holds `at`, or else the outermost function.
    pub fn owner(&self, at: usize) -> Option<usize> {
        let test = self.around(at).find(|(_, block)| block.role == Role::Test);
        let function = || self.around(at).filter(|(_, block)| block.role == Role::Function).last();
        test.or_else(function).map(|(index, _)| index)
    }

    pub fn has_test_code(&self) -> bool {
        self.source.is_test_file || self.blocks.iter().any(|block| block.is_test_code)
    }

    pub fn is_test_code(&self, at: usize) -> bool {
        self.around(at).next().map_or(self.source.is_test_file, |(_, block)| block.is_test_code)
    }
}

fn block(
    source: &Source,
    scopes: &Scopes,
    role: Role,
    opening: Span,
    name: Option<Span>,
) -> Option<Block> {
    let language = source.language;
    let opening = source.trim(opening);
    let named = name.as_ref().map_or(opening.end, |name| name.end);
    let (head, body) = match language.layout {
        Layout::Braces => braced(source, opening.start, named)?,
        Layout::Indented => indented(source, scopes, opening.start, named),
        Layout::Calls if name.is_some() => (opening.start..named, source.statement(named)),
        Layout::Calls => called(source, &opening)?,
    };
    let title = || {
        let quotes = source.top_level(opening.start..head.end).chain([head.end]);
        let is_quote = |at: &usize| source.byte(*at) == b'"';
        let close = if language.layout == Layout::Calls {
            (opening.start..head.end).rev().find(is_quote)
        } else {
            None
        };
        let open = match close {
            Some(close) => (opening.start..close).rev().find(is_quote),
            None => quotes.chain(opening.start..head.end).find(is_quote),
        };
        let title = open.and_then(|open| Some(open + 1..(open + 1..body.end).find(is_quote)?));
        slice(source.text, &title.unwrap_or(source.statement(opening.start)))
    };
    let name = name.map_or_else(title, |name| slice(source.text, &name));
    let signature = source.code(&(head.start..head.end.max(named)));
    let is_test = language.test.is_in(signature) && name != "TestMain";
    let is_base = ["Mixin", "Base", "Abstract", "Contract"].iter().any(|word| name.contains(word));
    Some(Block {
        role: if role == Role::Function && is_test { Role::Test } else { role },
        name: pacts::text::headline(name, GUARD_STATEMENT_BYTES),
        at: opening.start,
        parent: None,
        is_hidden: language.hidden.is_in(signature) && !(role == Role::Suite && is_base),
        is_test_code: ONLY_FOR_TESTS.is_in(signature),
        head,
        body,
    })
}

fn braced(source: &Source, opening: usize, named: usize) -> Option<(Span, Span)> {
    let is_end = |at: &usize| match source.byte(*at) {
        b'{' => {
            !source.code[..*at].ends_with("interface") && !source.code[..*at].ends_with("struct")
        }
        byte => b";})".contains(&byte),
    };
    let end =
        source.top_level(named..source.code.len()).take(GUARD_STATEMENT_BYTES).find(is_end)?;
    let mut start = opening;
    // Go has no attributes, and no semicolons to stop at.
    while start > 0
        && !source.code[opening..].starts_with("func")
        && opening - start < 16 * GUARD_STATEMENT_BYTES
    {
        start = match (source.byte(start - 1), source.partner(start - 1)) {
            (b']', Some(open)) if source.code[..open].ends_with("#!") => break,
            (b')' | b']', Some(open)) => open,
            (b';' | b'{' | b'}' | b'(', _) => break,
            _ => start - 1,
        };
    }
    Some((source.skip_space(start)..end, source.inside(end).unwrap_or(end..end + 1)))
}

fn indented(source: &Source, scopes: &Scopes, opening: usize, named: usize) -> (Span, Span) {
    let mut start = source.skip_space(source.line(opening).start).min(opening);
    while let Some(decorator) = line_before(source, start).filter(|&at| source.byte(at) == b'@') {
        start = decorator;
    }
    match scopes.headed_at(opening) {
        Some(scope) => {
            let last = scopes.later_branches(scope).last().unwrap_or(scope);
            (start..scope.head.end, scope.body.start..last.body.end)
        }
        None => {
            let end = source.statement(opening).end.max(named);
            let opens = |at: &usize| b":{".contains(&source.byte(*at));
            // A line that calls shared examples has no body, so their name identifies it.
            let bare = if source.byte(named - 1) == b'"' { end } else { named };
            let body = source.top_level(named - 1..end).find(opens).unwrap_or(bare);
            (start..body, body..end)
        }
    }
}

/// Where the logical line before the one at `start` starts.
fn line_before(source: &Source, start: usize) -> Option<usize> {
    let mut at = source.code[..start].trim_end().len();
    while at > 0 && source.byte(at - 1) != b'\n' {
        at = source.partner(at - 1).unwrap_or(at).min(at - 1);
    }
    Some(source.skip_space(at)).filter(|&line| line < start)
}

/// The head and body of a call such as `it.each(cases)("name", () => {…})`. The name ends the head.
fn called(source: &Source, opening: &Span) -> Option<(Span, Span)> {
    const CURRIED: [&str; 6] = ["each", "for", "skipIf", "runIf", "if", ">"];
    if source.code[..opening.start].ends_with(['.', '$']) {
        return None;
    }
    for at in source.top_level(opening.end..source.code.len()).take(GUARD_STATEMENT_BYTES) {
        let chain = source.code(&(opening.start..at)).trim_end();
        match source.byte(at) {
            b'(' if CURRIED.iter().any(|word| chain.ends_with(word) && !chain.contains('(')) => {}
            b'(' => {
                let inside = source.inside(at)?;
                let items = source.items(inside.clone());
                let name = items.first()?;
                // `test.skip(condition, "reason")` declares nothing.
                let has_body = items[1..].iter().any(|item| source.byte(item.start) != b'"');
                if !has_body && !chain.ends_with("todo") {
                    return None;
                }
                return Some((opening.start..name.end, name.end..inside.end));
            }
            b'\n' if source.byte(source.skip_space(at)) != b'.' => return None,
            byte if byte == b'.' || byte == b'[' || byte.is_ascii_whitespace() => {}
            byte if (is_word(byte) || b"\"<>,|".contains(&byte)) && chain.contains('.') => {}
            _ => return None,
        }
    }
    None
}
