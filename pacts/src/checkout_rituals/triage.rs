//! The data of `triage`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Setback;

// The agent's answer. The doc comments are its schema's descriptions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename = "Reading")]
pub struct TicketSummary {
    /// What it is about, in one line.
    pub headline: String,
    /// What it asks for, in a few sentences.
    pub asks: String,
    /// The files or folders that the work would change.
    pub touches: Vec<String>,
    pub size: TicketSize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename = "Size", rename_all = "lowercase")]
pub enum TicketSize {
    Small,
    Large,
    Unclear,
}

#[derive(Debug, PartialEq)]
pub enum FixMove {
    Finish,
    Retry { calls_left: u32, setback: Setback },
    GiveUp,
}
