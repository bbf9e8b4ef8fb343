//! The `shell` medium, and the port that runs its commands.
#![warn(missing_docs)]

use std::{collections::BTreeMap, fmt, path::PathBuf, time::Duration};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::{
    cast::Cast,
    failure::{Failure, Result},
    log::Excerpt,
    memory::MemoryKey,
    pool::Checkout,
    process::{Confinement, Exit},
    prompt::Evidence,
    scm::TreeId,
    test_results::TestResults,
    text::printable,
};

/// The arguments of one `shell` call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct ShellCall {
    pub command: String,
    /// Shown in place of the command.
    pub title: Option<String>,
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub stdin: String,
    pub timeout: Option<Duration>,
    pub unconfined: bool,
    /// Runs in the pool on these files, and not in the user's checkout.
    pub pooled: Option<Checkout>,
    /// `prepare` does not run first.
    pub unprepared: bool,
    /// A lock to hold while it runs.
    pub exclusive: Option<String>,
    /// Casts side by side that make this same call get the result of one run.
    pub shared: bool,
    /// If the memory has this entry, the command counts as passed and does not run.
    #[serde(skip)]
    pub passed_if_remembered: Option<MemoryKey>,
}

/// A `shell` call that runs when awaited.
#[must_use = "a call does nothing until it is awaited"]
pub struct Shell<'a> {
    pub(crate) cast: &'a Cast,
    pub(crate) call: ShellCall,
}

impl Shell<'_> {
    /// What to show in place of the command.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.call.title = Some(title.into());
        self
    }

    /// The folder to run in, relative to the project's root.
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.call.cwd = Some(folder.into());
        self
    }

    /// Sets a variable. This is the way to hand foreign text to a command.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.call.env.insert(name.into(), value.into());
        self
    }

    /// Its input, which is otherwise empty.
    pub fn stdin(mut self, text: impl Into<String>) -> Self {
        self.call.stdin = text.into();
        self
    }

    /// Ends it after this long, with [`Exit::TimedOut`].
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.call.timeout = Some(limit);
        self
    }

    /// Runs with the user's credentials. Never use this on anything that an agent can edit.
    pub fn unconfined(mut self) -> Self {
        self.call.unconfined = true;
        self
    }

    /// Runs in a pooled worktree that holds `checkout`.
    pub fn on(mut self, checkout: &Checkout) -> Self {
        self.call.pooled = Some(checkout.clone());
        self
    }

    /// Runs in the pool without `prepare`, for files on which that cannot pass yet.
    pub fn unprepared(mut self) -> Self {
        self.call.unprepared = true;
        self
    }

    #[doc(hidden)]
    pub fn passed_if_remembered(mut self, key: MemoryKey) -> Self {
        self.call.passed_if_remembered = Some(key);
        self
    }

    /// Waits until no other call, in any of the user's casts, runs under this lock.
    pub fn exclusive(mut self, lock: impl Into<String>) -> Self {
        self.call.exclusive = Some(lock.into());
        self
    }

    /// Lets casts side by side share one run of this very call.
    pub fn shared(mut self) -> Self {
        self.call.shared = true;
        self
    }
}

impl<'a> IntoFuture for Shell<'a> {
    type Output = Result<ShellRun>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.cast.port().shell(self.call)
    }
}

/// What a command did. One that exits non-zero is a result too, not a failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShellRun {
    /// The command, as it was given.
    pub command: String,
    /// How it ended.
    pub exit: Exit,
    /// Its standard output.
    pub stdout: Output,
    /// Its standard error.
    pub stderr: Output,
    /// After a pooled call: the tracked files as the command left them.
    pub tree: Option<TreeId>,
    /// The command failed on something that the sandbox keeps from it, which no edit can cure.
    pub denied: Option<Failure>,
    /// After a failure with long output: what explains it, cut from the whole of both streams.
    pub excerpt: Option<Excerpt>,
    /// After a failure: the few lines that tell a person why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// What test runners said in the whole of both streams.
    #[serde(default, skip_serializing_if = "TestResults::is_empty")]
    pub tests: TestResults,
}

