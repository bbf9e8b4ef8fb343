//! Walks through the steps of the built-in rituals, with `inits::trial` in place of every effect.
#![allow(clippy::unwrap_used, reason = "a helper that panics fails its test")]

mod cover_diff;
mod fix_tests;
mod heal;
mod identify;
mod labels;
mod merge_ready;
mod prompt;
mod support;
mod triage;
