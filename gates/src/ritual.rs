//! The built-in rituals.

mod claim;
pub mod fix_tests;
pub mod heal;
pub mod identify;
pub mod labels;
pub mod prompt;
