//! One run of git, with hooks off and nothing inherited that could point it elsewhere.

use std::{borrow::Cow, ffi::OsString, path::Path, sync::Arc, time::Duration};

use pacts::{
    failure::Result,
    process::{Captured, Confinement, Exit, Permissions, Processes, Spawn},
};

use super::answers::Answers;
use crate::{git_failure, plain_git};

/// Long enough for a first fetch of a large repository.
const TIMEOUT: Duration = Duration::from_secs(20 * 60);

const SETTINGS: [&str; 4] =
    ["core.hooksPath=/dev/null", "core.fsmonitor=false", "submodule.recurse=false", "gc.auto=0"];

/// A worktree of ours is whole and has a plain index, whatever the user's is like.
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
    /// Its arguments are those that go before the subcommand.
    spawn: Spawn,
    settings: Vec<&'a str>,
    args: Vec<OsString>,
    stdin: Vec<u8>,
    timeout: Duration,
    answers: Option<&'a Answers>,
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
            answers: None,
        }
    }

    pub fn repository(mut self, git_dir: &Path, work_tree: &Path) -> Self {
        let (git_dir, work_tree) = (git_dir.as_os_str(), work_tree.as_os_str());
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

    /// Without our overrides, to read what the user has set.
    pub fn unaltered(self) -> Self {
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

    pub fn answered_from(self, answers: Option<&'a Answers>) -> Self {
        Self { answers, ..self }
    }

    pub async fn run(self) -> Result<Captured> {
        let Some(answers) = self.answers else { return self.spawn().await };
        let question = (self.args.clone(), self.stdin.clone());
        if let Some(answer) = answers.get(&question) {
            return Ok(answer);
        }
        let ran = self.spawn().await?;
        if matches!(ran.exit, Exit::Code(0 | 1)) && ran.stderr.is_empty() {
            answers.keep(question, &ran);
        }
        Ok(ran)
    }

    async fn spawn(self) -> Result<Captured> {
        tracing::debug!("git {:?}", self.args);
        let settings = self.settings.into_iter().flat_map(|setting| ["-c", setting]);
        let spawn = self.spawn.args(settings).args(self.args);
        self.processes.capture(spawn, &self.stdin, self.timeout).await
    }

    /// The output, unless git exits with a code other than 0 and `also_fine`.
    pub async fn accepting(self, also_fine: i32) -> Result<Captured> {
        let subcommand = self.args.first().cloned().unwrap_or_default();
        let is_confined = self.spawn.confinement != Confinement::Unconfined;
        let ran = self.run().await?;
        match ran.exit {
            Exit::Code(code) if code == 0 || code == also_fine => Ok(ran),
            _ if is_confined && ran.stderr.contains("filter") => {
                Err(git_failure(&subcommand.to_string_lossy(), &ran).hint(
                    "content filters run in the sandbox; grant what they read with `sandbox.read`",
                ))
            }
            _ => Err(git_failure(&subcommand.to_string_lossy(), &ran)),
        }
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
        Ok(ran.exit.passed().then(|| trimmed(&ran.stdout)))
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
