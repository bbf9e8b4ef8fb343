//! The one port through which programs are started, confined and ended.

mod gap;
mod host;
mod withheld;

use std::{ffi::OsString, fmt, path::PathBuf, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};

pub use self::{
    gap::{Gap, Gaps},
    host::{HostPattern, InvalidHost},
    withheld::is_withheld,
};
use crate::{
    failure::{Failure, Result},
    journal::CastId,
};

/// A program to start. There is no default confinement: every spawn states its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Spawn {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub cwd: PathBuf,
    /// Applied on top of the environment that the confinement lets through. `None` unsets.
    /// A name from [`prepended`] adds to a list of folders.
    pub env: Vec<(OsString, Option<OsString>)>,
    pub confinement: Confinement,
}

impl Spawn {
    pub fn new(
        program: impl Into<OsString>,
        cwd: impl Into<PathBuf>,
        confinement: Confinement,
    ) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            cwd: cwd.into(),
            env: Vec::new(),
            confinement,
        }
    }

    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    #[must_use]
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), Some(value.into())));
        self
    }

    #[must_use]
    pub fn unset(mut self, name: impl Into<OsString>) -> Self {
        self.env.push((name.into(), None));
        self
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Confinement {
    /// With the user's credentials. Only for programs that no agent can edit, such as git.
    Unconfined,
    Confined(Permissions),
}

/// What a confined program may touch, beyond the system and its own temporary files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Permissions {
    /// Empty for a reading role.
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    /// The program's own files, such as an agent's login. It may write them in any role.
    pub own: Vec<PathBuf>,
    /// Those of its paths that are closed to what it starts through [`Processes::command_wrapper`].
    pub hidden_from_commands: Vec<PathBuf>,
    /// A folder for its download caches, in place of those that the project's programs share.
    pub caches: Option<PathBuf>,
    /// Variables that pass although they hold secrets, such as an agent's own key. A trailing
    /// `*` stands for any ending.
    pub variables: Vec<String>,
    /// What it may reach besides the package registries and the user's grants, such as an agent's
    /// provider. A port of this machine is [`HostPattern::local`].
    pub hosts: Vec<HostPattern>,
}

impl Permissions {
    pub fn grants(&self, variable: &str) -> bool {
        is_named(&self.variables, variable)
    }
}

/// What the sandbox keeps from gates, and that a build may need.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Withheld {
    pub variables: Vec<String>,
    /// The settings of build tools that are copied only in part.
    pub files: Vec<PathBuf>,
    /// The file in which the user can grant them.
    pub config: String,
}

/// Ends the name of a variable whose value goes in front of the inherited list of folders.
pub const PREPENDS: char = '+';

/// The name under which to set folders that go in front of those in `variable`, such as `PATH`.
/// The program that is started is not itself looked up in them.
pub fn prepended(variable: &str) -> String {
    format!("{variable}{PREPENDS}")
}

/// Whether a pattern names `variable`. A trailing `*` stands for any ending.
pub fn is_named(patterns: &[impl AsRef<str>], variable: &str) -> bool {
    patterns.iter().map(AsRef::as_ref).any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => variable.starts_with(start),
        None => variable == pattern,
    })
}

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[warn(missing_docs)]
pub enum Exit {
    /// It exited with this code.
    Code(i32),
    /// This signal ended it.
    Signal(i32),
    /// It outlasted its timeout.
    TimedOut,
}

impl Exit {
    /// Whether it exited 0.
    pub fn passed(self) -> bool {
        self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
            Self::TimedOut => write!(f, "timed out"),
        }
    }
}

/// The whole output of a program that is trusted to print little.
#[derive(Clone, Debug, PartialEq)]
pub struct Captured {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// A running program and its pipes. They close once it has ended, whoever else holds them.
pub struct Running {
    pub stdin: Box<dyn AsyncWrite + Send + Unpin>,
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
    pub stderr: Box<dyn AsyncRead + Send + Unpin>,
    pub process: Box<dyn Process>,
}

/// Dropping a process starts to end it and its descendants. [`Processes::wait_for_dropped`] waits
/// until they are gone.
#[async_trait]
pub trait Process: Send {
    /// Waits for the program itself, then ends whatever it left running. Safe to cancel.
    async fn wait(&mut self) -> Result<Exit>;

    /// Ends the program and all its descendants: with SIGTERM, and later SIGKILL.
    async fn end(&mut self) -> Result<Exit>;

    /// Waits, and ends a program that takes longer than `limit`.
    async fn wait_at_most(&mut self, limit: Duration) -> Result<Exit>;
}

#[async_trait]
pub trait Processes: Send + Sync {
    /// Where `program` is on the search path.
    fn find(&self, program: &str) -> Option<PathBuf>;

    /// Starts a program with no terminal, so that nothing can stop to ask for a password.
    async fn start(&self, spawn: Spawn) -> Result<Running>;

    /// Runs a program to its end, or until `timeout`.
    async fn capture(&self, spawn: Spawn, stdin: &[u8], timeout: Duration) -> Result<Captured>;

    /// What the sandbox kept from a program that failed with this output, and how to grant it.
    /// The failure is a pause if the program ran out of disk space.
    fn denial(&self, permissions: &Permissions, output: &str) -> Option<Failure>;

    /// The hosts and ports that [`Self::denial`] has asked the user to grant.
    fn wanted_hosts(&self) -> Vec<HostPattern>;

    /// What the sandbox cannot close on this machine.
    fn gaps(&self) -> Vec<Gaps>;

    /// Runs an unconfined program with our own terminal, for the user to talk to.
    async fn run_at_terminal(&self, spawn: Spawn) -> Result<Exit>;

    /// The words that a confined program puts before a command, to close its hidden paths and its
    /// own memory to that command. `None` where the system cannot do that.
    fn command_wrapper(&self) -> Option<Vec<String>>;

    fn withheld(&self) -> Withheld;

    /// Returns once every dropped [`Process`] is gone.
    async fn wait_for_dropped(&self);

    /// Marks all that starts from now on as `cast`'s, so that it can be found after a crash.
    fn own(&self, cast: &CastId);

    /// Ends what a dead run of `cast` left running.
    async fn end_leftovers(&self, cast: &CastId) -> Result<()>;
}
