//! The one place where adapters are chosen and bound. It decides no policy.

mod agents;
pub mod app;
pub mod config;
mod diagnostics;
pub mod forge;
mod other_projects;
mod queue;
mod services;
pub mod trial;
