//! The tests on one side of a change, with what each asserts.

use std::collections::{HashMap, HashSet};

use pacts::guard::{Finding, FindingSubject, Offence};

use super::{
    check::{Check, Checks},
    outline::{Block, Outline, Role},
    pattern::{Pattern, Span, any},
    source::{Source, Word},
};
use crate::specs::GUARD_HELPER_CHECKS;

/// A test, or a function that tests may call.
pub struct Unit<'a> {
    pub outline: &'a Outline<'a>,
    pub block: &'a Block,
    /// Its name and then the names of its suites, one on each line.
    pub full_name: String,
    pub body: String,
    pub words: HashSet<Word<'a>>,
    pub checks: Vec<Check>,
    pub skips: Vec<Mark<'a>>,
    pub exits: Vec<usize>,
    pub in_skipped_suite: bool,
    /// The test runner does not find it.
    pub is_hidden: bool,
}

/// Something that skips or focuses tests.
pub struct Mark<'a> {
    pub outline: &'a Outline<'a>,
    pub span: Span,
    /// Equal for marks that differ only in the reason that they give.
    pub key: String,
}

#[derive(Default)]
pub struct Inventory<'a> {
    pub units: Vec<Unit<'a>>,
    /// The skips that are not inside one test.
    pub skips: Vec<Mark<'a>>,
    pub focuses: Vec<Mark<'a>>,
    /// What each function asserts, by its name.
    pub helpers: HashMap<&'a str, Vec<Check>>,
    pub modules: HashSet<&'a str>,
}

/// A function from a file outside the change is known only by its name.
static ASSERTING_NAME: Pattern = any(&[
    r"\A_?(?:assert|expect|verify|check|must|require)(?:_\w|[A-Z])",
    r"\A(?:check|Assert\w+)$",
]);

impl<'a> Unit<'a> {
    pub fn source(&self) -> &'a Source<'a> {
        &self.outline.source
    }

    pub fn is_test(&self) -> bool {
        self.block.role == Role::Test
    }

    pub fn runs(&self) -> bool {
        self.is_test()
            && !self.is_hidden
            && !self.in_skipped_suite
            && self.skips.is_empty()
            && self.exits.is_empty()
    }

    /// The names of its suites.
    pub fn suites(&self) -> &str {
        &self.full_name[self.block.name.len().min(self.full_name.len())..]
    }

    /// A finding about this test or helper, at the byte `at`. `predicate` follows its name.
    pub fn finding(&self, at: usize, offence: Offence, predicate: &str) -> Finding {
        let noun = if self.is_test() { "test" } else { "helper" };
        let what = format!("{noun} {} {predicate}", super::quote(&self.block.name));
        let subject = FindingSubject::Test {
            name: self.block.name.clone(),
            suites: self.suites().lines().skip(1).map(str::to_owned).collect(),
        };
        self.source().finding(at, offence, subject, what)
    }
}

