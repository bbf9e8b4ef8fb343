//! The rituals that work in the user's checkout: on trial, and through the binary.

mod cover_diff;
mod merge_ready;
mod triage;

const TEST: &str = "def test_a():\n    assert a() == 1\n";
