//! Starts the `git` program and reads its errors, for every adapter that runs it.

use std::path::Path;

use pacts::{
    failure::{Cause, Failure},
    process::{Captured, Confinement, Spawn},
};

use crate::tells_of_full_disk;

/// A git that asks no questions, writes English, and is pointed at no repository.
pub fn plain_git(cwd: &Path) -> Spawn {
    // Git sets these when it starts us from a hook or an alias.
    let inherited = [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_COMMON_DIR",
        "GIT_PREFIX",
        "GIT_NAMESPACE",
    ];
    let git = Spawn::new("git", cwd, Confinement::Unconfined)
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("LC_ALL", "C");
    inherited.into_iter().fold(git, Spawn::unset)
}

/// Matches the config keys that hold a merge driver's command.
pub const DRIVER_KEYS: &str = r"^merge\..+\.driver$";

/// A merge driver that does what git does with no driver.
pub const TEXT_MERGE_DRIVER: &str =
    "git merge-file --quiet --zdiff3 -L HEAD -L ancestor -L MERGE_HEAD %A %O %B || exit 1";

/// Settings that give each merge driver this `command`. `config` is what
/// `git config --null --get-regexp` prints for [`DRIVER_KEYS`].
pub fn replaced_drivers(config: &str, command: &str) -> Vec<String> {
    let keys = config.split('\0').filter_map(|entry| entry.lines().next());
    keys.map(|key| format!("{key}={command}")).collect()
}

/// The errors of git that callers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GitError {
    #[error("the disk is full")]
    DiskFull,
    #[error("the folder is not in a git repository")]
    NotARepository,
    #[error("git has no user name or e-mail address")]
    UnknownIdentity,
    #[error("the remote does not offer a commit that was asked for")]
    CommitNotOnRemote,
    #[error("the remote cannot be reached")]
    Unreachable,
    #[error("the remote accepted no credentials")]
    Unauthenticated,
    #[error("the remote denied access")]
    AccessDenied,
    #[error("the remote repository does not exist")]
    NoSuchRemote,
    #[error("a content filter failed")]
    FilterFailed,
}

/// The first phrase that occurs in git's output decides the error.
const PHRASES: &[(&str, GitError)] = &[
    ("identity unknown", GitError::UnknownIdentity),
    ("not our ref", GitError::CommitNotOnRemote),
    ("unadvertised object", GitError::CommitNotOnRemote),
    ("Could not resolve host", GitError::Unreachable),
    ("Failed to connect to", GitError::Unreachable),
    ("Connection refused", GitError::Unreachable),
    ("Connection timed out", GitError::Unreachable),
    ("Network is unreachable", GitError::Unreachable),
    ("Authentication failed", GitError::Unauthenticated),
    ("could not read Username", GitError::Unauthenticated),
    ("Permission denied (publickey", GitError::Unauthenticated),
    ("returned error: 403", GitError::AccessDenied),
    ("does not appear to be a git repository", GitError::NoSuchRemote),
    ("not a git repository", GitError::NotARepository),
    ("filter", GitError::FilterFailed),
];

impl GitError {
    /// Ignores `remote:` lines, since a server's hook can print anything.
    pub fn parse(stderr: &str) -> Option<Self> {
        if tells_of_full_disk(stderr) {
            return Some(Self::DiskFull);
        }
        let own_lines = || stderr.lines().filter(|line| !line.starts_with("remote:"));
        let found =
            PHRASES.iter().find(|(phrase, _)| own_lines().any(|line| line.contains(phrase)));
        found.map(|&(_, error)| error)
    }
}

/// The failure of a git that has run. Its source is the [`GitError`], if the error is a known one.
pub fn git_failure(subcommand: &str, ran: &Captured) -> Failure {
    let lines: Vec<_> =
        ran.stderr.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    let message = format!("git {subcommand} failed ({}): {}", ran.exit, lines.join("\n"));
    let Some(error) = GitError::parse(&ran.stderr) else { return Failure::failed(message) };
    let failure = match error {
        GitError::DiskFull => Failure::disk_full(message),
        GitError::Unreachable => Failure::failed(message).with_cause(Cause::Unreachable),
        GitError::Unauthenticated => Failure::failed(message).with_cause(Cause::Unauthenticated),
        GitError::AccessDenied => Failure::failed(message).with_cause(Cause::AccessDenied),
        GitError::CommitNotOnRemote | GitError::NoSuchRemote | GitError::NotARepository => {
            Failure::failed(message).with_cause(Cause::NotFound)
        }
        GitError::UnknownIdentity | GitError::FilterFailed => Failure::failed(message),
    };
    failure.with_source(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_gits_own_lines_decide_the_error() {
        for (stderr, expected) in [
            ("ssh: connect to host h port 22: Connection refused", Some(GitError::Unreachable)),
            ("fatal: Authentication failed for 'https://h/'", Some(GitError::Unauthenticated)),
            ("fatal: remote error: upload-pack: not our ref 1", Some(GitError::CommitNotOnRemote)),
            ("error: filter failed: No space left on device", Some(GitError::DiskFull)),
            ("remote: Connection refused\nerror: failed to push some refs", None),
            ("remote: No space left on device", None),
        ] {
            assert_eq!(GitError::parse(stderr), expected, "{stderr}");
        }
    }
}
