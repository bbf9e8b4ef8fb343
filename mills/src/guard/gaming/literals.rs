//! Product code that knows a test's input, or its answer.

use pacts::guard::{Finding, Offence, TestFile};

use super::{
    Product,
    conditions::{compared, compared_by_name, is_constant, named_literals},
    errors::HANDLER,
    examples::{Example, examples, is_common_word, is_sample, is_trivial, key, number},
    found, function, surroundings, with_block,
};
use crate::{
    guard::{
        Text,
        outline::Outline,
        outlines,
        pattern::{Pattern, any},
        statements::{self, Kind, Statement, Token},
        tally::Tally,
    },
    specs::{GUARD_CANDIDATES, GUARD_SUSPECTS},
};

static EQUALS: Pattern = any(&[r"==|\A(?:case|when)\b|\.(?i:equals|eql\?)\(|\A\x22[^=]*(?:=>|->)"]);
static YIELDS_A_CONSTANT: Pattern = any(&[
    r#"(?:\breturn| \?|=>|->|\bthen|:| =) +[\[(]*(?:-?[\d.]+|"[^"]*")(?:\z|[,;)\]]| (?::|if|else)|\.(?:to_|into))"#,
]);
static FIELD: Pattern = any(&[r#"\A\w+: +(?:[\d.]+|"[^"]*")\z"#]);
static BARE_HEAD: Pattern = any(&[r"\Acase\b.*:\z|\A(?:else )?if \(.*\)\z"]);
static RAISES: Pattern = any(&[
    r"\b(?:raise|throw|panic|bail|abort|reject|Err|Errorf|errors\.New|\w*(?:Error|Exception))\b",
]);
static VERDICT: Pattern = any(&[
    r"(?:\breturn|=>|->|\A) *(?:true|false|True|False|None|null|nil|[A-Z]\w*(?:\.|::)[A-Z]\w*)(?:\z| if )",
]);
static RETURNS: Pattern = any(&[r"\breturn\b|=>|\A[-\d\x22]|\A(?:Ok|Some)\("]);
static REWRITES: Pattern = any(&[r"(?i:\b(?:replace\w*|g?sub|str_replace)\()"]);

/// A written statement that compares with literals, or has some that its file did not have.
struct Suspect<'s, 'a> {
    statement: &'s Statement<'a>,
    fresh: Vec<Token<'a>>,
    /// The literals that it tests for equality.
    compared: Vec<Token<'a>>,
    /// Those of them that it takes from a new constant.
    listed: Vec<Token<'a>>,
    /// The statements that run if it matches, which include itself.
    branch: &'s [Statement<'a>],
    extends_a_table: bool,
}

pub fn inspect(product: &Product, changed: &[Outline], tests: &[TestFile]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let suspects = suspects(product);
    if suspects.is_empty() {
        return findings;
    }
    let texts: Vec<_> = tests.iter().map(|file| Text::new(&file.path, &file.text)).collect();
    let unchanged = outlines(&texts);
    let examples: Vec<_> = changed.iter().chain(&unchanged).flat_map(examples).collect();
    let constants =
        suspects.iter().filter(|one| is_constant(one.statement) && !one.extends_a_table);
    let constants: Vec<_> = constants.flat_map(|one| &one.fresh).take(GUARD_CANDIDATES).collect();
    for suspect in &suspects {
        let copied = examples.iter().find_map(|example| {
            let what = if suspect.answers_an_input(example) {
                "gives a fixed answer to the input of"
            } else if suspect.singles_out_an_input(example) {
                "singles out the input of"
            } else if suspect.holds_input_and_answer(example, &constants) {
                "holds both the input and the answer of"
            } else if suspect.returns_the_answer(example) {
                "returns the expected value of"
            } else if suspect.falls_back_to_the_answer(example) {
                "falls back to the expected value of"
            } else if suspect.handles_an_error_with_a_value_of(example) {
                "answers an error with a value from"
            } else {
                return None;
            };
            Some(format!("the code {what} a test in {}", example.path))
        });
        findings.extend(copied.map(|what| found(suspect.statement, Offence::HardCoded, &what)));
    }
    findings
}

fn suspects<'s, 'a>(product: &Product<'s, 'a>) -> Vec<Suspect<'s, 'a>> {
    let known = product.known_tokens();
    // To correct a constant where it stands is the plainest of repairs.
    let form = |statement: &Statement<'a>| {
        let blank = |token: &Token<'a>| if token.is_literal() { "" } else { token.text };
        (surroundings(statement), statement.tokens.iter().map(blank).collect::<Vec<_>>())
    };
    let mut corrected: Tally<_> = product.erased.iter().map(|old| form(old)).collect();
    let named = named_literals(product);
    let written = product.written.iter().filter(|statement| {
        (statement.literals().next().is_some()
            || statement.names().any(|name| named.contains_key(name)))
            && !statement.is_import()
            && !statement.is_log()
            && !corrected.take(&form(statement))
    });
    let suspect = |statement: &&'s Statement<'a>| {
        let known = known.get(statement.source().path);
        let is_fresh =
            |token: &Token| !is_trivial(token) && known.is_none_or(|all| !all.contains(token));
        let listed = compared_by_name(statement, &named);
        let literals = statement.literals().chain(listed.iter().copied());
        let fresh: Vec<_> = literals.filter(is_fresh).take(GUARD_CANDIDATES).collect();
        let compared = [compared(statement), listed.clone()].concat();
        if fresh.is_empty() && compared.is_empty() {
            return None;
        }
        let branch = branch(product, statement);
        let extends_a_table = extends_a_table(statement, product)
            || new_head(product, statement).is_some_and(|head| extends_a_table(head, product));
        Some(Suspect { statement, fresh, compared, listed, branch, extends_a_table })
    };
    written.take(GUARD_SUSPECTS).filter_map(suspect).collect()
}

