//! Tests that need only Rust and git.
#![expect(clippy::unwrap_used, reason = "a broken test set-up should panic")]

mod acp_agent;
mod authoring;
mod background;
mod cast;
mod checkout;
mod ci_jobs;
mod cli;
mod crash;
mod docs;
mod doctor;
mod examples;
mod excerpt;
mod failure;
mod guard;
mod heal;
mod identify;
mod inbox;
mod log;
mod login;
mod prelude;
mod redaction;
mod sandbox;
mod service;
mod simulation;
mod switching;
mod take;
mod trial;
