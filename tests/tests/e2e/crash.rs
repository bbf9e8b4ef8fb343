//! A heal survives SIGKILL at 200 different points.

use tests::crash::{Reference, chosen};

fn survives(jobs: usize, count: usize) {
    let reference = Reference::with_jobs(jobs);
    println!("{count} of {} ticks", reference.ticks.len());
    chosen(&reference, count).into_iter().for_each(|point| reference.survives(point));
}

#[test]
fn one_pull_request_at_a_time_killed_at_100_points() {
    survives(1, 100);
}

#[test]
fn three_side_by_side_killed_at_100_points() {
    survives(3, 100);
}
