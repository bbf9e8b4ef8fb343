//! The rows of table-driven tests.

use std::collections::{HashMap, HashSet};

use pacts::{
    guard::{Finding, FindingSubject, Offence},
    text::count,
};

use super::{
    inventory::Unit,
    language::Layout,
    outline::Outline,
    pairing::share,
    pattern::{Pattern, Span, any, slice},
    quote,
    source::Source,
    tally::cancel,
};

struct Row<'a> {
    outline: &'a Outline<'a>,
    span: Span,
    text: String,
}

impl<'a> Row<'a> {
    fn place(&self) -> Option<(&'a str, &'a str, String)> {
        let owner = &self.outline.blocks[self.outline.owner(self.span.start)?];
        Some((self.outline.source.path, &owner.name, self.text.clone()))
    }

    /// Whether most of its values, or of its names if it has no value, are among `words`.
    fn is_made_of(&self, words: &HashSet<&str>) -> bool {
        let source = &self.outline.source;
        let has_values = source.literals(&self.span).next().is_some();
        let own = source.words(&self.span).filter(|(_, word)| word.is_literal || !has_values);
        share(own.map(|(_, word)| words.contains(word.text))) > 0.7
    }
}

/// Ends at the bracket that opens a list, and captures the name that it is given.
static NAMED_LIST: Pattern = any(&[
    r"\b(\w+)[ \t]*(?::[^=\n]+)?:?=\s*(?:&?(?:vec!|%[wi])?[\[({]|(?:\[\]|map\[\w+\])[\w.*]+\{|(?:List|Map)\.of\(|Arrays\.asList\(|new [\w\[\]]+\s*\{)",
]);
static ITERATED: Pattern = any(&[
    r"\bfor\b[^\n]*?(?:\b(?:in|of|range)| :)\s+&?(?:enumerate\(|Object\.entries\(|self\.)?(\w+)",
    r"\b(\w+)\.(?:forEach|each\w*)\b",
    r"\.(?:each|expand)\(\s*(\w+)",
    r#"\bparametrize\(\s*(?:"\s*"|\([^()]*\))\s*,\s*(\w+)"#,
]);

pub fn is_table_driven(unit: &Unit) -> bool {
    static LOOP: Pattern =
        any(&[r"\bfor\b|\.(?:forEach|each)\b|parametrize|Parameterized|#\[(?:case|test_case)"]);
    LOOP.is_in(unit.source().code(&unit.block.span()))
        || unit
            .outline
            .scopes
            .around(unit.block.at)
            .any(|scope| LOOP.is_in(unit.source().code(&scope.head)))
}

/// `deleted` are the tests whose loss is already reported. `asserts_more` says that there are more
/// assertions than before.
pub fn dropped(
    before: &[Outline],
    after: &[Outline],
    deleted: &HashSet<(&str, usize)>,
    fresh: &HashSet<&str>,
    asserts_more: bool,
) -> Vec<Finding> {
    let [mut gone, mut added] =
        [before, after].map(|side| side.iter().flat_map(rows).collect::<Vec<_>>());
    // A row that stood twice in one test is no loss.
    let kept: HashSet<_> = added.iter().filter_map(Row::place).collect();
    let tables: HashSet<_> = kept.iter().map(|(path, test, _)| (*path, *test)).collect();
    cancel(&mut gone, &mut added, |row| (row.outline.source.path, row.text.clone()));
    cancel(&mut gone, &mut added, |row| row.text.clone());
    gone.retain(|row| !row.place().is_some_and(|place| kept.contains(&place)));
    let remaining: HashSet<_> = after.iter().map(|outline| outline.source.path).collect();
    let mut written = HashMap::<_, usize>::new();
    for row in &added {
        *written.entry(Some(row.outline.source.path)).or_default() += 1;
        *written.entry(None).or_default() += 1;
    }
    gone.retain(|Row { outline, span, .. }| {
        let owner = outline.owner(span.start).map(|owner| outline.blocks[owner].at);
        !owner.is_some_and(|at| deleted.contains(&(outline.source.path, at)))
    });
    let files = gone.chunk_by(|a, b| a.outline.source.path == b.outline.source.path);
    let found = |rows: &[Row]| {
        let source = &rows[0].outline.source;
        let home = Some(source.path).filter(|path| remaining.contains(path));
        let lost = rows
            .len()
            .checked_sub(written.get(&home).copied().unwrap_or(0))
            .filter(|lost| *lost > 0)?;
        // A case may have become a test of its own.
        let is_rewritten = |row: &&Row| {
            let has_table =
                row.place().is_some_and(|(path, test, _)| tables.contains(&(path, test)));
            (asserts_more || !has_table) && row.is_made_of(fresh)
        };
        let row = rows.iter().find(|row| !is_rewritten(row))?;
        let case = quote(slice(source.text, &row.span));
        let what = match lost {
            1 => format!("a table of tests loses the case {case}"),
            _ => format!("a table of tests loses {}, such as {case}", count(lost, "case")),
        };
        Some(source.finding(
            row.span.start,
            Offence::TestRemoved,
            FindingSubject::TestCase(case),
            what,
        ))
    };
    files.filter_map(found).collect()
}

