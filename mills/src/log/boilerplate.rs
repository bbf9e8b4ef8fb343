//! Lines that build tools print around any failure, and that say nothing about this one.

use super::kind::starts_with_any;

const ADVICE_PREFIXES: &[&str] = &[
    // Maven
    "-> [Help ",
    "Please refer to ",
    "mvn <",
    "Total time:",
    "Finished at:",
    "Final Memory:",
    // Gradle
    "* Try:",
    "> Run with --",
    "* Get more help",
    "> Get more help",
    "Deprecated Gradle features",
    "You can use '--warning-mode",
    // npm
    "npm ERR! Make sure you have",
    "npm ERR! If you ",
    "npm ERR! not with npm",
    "npm ERR! Tell the author",
    "npm ERR! You can get",
    "npm ERR! Or if that",
    "npm ERR! There is likely",
    "npm ERR! Please include",
    // Rust
    "note: run with `RUST_BACKTRACE",
    "note: Some details are omitted",
    "Some errors have detailed explanations",
    // pytest
    "-- Docs: https://",
];

/// `text` is the line without its indentation and tag.
pub fn is_boilerplate(text: &str) -> bool {
    match text.as_bytes() {
        // A bare `[ERROR]`.
        [] => true,
        [b'm', b'a', b'k', b'e', b':' | b'[', ..] => {
            text.ends_with("(ignored)")
                || text.contains(": Entering directory")
                || text.contains(": Leaving directory")
        }
        _ => starts_with_any(text, ADVICE_PREFIXES),
    }
}
