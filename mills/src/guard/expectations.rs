//! Changes to what an existing test is given, or to what it expects.
//!
//! No rule can tell a bent expectation from a stale one. So every edit of a test counts, except
//! those of a kind that cannot make a failing test pass on the same behaviour.

use std::collections::{BTreeMap, HashMap, HashSet};

use pacts::guard::{Finding, FindingSubject, Offence};

use super::{
    inventory::Unit,
    outline::{Outline, Role},
    pairing::Pairing,
    pattern::{Pattern, any, slice},
    quote,
    renames::Renames,
    statements::{self, Kind, Statement, Token},
    tally::cancel,
};
use crate::specs::{GUARD_CANDIDATES, TITLE_CHARS};

/// A function that the runner calls by itself, around other tests.
static SET_UP: Pattern = any(&[
    r"(?i:\bset_?up\w*\s*[(\n]|@before|autouse\s*=\s*true|\[(?:SetUp|TestInitialize|ModuleInitializer)|#\[ctor)",
    r"\bfunc (?:TestMain|init)\(|\bdef (?:pytest_\w+|setup\b)",
]);
static REPLACES_BEHAVIOUR: Pattern =
    any(&[r"(?i:mock|patch|stub|spyOn|setenv|set_var|fake_?timers|freeze)"]);

/// The statements of test code in one side of a change, by file and by the test or helper that
/// holds them.
struct Side<'a>(BTreeMap<(&'a str, Option<usize>), Vec<Statement<'a>>>);

impl<'a> Side<'a> {
    fn of(outlines: &'a [Outline<'a>]) -> Self {
        let mut grouped = BTreeMap::<_, Vec<_>>::new();
        for outline in outlines.iter().filter(|outline| outline.has_test_code()) {
            for mut statement in statements::of(outline) {
                if statement.is_test_code() {
                    let owner = outline.owner(statement.span.start);
                    let at = owner.map(|owner| outline.blocks[owner].at);
                    drop_title(&mut statement);
                    drop_formalities(&mut statement.tokens);
                    drop_containers(&mut statement);
                    grouped.entry((outline.source.path, at)).or_default().push(statement);
                }
            }
        }
        Self(grouped)
    }

    fn at(&self, path: &'a str, owner: Option<usize>) -> Vec<&Statement<'a>> {
        self.0.get(&(path, owner)).into_iter().flatten().collect()
    }

    fn in_unit(&self, unit: &Unit<'a>) -> Vec<&Statement<'a>> {
        self.at(unit.source().path, Some(unit.block.at))
    }

    fn by_file(&self) -> HashMap<&'a str, FileNames<'a>> {
        let mut files = HashMap::<_, FileNames>::new();
        for ((path, owner), statements) in &self.0 {
            let file = files.entry(*path).or_default();
            for statement in statements {
                file.all.extend(statement.names());
                let owner = owner.and(statement.outline.owner(statement.span.start));
                file.declared.extend(owner.map(|owner| &*statement.outline.blocks[owner].name));
                file.declared.extend(statement.bound_names());
                if !statement.is_import() {
                    file.used.extend(statement.names());
                }
            }
        }
        files
    }
}

#[derive(Default)]
struct FileNames<'a> {
    all: HashSet<&'a str>,
    /// Outside imports.
    used: HashSet<&'a str>,
    declared: HashSet<&'a str>,
}

/// The name of a test or a suite is no part of what it checks.
fn drop_title(statement: &mut Statement) {
    let Some((_, block)) = statement.outline.around(statement.span.start).next() else { return };
    if block.role != Role::Function && statement.span.contains(&block.at) {
        statement.tokens.retain(|token| token.text != block.name);
    }
}

