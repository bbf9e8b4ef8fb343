//! The one error type that crosses layers.
#![warn(missing_docs)]

use std::{error::Error, fmt, io, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::clock::Timestamp;

/// A result whose error is a [`Failure`].
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// What went wrong and where, and what to do next.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    /// Decides the exit code, and whether a step may recover.
    pub kind: FailureKind,
    /// What went wrong, and where.
    pub message: String,
    /// What to do next.
    pub hint: Option<String>,
    /// Why it went wrong, if the adapter could tell. Rules match this, and never the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// When a limit is lifted, if the server has said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub retry_at: Option<Timestamp>,
    /// The underlying error, which `-v` shows. It is not journaled, and equality ignores it.
    #[serde(skip)]
    pub source: Option<Arc<dyn Error + Send + Sync>>,
}

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A host gave no answer.
    Unreachable,
    /// A server answered that it has an error of its own.
    ServerError,
    /// A server's rate limit did not end in time.
    RateLimited,
    /// What was asked for does not exist, or is hidden from this account.
    NotFound,
    /// The credentials are missing, wrong or expired.
    Unauthenticated,
    /// The agent has no key and no login, which `rituals login` gives it.
    AgentNotLoggedIn,
    /// The account may not do what was asked.
    AccessDenied,
    /// A disk of this machine is full.
    DiskFull,
    /// The sandbox refused a host, a port or a socket, and the program complained of that.
    HostClosed,
    /// A remote would not take a push, by a rule of its own.
    PushRefused,
}

/// How a failure ends a cast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The work was tried, and failed.
    Failed,
    /// A flag, the config, the machine or its network is at fault, and the work is not.
    /// [`Failure::is_temporary`] says whether trying again may help.
    Setup,
    /// A budget or a usage limit was reached, or a disk is full. Nothing is wrong with the work.
    Paused,
    /// Somebody asked for the cast to end.
    Stopped(Signal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(hidden)]
pub enum Signal {
    Hangup,
    Interrupt,
    ClosedPipe,
    Terminate,
    Cancel,
    /// On a worker: the cast was cancelled, or was given to another worker.
    Recall,
    /// The process died without recording an end. A later cast records this signal for it.
    Kill,
}

impl fmt::Display for Signal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Hangup => "stopped: the terminal hung up",
            Self::Interrupt => "stopped by Ctrl-C",
            Self::ClosedPipe => "stopped: the output pipe was closed",
            Self::Terminate => "stopped by SIGTERM",
            Self::Cancel => "stopped by `rituals cancel`",
            Self::Recall => "stopped: taken back from its worker",
            Self::Kill => "killed",
        })
    }
}

impl Failure {
    /// The work was tried, and failed. The cast exits 1.
    pub fn failed(message: impl Into<String>) -> Self {
        Self {
            kind: FailureKind::Failed,
            message: message.into(),
            hint: None,
            cause: None,
            retry_at: None,
            source: None,
        }
    }

