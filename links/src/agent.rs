//! Coding agents.

pub mod acp;
pub mod claude;
pub mod codex;
pub mod command;

mod account;
mod call_folder;
mod command_wrapper;
mod failures;
mod fallback;
mod key_proxy;
mod lines;
mod program;
mod provider_hosts;
mod script;
mod stderr;
mod time_limits;
