//! What the walks share.

use pacts::prelude::*;

/// A test file, whose deletion the guard holds.
pub const TEST: &str = "def test_a():\n    assert a() == 1\n";

/// Text that the guard undoes.
pub const MARKER: &str = "<<<<<<< ours\n";

/// A step, from the form in which the journal stores it.
pub fn step<S: Step>(stored: Value) -> S {
    serde_json::from_value(stored).unwrap()
}

/// The fields of a step, in the form in which the journal stores them.
pub fn fields(step: &impl Step) -> Value {
    serde_json::to_value(step).unwrap()
}
