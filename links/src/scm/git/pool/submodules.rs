//! Fills a slot's submodules from those that the user has checked out.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use pacts::{
    failure::{Doing, Failure, Result},
    text::digest,
};

use super::{
    super::{
        Git,
        invoke::{Invocation, raw_fields},
    },
    ALL_UNTRACKED, files, filters_off, paths,
};

/// Checks out the submodules of `tree`, which is at `slot_root`. `user_root` is the same place in
/// the user's checkout. The files are reset every time, since an edit in a submodule could turn a
/// gate green and is never committed. Returns the submodules' untracked paths.
pub async fn fill(
    git: &Git,
    user_root: &Path,
    slot_root: &Path,
    tree: &str,
    slot: &Path,
) -> Result<Vec<PathBuf>> {
    let mut untracked = Vec::new();
    // The user's `.gitmodules` counts too, since an agent can remove the one in the slot.
    if ![slot_root, user_root].iter().any(|root| root.join(".gitmodules").exists()) {
        return Ok(untracked);
    }
    let entries = git.git_in(user_root, ["ls-tree", "-r", "-d", "-z", tree]).bytes().await?;
    for entry in raw_fields(&entries).filter_map(|entry| entry.strip_prefix(b"160000 commit ")) {
        let mut parts = entry.splitn(2, |&byte| byte == b'\t');
        let commit = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let path = Path::new(OsStr::from_bytes(parts.next().unwrap_or_default()));
        let source = user_root.join(path);
        let target = slot_root.join(path);
        files::make_folders(slot_root, path).doing(|| format!("create {}", target.display()))?;
        if !source.join(".git").exists() {
            untracked.extend(files::entries(&target).map(|entry| entry.path()));
            continue;
        }
        // A submodule has a config of its own.
        let settings = filters_off(git.git_in(&source, [])).await?;
        let index = slot.join(format!("index-{}", digest([target.as_os_str().as_bytes()])));
        let git_in_submodule = || {
            Invocation::new(&git.processes, &target)
                .repository(&source.join(".git"), &target)
                .index(&index)
                .settings(&settings)
        };
        git_in_submodule().args(["read-tree", "--reset", "-u", &commit]).text().await.map_err(
            |failure| {
                if failure.is_interruption() {
                    return failure;
                }
                let path = path.display();
                Failure::setup(format!("cannot check submodule {path} out at {commit}: {failure}"))
                    .hint("fetch it with `git submodule foreach --recursive git fetch`")
                    .with_source(failure)
            },
        )?;
        git_in_submodule().args(["clean", "-fdq"]).text().await?;
        let listed = git_in_submodule().args(ALL_UNTRACKED).bytes().await?;
        untracked.extend(paths(&listed).iter().map(|path| target.join(path)));
        untracked.extend(Box::pin(fill(git, &source, &target, &commit, slot)).await?);
    }
    Ok(untracked)
}
