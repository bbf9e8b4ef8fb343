//! All that a ritual is written with: `use rituals::prelude::*` is its only `use` line.
//!
//! serde's derives also need `serde` in the crate's manifest, where `rituals new` puts it.

pub use std::time::Duration;

pub use clap;
pub use schemars::{self, JsonSchema};
pub use serde::{Deserialize, Serialize};
pub use serde_json::{self, Value, json};

pub use crate::{
    agent::{AgentJob, Effort},
    cast::Cast,
    coding::{Refusal, Reply},
    event::{Row, Table, Tone},
    failure::{Failure, Result},
    forge::{Check, CheckState, IssueNumber, Pull, PullNumber, Subject, Ticket},
    guard::Finding,
    land::{Landed, Landing},
    pool::Checkout,
    process::Exit,
    prompt::{Evidence, Prompt},
    ritual::Ritual,
    scm::{Branch, CommitId, Pushed},
    shell::ShellRun,
    step::{Done, Outcome, Step, done, gave_up, next},
};
