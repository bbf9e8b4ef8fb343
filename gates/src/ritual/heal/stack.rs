//! Stacks are healed side by side, and the pull requests of one stack in turn.

use pacts::{
    cast::Cast,
    failure::Failure,
    heal::{Outcome, Plan, Row},
};

use super::{Flags, sweep::heal_one};

/// Groups `plans`, in which a parent comes before its children. Most stacks hold only one.
pub(super) fn stacks(plans: Vec<Plan>) -> Vec<Vec<Plan>> {
    let mut stacks = Vec::<Vec<Plan>>::new();
    for plan in plans {
        let is_parent = |other: &Plan| plan.pull.is_stacked_on(&other.pull);
        match stacks.iter().position(|stack| stack.iter().any(is_parent)) {
            Some(place) => stacks[place].push(plan),
            None => stacks.push(vec![plan]),
        }
    }
    stacks
}

/// The stack's rows, and the reason if it is to be resumed.
pub(super) async fn heal(
    cast: &Cast,
    flags: &Flags,
    stack: Vec<Plan>,
) -> (Vec<Row>, Option<Failure>) {
    let (mut rows, mut pause) = (Vec::new(), None);
    for plan in stack {
        if pause.is_some() {
            let note = "it waits for the paused pull request in its stack".to_owned();
            rows.push(Row { outcome: Outcome::Waiting, note, ..plan.row() });
            continue;
        }
        let (row, interruption) = heal_one(cast, flags, plan).await;
        rows.push(row);
        pause = interruption;
    }
    (rows, pause)
}
