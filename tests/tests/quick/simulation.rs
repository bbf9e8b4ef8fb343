//! A few seeds of the simulation. `cargo xtask soak` runs many.

use tests::simulation;

#[test]
fn a_month_breaks_no_promise() {
    let totals = simulation::run(0, 30);
    assert!(totals.agent_calls > 0 && totals.pushes > 0, "{totals:?}");
}

#[test]
fn two_more_seeds_break_none_in_a_fortnight() {
    let totals: simulation::Totals = [1, 2].into_iter().map(|seed| simulation::run(seed, 14)).sum();
    assert!(totals.agent_calls > 0 && totals.pushes > 0, "{totals:?}");
}
