//! Pure logic: the cast loop, replay and budgets; the survey, verdicts, guard, prompts and reports.
//!
//! This crate knows `pacts` only, and has no effect except through a port.

pub mod cast;
pub mod checkout_rituals;
pub mod ci_jobs;
mod claim;
mod conflict_markers;
pub mod coverage;
mod fence;
pub mod guard;
pub mod heal;
pub mod identify;
pub mod inbox;
pub mod land;
pub mod log;
#[cfg(test)]
mod mocks;
mod pull_files;
mod pull_name;
pub mod redact;
pub mod rounds;
pub mod secret;
pub mod setup_check;
pub mod setup_fault;
mod specs;
pub mod take;
pub mod tasks;
pub mod test_results;
mod text_merge;
pub mod upkeep;
pub mod user_service;
