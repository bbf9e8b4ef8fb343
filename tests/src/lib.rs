//! Stand-in servers and scratch set-ups for the tests of the adapters and of the binary.
#![recursion_limit = "256"]
#![expect(clippy::unwrap_used, reason = "a broken test set-up should panic")]

pub mod agent;
pub mod binary;
pub mod crash;
pub mod edits;
pub mod forbidden;
pub mod forge;
pub mod gitea;
pub mod github;
pub mod gitlab;
pub mod heal;
pub mod identify;
pub mod live;
pub mod model;
pub mod newcomer;
pub mod probe;
pub mod programs;
pub mod scratch;
pub mod simulation;
pub mod temporal;
pub mod tend;
pub mod web;

/// The config with the detected commands, for the tests in `links`, which cannot import `inits`.
pub use inits::config::load as load_config;
