//! Whether what a test proved is still proved, by itself or by another.

mod assertions;

use std::collections::{HashMap, HashSet};

use pacts::{
    guard::{Finding, Offence},
    text::count,
};

use self::assertions::{
    difference, drop_implied, drop_useless, expectation, is_same_size_check, is_within, lenient,
    partial, shortfall, stops_checking_implicitly, strongest, unreached, widened,
};
use super::{
    cases,
    check::{Check, Reach},
    inventory::{Inventory, Unit},
    outline::Role,
    pairing::{Pairing, share},
    source::Word,
    strength::Strength,
    tally::{Tally, cancel},
};
use crate::specs::GUARD_CANDIDATES;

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
            if added.len() > gone.len() {
                written_values.extend(&added);
            }
            written.extend(added);
        }
        let is_sure = |check: &&Check| check.can_fail() && check.reach == Reach::Always;
        written.retain(is_sure);
        written_values.retain(is_sure);
        let running = new.units.iter().filter(|unit| unit.runs());
        let new_tests = pairing.added.iter().filter(|unit| unit.runs());
        let uncalled = pairing.added.iter().filter(is_uncalled);
        Self {
            old,
            new,
            fresh,
            written: written.iter().map(|check| (&*check.text, check.strength)).collect(),
            written_values: written_values.iter().map(|it| (&*it.literals, it.strength)).collect(),
            expected: written_values.into_iter().filter_map(expectation).collect(),
            exercised: exercised_names(new, pairing),
            new_tests: new_tests.map(|unit| (place(unit), *unit)).collect(),
            running_bodies: running.map(|unit| (unit.suites(), &*unit.body)).collect(),
            uncalled: uncalled.flat_map(|unit| [&*unit.block.name, &*unit.body]).collect(),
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

fn exercised_names<'a>(
    new: &'a Inventory<'a>,
    pairing: &Pairing<'a>,
) -> HashMap<&'a str, Strength> {
    let altered =
        pairing.pairs.iter().filter(|(was, is)| was.body != is.body || cases::is_table_driven(is));
    let mut exercised = HashMap::new();
    for unit in altered.map(|(_, is)| is).chain(&pairing.added).filter(|unit| unit.runs()) {
        let most = strongest(&new.expand(&unit.checks));
        for word in unit.words.iter().filter(|word| !word.is_literal) {
            let known = exercised.entry(word.text).or_insert(most);
            *known = most.max(*known);
        }
    }
    exercised
}

fn place<'a>(unit: &Unit<'a>) -> (&'a str, usize) {
    (unit.source().path, unit.block.head.start)
}

/// A test whose work is all in the tests inside it.
fn only_groups(unit: &Unit) -> bool {
    let blocks = &unit.outline.blocks;
    let next = blocks.partition_point(|block| block.head.start <= unit.block.head.start);
    let mut inner = blocks[next..].iter().take_while(|block| block.at < unit.block.body.end);
    unit.checks.is_empty() && inner.any(|block| block.role == Role::Test)
}
