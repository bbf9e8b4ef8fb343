//! A push as a compare-and-swap: the branch moves from the expected commit, or not at all.

use std::path::Path;

use pacts::{
    failure::{Cause, Failure, FailureKind, Result},
    process::Captured,
    scm::{Branch, CommitId, Destination, Pushed, Scm},
};

use super::{Git, invoke::Invocation};
use crate::git_failure;

pub(super) struct Push<'a> {
    pub git: &'a Git,
    pub branch: &'a Branch,
    /// Where the branch must be. With `None`, the branch must not exist.
    pub from: Option<&'a CommitId>,
    pub commit: &'a CommitId,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Forward,
    /// Back, or to another history.
    Any,
}

/// What `git push --porcelain` reports about the branch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum RefStatus {
    /// The branch was moved, or in a dry run would be.
    Updated,
    /// The branch was at the commit already.
    UpToDate,
    /// The branch was not at the expected commit.
    Stale,
    Rejected,
}

impl RefStatus {
    /// Reads the line `FLAG \t SOURCE:TARGET \t SUMMARY`, which is missing if git could not connect.
    fn parse(ran: &Captured) -> Option<Self> {
        let report = String::from_utf8_lossy(&ran.stdout);
        let (flag, rest) = report.lines().find_map(|line| line.split_once('\t'))?;
        Some(match flag {
            "=" => Self::UpToDate,
            "!" if rest.ends_with("\t[rejected] (stale info)") => Self::Stale,
            "!" => Self::Rejected,
            _ => Self::Updated,
        })
    }
}

/// A remote gives its reason on the ref's own line, and may say more on standard error.
fn refusal(ran: &Captured) -> Failure {
    let mut failure = git_failure("push", ran);
    let report = String::from_utf8_lossy(&ran.stdout);
    let reason = report.lines().find_map(|line| line.split_once("\t[remote rejected] "));
    let Some((_, reason)) = reason else { return failure };
    failure.message = format!("the remote refused the push {reason}\n{}", ran.stderr.trim_end());
    let is_about_workflows = reason.contains("create or update workflow");
    let hint = if is_about_workflows {
        "run `gh auth refresh -s workflow`, or give the token write access to workflows"
    } else {
        "once the remote's rule is met, casting again pushes the same commits"
    };
    failure.hint(hint).with_cause(Cause::PushRefused)
}

/// Without the lease, git would recreate a branch that was deleted, and put back commits that
/// somebody dropped on purpose. Git reads an empty commit as no ref.
fn git_push<'a>(
    git: &'a Git,
    remote: &str,
    name: &str,
    from_and_to: [Option<&CommitId>; 2],
    options: &[&str],
) -> Invocation<'a> {
    let [from, to] = from_and_to.map(|commit| commit.map_or("", CommitId::as_str));
    git.git(["push", "--porcelain", "--no-verify", "--no-follow-tags"])
        .args(["--recurse-submodules=no", &format!("--force-with-lease={name}:{from}")])
        .args(options.iter().copied())
        .args(["--", remote, &format!("{to}:{name}")])
}

/// Git LFS uploads from a hook, and hooks are off. Hook managers hide that hook, so the LFS store is
/// what shows that LFS is in use.
async fn upload_large_files(git: &Git, remote: &str, commit: &CommitId) -> Result<()> {
    if git.common_dir.join("lfs/objects").is_dir() && git.processes.find("git-lfs").is_some() {
        git.git(["lfs", "push", remote, commit.as_str()]).text().await?;
    }
    Ok(())
}

/// For a ref that is no branch. With no `commit`, it is deleted.
pub(super) async fn move_other_ref(
    git: &Git,
    remote: &str,
    name: &str,
    from: Option<&CommitId>,
    commit: Option<&CommitId>,
) -> Result<Pushed> {
    if let Some(commit) = commit {
        upload_large_files(git, remote, commit).await?;
    }
    let ran = git_push(git, remote, name, [from, commit], &[]).run().await?;
    match RefStatus::parse(&ran) {
        _ if ran.exit.passed() => Ok(Pushed::Arrived),
        Some(RefStatus::Stale) => Ok(Pushed::HeadMoved),
        _ => Err(refusal(&ran)),
    }
}

