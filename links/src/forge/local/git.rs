//! Asks git about the user's repository.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use pacts::{
    failure::{Doing, Failure, Result},
    process::{Processes, Spawn},
};

use crate::{DRIVER_KEYS, TEXT_MERGE_DRIVER, git_failure, plain_git, replaced_drivers};

const TIMEOUT: Duration = Duration::from_secs(300);

pub struct Git {
    processes: Arc<dyn Processes>,
    root: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
}

impl Git {
    pub async fn find(root: &Path, processes: Arc<dyn Processes>) -> Result<Self> {
        let args = ["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"];
        let run = processes.capture(plain_git(root).args(args), b"", TIMEOUT).await?;
        let mut lines = run.stdout.split(|&byte| byte == b'\n').map(OsStr::from_bytes);
        match (lines.next(), lines.next()) {
            (Some(git_dir), Some(common_dir)) if run.exit.passed() => Ok(Self {
                processes,
                root: root.to_owned(),
                git_dir: git_dir.into(),
                common_dir: common_dir.into(),
            }),
            _ => {
                let root = root.display();
                let reason = run.stderr.trim();
                Err(Failure::setup(format!("cannot open a git repository in {root}: {reason}"))
                    .hint("cast from inside one, or name it with `-C DIR`")
                    .with_source(git_failure("rev-parse", &run)))
            }
        }
    }

    /// The folder that all the repository's worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    pub async fn run(&self, args: &[&str], stdin: &str) -> Result<String> {
        self.finish(self.git(), args, stdin).await
    }

    /// A merge driver would run in the user's checkout, and may write there.
    pub async fn run_without_merge_drivers(&self, args: &[&str], stdin: &str) -> Result<String> {
        let list = self.git().args(["config", "--null", "--get-regexp", DRIVER_KEYS]);
        let config = self.processes.capture(list, b"", TIMEOUT).await?.stdout;
        let settings = replaced_drivers(&String::from_utf8_lossy(&config), TEXT_MERGE_DRIVER);
        // Git puts a driver's temporary files into its worktree.
        let folder = tempfile::tempdir().doing(|| "create a temporary folder".to_owned())?;
        let git = plain_git(folder.path())
            .args([OsStr::new("--git-dir"), self.git_dir.as_os_str()])
            .args([OsStr::new("--work-tree"), folder.path().as_os_str()])
            .args(settings.iter().flat_map(|setting| ["-c", setting]));
        self.finish(git, args, stdin).await
    }

    fn git(&self) -> Spawn {
        plain_git(&self.root).args([OsString::from("--git-dir"), self.git_dir.clone().into()])
    }

    async fn finish(&self, git: Spawn, args: &[&str], stdin: &str) -> Result<String> {
        let spawn = git.args(args);
        let run = self.processes.capture(spawn, stdin.as_bytes(), TIMEOUT).await?;
        if !run.exit.passed() {
            return Err(git_failure(args.first().unwrap_or(&""), &run));
        }
        Ok(String::from_utf8_lossy(&run.stdout).into_owned())
    }
}
