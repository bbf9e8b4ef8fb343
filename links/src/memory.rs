//! Adapters of the memory between casts.

pub mod files;