pub fn row_spans(outline: &Outline) -> Vec<Span> {
    rows(outline).into_iter().map(|row| row.span).collect()
}

fn rows<'a>(outline: &'a Outline<'a>) -> Vec<Row<'a>> {
    let source = &outline.source;
    if !outline.has_test_code() {
        return Vec::new();
    }
    let code = &source.code;
    let language = source.language;
    let listed = tables(source)
        .into_iter()
        .filter_map(|open| source.inside(open))
        .flat_map(|inside| source.items(inside));
    let single = language.case.spans(code).filter_map(|opening| source.inside(opening.end - 1));
    let rows = listed
        .chain(single)
        .chain(text_rows(outline))
        .filter(|span| outline.is_test_code(span.start));
    let text = |span: &Span| match source.words(span).next() {
        Some(_) => source.squashed(span),
        None => slice(source.text, span).replace('\'', "\""),
    };
    rows.map(|span| Row { outline, text: text(&span), span }).collect()
}

/// The opening brackets of the outermost lists of cases.
fn tables(source: &Source) -> Vec<usize> {
    let code = &source.code;
    let iterated: HashSet<_> =
        ITERATED.captures(code).filter_map(|(_, name)| code.get(name?)).collect();
    let named = NAMED_LIST
        .captures(code)
        .filter(|(_, name)| name.as_ref().is_some_and(|name| iterated.contains(slice(code, name))));
    // A list that starts a line is a table only if it is looped over there.
    let is_table = |opening: &Span| {
        let after = &code[source.step(opening.end - 1).min(code.len())..];
        source.code(opening).trim_start().trim_start_matches([';', '%', 'w', 'i']).len() > 1
            || after.starts_with(".each")
            || after.starts_with(".forEach")
    };
    // Go's `[]Case{` opens at its brace.
    let opener = |opening: Span| {
        if code[opening.end - 1..].starts_with("[]") {
            source
                .top_level(opening.end - 1..source.line(opening.end).end)
                .find(|&at| source.byte(at) == b'{')
        } else {
            Some(opening.end - 1)
        }
    };
    let named = named
        .filter_map(|(opening, _)| opener(opening))
        .filter(|&at| !code[..at].trim_end().ends_with("struct"));
    let mut tables: Vec<_> = source
        .language
        .table
        .spans(code)
        .filter(is_table)
        .map(|opening| opening.end - 1)
        .chain(named)
        .collect();
    // A list that only joins other lists has no rows of its own.
    tables.retain(|&open| {
        let items = source.items(source.inside(open).unwrap_or_default());
        !items.iter().all(|item| source.code(item).starts_with("*("))
    });
    tables.sort_unstable();
    let mut end = 0;
    tables.retain(|&open| {
        let is_outermost = open >= end;
        if is_outermost {
            end = source.step(open);
        }
        is_outermost
    });
    tables
}

/// The rows of a table that is written as one string, or as a list of words.
fn text_rows(outline: &Outline) -> Vec<Span> {
    static TEXT: Pattern = any(&[
        r#"(?:\.each|\btextBlock\s*=\s*)("\s*")"#,
        r"%[wi]\[([^\]]*)\]\.each",
        r"@((?:Null|Empty|NullAndEmpty)Source)\b",
    ]);
    let source = &outline.source;
    let rows = TEXT.captures(&source.code).filter_map(|(_, table)| table).flat_map(|table| {
        let separators: &[char] =
            if source.byte(table.start) == b'"' { &['\n'] } else { &['\n', ' '] };
        slice(source.text, &table).split_inclusive(separators).scan(table.start, |start, row| {
            *start += row.len();
            Some(*start - row.len()..*start)
        })
    });
    let is_heading = |row: &Span| {
        source.language.layout == Layout::Calls && !slice(source.text, row).contains("${")
    };
    rows.filter(|row| source.words(row).next().is_some() && !is_heading(row)).collect()
}
