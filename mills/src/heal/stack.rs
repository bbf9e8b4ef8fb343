//! Stacked pull requests: a child is healed after its parent, and against what that has become.

use std::iter::successors;

use pacts::{
    forge::Pull,
    heal::{Obstacle, Plan},
};

/// Puts each after the one that it is stacked on, and otherwise keeps their order.
pub fn parents_first(pulls: &mut [Pull]) {
    let all = pulls.to_vec();
    let parent = |pull: &Pull| all.iter().find(|other| pull.is_stacked_on(other));
    // Two pull requests can each be made to the other's branch.
    let ancestors = |pull: &Pull| successors(parent(pull), |it| parent(it)).take(all.len()).count();
    pulls.sort_by_cached_key(ancestors);
}

/// A plan with nothing to do stays among `plans` if its parent is there: once that has moved, it
/// may conflict, or have a cure to take in.
pub fn following(plan: &Plan, plans: &[Plan]) -> Option<Plan> {
    let parent = plans.iter().find(|other| plan.pull.is_stacked_on(&other.pull));
    let parent = parent.filter(|_| plan.todos.is_empty())?;
    let note = format!("look again after {}, on which it is stacked", parent.pull.number);
    Some(Plan { obstacles: vec![Obstacle::waiting(note)], ..plan.clone() })
}