impl ShellRun {
    /// Whether it exited 0.
    pub fn passed(&self) -> bool {
        self.exit.passed()
    }

    /// Standard output, then standard error, for reading: without escape codes and control
    /// characters.
    pub fn text(&self) -> String {
        let streams = [&self.stdout, &self.stderr].map(|output| printable(&output.text()));
        let streams = streams.iter().map(|text| text.trim_end()).filter(|text| !text.is_empty());
        streams.collect::<Vec<_>>().join("\n")
    }
}

impl From<&ShellRun> for Evidence {
    fn from(run: &ShellRun) -> Self {
        let label = OutputLabel(run).to_string();
        match &run.excerpt {
            Some(excerpt) => excerpt.evidence(&label),
            None => Self::log(label, run.text()),
        }
    }
}

/// What a run's output is called as evidence.
struct OutputLabel<'a>(&'a ShellRun);

impl fmt::Display for OutputLabel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Output of `{}` ({})", self.0.command, self.0.exit)
    }
}

/// One stream of a command, however long: its two ends are at hand, and the rest is in a file.
///
/// It is as the command printed it, NULs and escape codes included, but with secrets hidden.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// The start, or all of it when there is no `file`.
    pub head: String,
    /// The end, when there is a `file`.
    pub tail: String,
    /// How long all of it is.
    pub bytes: u64,
    /// Where long output is kept.
    pub file: Option<PathBuf>,
    /// All of it, when there is no `file` and `head` had to replace bytes that are not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binary: Option<Vec<u8>>,
}

impl Output {
    /// The most that is kept at hand of each end, in bytes.
    pub const END: usize = 64 * 1024;

    /// The most that is kept in the file, in bytes.
    pub const ON_DISK: u64 = 256 * 1024 * 1024;

    /// The most that is read back from the file, in bytes.
    pub const READ_BACK: u64 = 8 * 1024 * 1024;

    /// All that is at hand, with a line where the middle is left out.
    pub fn text(&self) -> String {
        self.to_string()
    }

    /// All of it, byte for byte, unless it is so long that it is in its `file`.
    pub fn raw(&self) -> Option<&[u8]> {
        self.file.is_none().then(|| self.binary.as_deref().unwrap_or(self.head.as_bytes()))
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { head, tail, bytes, file, .. } = self;
        match file {
            Some(file) => {
                write!(f, "{head}\n[… {bytes} bytes in all; see {} …]\n{tail}", file.display())
            }
            None => write!(f, "{head}{tail}"),
        }
    }
}

impl From<Vec<u8>> for Output {
    fn from(all: Vec<u8>) -> Self {
        let head = String::from_utf8_lossy(&all).into_owned();
        let bytes = all.len() as u64;
        Self { binary: (head.as_bytes() != all).then_some(all), head, bytes, ..Self::default() }
    }
}

impl From<&str> for Output {
    fn from(text: &str) -> Self {
        Self { head: text.to_owned(), bytes: text.len() as u64, ..Self::default() }
    }
}

/// A call with its place and limits settled.
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct ShellJob {
    pub command: String,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    pub stdin: String,
    pub timeout: Duration,
    pub confinement: Confinement,
    /// Long output goes to this path plus `.stdout` or `.stderr`. Its folder may not exist yet.
    pub spill: PathBuf,
}

/// Is told of output as it comes: printable text, in whole lines where lines are short.
pub type Listener<'a> = &'a (dyn Fn(&str) + Send + Sync);

#[async_trait]
#[doc(hidden)]
pub trait ShellRunner: Send + Sync {
    /// Runs the command. The result's `tree` is left for the caller to fill.
    async fn run(&self, job: ShellJob, listener: Listener<'_>) -> Result<ShellRun>;
}
