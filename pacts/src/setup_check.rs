//! What `doctor --gate` finds when it runs the project's commands on the base.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{cast::Cast, failure::Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SetupPart {
    Prepare,
    Hooks,
    Gate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetupCheck {
    pub part: SetupPart,
    pub passed: bool,
    pub detail: String,
    pub fix: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetupReport {
    pub checks: Vec<SetupCheck>,
}

#[async_trait]
pub trait SetupChecker: Send + Sync {
    /// Runs `prepare`, the hooks and the gate on the base, in the pool, as a heal would.
    async fn check_setup(&self, cast: &Cast) -> Result<SetupReport>;
}
