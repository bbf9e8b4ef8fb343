//! Writing commits.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use pacts::{
    failure::{Failure, Result},
    process::Exit,
    scm::{CommitId, NewCommit, Scm, TreeId},
};

use super::{Git, invoke::Invocation};
use crate::{GitError, git_failure};

/// Writes the commit into the folder `objects`, or else into the repository.
pub(super) async fn write(
    git: &Git,
    commit: &NewCommit,
    objects: Option<&Path>,
) -> Result<CommitId> {
    let signed = !commit.draft && git.signs().await?;
    let call = commit_tree(git, &commit.tree, &commit.parents, signed);
    run(call.stdin(commit.message.as_str()).objects(objects), signed).await
}

pub(super) async fn stand_in(git: &Git, tree: &TreeId, parents: &[CommitId]) -> Result<CommitId> {
    // Git walks history by date, and may stop too early at a commit that is older than its parents.
    let mut seconds = 0;
    for parent in parents {
        seconds = seconds.max(git.commit_time(parent).await?.0 / 1000);
    }
    let mut call = commit_tree(git, tree, parents, false);
    for role in ["AUTHOR", "COMMITTER"] {
        call = call
            .env(&format!("GIT_{role}_NAME"), "Rituals")
            .env(&format!("GIT_{role}_EMAIL"), "rituals@localhost")
            .env(&format!("GIT_{role}_DATE"), format!("@{seconds} +0000"));
    }
    run(call.stdin("The files of the base, to be merged with this commit's parents\n"), false).await
}

/// The names and the message are passed on as bytes, in whatever encoding they have.
pub(super) async fn copy(
    git: &Git,
    original: &CommitId,
    tree: &TreeId,
    parent: &CommitId,
) -> Result<CommitId> {
    let raw = git.git(["cat-file", "commit", original.as_str()]).bytes().await?;
    let end_of_header = raw.windows(2).position(|pair| pair == b"\n\n").unwrap_or(raw.len());
    let field = |name: &[u8]| {
        raw[..end_of_header].split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(name))
    };
    let author = field(b"author ").unwrap_or_default();
    let parts: Vec<_> = author.splitn(3, |byte| b"<>".contains(byte)).collect();
    let [name, address, date] = parts[..] else {
        return Err(Failure::failed(format!("cannot read the author of {}", original.short())));
    };
    let encoding = String::from_utf8_lossy(field(b"encoding ").unwrap_or(b"UTF-8"));
    let settings = [format!("i18n.commitEncoding={encoding}")];

    let signed = git.signs().await?;
    let call = commit_tree(git, tree, std::slice::from_ref(parent), signed)
        .settings(&settings)
        .env("GIT_AUTHOR_NAME", OsStr::from_bytes(name.trim_ascii()))
        .env("GIT_AUTHOR_EMAIL", OsStr::from_bytes(address))
        .env("GIT_AUTHOR_DATE", format!("@{}", String::from_utf8_lossy(date).trim()))
        .stdin(raw.get(end_of_header + 2..).unwrap_or_default());
    run(call, signed).await
}

fn commit_tree<'a>(
    git: &'a Git,
    tree: &TreeId,
    parents: &[CommitId],
    signed: bool,
) -> Invocation<'a> {
    git.git(["commit-tree", if signed { "--gpg-sign" } else { "--no-gpg-sign" }])
        .args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]))
        .args([tree.as_str()])
        .timeout(git.signing.patience)
}

async fn run(commit_tree: Invocation<'_>, signed: bool) -> Result<CommitId> {
    let made = commit_tree.run().await?;
    if made.exit.passed() {
        return Ok(CommitId::new(String::from_utf8_lossy(&made.stdout).trim()));
    }
    let failure = git_failure("commit-tree", &made);
    if failure.find_source() == Some(&GitError::UnknownIdentity) {
        return Err(Failure::setup("git does not know who you are")
            .hint("set user.name and user.email with `git config --global`")
            .with_source(failure));
    }
    if !signed || failure.is_interruption() {
        return Err(failure);
    }
    let why = match made.exit {
        Exit::TimedOut => "the signer gave no answer in time",
        _ => made.stderr.trim(),
    };
    Err(Failure::setup(format!("cannot sign a commit: {why}"))
        .hint("unlock your signing key, or set `sign_commits = false` under [cabinet]")
        .with_source(failure))
}
