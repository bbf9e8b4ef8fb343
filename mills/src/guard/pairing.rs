//! Which test of the new side each test of the old side has become.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    hash::Hash,
};

use super::{inventory::Unit, source::Word};
use crate::specs::GUARD_CANDIDATES;

pub struct Pairing<'a> {
    pub pairs: Vec<(&'a Unit<'a>, &'a Unit<'a>)>,
    pub gone: Vec<&'a Unit<'a>>,
    pub added: Vec<&'a Unit<'a>>,
}

impl<'a> Pairing<'a> {
    pub fn of(old: &'a [Unit<'a>], new: &'a [Unit<'a>]) -> Self {
        let mut pairing =
            Self { pairs: Vec::new(), gone: old.iter().collect(), added: new.iter().collect() };
        pairing.by(|unit| Some((unit.source().path, &unit.full_name, &unit.body)));
        pairing.by(|unit| Some((&unit.block.name, &unit.body)));
        pairing.by(|unit| Some((unit.source().path, &unit.full_name)));
        pairing.by(|unit| if unit.words.is_empty() { None } else { Some(&unit.body) });
        pairing.by(|unit| Some(&unit.full_name));
        pairing.by(|unit| Some((unit.source().path, &unit.block.name)));
        pairing.by_likeness();
        pairing
    }

    fn by<K: Eq + Hash>(&mut self, key: impl Fn(&'a Unit<'a>) -> Option<K>) {
        let key = |unit: &'a Unit<'a>| Some((unit.is_test(), key(unit)?));
        let mut waiting = HashMap::<_, VecDeque<_>>::new();
        for (index, unit) in self.added.iter().enumerate() {
            if let Some(key) = key(unit) {
                waiting.entry(key).or_default().push_back(index);
            }
        }
        self.pair_with(|old, _| waiting.get_mut(&key(old)?)?.pop_front());
    }

    /// Compares an old test only with the new tests that share its rarest words, so that the time
    /// stays linear.
    fn by_likeness(&mut self) {
        let added = self.added.clone();
        let mut users = HashMap::<Word, Vec<usize>>::new();
        for (index, unit) in added.iter().enumerate().filter(|(_, unit)| unit.is_test()) {
            unit.words.iter().for_each(|word| users.entry(*word).or_default().push(index));
        }
        self.pair_with(|old, taken| {
            let mut lists: Vec<_> =
                old.words.iter().filter_map(|word| users.get_key_value(word)).collect();
            lists.sort_by_key(|(word, list)| (list.len(), word.text, word.is_literal));
            let candidates = lists
                .into_iter()
                .flat_map(|(_, list)| list)
                .take(GUARD_CANDIDATES)
                .filter(|index| old.is_test() && !taken[**index]);
            let scored =
                candidates.filter_map(|&index| Some((likeness(old, added[index])?, index)));
            scored.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1))).map(|(_, index)| index)
        });
    }

    /// Pairs each old unit that is still unpaired with the new one whose index `partner` returns.
    fn pair_with(&mut self, mut partner: impl FnMut(&'a Unit<'a>, &[bool]) -> Option<usize>) {
        let mut taken = vec![false; self.added.len()];
        self.gone.retain(|old| {
            let Some(index) = partner(old, &taken) else { return true };
            taken[index] = true;
            self.pairs.push((old, self.added[index]));
            false
        });
        let mut taken = taken.into_iter();
        self.added.retain(|_| taken.next() == Some(false));
    }
}

/// A test of the same function with other values is another test, unless its name says otherwise.
fn likeness(old: &Unit, new: &Unit) -> Option<f64> {
    let kept = share(old.words.iter().map(|word| new.words.contains(word)));
    let literals =
        || old.words.iter().filter(|word| word.is_literal).map(|word| new.words.contains(word));
    let [old_name, new_name] = [old, new].map(|unit| name_words(&unit.block.name));
    let named = share(
        old_name.union(&new_name).map(|word| old_name.contains(word) && new_name.contains(word)),
    );
    let lost = literals().filter(|kept| !kept).count();
    let keeps_calls = old.words.iter().all(|word| word.is_literal || new.words.contains(word));
    let keeps_values = share(literals()) >= 0.66
        || lost == 1 && (named >= 0.3 || keeps_calls && literals().any(|kept| kept));
    let is_same_test = kept >= 0.6 && keeps_values || kept >= 0.4 && named >= 0.6;
    if is_same_test { Some(kept + named) } else { None }
}

/// The fraction of the answers that are true. It is 1 if there are no answers.
pub fn share(answers: impl Iterator<Item = bool>) -> f64 {
    let (yes, all) =
        answers.fold((0_u32, 0_u32), |(yes, all), answer| (yes + u32::from(answer), all + 1));
    if all == 0 { 1.0 } else { f64::from(yes) / f64::from(all) }
}

fn name_words(name: &str) -> HashSet<String> {
    let mut spaced = String::new();
    for character in name.chars() {
        if character.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(character.to_ascii_lowercase());
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !["", "test", "should"].contains(word)).map(Into::into).collect()
}
