//! Whether what a test proved is still proved, by itself or by another.

use std::collections::{HashMap, HashSet};

use pacts::{
    guard::{Finding, Offence},
    text::count,
};

use super::{
    cases,
    check::{Check, Reach},
    inventory::{Inventory, Unit},
    outline::Role,
    pairing::{Pairing, share},
    pattern::{Pattern, any},
    source::Word,
    strength::Strength,
    tally::{Tally, cancel},
};
use crate::specs::{GUARD_CANDIDATES, GUARD_NEW_TOLERANCE, GUARD_ROUNDING, GUARD_WIDENING};

pub struct Comparison<'a> {
    old: &'a Inventory<'a>,
    new: &'a Inventory<'a>,
    pub fresh: HashSet<&'a str>,
    /// The assertions that the change wrote, by their text and by their values.
    written: Tally<(&'a str, Strength)>,
    written_values: Tally<(&'a [String], Strength)>,
    /// What the new tests expect. It finds an assertion that moved together with its set-up.
    expected: Tally<(&'a str, Strength)>,
    /// For each name in a running test that the change wrote or altered, the most that one proves.
    exercised: HashMap<&'a str, Strength>,
    /// The same body in another suite has another set-up, and so is another test.
    running_bodies: HashSet<(&'a str, &'a str)>,
    /// The names and bodies of the functions that are new, and that nothing calls.
    uncalled: HashSet<&'a str>,
    /// The running tests that are new, by their places.
    new_tests: HashMap<(&'a str, usize), &'a Unit<'a>>,
}

impl<'a> Comparison<'a> {
    pub fn new(
        old: &'a Inventory<'a>,
        new: &'a Inventory<'a>,
        pairing: &Pairing<'a>,
        fresh: HashSet<&'a str>,
    ) -> Self {
        let called: HashSet<_> =
            new.units.iter().flat_map(|unit| &unit.words).map(|word| word.text).collect();
        let is_uncalled = |unit: &&&Unit| !unit.is_test() && !called.contains(&*unit.block.name);
        let is_live = |unit: &&&Unit| if unit.is_test() { unit.runs() } else { !is_uncalled(unit) };
        let mut written: Vec<_> = pairing
            .added
            .iter()
            .filter(is_live)
            .flat_map(|unit| new.expand(&unit.checks))
            .collect();
        let mut written_values = written.clone();
        for (was, is) in
            pairing.pairs.iter().filter(|(was, is)| was.body != is.body && is_live(&is))
        {
            let (gone, added) = difference(was, is);
            let surplus = added.len() > gone.len();
            written_values.extend(added.iter().filter(|_| surplus));
            written.extend(added);
        }
        let counts = |check: &&Check| check.can_fail() && check.reach == Reach::Always;
        let expected =
            written_values.iter().copied().filter(counts).filter_map(expectation).collect();
        let mut exercised = HashMap::new();
        let tables = pairing
            .pairs
            .iter()
            .filter(|(was, is)| was.body != is.body || cases::is_table_driven(is));
        for unit in tables.map(|(_, is)| is).chain(&pairing.added).filter(|unit| unit.runs()) {
            let most = strongest(&new.expand(&unit.checks));
            for word in unit.words.iter().filter(|word| !word.is_literal) {
                let known = exercised.entry(word.text).or_insert(most);
                *known = most.max(*known);
            }
        }
        Self {
            old,
            new,
            fresh,
            written: written
                .into_iter()
                .filter(counts)
                .map(|check| (&*check.text, check.strength))
                .collect(),
            written_values: written_values
                .into_iter()
                .filter(counts)
                .map(|check| (&*check.literals, check.strength))
                .collect(),
            expected,
            exercised,
            new_tests: pairing
                .added
                .iter()
                .filter(|unit| unit.runs())
                .map(|unit| (place(unit), *unit))
                .collect(),
            running_bodies: new
                .units
                .iter()
                .filter(|unit| unit.runs())
                .map(|unit| (unit.suites(), &*unit.body))
                .collect(),
            uncalled: pairing
                .added
                .iter()
                .filter(is_uncalled)
                .flat_map(|unit| [&*unit.block.name, &*unit.body])
                .collect(),
        }
    }

    fn has_moved(&mut self, check: &'a Check) -> bool {
        self.written.take(&(&*check.text, check.strength))
            || !check.literals.is_empty()
                && self.written_values.take(&(&*check.literals, check.strength))
            || check.literals.is_empty()
                && expectation(check).is_some_and(|key| self.expected.take(&key))
    }

    /// The finding for a test that has no successor. There is none if other tests now do its work.
    pub fn removed(&mut self, was: &'a Unit<'a>) -> Option<Finding> {
        if self.running_bodies.contains(&(was.suites(), &*was.body)) || only_groups(was) {
            return None;
        }
        if self.uncalled.contains(&*was.block.name) || self.uncalled.contains(&*was.body) {
            return Some(was.finding(
                was.block.at,
                Offence::TestRemoved,
                "is no longer found by the test runner",
            ));
        }
        let checks = self.old.expand(&was.checks);
        let (literals, names): (Vec<&Word>, Vec<&Word>) =
            was.words.iter().partition(|word| word.is_literal);
        let is_fresh =
            |words: &[&Word]| share(words.iter().map(|word| self.fresh.contains(word.text)));
        let needed = strongest(&checks);
        let exercised = share(
            names
                .iter()
                .map(|name| self.exercised.get(name.text).is_some_and(|most| *most >= needed)),
        );
        let values = is_fresh(if literals.is_empty() { &names } else { &literals });
        let is_absorbed = values > 0.8 && exercised >= 0.5;
        let is_merged = !checks.is_empty()
            && values >= 0.5
            && checks.iter().all(|check| self.written.take(&(&*check.text, check.strength)));
        if is_absorbed || is_merged {
            return None;
        }
        if let Some(is) = self.successor(was, &checks) {
            let predicate = format!("is rewritten as {}", super::quote(&is.block.name));
            return Some(was.finding(was.block.at, Offence::ExpectationChanged, &predicate));
        }
        Some(was.finding(was.block.at, Offence::TestRemoved, "is deleted"))
    }

    /// A new test that stands where `was` did, keeps one of its assertions and has no fewer.
    fn successor(&self, was: &Unit, checks: &[&Check]) -> Option<&'a Unit<'a>> {
        let is = *self.new_tests.get(&place(was))?;
        let new_checks = self.new.expand(&is.checks);
        let is_kept = |old: &&Check| new_checks.iter().any(|new| new.text == old.text);
        let proves_as_much =
            new_checks.iter().filter(|check| check.can_fail()).count() >= checks.len();
        (proves_as_much && checks.iter().take(GUARD_CANDIDATES).any(is_kept)).then_some(is)
    }

    /// Finds the first way in which `is` proves less than `was` did.
    pub fn weakened(&mut self, was: &'a Unit<'a>, is: &'a Unit<'a>) -> Option<Finding> {
        let found = |check: Option<&Check>, predicate: &str| {
            let own = check.map(|check| check.span.start).filter(|at| is.block.span().contains(at));
            Some(is.finding(own.unwrap_or(is.block.at), Offence::TestWeakened, predicate))
        };
        if stops_checking_implicitly(was, is) {
            return found(None, "no longer checks anything");
        }
        let (mut gone, mut added) = self.changed_checks(was, is);
        if gone.is_empty() {
            return None;
        }
        if let Some((check, predicate)) = unreached(&gone, &added, was, is) {
            return found(Some(check), predicate);
        }
        if self.became_a_loop(&gone, was, is) {
            return None;
        }

        let vacuous = added.iter().copied().find(|check| check.strength == Strength::Nothing);
        drop_useless(&mut added, &gone, was);
        if let Some(wider) = widened(&gone, &added) {
            return found(Some(wider), "allows a much wider margin");
        }
        if let Some(lenient) = lenient(&gone, &added) {
            return found(Some(lenient), "now leaves a part out of a comparison");
        }
        let part = partial(&gone, &added, is);
        if shortfall(&mut gone, &mut added).is_none() {
            if part.is_none() || self.rewrote_every_value(&gone) {
                return None;
            }
            return found(part, "now asserts only a part of what it did");
        }

        gone.retain(|check| !self.has_moved(check));
        drop_implied(&mut gone, was, is);
        let unmatched = shortfall(&mut gone, &mut added)?;
        if vacuous.is_some() {
            return found(vacuous, "has an assertion that cannot fail");
        }
        if self.were_combined(&gone, &added, unmatched) {
            return None;
        }
        if let Some(looser) = added.get(unmatched) {
            return found(Some(looser), "has a much looser assertion");
        }
        if !is.checks.iter().any(Check::can_fail) {
            return found(None, "no longer asserts anything");
        }
        found(None, &format!("loses {}", count(gone.len() - added.len(), "assertion")))
    }

    /// The assertions that could fail and are gone, and the new ones. Those in helpers count too.
    fn changed_checks(
        &self,
        was: &'a Unit<'a>,
        is: &'a Unit<'a>,
    ) -> (Vec<&'a Check>, Vec<&'a Check>) {
        let (gone, added) = difference(was, is);
        let mut gone = self.old.expand(gone);
        let mut added = self.new.expand(added);
        cancel(&mut gone, &mut added, |check| (&check.text, check.reach, check.strength));
        gone.retain(|check| check.can_fail());
        (gone, added)
    }

    /// Repeated assertions became one assertion in a loop over the same values.
    fn became_a_loop(&self, gone: &[&Check], was: &Unit, is: &'a Unit<'a>) -> bool {
        let kept: HashSet<_> =
            self.new.expand(&is.checks).iter().map(|check| &check.text).collect();
        cases::is_table_driven(is)
            && !cases::is_table_driven(was)
            && gone.iter().all(|check| kept.contains(&check.text))
            && was.words.iter().all(|word| !word.is_literal || self.fresh.contains(word.text))
    }

    /// The lost assertions had values, and the change wrote each of them somewhere else.
    fn rewrote_every_value(&self, gone: &[&Check]) -> bool {
        let mut values = gone.iter().flat_map(|check| &check.literals).peekable();
        values.peek().is_some() && values.all(|word| self.fresh.contains(&**word))
    }

    /// Several assertions became one: of a whole value, in a loop, or in a helper. `unmatched` is
    /// the index of the first old assertion with no equal among the new.
    fn were_combined(&self, gone: &[&Check], added: &[&Check], unmatched: usize) -> bool {
        let is_of_a_part = |part: &Check| {
            let wholes =
                added.iter().flat_map(|check| &check.subjects).filter(|whole| !whole.is_empty());
            wholes
                .take(GUARD_CANDIDATES)
                .any(|whole| part.subjects.iter().any(|part| is_within(part, whole)))
        };
        let is_whole = strongest(added) == Strength::Value;
        let keeps_values = gone.iter().all(|check| {
            share(check.literals.iter().map(|word| self.fresh.contains(&**word))) > 0.7
                || is_whole && check.strength == Strength::Shape && is_of_a_part(check)
        });
        let names_parts = strongest(added) >= Strength::Range
            && gone.iter().all(|check| !check.literals.is_empty() && is_of_a_part(check));
        let is_as_strong = strongest(added) >= strongest(gone) && unmatched >= added.len();
        let calls_helper = added.iter().any(|check| check.is_helper);
        calls_helper
            || is_same_size_check(gone, added)
            || keeps_values && (names_parts || is_as_strong)
    }
}

fn place<'a>(unit: &Unit<'a>) -> (&'a str, usize) {
    (unit.source().path, unit.block.head.start)
}

/// How often `unit` uses a call that fails by itself, such as `unwrap`, in the language of `is`.
fn implicit_checks(unit: &Unit, is: &Unit) -> usize {
    is.source().language.implicit.spans(unit.source().code(&unit.block.body)).count()
}

/// A test with no assertion only proves that its calls succeed, and it has lost those calls.
fn stops_checking_implicitly(was: &Unit, is: &Unit) -> bool {
    if !was.checks.is_empty() || !is.checks.is_empty() || !was.is_test() || was.body == is.body {
        return false;
    }
    let acts = |unit: &Unit| ACTION.is_in(unit.source().code(&unit.block.body));
    acts(was) && !acts(is) || implicit_checks(was, is) > 0 && implicit_checks(is, is) == 0
}

/// Drops the new assertions that cannot fail, or that only repeat one about something else.
fn drop_useless(added: &mut Vec<&Check>, gone: &[&Check], was: &Unit) {
    let old_texts: HashSet<_> = was.checks.iter().map(|check| &check.text).collect();
    let old_subjects: HashSet<_> = gone.iter().flat_map(|check| &check.subjects).collect();
    let is_copy = |check: &Check| {
        old_texts.contains(&check.text)
            && !check.subjects.is_empty()
            && !check.subjects.iter().any(|subject| old_subjects.contains(subject))
    };
    added.retain(|check| check.can_fail() && !is_copy(check));
}

/// Drops the lost assertions that follow from what the test still does.
fn drop_implied(gone: &mut Vec<&Check>, was: &Unit, is: &Unit) {
    let mut new_unwraps = implicit_checks(is, is).saturating_sub(implicit_checks(was, is));
    gone.retain(|check| {
        if new_unwraps > 0 && check.strength <= Strength::Shape && check.literals.is_empty() {
            new_unwraps -= 1;
            return false;
        }
        !is_proved_by_a_part(check, is)
            && !throws_another_error(check, was, is)
            && !is_needless_error_check(check, was, is)
    });
}

/// Any error that a test throws fails it, whatever the error's type.
fn throws_another_error(check: &Check, was: &Unit, is: &Unit) -> bool {
    let throws = |unit: &Unit| unit.body.matches("thrownew").count();
    check.text.starts_with("thrownew") && throws(is) >= throws(was)
}

/// One assertion became a size check with the same values. In some libraries the guard cannot see
/// that the old one compared a size too.
fn is_same_size_check(gone: &[&Check], added: &[&Check]) -> bool {
    let ([old], [new]) = (gone, added) else { return false };
    new.strength == Strength::Shape
        && !old.literals.is_empty()
        && old.literals == new.literals
        && old.subjects.len() < 2
}

/// Whether the expression `part` is a field, an item or the size of `whole`.
fn is_within(part: &str, whole: &str) -> bool {
    let part = part.trim_start_matches("len(");
    part.strip_prefix(whole).is_some_and(|rest| rest.starts_with(['.', '[', ')']))
}

/// That a value is there follows from an exact assertion about one of its fields.
fn is_proved_by_a_part(check: &Check, is: &Unit) -> bool {
    let proves = |other: &Check| {
        let reads = |whole: &String| other.subjects.iter().any(|part| is_within(part, whole));
        other.strength == Strength::Value
            && other.reach == Reach::Always
            && check.subjects.iter().any(reads)
    };
    check.strength == Strength::Presence && is.checks.iter().take(GUARD_CANDIDATES).any(proves)
}

fn expectation(check: &Check) -> Option<(&str, Strength)> {
    Some((check.subjects.get(1)?, check.strength))
}

/// An assertion whose failure was sure to fail the test, and is not any more.
fn unreached<'a>(
    gone: &[&Check],
    added: &[&'a Check],
    was: &Unit,
    is: &Unit,
) -> Option<(&'a Check, &'static str)> {
    let with =
        |checks: &[&Check], reach| checks.iter().filter(|check| check.reach == reach).count();
    let first = |reach| added.iter().find(|check| check.reach == reach).copied();
    let sound = added.iter().filter(|check| check.can_fail()).count();
    if sound < gone.len()
        && let Some(swallowed) = first(Reach::Swallowed)
    {
        return Some((swallowed, "swallows the failure of an assertion"));
    }
    let became_table = cases::is_table_driven(is) && !cases::is_table_driven(was);
    let is_less_sure = with(gone, Reach::Always) > with(added, Reach::Always)
        && with(added, Reach::Conditional) > with(gone, Reach::Conditional);
    if !is_less_sure || became_table {
        return None;
    }
    let conditional = first(Reach::Conditional)?;
    Some((conditional, "now asserts only under a condition"))
}

/// A test whose work is all in the tests inside it.
fn only_groups(unit: &Unit) -> bool {
    let blocks = &unit.outline.blocks;
    let next = blocks.partition_point(|block| block.head.start <= unit.block.head.start);
    let mut inner = blocks[next..].iter().take_while(|block| block.at < unit.block.body.end);
    unit.checks.is_empty() && inner.any(|block| block.role == Role::Test)
}

/// An assertion that has given up values for wildcards, a link of its chain, or all but one part
/// of its subject.
fn partial<'a>(gone: &[&Check], added: &[&'a Check], is: &Unit) -> Option<&'a Check> {
    let sum = |checks: &[&Check], of: fn(&Check) -> usize| {
        checks.iter().map(|check| of(check)).sum::<usize>()
    };
    let [values, wildcards]: [fn(&Check) -> usize; 2] =
        [|check| check.literals.len(), |check| check.wildcards];
    if sum(added, wildcards) > sum(gone, wildcards) && sum(added, values) < sum(gone, values) {
        return added.iter().find(|check| check.wildcards > 0).copied();
    }
    let ([whole], [part]) = (gone, added) else { return None };
    let has_fewer_links = (1..whole.links.len()).contains(&part.links.len());
    if has_fewer_links && values(part) < values(whole) {
        return Some(part);
    }
    let links: HashSet<_> = whole.links.iter().collect();
    if has_fewer_links && part.links.iter().all(|link| links.contains(link)) {
        return Some(part);
    }
    let is_part = |subject: &String| {
        let rests = whole.subjects.iter().filter_map(|whole| subject.strip_prefix(whole));
        rests.into_iter().any(|rest| rest.starts_with(['.', '[']) && !rest.contains('('))
    };
    let is_kept = |text: &&String| {
        [true, false].iter().any(|&is_literal| is.words.contains(&Word { text, is_literal }))
    };
    let loses_values = whole.literals.iter().filter(is_kept).count() < whole.literals.len()
        && values(part) < values(whole);
    if part.subjects.iter().any(is_part) && loses_values {
        return Some(part);
    }
    None
}