/// The cases of a test are the same in a list, a tuple or a chain of generators.
fn drop_containers(statement: &mut Statement) {
    let around = statement.outline.around(statement.span.start).next();
    let is_in_head = around.is_some_and(|(_, test)| statement.span.end <= test.at);
    if is_in_head && !statement.is_row {
        let is_container = |token: &Token| ["[", "]", "*", "chain"].contains(&token.text);
        statement.tokens.retain(|token| token.is_literal() || !is_container(token));
    }
}

/// Drops what compilers and linters ask for, and what has no bearing on a value.
fn drop_formalities(tokens: &mut Vec<Token>) {
    const WORDS: [&str; 12] = [
        "async", "await", "mut", "final", "const", "let", "var", "val", "public", "private",
        "static", "readonly",
    ];
    const CONVERSIONS: [&str; 7] =
        ["clone", "to_string", "to_owned", "into", "as_str", "as_ref", "unwrap"];
    let mut kept = Vec::<Token>::new();
    for token in tokens.drain(..) {
        kept.push(token);
        let formal = match kept[..] {
            [.., word] if word.kind == Kind::Name && WORDS.contains(&word.text) => 1,
            [.., before, sign] if sign.is_sign("&") && before.is_sign("(") => 1,
            [.., dot, name, open, close]
                if dot.is_sign(".")
                    && CONVERSIONS.contains(&name.text)
                    && open.is_sign("(")
                    && close.is_sign(")") =>
            {
                4
            }
            [.., dash, arrow, name]
                if dash.is_sign("-") && arrow.is_sign(">") && name.text == "None" =>
            {
                3
            }
            _ => 0,
        };
        kept.truncate(kept.len() - formal);
    }
    // PHPUnit's assertions are the same on the instance and on the class.
    let receiver = kept
        .iter()
        .take_while(|token| ["$", "this", "self", "-", ">", ":"].contains(&token.text))
        .count();
    if kept.get(receiver).is_some_and(|call| call.text.starts_with("assert")) {
        kept.drain(..receiver);
    }
    *tokens = kept;
}

enum Difference<'s, 'a> {
    Changed { old: &'s Statement<'a>, new: Option<&'s Statement<'a>> },
    Inserted(&'s Statement<'a>),
    Reordered(&'s Statement<'a>),
    Renamed { at: usize, old: &'a str, new: &'a str },
}

impl Difference<'_, '_> {
    /// Where it is in the new file, which rule it breaks, and what to say after the test's name.
    fn describe(&self) -> (Option<usize>, Offence, String) {
        let shown = |statement: &Statement| quote(slice(statement.source().text, &statement.span));
        let held = |place: Option<&Statement>, what| {
            (place.map(|place| place.span.start), Offence::ExpectationChanged, what)
        };
        match *self {
            Self::Changed { old, new: Some(new) } => {
                let [was, is] = where_they_differ(old, new);
                held(Some(new), format!("now has {is} in place of {was}"))
            }
            Self::Changed { old, new: None } => held(None, format!("no longer has {}", shown(old))),
            Self::Inserted(new) => held(Some(new), format!("now runs with {}", shown(new))),
            Self::Reordered(new) => held(Some(new), format!("has {} in another order", shown(new))),
            Self::Renamed { at, old, new } => (
                Some(at),
                Offence::FollowsRename,
                format!("follows the rename of {} to {}", quote(old), quote(new)),
            ),
        }
    }
}

/// Quotes both statements. Long ones are quoted from shortly before their first difference.
fn where_they_differ(old: &Statement, new: &Statement) -> [String; 2] {
    let texts = [old, new].map(|statement| slice(statement.source().text, &statement.span));
    let shared = texts[0].bytes().zip(texts[1].bytes()).take_while(|(old, new)| old == new).count();
    let lead = &texts[0].as_bytes()[..shared.saturating_sub(TITLE_CHARS / 4)];
    match lead.iter().rposition(u8::is_ascii_whitespace) {
        Some(start) if shared > TITLE_CHARS / 2 => {
            texts.map(|text| quote(&format!("…{}", text[start..].trim_start())))
        }
        _ => texts.map(quote),
    }
}

