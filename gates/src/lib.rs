//! Step bodies, the command line and the terminal views.
//!
//! This crate knows `pacts` only. A step body has no effect except through its `Cast`.

mod background;
pub mod cli;
pub mod ritual;
mod view;