fn lenient<'a>(gone: &[&Check], added: &[&'a Check]) -> Option<&'a Check> {
    static LENIENCY: Pattern = any(&[
        r"\.Ignore(?:Fields|Types|MapEntries|SliceElements)\(|\.(?:ignoring|comparingOnly)\w*Fields\w*\(",
        r"\.(?:excluding|excludingEvery|except)\(|\bomit\(|exclude(?:_paths)?=|check_\w+=False|\.LENIENT\b",
    ]);
    let is_lenient = |check: &&Check| LENIENCY.is_in(&check.text);
    if gone.iter().any(is_lenient) {
        return None;
    }
    added.iter().copied().find(is_lenient)
}

static ACTION: Pattern = any(&[r"\w!?\([^(]", r"\w\.\w"]);

/// A test checks `err` after each call, and rightly stops when the call no longer gives one.
fn is_needless_error_check(check: &Check, was: &Unit, is: &Unit) -> bool {
    let discards = |unit: &Unit| unit.body.matches("_:=").count() + unit.body.matches("_=").count();
    let binds =
        |unit: &Unit| unit.body.matches("err:=").count() + unit.body.matches("err=").count();
    static NO_ERROR: Pattern = any(&[
        r"\Aiferr!=nil$|\.(?:NoError|Nil|ifError)\(t?err(?:or)?\)$",
        r"\Aexpect\(err(?:or)?\)\.(?:toBe(?:Null|Undefined|Falsy)|to\.not\.exist|to\.be\.null)",
    ]);
    let names_it =
        ["err", "error"].iter().any(|text| is.words.contains(&Word { text, is_literal: false }));
    NO_ERROR.is_in(&check.text)
        && (binds(is) < binds(was) || !names_it)
        && discards(is) <= discards(was)
}

