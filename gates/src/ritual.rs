//! The built-in rituals.

pub mod fix_tests;
pub mod heal;
pub mod prompt;
