//! Coding agents.

pub mod acp;
pub mod claude;
pub mod codex;
pub mod command;

mod account;
mod failures;
mod fallback;
mod lines;
mod program;
mod providers;
mod script;
mod stderr;
mod time_limits;
