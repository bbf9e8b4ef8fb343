//! The adapters that start programs or keep files, tested on real processes and real files.
#![expect(clippy::unwrap_used, reason = "a broken test set-up should panic")]

mod acp_agent;
mod claude;
mod command_agent;
mod detach;
mod git_dir_watch;
mod key_proxy;
mod lock;
mod memory;
mod process;
mod sandbox;
mod shell;
