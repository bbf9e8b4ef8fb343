//! The same heal on one Temporal worker and on three, with an agent and a gate that only wait.

use std::time::Instant;

use tests::{
    binary::Run,
    heal::{HealFixture, failed},
    temporal::{Temporal, Worker},
};

use crate::measure::{heading, span};

const PULLS: usize = 12;

pub fn run() {
    heading(&[
        "12 red pull requests, agent 2 s, gate 1 s",
        "Time",
        "Agent calls",
        "Gate runs",
        "Sooner",
    ]);
    let mut alone = None;
    for workers in [1, 3] {
        let (fixture, temporal) = (HealFixture::github(), Temporal::start());
        fixture.open_many(PULLS, |n| (format!("src/b{n}"), "bug", failed("test")));
        fixture.agent("sleep 2 & mend; wait");
        fixture.gate("sleep 1 & tests; code=$?; wait; exit $code");
        let start =
            |n| Worker::start(&mut temporal.worker(&fixture, &format!("worker-{n}"), "--jobs=1"));
        let _workers: Vec<_> = (0..workers).map(start).collect();

        let began = Instant::now();
        temporal.rituals(&fixture, "cast heal.mine --on temporal").run().exits(0);
        let took = began.elapsed().as_secs_f64();
        let [agents, gates] = ["agents", "gates"].map(|name| fixture.noted(name).len());
        let sooner = *alone.get_or_insert(took) / took;
        println!("| Workers: {workers} | {} | {agents} | {gates} | {sooner:.2}x |", span(took));
    }
}
