//! Comparing trees, with no checkout.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use pacts::{
    failure::{Failure, Result},
    scm::{CommitId, Content, FileChange, TreeId},
};

use super::{Git, invoke::fields};

/// The paths that differ. `from` is a tree or a commit.
pub(super) async fn paths(git: &Git, from: &str, to: &TreeId) -> Result<Vec<String>> {
    let diff = raw_diff(git, [from, to.as_str()]).await?;
    Ok(fields(&diff).skip(1).step_by(2).map(Into::into).collect())
}

/// Two fields for each file that differs: what has changed, and its path.
async fn raw_diff(git: &Git, trees: [&str; 2]) -> Result<Vec<u8>> {
    if trees[0] == trees[1] {
        return Ok(Vec::new());
    }
    git.cached(&trees, ["diff-tree", "-r", "-z", "--no-renames", "--raw"]).args(trees).bytes().await
}

pub(super) async fn contents(
    git: &Git,
    from: &TreeId,
    to: &TreeId,
    only: &[String],
) -> Result<Vec<FileChange>> {
    if only.is_empty() {
        return Ok(Vec::new());
    }
    let diff = raw_diff(git, [from.as_str(), to.as_str()]).await?;
    let diff: Vec<_> = fields(&diff).collect();
    let only: HashSet<&str> = only.iter().map(String::as_str).collect();

    // `:MODE MODE OBJECT OBJECT STATUS`, then the path. A side that is absent is all zeros.
    let entries = diff.chunks_exact(2).filter(|entry| only.contains(&*entry[1])).map(|entry| {
        let mut objects = entry[0].split(' ').skip(2);
        let exists = |id: &&str| id.contains(|c| c != '0');
        let old = objects.next().filter(exists);
        let new = objects.next().filter(exists);
        (&*entry[1], old, new)
    });
    let entries: Vec<_> = entries.collect();
    let objects: Vec<_> = entries.iter().flat_map(|(_, old, new)| [*old, *new]).flatten().collect();
    let contents = read_blobs(git, &objects).await?;
    let content = |id: Option<&str>| contents.get(id?).cloned();
    let changes = entries.into_iter().map(|(path, old, new)| FileChange {
        path: path.to_owned(),
        before: content(old),
        after: content(new),
    });
    Ok(changes.collect())
}

pub(super) async fn files(
    git: &Git,
    commit: &CommitId,
    paths: &[&str],
) -> Result<Vec<Option<String>>> {
    let find = async |path| {
        let check = git.cached(
            &[commit.as_str()],
            ["cat-file", "--follow-symlinks", "--batch-check=%(objecttype) %(objectname)"],
        );
        let found = check.stdin(format!("{commit}:{path}\n")).text().await?;
        let Some(id) = found.strip_prefix("blob ") else { return Ok(None) };
        Ok(read_blobs(git, &[id]).await?.get(id).and_then(Content::text).map(str::to_owned))
    };
    let mut lookups = Vec::new();
    for path in paths {
        lookups.push(find(path.to_string()));
    }
    futures_util::future::try_join_all(lookups).await
}

pub(super) async fn read_blobs<'a>(
    git: &Git,
    ids: &[&'a str],
) -> Result<HashMap<&'a str, Content>> {
    let mut contents = HashMap::new();
    if ids.is_empty() {
        return Ok(contents);
    }
    let check = git.cached(ids, ["cat-file", "--batch-check=%(objecttype) %(objectsize)"]);
    let sizes = check.stdin(ids.join("\n") + "\n").text().await?;
    let mut readable = Vec::new();
    for (&id, line) in ids.iter().zip(sizes.lines()) {
        // A submodule's commit is no blob, and is usually not here at all.
        match line.strip_prefix("blob ").and_then(|size| size.parse().ok()) {
            Some(bytes @ ..=Content::TEXT_LIMIT) => readable.push((id, bytes)),
            bytes => {
                contents.insert(id, Content::Opaque { bytes: bytes.unwrap_or(0) });
            }
        }
    }

    let input: String = readable.iter().map(|(id, _)| format!("{id}\n")).collect();
    let blobs = git.cached(ids, ["cat-file", "--batch=-"]).stdin(input).bytes().await?;
    let mut rest = &blobs[..];
    for (id, bytes) in readable {
        let record =
            rest.strip_prefix(b"-\n").and_then(|rest| rest.split_at_checked(bytes as usize));
        let (blob, after) =
            record.ok_or_else(|| Failure::failed(format!("git gave only part of blob {id}")))?;
        rest = after.get(1..).unwrap_or_default();
        let content = if blob.contains(&0) {
            Content::Opaque { bytes }
        } else {
            match String::from_utf8_lossy(blob) {
                Cow::Borrowed(text) => Content::Text(text.to_owned()),
                Cow::Owned(text) => Content::Lossy(text),
            }
        };
        contents.insert(id, content);
    }
    Ok(contents)
}
