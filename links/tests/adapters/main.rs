//! The adapters for git, forges, config files and task runners, on real files and real git.
#![expect(clippy::unwrap_used, reason = "a broken test set-up should panic")]

mod config;
mod forge;
mod pool;
mod push;
mod records;
mod repository;
mod scm;
mod tasks;
