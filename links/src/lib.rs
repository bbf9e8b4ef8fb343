//! Adapters, as `port/adapter`.
//!
//! This crate knows `pacts` only, and no adapter uses another: one that needs a program or git is
//! handed the port.

pub mod agent;

pub mod config;

pub mod forge;

pub mod process;

pub mod sentry;
pub mod shell;

pub mod tasks;
pub mod workshop;

pub mod clock;
pub mod journal;
pub mod lock;
pub mod scm;