impl<'a> Inventory<'a> {
    pub fn of(outlines: &'a [Outline<'a>]) -> Self {
        let mut inventory = Self::default();
        let files: Vec<_> = outlines
            .iter()
            .filter(|outline| outline.has_test_code())
            .map(|outline| (outline, Checks::of(outline)))
            .collect();
        let suites = outlines
            .iter()
            .flat_map(|outline| &outline.blocks)
            .filter(|block| block.role == Role::Suite);
        inventory.modules = suites.map(|block| &*block.name).collect();
        let mut checks_of_unit = Vec::new();
        for (outline, checks) in &files {
            inventory.add(outline, checks);
            checks_of_unit.resize(inventory.units.len(), checks);
        }
        // The second round finds the helpers that only call helpers.
        for is_last in [false, true] {
            inventory.list_helpers();
            for (index, checks) in checks_of_unit.iter().enumerate() {
                if is_last || !inventory.units[index].is_test() {
                    let calls = inventory.calls(&inventory.units[index], checks);
                    let own = &mut inventory.units[index].checks;
                    own.retain(|check| !check.is_helper);
                    own.extend(calls);
                }
            }
        }
        inventory
    }

    fn add(&mut self, outline: &'a Outline<'a>, checks: &Checks) {
        let source = &outline.source;
        let mut units: Vec<_> = outline
            .blocks
            .iter()
            .enumerate()
            .map(|(index, block)| {
                let is_unit = block.is_test_code
                    && block.role != Role::Suite
                    && outline.owner(block.at) == Some(index);
                if is_unit { Some(unit(outline, block)) } else { None }
            })
            .collect();
        for check in checks.all() {
            if let Some(unit) =
                outline.owner(check.span.start).and_then(|owner| units[owner].as_mut())
            {
                unit.checks.push(check);
            }
        }
        for exit in checks.exits() {
            if let Some(unit) = outline.owner(exit).and_then(|owner| units[owner].as_mut()) {
                unit.exits.push(exit);
            }
        }

        let skipped_suites = self.add_skips(outline, &mut units);
        self.focuses.extend(
            source.language.focus.spans(&source.code).map(|opening| mark(outline, opening)),
        );

        let mut later = HashSet::new();
        for unit in units.iter_mut().flatten().rev() {
            unit.in_skipped_suite =
                outline.around(unit.block.at).any(|(index, _)| skipped_suites.contains(&index));
            // Of two definitions with one name, only the later exists.
            let is_definition = source.code[unit.block.at..].starts_with("def ");
            unit.is_hidden |= is_definition && !later.insert(unit.full_name.clone());
        }
        self.units.extend(units.into_iter().flatten());
    }

    /// Gives each skip to its test, or else to the inventory. Returns the indices of skipped suites.
    fn add_skips(
        &mut self,
        outline: &'a Outline<'a>,
        units: &mut [Option<Unit<'a>>],
    ) -> HashSet<usize> {
        let mut skipped_suites = HashSet::new();
        for skip in skips(outline) {
            let at = skip.span.start;
            let code = outline.source.code(&skip.span);
            let owner = outline.owner(at).and_then(|owner| units[owner].as_mut());
            let suite = outline
                .around(at)
                .next()
                .filter(|(_, block)| block.role == Role::Suite && block.head.contains(&at));
            match (owner, suite) {
                (Some(unit), _) if unit.is_test() => unit.skips.push(skip),
                (_, Some((index, block))) if block.is_test_code || block.body.len() > 1 => {
                    skipped_suites.insert(index);
                    self.skips.push(skip);
                }
                // A `cfg` on any other item does not skip a test.
                _ if code.starts_with("#[") => {}
                _ if outline.is_test_code(at) => self.skips.push(skip),
                _ => {}
            }
        }
        skipped_suites
    }

    fn list_helpers(&mut self) {
        let mut helpers = HashMap::<_, Vec<_>>::new();
        for unit in self.units.iter().filter(|unit| !unit.is_test()) {
            let checks = self.expand(unit.checks.iter()).into_iter().take(GUARD_HELPER_CHECKS);
            let checks: Vec<_> = checks.cloned().collect();
            let known = helpers.entry(unit.block.name.as_str()).or_default();
            if checks.len() > known.len() {
                *known = checks;
            }
        }
        self.helpers = helpers;
    }

    fn calls(&self, unit: &Unit, checks: &Checks) -> Vec<Check> {
        let source = unit.source();
        let is_call = |(at, word): &(usize, Word)| {
            let end = at + word.text.len();
            let asserts = match self.helpers.get(word.text) {
                _ if word.is_literal || word.text == unit.block.name => false,
                Some(checks) => {
                    !checks.is_empty() && !b".:=".contains(&source.byte(source.skip_space(end)))
                }
                None => {
                    b"(! ".contains(&source.byte(end))
                        && ASSERTING_NAME.is_in(word.text)
                        && starts_statement(source, *at)
                }
            };
            asserts && !checks.opens_at(*at)
        };
        source
            .words(&unit.block.body)
            .filter(is_call)
            .map(|(at, word)| checks.helper(at, word.text))
            .collect()
    }

    /// The `checks`, with each call of a known helper replaced by that helper's assertions.
    pub fn expand<'c>(&'c self, checks: impl IntoIterator<Item = &'c Check>) -> Vec<&'c Check> {
        let inside = |check: &'c Check| match self.helpers.get(&*check.text) {
            Some(inner) if check.is_helper && check.can_fail() => &inner[..],
            _ => std::slice::from_ref(check),
        };
        checks.into_iter().flat_map(inside).collect()
    }
}

