//! A heal survives SIGKILL. These are the first few of the points that the e2e tests go through.

use tests::crash::{Reference, chosen};

fn survives(jobs: usize) {
    let reference = Reference::with_jobs(jobs);
    chosen(&reference, 5).into_iter().for_each(|point| reference.survives(point));
}

#[test]
fn one_pull_request_at_a_time() {
    survives(1);
}

#[test]
fn three_side_by_side() {
    survives(3);
}
