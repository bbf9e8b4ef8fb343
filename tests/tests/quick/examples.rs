//! The rituals that work in the user's checkout, where they need real git or real processes.

mod cover_diff;
mod merge_ready;
mod triage;
