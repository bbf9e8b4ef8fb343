//! One run of git, with hooks off and nothing inherited that could point it elsewhere.

use std::{borrow::Cow, ffi::OsString, path::Path, sync::Arc, time::Duration};

use pacts::{
    failure::Result,
    process::{Captured, Confinement, Exit, Permissions, Processes, Spawn},
};

use super::cache::{CacheKey, OutputCache};
use crate::{GitError, git_failure, plain_git};

/// Long enough for a first fetch of a large repository.
const TIMEOUT: Duration = Duration::from_secs(20 * 60);

const SETTINGS: [&str; 4] =
    ["core.hooksPath=/dev/null", "core.fsmonitor=false", "submodule.recurse=false", "gc.auto=0"];

/// A pooled worktree has every file and a plain index, whatever the user's checkout has.
const POOL_SETTINGS: [&str; 6] = [
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.checkStat=default",
];

pub(super) struct Invocation<'a> {
    processes: &'a dyn Processes,
    /// Holds the arguments that go before the subcommand.
    spawn: Spawn,
    settings: Vec<&'a str>,
    args: Vec<OsString>,
    stdin: Vec<u8>,
    timeout: Duration,
    cache: Option<&'a OutputCache>,
}

impl<'a> Invocation<'a> {
    pub fn new(processes: &'a Arc<dyn Processes>, cwd: &Path) -> Self {
        Self {
            processes: &**processes,
            spawn: plain_git(cwd),
            settings: SETTINGS.to_vec(),
            args: Vec::new(),
            stdin: Vec::new(),
            timeout: TIMEOUT,
            cache: None,
        }
    }

    pub fn repository(mut self, git_dir: &Path, work_tree: &Path) -> Self {
        let git_dir = git_dir.as_os_str();
        let work_tree = work_tree.as_os_str();
        self.spawn =
            self.spawn.args(["--git-dir".as_ref(), git_dir, "--work-tree".as_ref(), work_tree]);
        self
    }

    /// For a pooled worktree, which has an index of its own.
    pub fn index(mut self, file: &Path) -> Self {
        self.spawn = self.spawn.env("GIT_INDEX_FILE", file);
        self.settings.extend(POOL_SETTINGS);
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.spawn = self.spawn.env(name, value);
        self
    }

    pub fn objects(mut self, folder: Option<&Path>) -> Self {
        if let Some(folder) = folder {
            self.spawn = self.spawn.env("GIT_OBJECT_DIRECTORY", folder);
        }
        self
    }

    /// Overrides the user's config with each `key=value`.
    pub fn settings(mut self, settings: &'a [String]) -> Self {
        self.settings.extend(settings.iter().map(String::as_str));
        self
    }

    pub fn confined(mut self, permissions: Permissions) -> Self {
        self.spawn.confinement = Confinement::Confined(permissions);
        self
    }

    /// For reading a config key that we normally override.
    pub fn without_overrides(self) -> Self {
        Self { settings: Vec::new(), ..self }
    }

    pub fn args(mut self, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: input.into(), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn cached_in(self, cache: &'a OutputCache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    pub async fn run(self) -> Result<Captured> {
        let Some(cache) = self.cache else { return self.spawn().await };
        let settings = self.settings.iter().map(|setting| setting.to_string()).collect();
        let key = CacheKey { settings, args: self.args.clone(), stdin: self.stdin.clone() };
        if let Some(output) = cache.get(&key) {
            return Ok(output);
        }
        let ran = self.spawn().await?;
        if matches!(ran.exit, Exit::Code(0 | 1)) && ran.stderr.is_empty() {
            cache.insert(key, &ran);
        }
        Ok(ran)
    }

    async fn spawn(self) -> Result<Captured> {
        let settings = self.settings.into_iter().flat_map(|setting| ["-c", setting]);
        let spawn = self.spawn.args(settings).args(self.args);
        self.processes.capture(spawn, &self.stdin, self.timeout).await
    }

    /// The output, unless git exits with a code other than 0 and `other_code`.
    pub async fn accepting(self, other_code: i32) -> Result<Captured> {
        let subcommand = self.args.first().cloned().unwrap_or_default();
        let is_confined = self.spawn.confinement != Confinement::Unconfined;
        let ran = self.run().await?;
        if ran.exit.passed() || ran.exit == Exit::Code(other_code) {
            return Ok(ran);
        }
        let failure = git_failure(&subcommand.to_string_lossy(), &ran);
        if is_confined && failure.find_source() == Some(&GitError::FilterFailed) {
            return Err(failure.hint(
                "content filters run in the sandbox; grant what they read with `sandbox.read`",
            ));
        }
        Err(failure)
    }

    pub async fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.accepting(0).await?.stdout)
    }

    pub async fn text(self) -> Result<String> {
        Ok(trimmed(&self.bytes().await?))
    }

    /// For the commands that exit 1 when they find nothing.
    pub async fn text_if_found(self) -> Result<Option<String>> {
        let ran = self.accepting(1).await?;
        if !ran.exit.passed() {
            return Ok(None);
        }
        Ok(Some(trimmed(&ran.stdout)))
    }
}

fn trimmed(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end_matches('\n').to_owned()
}

/// The fields of `-z` output.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = Cow<'_, str>> {
    raw_fields(output).map(String::from_utf8_lossy)
}

pub(super) fn raw_fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split_inclusive(|&byte| byte == 0)
        .map(|field| field.strip_suffix(b"\0").unwrap_or(field))
}
