//! Tests against real programs, which `cargo xtask e2e` installs.
#![expect(clippy::unwrap_used, reason = "a broken test set-up should panic")]

mod agents;
mod claude;
mod crash;
mod gitea;
mod gitea_merges;
mod gitea_talk;
mod gitea_wait;
mod github_schema;
mod install;
mod live;
mod lockfiles;
mod runners;
mod sandbox;
mod selection;
mod signing;
mod temporal;
mod terminal;
mod upkeep;
mod watch;