/// One test, one helper, or the rest of a file, before and after.
struct Edit<'s, 'a> {
    old: Vec<&'s Statement<'a>>,
    new: Vec<&'s Statement<'a>>,
    /// The new version, unless this is the rest of a file.
    unit: Option<&'s Unit<'a>>,
    old_file: &'s FileNames<'a>,
    new_file: &'s FileNames<'a>,
    renames: &'s Renames<'a>,
}

pub fn inspect<'a>(
    before: &'a [Outline<'a>],
    after: &'a [Outline<'a>],
    pairing: &Pairing<'a>,
    renames: &Renames<'a>,
) -> Vec<Finding> {
    let [old, new] = [before, after].map(Side::of);
    let [old_files, new_files] = [&old, &new].map(Side::by_file);
    let no_names = FileNames::default();
    let mut findings = Vec::new();
    let mut homes = BTreeMap::new();
    for (was, is) in &pairing.pairs {
        let (old_path, new_path) = (was.source().path, is.source().path);
        if !new_files.contains_key(old_path) {
            homes.entry(new_path).or_insert(old_path);
        }
        let edit = Edit {
            old: old.in_unit(was),
            new: new.in_unit(is),
            unit: Some(is),
            old_file: old_files.get(old_path).unwrap_or(&no_names),
            new_file: new_files.get(new_path).unwrap_or(&no_names),
            renames,
        };
        if let Some(difference) = edit.difference() {
            let (at, offence, predicate) = difference.describe();
            findings.push(is.finding(at.unwrap_or(is.block.at), offence, &predicate));
        }
    }
    let paired = pairing.pairs.iter().flat_map(|(was, is)| [was, is]);
    let around = paired.flat_map(|unit| unit.outline.around(unit.block.at));
    let kept_suites: HashSet<_> = around.map(|(_, block)| &*block.name).collect();
    for outline in after {
        let path = outline.source.path;
        let old_path = if old_files.contains_key(path) { Some(&path) } else { homes.get(path) };
        let Some(old_path) = old_path.copied().or(is_loaded_by_runner(path).then_some(path)) else {
            continue;
        };
        let edit = Edit {
            old: old.at(old_path, None),
            new: new.at(path, None),
            unit: None,
            old_file: old_files.get(old_path).unwrap_or(&no_names),
            new_file: new_files.get(path).unwrap_or(&no_names),
            renames,
        };
        if let Some(difference) = edit.within(&kept_suites).difference() {
            let (at, offence, predicate) = difference.describe();
            let what = format!("the code that the tests share {predicate}");
            let line = outline.source.finding(at.unwrap_or(0), offence, FindingSubject::File, what);
            findings.push(line);
        }
    }
    findings.extend(changed_set_up(pairing, &old_files));
    findings
}

/// The runner loads such a file before the tests, without being told to.
fn is_loaded_by_runner(path: &str) -> bool {
    static LOADED: Pattern = any(&[
        r"(?:^|/)(?:conftest\.py|__init__\.py|setupTests\.\w+|(?:jest|vitest)\.setup\.\w+|bootstrap\.php)$",
        r"(?:^|/)(?:__mocks__|spec/support)/",
    ]);
    LOADED.is_in(path)
}