fn starts_statement(source: &Source, at: usize) -> bool {
    static START: Pattern = any(&[r"(?:\A|[{;])\s*(?:await |return |with )?(?:\w+(?:\.|::))*\z"]);
    START.is_in(source.code(&(source.line(at).start..at)))
        && !source
            .code(&(at..source.line(at).end))
            .split('(')
            .next()
            .is_some_and(|name| name.contains('='))
}

fn unit<'a>(outline: &'a Outline<'a>, block: &'a Block) -> Unit<'a> {
    let source = &outline.source;
    let names: Vec<_> = outline.around(block.at).map(|(_, block)| &*block.name).collect();
    Unit {
        outline,
        block,
        full_name: names.join("\n"),
        body: source.squashed(&block.body),
        words: source.words(&block.body).map(|(_, word)| word).collect(),
        checks: Vec::new(),
        skips: Vec::new(),
        exits: Vec::new(),
        in_skipped_suite: false,
        is_hidden: block.is_hidden,
    }
}

fn skips<'a>(outline: &'a Outline<'a>) -> impl Iterator<Item = Mark<'a>> {
    let Source { language, code, comments, text, .. } = &outline.source;
    let comments =
        comments.iter().filter(|span| language.skip_comment.is_in(&text[(*span).clone()]));
    let comments = comments.map(|span| {
        let key = text[span.clone()].split_once("build").map(|(_, tags)| tags.trim().to_owned());
        Mark { outline, span: span.clone(), key: key.unwrap_or_default() }
    });
    /// The marks of pytest and its usual plugins that say how a test runs, and not whether.
    static RUNS: Pattern = any(&[
        r"\bmark\.(?:parametrize\w*|usefixtures|filterwarnings|asyncio|anyio|trio|django_db|urls|timeout|freeze_time|time_machine|vcr|respx|httpx_mock|order|xdist_group|only|focus)\z",
    ]);
    let openings =
        language.skip.spans(code).filter(|opening| !RUNS.is_in(outline.source.code(opening)));
    let marks = openings.map(|opening| mark(outline, opening));
    // Go runs no test unless `TestMain` hands its argument on.
    let runs_no_test = |block: &&Block| {
        let runner = outline.source.words(&block.head).nth(2).map(|(_, word)| word);
        block.name == "TestMain"
            && !outline.source.words(&block.body).any(|(_, word)| Some(word) == runner)
    };
    let idle_mains =
        outline.blocks.iter().filter(runs_no_test).map(|block| mark(outline, block.head.clone()));
    marks.filter(|mark| mark.key != "cfg test").chain(comments).chain(idle_mains)
}

fn mark<'a>(outline: &'a Outline<'a>, opening: Span) -> Mark<'a> {
    let source = &outline.source;
    let opening = source.trim(opening);
    let is_declaration = outline.around(opening.start).next().is_some_and(|(_, block)| {
        (block.at..block.head.end).contains(&opening.start) && source.byte(opening.start) != b'@'
    });
    let end = match source.byte(opening.start) {
        // The condition of C#'s `#if` is all in its opening.
        b'#' if !source.code(&opening).contains('[') => opening.end,
        b'#' => {
            source.step(opening.start + 1 + usize::from(source.byte(opening.start + 1) == b'!'))
        }
        _ if is_declaration => opening.end,
        b'@' if source.byte(opening.end) == b'(' => source.step(opening.end),
        b'@' => opening.end,
        _ => source.statement(opening.start).end.max(opening.end),
    };
    let span = opening.start..end;
    // The names of files and features matter, and prose does not.
    let names_things =
        source.code(&opening).contains("cfg") || source.code(&opening).contains("collect_ignore");
    let counts = |(at, word): &(usize, Word)| {
        (names_things || source.byte(*at) != b' ')
            && !["reason", "expected", "Skipf", "Skip", "SkipNow"].contains(&word.text)
    };
    let words: Vec<_> = source.words(&span).filter(counts).map(|(_, word)| word.text).collect();
    Mark { outline, key: words.join(" "), span }
}
