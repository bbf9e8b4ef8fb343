//! Casts that outlive the command that started them.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    child::Order,
    failure::{Failure, Result},
    secret::Secrets,
};

/// The hidden command with which a detached process is started.
pub const COMMAND: &str = "detached";

/// An order, and what the process that runs it is to do besides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CastRequest {
    pub order: Order,
    /// Cast it afresh this long after each end.
    pub every: Option<Duration>,
    /// Where its events go, as JSON lines.
    pub events: Option<PathBuf>,
    /// The user's command for questions and endings.
    pub notify: Option<String>,
}

/// `start` and `launch` are the launcher's side. The rest is for the process that it starts.
pub trait Background: Send + Sync {
    /// Hands the request to a new process of this program, whose standard error goes to `log`.
    /// Returns once that process has called [`Background::confirm`].
    fn start(&self, request: &CastRequest, log: &Path) -> Result<()>;

    /// Runs this program with the arguments of a `cast --detach`, and gives its standard output.
    /// Unlike `start`, this also works for a project's own rituals, which are in another program.
    fn launch(&self, args: &[OsString]) -> Result<String>;

    /// Leaves the launcher's terminal, and takes the request.
    fn receive(&self) -> Result<CastRequest>;

    /// Tells the launcher that the cast is in the journal. Later calls do nothing.
    fn confirm(&self);

    /// Gives the launcher, if one is waiting, the failure with which this process ends.
    fn report_failure(&self, failure: &Failure, secrets: &dyn Secrets);

    fn empty_log(&self);
}
