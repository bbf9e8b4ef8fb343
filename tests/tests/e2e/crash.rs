//! A heal survives SIGKILL at 200 different points, and so do `accept`, `reject` and `undo`.

use pacts::heal::UpdateStyle;
use tests::crash::{Choice, Reference, chosen};

fn survives(jobs: usize, update: UpdateStyle, count: usize) {
    let reference = Reference::new(jobs, update);
    println!("{count} of {} ticks", reference.ticks.len());
    chosen(&reference, count).into_iter().for_each(|point| reference.survives(point));
}

#[test]
fn one_pull_request_at_a_time_killed_at_70_points() {
    survives(1, UpdateStyle::Merge, 70);
}

#[test]
fn three_side_by_side_killed_at_70_points() {
    survives(3, UpdateStyle::Merge, 70);
}

#[test]
fn rebasing_killed_at_60_points() {
    survives(1, UpdateStyle::Rebase, 60);
}

#[test]
fn a_killed_accept_pushes_once() {
    Choice::Accept.survives_kills();
}

#[test]
fn a_killed_accept_carries_the_work_over_once() {
    Choice::AcceptOnNewHead.survives_kills();
}

#[test]
fn a_killed_reject_is_remembered_with_its_hint() {
    Choice::Reject.survives_kills();
}

#[test]
fn a_killed_undo_reverts_a_repair_once() {
    Choice::UndoRepair.survives_kills();
}

#[test]
fn a_killed_undo_moves_the_branch_back_once() {
    Choice::UndoMerge.survives_kills();
}
