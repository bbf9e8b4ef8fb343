//! A heal survives SIGKILL. These are the first few of the points that the e2e tests go through.

use pacts::heal::UpdateStyle;
use tests::crash::{Reference, chosen};

fn survives(jobs: usize, update: UpdateStyle) {
    let reference = Reference::new(jobs, update);
    chosen(&reference, 5).into_iter().for_each(|point| reference.survives(point));
}

#[test]
fn rebasing_one_pull_request_at_a_time() {
    survives(1, UpdateStyle::Rebase);
}

#[test]
fn merging_three_side_by_side() {
    survives(3, UpdateStyle::Merge);
}