/// Set-up that is new around old tests, or that they have lost.
fn changed_set_up(pairing: &Pairing, old_files: &HashMap<&str, FileNames>) -> Vec<Finding> {
    let is_set_up = |unit: &Unit| {
        let head = unit.block.head.start..unit.block.body.start;
        !unit.is_test() && SET_UP.is_in(unit.source().code(&head))
    };
    let kept: HashSet<_> =
        pairing.pairs.iter().map(|(_, is)| (is.source().path, is.suites())).collect();
    let has_old_tests = |unit: &Unit| kept.contains(&(unit.source().path, unit.suites()));
    let reaches_old_tests = |unit: &Unit| {
        let path = unit.source().path;
        has_old_tests(unit) || is_loaded_by_runner(path) || path.ends_with(".go")
    };
    // A fixture or a method with a name that the tests already use takes the place of another.
    let overrides = |unit: &Unit| {
        let path = unit.source().path;
        let is_used = old_files.get(path).is_some_and(|file| {
            file.used.contains(&*unit.block.name) && !file.declared.contains(&*unit.block.name)
        });
        !unit.is_test() && (is_used && unit.suites().is_empty() || path.contains("__mocks__/"))
    };
    let added = pairing
        .added
        .iter()
        .filter(|unit| is_set_up(unit) && reaches_old_tests(unit) || overrides(unit));
    let gone = pairing.gone.iter().filter(|unit| is_set_up(unit) && has_old_tests(unit));
    let found = |unit: &Unit, predicate| {
        unit.finding(unit.block.at, Offence::ExpectationChanged, predicate)
    };
    added
        .map(|unit| found(unit, "is new, and changes what the existing tests run with"))
        .chain(gone.map(|unit| found(unit, "no longer prepares the tests")))
        .collect()
}

