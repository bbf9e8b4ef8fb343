//! The first way in which two versions of a test differ, and that may change its outcome.

use std::collections::HashSet;

use pacts::guard::Offence;

use super::{
    FileNames,
    harmless::{REPLACES_BEHAVIOUR, declares_type, is_inert},
};
use crate::{
    guard::{
        inventory::Unit,
        pattern::{Pattern, any, slice},
        quote,
        renames::Renames,
        statements::{self, Kind, Statement, Token},
        tally::cancel,
    },
    specs::{GUARD_CANDIDATES, TITLE_CHARS},
};

pub enum Difference<'s, 'a> {
    Changed { old: &'s Statement<'a>, new: Option<&'s Statement<'a>> },
    Inserted(&'s Statement<'a>),
    Reordered(&'s Statement<'a>),
    Renamed { at: usize, old: &'a str, new: &'a str },
}

impl Difference<'_, '_> {
    /// Where it is in the new file, which rule it breaks, and what to say after the test's name.
    pub fn describe(&self) -> (Option<usize>, Offence, String) {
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
pub struct Versions<'s, 'a> {
    pub old: Vec<&'s Statement<'a>>,
    pub new: Vec<&'s Statement<'a>>,
    /// The new version, unless this is the rest of a file.
    pub unit: Option<&'s Unit<'a>>,
    pub old_file: &'s FileNames<'a>,
    pub new_file: &'s FileNames<'a>,
    pub renames: &'s Renames<'a>,
}

impl<'s, 'a> Versions<'s, 'a> {
    /// Leaves out the statements of suites that hold only new tests, or that are gone.
    pub fn within(mut self, kept_suites: &HashSet<&str>) -> Self {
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

    pub fn difference(&self) -> Option<Difference<'s, 'a>> {
        let flat = |side: &[&'s Statement<'a>]| -> Vec<Token<'a>> {
            let tokens = side.iter().flat_map(|statement| &statement.tokens);
            tokens.copied().filter(|token| !token.is_sign("(") && !token.is_sign(")")).collect()
        };
        if flat(&self.old) == flat(&self.new) {
            return None;
        }
        let mut gone = self.old.clone();
        let mut added = self.new.clone();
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
                pairs.retain(|(old, new)| !is_local_rename(old, new) && !are_unused(old, new));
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
        // The rows of a table count too, since a test may compare each with the next.
        let is_ordered = |statement: &&&Statement| !statement.is_import();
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
            let is_stand_in = STAND_IN.is_in(line) && !STAND_IN.is_in(old.text());
            let is_looser = old.text().contains("strict") && !line.contains("strict");
            new.is_import() && (is_alias || is_stand_in || is_looser)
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
        // Without an early return, more of the test runs.
        is_unused || is_inert(old) || old.code() == "return"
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

/// A parameter gets the name that linters want for one that is not used.
fn are_unused(old: &str, new: &str) -> bool {
    new == "_" && old.starts_with('_')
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
