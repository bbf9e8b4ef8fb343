//! Coding agents.

pub mod claude;
pub mod command;
mod stderr;
