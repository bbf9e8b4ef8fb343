//! The port to the system's manager of user services, which keeps a heal going across reboots.

use std::{collections::BTreeMap, path::PathBuf};

use async_trait::async_trait;

use crate::failure::Result;

/// What the service runs. It holds no secret.
#[derive(Clone, Debug, PartialEq)]
pub struct ServiceCommand {
    /// The program and its arguments.
    pub words: Vec<String>,
    pub variables: BTreeMap<String, String>,
    /// A file of the user's with more variables, which may be secrets. It need not exist.
    pub variables_file: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ServiceState {
    NotInstalled,
    Stopped,
    Running,
}

#[async_trait]
pub trait UserService: Send + Sync {
    /// The unit's file, which may not exist.
    fn file(&self) -> PathBuf;

    /// How to read the service's output, and whatever else the user should know of this system.
    fn advice(&self) -> Vec<String>;

    /// Replaces any earlier service, and starts this one.
    async fn install(&self, command: &ServiceCommand) -> Result<()>;

    async fn state(&self) -> Result<ServiceState>;

    /// Stops it too. Does nothing if it is not installed.
    async fn remove(&self) -> Result<()>;
}
