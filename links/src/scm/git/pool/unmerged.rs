//! Gives the repository in a slot the index of a merge that has stopped, so that commands such as
//! `git checkout --theirs` and `git diff --diff-filter=U` work there.

use std::{fs, io, path::Path};

use pacts::{
    failure::{Doing, Result},
    pool::Checkout,
};

use super::{super::merge, Shared, files, worktree::index_file};

pub async fn write(
    shared: &Shared,
    slot: &Path,
    root: &Path,
    checkout: &Checkout,
    paths: &[String],
) -> Result<()> {
    let Some(theirs) = &checkout.merging else { return Ok(()) };
    let mut stages = merge::as_for_the_user(&shared.git, &checkout.head, theirs).await?.stages;
    stages.retain(|stage| paths.contains(&stage.path));
    if stages.is_empty() {
        return Ok(());
    }
    let no_object = "0".repeat(theirs.as_str().len());
    let mut entries = String::new();
    for stage in &stages {
        entries += &format!("0 {no_object}\t{}\0", stage.path);
    }
    for merge::Stage { mode, object, number, path } in &stages {
        entries += &format!("{mode} {object} {number}\t{path}\0");
    }

    // Git works on a copy, since we never let it read what is under the slot's `.git`.
    let index = slot.join("unmerged");
    copy_index(&index_file(slot), &index).doing(|| format!("write {}", index.display()))?;
    let update = shared.git_in_slot(root, &index).args(["update-index", "-z", "--index-info"]);
    update.stdin(entries).text().await?;
    copy_index(&index, &root.join(".git/index"))
        .doing(|| format!("write the git folder of {}", root.display()))
}

/// Git trusts an index only about files that are older than it, so its age must be kept.
fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    files::remove(to)?;
    fs::copy(from, to)?;
    fs::File::open(to)?.set_modified(from.metadata()?.modified()?)
}
