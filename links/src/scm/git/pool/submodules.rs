//! Fills a slot's submodules from those that the user has checked out.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use pacts::{
    failure::{Doing, Failure, Result},
    text::digest,
};

use super::{
    super::invoke::{Invocation, raw_fields},
    Source, files,
};

/// `tree` is checked out at `ours`; `theirs` is the same place in the user's checkout. The files
/// are reset every time, since an edit there could turn a gate green and is never committed.
pub async fn fill(
    pool: &Source,
    theirs: &Path,
    ours: &Path,
    tree: &str,
    slot: &Path,
) -> Result<()> {
    if !ours.join(".gitmodules").exists() {
        return Ok(());
    }
    let git = &pool.git;
    let entries = git.git_in(theirs, ["ls-tree", "-r", "-d", "-z", tree]).bytes().await?;
    for entry in raw_fields(&entries).filter_map(|entry| entry.strip_prefix(b"160000 commit ")) {
        let mut parts = entry.splitn(2, |&byte| byte == b'\t');
        let commit = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let path = Path::new(OsStr::from_bytes(parts.next().unwrap_or_default()));
        let (source, target) = (theirs.join(path), ours.join(path));
        if !source.join(".git").exists() {
            continue;
        }
        files::make_folders(ours, path).doing(|| format!("create {}", target.display()))?;
        let index = slot.join(format!("index-{}", digest([target.as_os_str().as_bytes()])));
        let there = || {
            Invocation::new(&git.processes, &target)
                .repository(&source.join(".git"), &target)
                .index(&index)
                .settings(&pool.filters_off)
        };
        there().args(["read-tree", "--reset", "-u", &commit]).text().await.map_err(|failure| {
            let path = path.display();
            Failure::setup(format!("cannot check submodule {path} out at {commit}: {failure}"))
                .hint("fetch it with `git submodule foreach --recursive git fetch`")
        })?;
        there().args(["clean", "-fdq"]).text().await?;
        Box::pin(fill(pool, &source, &target, &commit, slot)).await?;
    }
    Ok(())
}