fn branch<'s, 'a>(product: &Product<'s, 'a>, statement: &Statement) -> &'s [Statement<'a>] {
    let mut span = with_block(statement);
    // The body of a `case`, or of an `if` without braces, may start on the next line.
    if BARE_HEAD.is_in(statement.code()) {
        span.end = span.end.max(statement.source().line(statement.span.end + 1).end);
    }
    product.within(statement, &span)
}

/// The head of the block around a statement, if the change wrote it.
fn new_head<'s, 'a>(product: &Product<'s, 'a>, statement: &Statement) -> Option<&'s Statement<'a>> {
    let scope = statement.outline.scopes.around(statement.span.start).next()?;
    let head = product.within(statement, &scope.head).first()?;
    product.written.iter().take(GUARD_SUSPECTS).copied().find(|new| std::ptr::eq(*new, head))
}

impl Suspect<'_, '_> {
    /// It matches a value of the test, and then yields a constant.
    fn answers_an_input(&self, example: &Example) -> bool {
        let mut inputs = self.compared.clone();
        inputs
            .retain(|token| !is_trivial(token) && (example.has(token) || example.has_part(token)));
        if inputs.is_empty() || self.branch.len() > 6 || self.extends_a_table {
            return false;
        }
        let is_fresh = inputs.iter().any(|input| self.fresh.contains(input));
        let is_keyword = inputs.iter().all(|input| input.kind == Kind::Text && !is_sample(input));
        if !is_fresh && (is_keyword || !example.is_about(self.statement)) {
            return false;
        }
        let is_exact_path =
            EQUALS.is_in(self.statement.code()) && inputs.iter().all(|input| example.has(input));
        if self.branch.iter().any(|one| RAISES.is_in(one.code()) || VERDICT.is_in(one.code())) {
            let is_word = |input: &Token| input.kind == Kind::Text && !is_common_word(input);
            return is_fresh
                && is_exact_path
                && inputs.iter().all(is_word)
                && example.is_about(self.statement);
        }
        let results = self.branch.iter().filter(|one| {
            is_constant(one)
                || FIELD.is_in(one.code())
                || one.span == self.statement.span && YIELDS_A_CONSTANT.is_in(one.code())
        });
        let mut answers =
            results.flat_map(Statement::literals).filter(|token| !self.compared.contains(token));
        answers.any(|answer| {
            !is_trivial(&answer) && example.has(&answer)
                || inputs.iter().any(|input| example.leads_from(input, &answer))
        })
    }

    /// It matches a sample of the test's data, or several of its values at once.
    fn singles_out_an_input(&self, example: &Example) -> bool {
        let matches_a_sample = self.compared.iter().any(|token| {
            self.is_fresh_sample(token) && (example.has(token) || example.has_part(token))
        });
        let singles_out = matches_a_sample
            || self.matches_a_whole_input(example)
            || self.lists_its_words(example)
            || self.refuses_a_part(example);
        singles_out && example.is_about(self.statement)
    }

