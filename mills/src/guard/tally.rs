//! A multiset, to cancel what both sides of a change have.

use std::{borrow::Borrow, collections::HashMap, hash::Hash};

pub struct Tally<T>(HashMap<T, usize>);

impl<T: Eq + Hash> Tally<T> {
    /// Uses up one `item`, if any is left.
    pub fn take<Q: Eq + Hash + ?Sized>(&mut self, item: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        self.0.get_mut(item).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    }
}

impl<T: Eq + Hash> FromIterator<T> for Tally<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut counts = HashMap::new();
        items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
        Self(counts)
    }
}

/// Leaves in each list what the other has no equal of.
pub fn cancel<T, K: Eq + Hash>(old: &mut Vec<T>, new: &mut Vec<T>, key: impl Fn(&T) -> K) {
    let [mut in_old, mut in_new] =
        [&*old, &*new].map(|all| all.iter().map(&key).collect::<Tally<_>>());
    old.retain(|item| !in_new.take(&key(item)));
    new.retain(|item| !in_old.take(&key(item)));
}