impl Push<'_> {
    pub async fn to(&self, destination: &Destination) -> Result<Pushed> {
        if let Some(from) = self.from {
            self.check_descends(self.commit, from).await?;
        }
        self.move_branch(destination, Direction::Forward).await
    }

    pub async fn back(&self, destination: &Destination) -> Result<Pushed> {
        if let Some(from) = self.from {
            self.check_descends(from, self.commit).await?;
        }
        self.anywhere(destination).await
    }

    pub async fn anywhere(&self, destination: &Destination) -> Result<Pushed> {
        self.move_branch(destination, Direction::Any).await
    }

    async fn move_branch(&self, destination: &Destination, direction: Direction) -> Result<Pushed> {
        let pushed = match destination {
            Destination::Local => self.move_local_branch(direction).await?,
            Destination::Remote(remote) => self.move_remote_branch(remote).await?,
        };
        tracing::debug!(branch = %self.branch, commit = %self.commit, ?pushed, "a push ended");
        Ok(pushed)
    }

    /// Fails if the remote cannot be reached, or gives no push access.
    pub async fn dry_run(&self, remote: &str) -> Result<RefStatus> {
        let ran = self.git_push(remote, &["--dry-run"]).run().await?;
        RefStatus::parse(&ran).ok_or_else(|| {
            git_failure("push", &ran)
                .with_kind(FailureKind::Setup)
                .hint(format!("`git push {remote}` must work without asking for anything"))
        })
    }

    /// `--force-with-lease` and `update-ref` skip git's own check, so it is made here.
    async fn check_descends(&self, later: &CommitId, earlier: &CommitId) -> Result<()> {
        let check = ["merge-base", "--is-ancestor", earlier.as_str(), later.as_str()];
        if self.git.git(check).accepting(1).await?.exit.passed() {
            return Ok(());
        }
        Err(Failure::failed(format!(
            "cannot move {} to {}: {} does not descend from {}, so commits would be lost",
            self.branch,
            self.commit.short(),
            later.short(),
            earlier.short(),
        )))
    }

    fn ref_name(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    fn refspec(&self) -> String {
        format!("{}:{}", self.commit, self.ref_name())
    }

    /// Git reads an empty old value as "the ref must not exist".
    fn old_value(&self) -> &str {
        self.from.map_or("", CommitId::as_str)
    }

    fn git_push(&self, remote: &str, options: &[&str]) -> Invocation<'_> {
        git_push(self.git, remote, &self.ref_name(), [self.from, Some(self.commit)], options)
    }

    async fn move_remote_branch(&self, remote: &str) -> Result<Pushed> {
        upload_large_files(self.git, remote, self.commit).await?;
        let ran = self.git_push(remote, &[]).run().await?;
        if ran.exit.passed() {
            return Ok(Pushed::Arrived);
        }
        if RefStatus::parse(&ran) == Some(RefStatus::Stale) {
            return Ok(Pushed::HeadMoved);
        }
        // The answer may have been lost, or the branch may have moved during the upload.
        match self.dry_run(remote).await? {
            RefStatus::UpToDate => Ok(Pushed::Arrived),
            RefStatus::Stale => Ok(Pushed::HeadMoved),
            RefStatus::Updated | RefStatus::Rejected => Err(refusal(&ran)),
        }
    }

    async fn move_local_branch(&self, direction: Direction) -> Result<Pushed> {
        let local = self.git.local_branch(self.branch).await?;
        if let Some(pushed) = self.outcome_at(local.as_ref().map(|local| &local.head)) {
            return Ok(pushed);
        }
        let moved = match local.and_then(|local| local.worktree) {
            Some(worktree) => self.move_worktree(&worktree, direction).await,
            None => self.update_ref().await,
        };
        let Err(failure) = moved else { return Ok(Pushed::Arrived) };
        // The branch may have moved since it was read.
        let local = self.git.local_branch(self.branch).await?;
        self.outcome_at(local.as_ref().map(|local| &local.head)).ok_or(failure)
    }

    /// How the push ends if the branch is at `head`. `None` if the branch is still to be moved.
    fn outcome_at(&self, head: Option<&CommitId>) -> Option<Pushed> {
        if head == Some(self.commit) {
            Some(Pushed::Arrived)
        } else if head == self.from {
            None
        } else {
            Some(Pushed::HeadMoved)
        }
    }

    async fn update_ref(&self) -> Result<()> {
        // Unlike `update-ref`, a fetch refuses a branch that is being rebased or bisected.
        self.git
            .git(["fetch", "--dry-run", "--quiet", "--no-tags", "--no-prune"])
            .args(["--no-recurse-submodules", "--no-auto-maintenance", "."])
            .args([format!("+{}", self.refspec())])
            .text()
            .await?;
        self.git
            .git(["update-ref", "-m", "rituals", &self.ref_name()])
            .args([self.commit.as_str(), self.old_value()])
            .text()
            .await?;
        Ok(())
    }

    async fn move_worktree(&self, worktree: &Path, direction: Direction) -> Result<()> {
        if !self.git.is_clean(worktree).await? {
            let message =
                format!("{} has uncommitted changes in {}", self.branch, worktree.display());
            return Err(Failure::failed(message).hint("commit or stash them, and cast again"));
        }
        // Checking for changes can take long, and neither command below takes an expected commit.
        let head = self.git.git_in(worktree, ["rev-parse", "--verify", "HEAD"]).text().await?;
        if head != self.old_value() {
            let message = format!("{} has just moved in {}", self.branch, worktree.display());
            return Err(Failure::failed(message));
        }
        if direction == Direction::Any {
            // This refuses to overwrite a file that the user has made meanwhile, or ignores.
            self.git
                .git_in(worktree, ["checkout", "--quiet", "--no-overwrite-ignore", "-B"])
                .args([self.branch.as_str(), self.commit.as_str(), "--"])
                .text()
                .await?;
            return Ok(());
        }
        self.git
            .git_in(worktree, ["merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash"])
            .args(["--no-overwrite-ignore", "--no-verify-signatures", self.commit.as_str()])
            .text()
            .await?;
        Ok(())
    }
}