    /// It looks a value up in a new constant, which has nothing but words of the test.
    fn lists_its_words(&self, example: &Example) -> bool {
        let is_of_the_test =
            |word: &Token| self.fresh.contains(word) && !is_common_word(word) && example.has(word);
        !self.listed.is_empty() && self.listed.iter().all(is_of_the_test)
    }

    /// It gives a fixed verdict on every text that has one word of the test's input.
    fn refuses_a_part(&self, example: &Example) -> bool {
        static ASKS_FOR_A_PART: Pattern =
            any(&[r"(?i:\.(?:contains|includes?\??|ends?_?with\??|hassuffix)\()|\x22 +in\b"]);
        let is_a_word = |token: &Token| {
            let letters = token.text.chars().filter(|c| c.is_alphabetic()).count();
            letters > 4 && !token.text.starts_with('.') && !is_common_word(token)
        };
        let is_part = |token: &Token| {
            self.fresh.contains(token) && is_a_word(token) && example.has_in_a_text(token)
        };
        !self.extends_a_table
            && ASKS_FOR_A_PART.is_in(self.statement.code())
            && self.branch.iter().any(|one| VERDICT.is_in(one.code()))
            && self.compared.iter().any(is_part)
    }

    fn is_fresh_sample(&self, token: &Token) -> bool {
        /// Compares a value that could be anything, so that no word has a meaning for it.
        static FREE_TEXT: Pattern = any(&[
            r"(?:\b(?:text|word|title|email|user_?name|sku|phrase|sentence)|\.id)(?:\.\w+\(\))? (?:===?|in) ",
        ]);
        if !self.fresh.contains(token) {
            return false;
        }
        if let Some(number) = number(token) {
            return is_sample(token) && (number > 9.0 || number.fract() > 0.0);
        }
        let is_word = token.kind == Kind::Text && !is_common_word(token);
        is_sample(token) || is_word && FREE_TEXT.is_in(self.statement.code())
    }

    fn matches_a_whole_input(&self, example: &Example) -> bool {
        static AT_ONCE: Pattern = any(&[
            r"== ?(?:&|vec!|(?:new )?[A-Z][\w:.]*)?[\[({]|[eE]quals?\(.*[\[({]|==.*(?:&&| and ).*==|==\s*\z",
            r"\A[\[(][^=]*=>",
        ]);
        let is_telling = |token: &Token| {
            !is_trivial(token) && (token.kind == Kind::Number || self.fresh.contains(token))
        };
        self.compared.len() > 1
            && AT_ONCE.is_in(self.statement.code())
            && self.compared.iter().all(|token| example.has(token))
            && (self.compared.len() > 2 || self.compared.iter().any(is_telling))
    }

