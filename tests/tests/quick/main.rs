//! Tests that need only Rust and git.
