//! Adapters that build a project's own rituals.

pub mod cargo;
