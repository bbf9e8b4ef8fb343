//! Forges: four adapters, and beside them what finds a forge and talks to it.

use std::sync::Arc;

pub mod address;
mod diff;
pub mod gitea;
pub mod github;
pub mod gitlab;
mod http;
pub mod local;
pub mod locate;
mod rest;
mod time;
pub mod token;

/// Tells the user something while a request is under way, such as why it waits.
pub type Notice = Arc<dyn Fn(&str) + Send + Sync>;