    /// A flag, the config or the machine is wrong. The cast exits 2.
    pub fn setup(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Setup, ..Self::failed(message) }
    }

    /// The work cannot go on for now. The cast exits 1, and can be resumed.
    pub fn paused(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Paused, ..Self::failed(message) }
    }

    #[doc(hidden)]
    pub fn disk_full(message: impl Into<String>) -> Self {
        Self::paused(message).with_cause(Cause::DiskFull).hint("free some disk space")
    }

    #[doc(hidden)]
    pub fn stopped(signal: Signal) -> Self {
        Self { kind: FailureKind::Stopped(signal), ..Self::failed(signal.to_string()) }
    }

    /// Says what to do next.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Says why it went wrong, in a form that rules can match.
    #[must_use]
    pub fn with_cause(mut self, cause: Cause) -> Self {
        self.cause = Some(cause);
        self
    }

    /// Keeps the underlying error.
    #[must_use]
    pub fn with_source(mut self, source: impl Error + Send + Sync + 'static) -> Self {
        self.source = Some(Arc::new(source));
        self
    }

    /// Changes the kind, and keeps everything else.
    #[must_use]
    pub fn with_kind(mut self, kind: FailureKind) -> Self {
        self.kind = kind;
        self
    }

    /// The underlying error, then its source, and so on.
    pub fn sources(&self) -> impl Iterator<Item = &(dyn Error + 'static)> {
        std::iter::successors(Error::source(self), |&error| error.source())
    }

    /// The first underlying error of this type.
    pub fn find_source<E: Error + 'static>(&self) -> Option<&E> {
        self.sources().find_map(|source| source.downcast_ref())
    }

    /// Whether the same call may succeed later, with nothing changed on this machine.
    pub fn is_temporary(&self) -> bool {
        matches!(self.cause, Some(Cause::Unreachable | Cause::ServerError | Cause::RateLimited))
    }

    /// A provider's usage limit, or a forge's rate limit, has paused the work.
    #[doc(hidden)]
    pub fn is_usage_limit(&self) -> bool {
        self.kind == FailureKind::Paused && self.cause == Some(Cause::RateLimited)
    }

    /// Puts what was being done in front of the message.
    #[must_use]
    pub fn during(mut self, doing: impl fmt::Display) -> Self {
        self.message = format!("{doing}: {}", self.message);
        self
    }

    /// An interruption says nothing about the work: it is neither replayed nor recovered from.
    pub fn is_interruption(&self) -> bool {
        matches!(self.kind, FailureKind::Paused | FailureKind::Stopped(_))
    }

    #[doc(hidden)]
    pub fn exit_code(&self) -> u8 {
        match self.kind {
            FailureKind::Failed | FailureKind::Paused => 1,
            FailureKind::Setup => 2,
            FailureKind::Stopped(Signal::Hangup) => 129,
            FailureKind::Stopped(Signal::Interrupt) => 130,
            FailureKind::Stopped(Signal::Kill) => 137,
            FailureKind::Stopped(Signal::ClosedPipe) => 141,
            FailureKind::Stopped(Signal::Terminate | Signal::Cancel | Signal::Recall) => 143,
        }
    }

    /// The message and the hint, for places that have room for one text only.
    pub fn in_full(&self) -> String {
        match &self.hint {
            Some(hint) => format!("{}\n{hint}", self.message),
            None => self.message.clone(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

// Not derived: the derive would return the `Arc`, which cannot be downcast to the error inside.
impl Error for Failure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        let source = self.source.as_deref()?;
        Some(source)
    }
}

/// A failure equals its replayed copy, which has no source.
impl PartialEq for Failure {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.message == other.message
            && self.hint == other.hint
            && self.cause == other.cause
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::failed(format!("a value does not fit its type: {error}")).with_source(error)
    }
}

/// Turns an I/O error into a [`Failure`] that says what was being done.
#[doc(hidden)]
pub trait Doing<T> {
    fn doing(self, what: impl FnOnce() -> String) -> Result<T>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, what: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|error| Failure::of_io(error, &what()))
    }
}

impl Failure {
    fn of_io(error: io::Error, doing: &str) -> Self {
        use io::ErrorKind::{NotFound, PermissionDenied, QuotaExceeded, StorageFull};
        let message = format!("cannot {doing}: {error}");
        let failure = match error.kind() {
            StorageFull | QuotaExceeded => Self::disk_full(message),
            NotFound => Self::failed(message).with_cause(Cause::NotFound),
            PermissionDenied => Self::failed(message).with_cause(Cause::AccessDenied),
            _ => Self::failed(message),
        };
        failure.with_source(error)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn full_disk() -> Failure {
        let written: io::Result<()> = Err(io::ErrorKind::StorageFull.into());
        written.doing(|| "write".to_owned()).unwrap_err()
    }

    #[test]
    fn an_io_error_becomes_the_source_and_decides_the_cause() {
        let failure = full_disk().during("a step");
        let source = Error::source(&failure).unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(source.kind(), io::ErrorKind::StorageFull);
        assert_eq!(failure.kind, FailureKind::Paused);
        assert_eq!(failure.cause, Some(Cause::DiskFull));
    }

    #[test]
    fn the_cause_is_stored_and_the_source_is_not() {
        let stored = serde_json::to_string(&full_disk()).unwrap();
        let read: Failure = serde_json::from_str(&stored).unwrap();
        assert_eq!(read, full_disk());
        assert_eq!(read.sources().count(), 0);
    }

    #[test]
    fn a_failure_without_a_cause_keeps_its_stored_form() {
        let stored = json!({ "kind": "setup", "message": "no gate", "hint": null });
        let read: Failure = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(read, Failure::setup("no gate"));
        assert_eq!(json!(read), stored);
    }
}
