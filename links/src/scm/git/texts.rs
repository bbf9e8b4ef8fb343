//! Making trees from text, with no checkout.

use std::fs;

use pacts::{
    failure::{Doing, Failure, Result},
    scm::TreeId,
};
use tempfile::TempDir;

use super::{Git, invoke::fields};

pub(super) fn temporary_folder() -> Result<TempDir> {
    tempfile::tempdir().doing(|| "create a temporary folder".to_owned())
}

pub(super) async fn merge(git: &Git, versions: [&str; 3]) -> Result<Option<String>> {
    let folder = temporary_folder()?;
    let files = ["ours", "before", "theirs"].map(|name| folder.path().join(name));
    for (file, text) in files.iter().zip(versions) {
        fs::write(file, text).doing(|| format!("write {}", file.display()))?;
    }
    let ran = git.git(["merge-file", "--quiet", "--stdout"]).args(files).run().await?;
    if !ran.exit.passed() {
        return Ok(None);
    }
    Ok(String::from_utf8(ran.stdout).ok())
}

pub(super) async fn with_texts(
    git: &Git,
    tree: &TreeId,
    texts: &[(String, String)],
) -> Result<TreeId> {
    let mut entries = String::new();
    for (path, text) in texts {
        let listed = entry(git, tree, path).await?;
        let mode = fields(&listed).find_map(|entry| Some(entry.split_once(' ')?.0.to_owned()));
        let mode = mode.ok_or_else(|| Failure::failed(format!("tree {tree} has no {path}")))?;
        let store = git.git(["hash-object", "-w", "--no-filters", "--stdin"]);
        let blob = store.stdin(text.as_str()).text().await?;
        entries += &format!("{mode} {blob}\t{path}\0");
    }
    with_entries(git, tree, entries.into()).await
}

pub(super) async fn with_files(
    git: &Git,
    tree: &TreeId,
    source: &TreeId,
    paths: &[String],
) -> Result<TreeId> {
    let mut entries = Vec::new();
    for path in paths {
        entries.extend(entry(git, source, path).await?);
    }
    with_entries(git, tree, entries).await
}

pub(super) async fn with_exact_files(
    git: &Git,
    tree: &TreeId,
    source: &TreeId,
    paths: &[String],
) -> Result<TreeId> {
    let no_object = "0".repeat(tree.as_str().len());
    let mut entries = Vec::new();
    for path in paths {
        entries.extend(format!("0 {no_object}\t{path}\0").into_bytes());
    }
    for path in paths {
        let listed = entry(git, source, path).await?;
        // A folder that has taken a file's place comes with the paths inside it.
        if !listed.starts_with(b"040000 ") {
            entries.extend(listed);
        }
    }
    with_entries(git, tree, entries).await
}

async fn entry(git: &Git, tree: &TreeId, path: &str) -> Result<Vec<u8>> {
    let list = git.git(["ls-tree", "-z", "--full-tree", tree.as_str(), "--"]);
    list.args([format!(":(literal){path}")]).bytes().await
}

async fn with_entries(git: &Git, tree: &TreeId, entries: Vec<u8>) -> Result<TreeId> {
    if entries.is_empty() {
        return Ok(tree.clone());
    }
    let folder = temporary_folder()?;
    let index = folder.path().join("index");
    git.git(["read-tree", tree.as_str()]).index(&index).text().await?;
    git.git(["update-index", "-z", "--index-info"]).index(&index).stdin(entries).text().await?;
    git.git(["write-tree"]).index(&index).text().await.map(TreeId::new)
}
