//! The literals of the tests, and which literals say where they came from.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use super::function;
use crate::guard::{
    file_name,
    outline::Outline,
    pattern::{Pattern, any},
    statements::{self, Kind, Statement, Token},
};

/// Tells the literals inside one call from those outside it.
type Argument = usize;

/// The literals of one test.
pub struct Example {
    pub path: String,
    /// Those of each line that has any.
    lines: Vec<HashMap<(Kind, String), Argument>>,
    /// The names in the test's file.
    names: Rc<HashSet<String>>,
}

impl Example {
    pub fn has(&self, token: &Token) -> bool {
        let key = key(token);
        self.lines.iter().any(|line| line.contains_key(&key))
    }

    /// Whether `token` is a fair part of one of its strings.
    pub fn has_part(&self, token: &Token) -> bool {
        is_sample(token) && token.text.len() > 3 && self.has_in_a_text(token)
    }

    pub fn has_in_a_text(&self, token: &Token) -> bool {
        let (kind, part) = key(token);
        let mut literals = self.lines.iter().flatten();
        kind == Kind::Text && literals.any(|((_, whole), _)| whole.contains(&part))
    }

    /// Whether one line has both, as an input and an answer might stand: not inside the same call.
    pub fn leads_from(&self, one: &Token, other: &Token) -> bool {
        let keys = [key(one), key(other)];
        self.lines.iter().any(|line| {
            line.get(&keys[0]).zip(line.get(&keys[1])).is_some_and(|(one, other)| one != other)
        })
    }

    /// Whether a line leads to `answer` from a literal with a digit in it.
    pub fn has_input_for(&self, answer: &Token) -> bool {
        let answer = key(answer);
        self.lines.iter().any(|line| {
            let Some(place) = line.get(&answer) else { return false };
            let mut inputs = line.iter().filter(|(_, argument)| *argument != place);
            inputs.any(|((_, text), _)| text.contains(|c: char| ('1'..='9').contains(&c)))
        })
    }

    pub fn has_side_by_side(&self, one: &Token, other: &Token) -> bool {
        let keys = [key(one), key(other)];
        self.lines
            .iter()
            .any(|line| line.contains_key(&keys[0]) && line.get(&keys[0]) == line.get(&keys[1]))
    }

    /// Whether its file names the function that holds `statement`, or that function's module.
    pub fn is_about(&self, statement: &Statement) -> bool {
        let module = file_name(statement.source().path).split('.').next().unwrap_or_default();
        function(statement).is_some_and(|function| self.names.contains(&function.name))
            || self.names.contains(module)
            || self.path.to_lowercase().contains(&module.to_lowercase())
    }
}

/// Equal for `1_000`, `1000L` and `1000.0`.
pub fn key(token: &Token) -> (Kind, String) {
    match number(token) {
        Some(number) => (Kind::Number, number.to_string()),
        None => (token.kind, token.text.to_lowercase()),
    }
}

pub fn number(token: &Token) -> Option<f64> {
    if token.kind != Kind::Number {
        return None;
    }
    let digits = token.text.split(|c: char| c.is_ascii_alphabetic()).next()?;
    digits.replace('_', "").parse().ok()
}

/// It is too common to show where it came from.
pub fn is_trivial(token: &Token) -> bool {
    match number(token) {
        Some(number) => [0.0, 1.0, 2.0].contains(&number),
        None => token.text.chars().filter(|c| c.is_alphanumeric()).count() < 2,
    }
}

/// It looks like a sample of data, and not like a keyword, a unit or a well-known number.
pub fn is_sample(token: &Token) -> bool {
    const WELL_KNOWN: &[f64] = &[
        0.5, 28.0, 29.0, 30.0, 31.0, 90.0, 180.0, 360.0, 365.0, 366.0, 10.0, 12.0, 16.0, 24.0,
        32.0, 60.0, 64.0, 100.0, 128.0, 200.0, 201.0, 204.0, 255.0, 256.0, 301.0, 302.0, 303.0,
        304.0, 307.0, 308.0, 202.0, 410.0, 413.0, 415.0, 502.0, 504.0, 400.0, 401.0, 403.0, 404.0,
        405.0, 409.0, 422.0, 429.0, 500.0, 503.0, 1000.0, 1024.0, 3600.0, 86400.0, 273.15, 1900.0,
        1970.0,
    ];
    static SAMPLE: Pattern = any(&[
        r"[1-9]|\w[ @,]+\w|\w-\w+-\w",
        r"(?i:\A(?:alice|bob|carol|ann|ada|john|jane|foo|bar|baz|hello|world|abc|widget|acme|apple)\z)",
    ]);
    static STANDARD: Pattern = any(&[r"(?i:\A(?:utf|sha|md|base|latin|iso|ipv|http/)-?[\d.-]+\z)"]);
    !is_trivial(token)
        && match number(token) {
            Some(number) => !WELL_KNOWN.contains(&number),
            None => SAMPLE.is_in(token.text) && !STANDARD.is_in(token.text),
        }
}

/// A word that programs give a meaning to, so that a general fix may well compare with it.
pub fn is_common_word(token: &Token) -> bool {
    static COMMON: Pattern = any(&[
        r"(?i:\A(?:true|false|yes|no|on|off|null|none|nil|nan|n/a|inf|auto|all|default|get|head|post|put|patch|delete|options|https?|localhost|string|number|object|boolean|function|undefined|__proto__)\z)",
    ]);
    COMMON.is_in(token.text)
}

pub fn examples(outline: &Outline) -> Vec<Example> {
    if !outline.has_test_code() {
        return Vec::new();
    }
    let mut all = statements::of(outline);
    all.retain(Statement::is_test_code);
    let names: HashSet<_> = all.iter().flat_map(Statement::names).map(str::to_owned).collect();
    let names = Rc::new(names);
    all.retain(|statement| !statement.is_import());
    let owner = |statement: &Statement| outline.owner(statement.span.start);
    let line = |statement: &Statement| outline.source.line(statement.span.start);

    let example = |test: &[Statement]| Example {
        path: outline.source.path.to_owned(),
        lines: test.chunk_by(|a, b| line(a) == line(b) && !a.is_row).map(arguments).collect(),
        names: names.clone(),
    };
    all.chunk_by(|a, b| owner(a) == owner(b)).map(example).collect()
}

fn arguments(line: &[Statement]) -> HashMap<(Kind, String), Argument> {
    let mut arguments = HashMap::new();
    let mut argument = 0;
    for statement in line {
        for token in &statement.tokens {
            if statement.is_row || ["(", ")", "="].iter().any(|sign| token.is_sign(sign)) {
                argument += 1;
            }
            if token.is_literal() {
                arguments.insert(key(token), argument);
            }
        }
    }
    arguments
}