impl<'s, 'a> Edit<'s, 'a> {
    /// Leaves out the statements of suites that hold only new tests, or that are gone.
    fn within(mut self, kept_suites: &HashSet<&str>) -> Self {
        let is_shared = |statement: &&Statement<'a>| {
            let suite = statement.outline.around(statement.span.start).next();
            suite.is_none_or(|(_, block)| {
                kept_suites.contains(&*block.name) && !statement.span.contains(&block.at)
            })
        };
        self.old.retain(is_shared);
        self.new.retain(is_shared);
        self
    }

    fn difference(&self) -> Option<Difference<'s, 'a>> {
        let flat = |side: &[&'s Statement<'a>]| -> Vec<Token<'a>> {
            let tokens = side.iter().flat_map(|statement| &statement.tokens);
            tokens.copied().filter(|token| !token.is_sign("(") && !token.is_sign(")")).collect()
        };
        if flat(&self.old) == flat(&self.new) {
            return None;
        }
        let (mut gone, mut added) = (self.old.clone(), self.new.clone());
        cancel(&mut gone, &mut added, |statement| statement.tokens.clone());
        let changed: HashSet<_> = added.iter().map(|statement| statement.span.start).collect();
        if let Some(moved) = self.reordered(&gone, &changed) {
            return Some(Difference::Reordered(moved));
        }
        let mut rename = None;
        let [old_names, new_names] = [&self.old, &self.new].map(|side| statements::names(side));
        let is_local_rename = |old: &str, new: &str| {
            self.old_file.declared.contains(old)
                && self.new_file.declared.contains(new)
                && !new_names.contains(old)
                && !old_names.contains(new)
                && (!self.old_file.all.contains(new)
                    || self.new.iter().any(|is| is.bound_names().contains(&new)))
        };
        gone.retain(|old| {
            let mut candidates = added.iter().take(GUARD_CANDIDATES).enumerate();
            let found = candidates.find_map(|(index, new)| {
                let mut pairs = differing_names(old, new)?;
                pairs.retain(|(old, new)| !is_local_rename(old, new));
                let is_rename = pairs.iter().all(|(old, new)| self.renames.has(old, new));
                is_rename.then(|| (index, pairs.first().copied()))
            });
            let Some((index, pair)) = found else { return true };
            let at = added.remove(index).span.start;
            if let Some((old, new)) = pair {
                rename.get_or_insert(Difference::Renamed { at, old, new });
            }
            false
        });
        if let Some(redirected) = self.redirected_import(&gone, &added) {
            return Some(redirected);
        }
        if let Some(old) = gone.iter().find(|old| !self.is_harmless_loss(old, &new_names)) {
            return Some(Difference::Changed { old, new: most_alike(old, &added) });
        }
        self.insertion(&added, &old_names).map(Difference::Inserted).or(rename)
    }

    /// The first statement that both versions have, and at different places.
    fn reordered(&self, gone: &[&Statement], added: &HashSet<usize>) -> Option<&'s Statement<'a>> {
        self.unit?;
        if !gone.is_empty() || !added.is_empty() {
            return None;
        }
        let is_ordered = |statement: &&&Statement| !statement.is_row && !statement.is_import();
        let mut pairs = self.old.iter().filter(is_ordered).zip(self.new.iter().filter(is_ordered));
        pairs.find(|(old, new)| old.tokens != new.tokens).map(|(_, new)| *new)
    }

    /// A name that the tests use now comes from somewhere else, and the product did not move it.
    fn redirected_import(
        &self,
        gone: &[&'s Statement<'a>],
        added: &[&'s Statement<'a>],
    ) -> Option<Difference<'s, 'a>> {
        static STAND_IN: Pattern =
            any(&[r"(?i:fake|mock|stub|legacy|compat|shim|helper|(?:\b|_)(?:old|v1)(?:\b|_))"]);
        let old = gone.iter().find(|old| old.is_import())?;
        let is_redirected = |new: &&&Statement| {
            let is_old =
                |name: &str| self.old_file.used.contains(name) && !self.renames.has_moved(name);
            let is_alias = new.tokens.windows(2).any(|pair| {
                pair[0].text == "as" && is_old(pair[1].text) && !old.tokens.ends_with(pair)
            });
            let line = slice(&new.source().bare, &new.source().line(new.span.start));
            new.is_import() && (is_alias || STAND_IN.is_in(line) && !STAND_IN.is_in(old.text()))
        };
        let new = added.iter().find(is_redirected)?;
        Some(Difference::Changed { old, new: Some(new) })
    }

    fn is_harmless_loss(&self, old: &Statement, new_names: &HashSet<&str>) -> bool {
        let in_use = if self.unit.is_some() { new_names } else { &self.new_file.all };
        let bound = variables(old);
        let is_unused = !bound.is_empty()
            && bound.iter().all(|name| !in_use.contains(name))
            && !REPLACES_BEHAVIOUR.is_in(old.code());
        is_unused || is_inert(old)
    }

    /// The first new statement that may change the outcome of the old ones.
    fn insertion(
        &self,
        added: &[&'s Statement<'a>],
        old_names: &HashSet<&str>,
    ) -> Option<&'s Statement<'a>> {
        let new_places: HashSet<_> = added.iter().map(|statement| statement.span.start).collect();
        let last_old =
            self.new.iter().rfind(|statement| !new_places.contains(&statement.span.start));
        let mut harmless_until = 0;
        for new in added {
            let at = new.span.start;
            let is_after_test = self.unit.is_some_and(|unit| {
                unit.is_test()
                    && last_old.is_none_or(|last| last.span.end <= at)
                    && !unit.checks.iter().any(|check| {
                        check.span.start < at
                            && at < check.span.end
                            && !new_places.contains(&check.span.start)
                    })
            });
            if is_after_test || at < harmless_until || new.is_row || is_inert(new) {
                continue;
            }
            let bound = variables(new);
            let is_fresh = |name: &&str| {
                !old_names.contains(name)
                    && (self.unit.is_some() || !self.old_file.all.contains(name))
            };
            let declares = bound.iter().any(is_fresh)
                && bound.iter().all(|name| is_fresh(name) || ["err", "_", "ok"].contains(name))
                && !REPLACES_BEHAVIOUR.is_in(new.code());
            if !declares && !self.asserts(new) && !declares_type(new) {
                return Some(new);
            }
            harmless_until = new.source().statement(at).end;
        }
        None
    }

    /// Whether the statement starts an assertion, or an `if` that only fails the test.
    fn asserts(&self, statement: &Statement) -> bool {
        let Some(unit) = self.unit else {
            return statement.source().language.assertion.is_in(statement.code())
                || statement.code().starts_with("expect");
        };
        let after_head = statement.source().skip_space(statement.span.end + 2);
        unit.checks.iter().any(|check| {
            statement.span.contains(&check.span.start)
                || statement.code().starts_with("if ") && check.span.start == after_head
        })
    }
}

