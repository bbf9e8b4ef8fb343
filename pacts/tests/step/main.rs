//! Typed steps as their author meets them: at compile time, and when the graph is walked.

mod graph;

/// After changing a message, run with `TRYBUILD=overwrite` and read the result.
#[test]
fn mistakes_are_compile_errors_in_plain_words() {
    trybuild::TestCases::new().compile_fail("tests/step/refused/*.rs");
}
