//! The tests, suites and functions of a source file.

use super::{
    declarations::{self, Declaration},
    language::Layout,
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
        let is_discovered = source.language.discovered.is_in(source.path);
        let mut blocks = Vec::<Block>::new();
        let mut open = Vec::<usize>::new();
        for declaration in declarations::of(&source) {
            let mut block = block(&source, declaration);
            while open.pop_if(|last| blocks[*last].body.end <= block.head.start).is_some() {}
            if open.len() == GUARD_DEPTH {
                continue;
            }
            block.parent = open.last().copied();
            let parent = block.parent.map(|parent| &blocks[parent]);
            apply_place(&source, &mut block, parent, is_discovered);
            open.push(blocks.len());
            blocks.push(block);
        }
        Self { scopes: Scopes::of(&source), source, blocks }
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

fn block(source: &Source, declaration: Declaration) -> Block {
    let Declaration { role, name, at, head, body } = declaration;
    let language = source.language;
    let name = slice(source.text, &name).trim_matches('`');
    let signature = source.code(&head);
    let is_marked = language.test.is_in(signature)
        || language.test_comment.is_in(comment_before(source, head.start));
    let is_test = role == Role::Function && is_marked && name != "TestMain";
    let is_base = ["Mixin", "Base", "Abstract", "Contract"].iter().any(|word| name.contains(word));
    Block {
        role: if is_test { Role::Test } else { role },
        name: pacts::text::headline(name, GUARD_STATEMENT_BYTES),
        at,
        parent: None,
        is_hidden: language.hidden.is_in(signature) && !(role == Role::Suite && is_base),
        is_test_code: ONLY_FOR_TESTS.is_in(signature),
        head,
        body,
    }
}

/// The comment that ends just before `at`, or nothing.
fn comment_before<'a>(source: &Source<'a>, at: usize) -> &'a str {
    let earlier = &source.comments[..source.comments.partition_point(|span| span.end <= at)];
    match earlier.last() {
        Some(comment) if source.skip_space(comment.end) == at => slice(source.text, comment),
        _ => "",
    }
}

/// Decides what follows from the file and the `parent` in which a block stands.
fn apply_place(source: &Source, block: &mut Block, parent: Option<&Block>, is_discovered: bool) {
    let language = source.language;
    let is_local =
        language.layout != Layout::Calls && parent.is_some_and(|parent| parent.role != Role::Suite);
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
}