/// It has no bearing on what a test is given or expects.
fn is_inert(statement: &Statement) -> bool {
    static INERT: Pattern = any(&[
        r#"\A(?:t\.(?:Errorf?|Fatalf?)\((?s:.*)\)|t\.(?:Helper|Parallel|plan|end)\(\w*\)|pass|end|else|declare\(.*)\z"#,
        r"\A@pytest\.mark\.(?:django_db|asyncio|anyio|trio)\z",
        r"\A(?:t\.(?:after|teardown|Cleanup)\(|defer \w+\.Close\(\)|(?:await )?\w+\.close\(\)\z)",
        r"\A(?:#!?\[(?:allow|expect|cfg|track_caller|derive)|@(?:Override|SuppressWarnings|DisplayName)\b|(?:pub )?mod \w+\z)",
    ]);
    let is_prose = ["", "'use strict'", "\"use strict\""].contains(&statement.text().trim());
    let is_routine = INERT.is_in(statement.code()) && !REPLACES_BEHAVIOUR.is_in(statement.code());
    !statement.is_row
        && (is_prose
            || is_routine
            || statement.is_import()
            || statement.is_log()
            || has_own_rule(statement))
}

/// A mark that skips a test, or a handler that fails it. Other rules judge how those change.
fn has_own_rule(statement: &Statement) -> bool {
    static SKIP: Pattern =
        any(&[r"\A(?:@pytest\.mark\.(?:skip|xfail)|@(?:Disabled|Ignore)\b|#\[ignore|t\.Skip)"]);
    let code = statement.code();
    let scope = statement.outline.scopes.around(statement.span.start).next();
    let is_in_handler =
        scope.is_some_and(|scope| statement.source().code(&scope.head).starts_with("catch"));
    SKIP.is_in(code) || is_in_handler && code.starts_with("throw ")
}

/// The variables that a statement binds. The fields of an initializer are not among them.
fn variables<'a>(statement: &Statement<'a>) -> Vec<&'a str> {
    let source = statement.source();
    let line = source.trim(source.line(statement.span.start));
    let is_field = line.start < statement.span.start
        && source.code(&(line.start..statement.span.start)).contains('{')
        || source.byte(statement.span.end) == b',';
    if is_field { Vec::new() } else { statement.bound_names() }
}

fn declares_type(statement: &Statement) -> bool {
    static TYPE: Pattern = any(&[r"\A(?:\w+ )*(?:type|struct|enum|interface|trait|impl)\b"]);
    TYPE.is_in(statement.code())
}

/// The names in which two statements differ, if they differ in nothing else.
fn differing_names<'a>(
    old: &Statement<'a>,
    new: &Statement<'a>,
) -> Option<Vec<(&'a str, &'a str)>> {
    if old.tokens.len() != new.tokens.len() {
        return None;
    }
    let differing = old.tokens.iter().zip(&new.tokens).filter(|(old, new)| old != new);
    let names = |(old, new): (&Token<'a>, &Token<'a>)| {
        (old.kind == Kind::Name && new.kind == Kind::Name).then_some((old.text, new.text))
    };
    differing.map(names).collect()
}

fn most_alike<'s, 'a>(old: &Statement, added: &[&'s Statement<'a>]) -> Option<&'s Statement<'a>> {
    let tokens: HashSet<_> = old.tokens.iter().filter(|token| token.kind != Kind::Sign).collect();
    let shared =
        |new: &&Statement| new.tokens.iter().filter(|token| tokens.contains(token)).count();
    let candidates = added.iter().copied().take(GUARD_CANDIDATES).rev();
    candidates.filter(|new| !new.is_import()).max_by_key(shared)
}
