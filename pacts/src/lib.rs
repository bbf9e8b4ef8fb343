//! Contracts: steps, payloads, config, errors and every port.
//!
//! This crate depends on no other layer, and touches no file, process, socket or variable.

pub mod agent;
pub mod author;
pub mod background;
pub mod budget;
pub mod cast;
pub mod checkout;
pub mod checkout_rituals;
pub mod child;
pub mod ci_jobs;
pub mod clock;
pub mod coding;
pub mod decide;
pub mod engine;
pub mod event;
pub mod failure;
pub mod forge;
pub mod guard;
pub mod heal;
mod id;
pub mod identify;
pub mod inbox;
pub mod journal;
pub mod land;
pub mod lock;
pub mod log;
pub mod memory;
pub mod pool;
pub mod prelude;
pub mod process;
pub mod project;
pub mod project_rituals;
pub mod prompt;
pub mod queue;
pub mod recording;
pub mod ritual;
pub mod scm;
pub mod secret;
pub mod services;
pub mod shell;
pub mod step;
pub mod take;
pub mod tasks;
pub mod test_results;
pub mod text;
pub mod upkeep;
