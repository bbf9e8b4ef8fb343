//! The built-in rituals.

pub mod check_setup;
pub mod cover_diff;
mod editing;
pub mod fix_tests;
pub mod heal;
pub mod identify;
pub mod labels;
pub mod merge_ready;
pub mod prompt;
pub mod triage;