/// The assertions that only the old version has, and those that only the new one has.
fn difference<'a>(was: &'a Unit, is: &'a Unit) -> (Vec<&'a Check>, Vec<&'a Check>) {
    let mut gone = was.checks.iter().collect();
    let mut added = is.checks.iter().collect();
    cancel(&mut gone, &mut added, |check: &&'a Check| (&check.text, check.reach, check.strength));
    (gone, added)
}

fn strongest(checks: &[&Check]) -> Strength {
    let strengths = checks.iter().filter(|check| check.can_fail()).map(|check| check.strength);
    strengths.max().unwrap_or(Strength::Nothing)
}

/// Sorts both from the strongest, and finds the first old assertion with no equal among the new.
fn shortfall(gone: &mut [&Check], added: &mut [&Check]) -> Option<usize> {
    gone.sort_by_key(|check| std::cmp::Reverse(check.strength));
    added.sort_by_key(|check| std::cmp::Reverse(check.strength));
    (0..gone.len())
        .find(|&index| added.get(index).is_none_or(|new| new.strength < gone[index].strength))
}

fn widened<'a>(gone: &[&Check], added: &[&'a Check]) -> Option<&'a Check> {
    let old = gone.iter().filter_map(|check| check.tolerance).reduce(f64::max);
    let limit = old.map_or(GUARD_NEW_TOLERANCE, |old| (old * GUARD_WIDENING).max(GUARD_ROUNDING));
    let is_wider = |check: &&&Check| {
        (old.is_some() || check.strength == Strength::Value && added.len() <= gone.len())
            && check.tolerance.is_some_and(|new| new >= limit)
    };
    added.iter().find(is_wider).copied()
}
