//! Named locks.

pub mod file;
