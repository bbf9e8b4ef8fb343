//! A multiset, to cancel what both sides of a change have.

use std::{borrow::Borrow, collections::HashMap, hash::Hash};

pub struct Tally<T>(HashMap<T, usize>);

impl<T: Eq + Hash> Tally<T> {
    /// Uses up one `item`, if any is left.
    pub fn take<Q: Eq + Hash + ?Sized>(&mut self, item: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        match self.0.get_mut(item) {
            Some(left) if *left > 0 => {
                *left -= 1;
                true
            }
            _ => false,
        }
    }
}

impl<T: Eq + Hash> FromIterator<T> for Tally<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut counts = HashMap::new();
        for item in items {
            *counts.entry(item).or_default() += 1;
        }
        Self(counts)
    }
}

/// Removes from both lists the items that have an equal key in the other, one for one.
pub fn cancel<T, K: Eq + Hash>(old: &mut Vec<T>, new: &mut Vec<T>, key: impl Fn(&T) -> K) {
    let [mut in_old, mut in_new] =
        [&*old, &*new].map(|all| all.iter().map(&key).collect::<Tally<_>>());
    old.retain(|item| !in_new.take(&key(item)));
    new.retain(|item| !in_old.take(&key(item)));
}
