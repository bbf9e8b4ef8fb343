//! Which ticks to kill at.

use std::collections::HashSet;

use pacts::text::digest;

use super::Reference;

const SEED: &str = "3";

/// Where a mistake costs money or shows on the forge.
pub(super) const DELICATE: [&str; 5] = ["agent", " push", "remote", "has rerun", "update-ref"];

#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// Counted from 1.
    pub tick: usize,
    pub orphan: Orphan,
    /// The tick of the resumed cast at which that is killed too, if it gets so far.
    pub again: Option<usize>,
}

/// What the program that was at the tick does once its cast is dead.
#[derive(Clone, Copy, Debug)]
pub enum Orphan {
    /// With its work, in a race with the resume.
    GoesOn,
    /// Until something ends it.
    Hangs,
}

/// `count` points, all different: one of each delicate kind, the other delicate ones, the very
/// first and last, and then any. The seed settles the order within each group.
pub fn chosen(reference: &Reference, count: usize) -> Vec<Point> {
    let Reference { jobs, ticks, .. } = reference;
    // Side by side, the pull requests share some work, so a run may be a few ticks shorter.
    let last = if *jobs == 1 { ticks.len() } else { ticks.len() * 9 / 10 };
    assert!(last >= count, "a heal has only {last} ticks");
    let draw = |tick: usize, what: &str| {
        let hash = digest([SEED, what, &jobs.to_string(), &tick.to_string()]);
        usize::from_str_radix(&hash[..8], 16).unwrap()
    };
    let mut order: Vec<_> = (1..=last).collect();
    order.sort_by_key(|&tick| draw(tick, "order"));
    let mut seen = HashSet::new();
    order.sort_by_cached_key(|&tick| {
        match DELICATE.iter().find(|kind| ticks[tick - 1].contains(**kind)) {
            Some(kind) if seen.insert(kind) => 0,
            Some(_) => 1,
            None if tick == 1 || tick == last => 2,
            None => 3,
        }
    });
    let point = |tick| Point {
        tick,
        orphan: [Orphan::GoesOn, Orphan::Hangs][draw(tick, "orphan") % 2],
        again: (draw(tick, "twice") % 4 == 0).then(|| 1 + draw(tick, "again") % 60),
    };
    order.into_iter().take(count).map(point).collect()
}