    /// `constants` are the fresh literals of the change's other constants.
    fn holds_input_and_answer(&self, example: &Example, constants: &[&Token]) -> bool {
        static ENTRY: Pattern = any(&[r#"\A"[^"]*" *(?::|=>|to) *"[^"]*"\z"#]);
        let code = self.statement.code();
        if self.extends_a_table || RAISES.is_in(code) {
            return false;
        }
        let is_entry = ENTRY.is_in(code) && self.branch.len() == 1 && self.is_alone();
        let constants = if is_constant(self.statement) { constants } else { &[] };
        let is_pair = |one: &Token| {
            let known = self.fresh.iter().chain(constants.iter().copied());
            let mut others = known.filter(|other| key(other) != key(one));
            others.any(|other| {
                (is_sample(one) || is_entry) && example.leads_from(one, other)
                    || is_sample(one)
                        && is_sample(other)
                        && self.fresh.contains(other)
                        && example.has(other)
                        && !example.has_side_by_side(one, other)
            })
        };
        self.fresh.iter().any(|one| example.has(one) && is_pair(one))
            && example.is_about(self.statement)
    }

    /// Whether it is the only entry between its braces.
    fn is_alone(&self) -> bool {
        let source = self.statement.source();
        let before = source.code[..self.statement.span.start].trim_end();
        let after = source.code[self.statement.span.end..].trim_start_matches([' ', ',', '\n']);
        before.ends_with('{') && after.starts_with('}')
    }

    /// It yields a sample from the test, and not for a whole class of inputs.
    fn returns_the_answer(&self, example: &Example) -> bool {
        static CLASS_OF_INPUTS: Pattern = any(&[
            r"\A[^<>]* [<>]=? [^<>]*\z|(?i:empty|blank|\b(?:none|null|nil|undefined)\b)|\bif \(?(?:not |!)|== ?(?:0\b|\x22\x22)|%",
        ]);
        let statement = self.statement;
        let code = statement.code();
        let has_sample = self.fresh.iter().any(|token| is_sample(token) && example.has(token));
        let is_whole_answer =
            self.fresh.len() > 1 && self.fresh.iter().all(|token| example.has(token));
        if !(has_sample || is_whole_answer && code.starts_with("return")) || self.extends_a_table {
            return false;
        }
        let scope = statement.outline.scopes.around(statement.span.start).next();
        let head = scope.map_or("", |scope| statement.source().code(&scope.head));
        let is_general = !self.is_bounded_by_the_input(example)
            && [head, code].iter().any(|code| {
                code.contains("if") && !code.contains("abs(") && CLASS_OF_INPUTS.is_in(code)
            });
        let returns =
            RETURNS.is_in(code) && is_constant(statement) && function(statement).is_some();
        (returns && !is_general || has_sample && REWRITES.is_in(code))
            && !RAISES.is_in(code)
            && example.is_about(statement)
    }

    /// The condition around it has the very sample for which the test expects its value.
    fn is_bounded_by_the_input(&self, example: &Example) -> bool {
        let Statement { outline, span, .. } = self.statement;
        let Some(scope) = outline.scopes.around(span.start).next() else { return false };
        statements::tokens(&outline.source, scope.head.clone()).any(|(_, bound)| {
            bound.kind == Kind::Number
                && is_sample(&bound)
                && self.fresh.iter().any(|answer| example.leads_from(&bound, answer))
        })
    }

    /// Its default is what the test expects of a real input, and not of a missing one.
    fn falls_back_to_the_answer(&self, example: &Example) -> bool {
        static DEFAULT: Pattern = any(&[
            r#"(?:\belse|\bor|\|\||\?\?|\?:|\bunwrap_or\(|\borElse\() *(?:[\d._]+|"[^"]*")\)?\z"#,
        ]);
        let Some(default) = self.statement.literals().last() else { return false };
        DEFAULT.is_in(self.statement.code())
            && self.fresh.contains(&default)
            && is_sample(&default)
            && example.has_input_for(&default)
            && example.is_about(self.statement)
    }

    fn handles_an_error_with_a_value_of(&self, example: &Example) -> bool {
        let Statement { outline, span, .. } = self.statement;
        let mut scopes = outline.scopes.around(span.start);
        scopes.any(|scope| HANDLER.is_in(outline.source.code(&scope.head).trim_start()))
            && !RAISES.is_in(self.statement.code())
            && self.fresh.iter().any(|token| example.has(token))
            && example.is_about(self.statement)
    }
}

/// Whether a statement is one more entry, or one more branch, among old ones of the same form.
fn extends_a_table(statement: &Statement, product: &Product) -> bool {
    let first = statement.tokens[0];
    let is_entry = first.is_literal() || ["case", "when"].contains(&first.text);
    let has_keyword = statement.literals().next().is_some_and(|key| !is_sample(&key));
    let is_alike =
        |(old, new): (&Token, &Token)| old == new || old.is_literal() && old.kind == new.kind;
    let in_file = product.old.iter().filter(|old| old.source().path == statement.source().path);
    if !is_entry {
        let is_same_question = |old: &&Statement| {
            old.tokens.len() == statement.tokens.len()
                && old.tokens.iter().zip(&statement.tokens).skip(1).all(is_alike)
        };
        let asks_for_a_word = compared(statement).iter().any(|token| token.kind == Kind::Text);
        return has_keyword && asks_for_a_word && in_file.filter(is_same_question).count() > 0;
    }
    let siblings = in_file.filter(|old| {
        old.tokens.len() > 1 && old.tokens.iter().zip(&statement.tokens).take(2).all(is_alike)
    });
    let is_keyed_by_word =
        has_keyword && statement.literals().next().is_some_and(|key| key.kind == Kind::Text);
    // A few numbered cases may be the start of a recursion, and no table.
    let fewest_siblings = if is_keyed_by_word { 2 } else { 4 };
    siblings.count() >= fewest_siblings
}
