//! The report of a pull request that pauses with no sweep above it to give one.

use pacts::{
    cast::Cast,
    failure::{FailureKind, Result},
    heal::{Obstacle, Outcome, Report, Work},
};

/// Gives `result` back, after the report if it is a pause.
pub fn reported<T>(cast: &Cast, work: &Work, result: Result<T>) -> Result<T> {
    result.inspect_err(|pause| {
        if pause.kind == FailureKind::Paused && !cast.is_child() {
            let paused = work.clone().with(Obstacle::waiting(format!("paused: {pause}")));
            let report = Report::new(vec![paused.row(Outcome::Waiting)], cast.spend());
            cast.report(cast.services().reports().outcome(&work.forge, &report, cast.spend()));
        }
    })
}
