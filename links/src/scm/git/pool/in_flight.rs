//! Refs that hold what a cast is working on. The journal names trees and commits that no branch has,
//! and `git gc --prune=now` would delete them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use pacts::{
    failure::Result,
    journal::CastId,
    pool::{Checkout, IN_FLIGHT_REFS},
    scm::{CommitId, Scm, TreeId},
    text::digest,
};

use super::super::{Git, OUR_REFS};

/// A cast that has not been resumed for so long no longer keeps its work from git.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

fn folder_of(cast: &CastId) -> String {
    format!("{OUR_REFS}{IN_FLIGHT_REFS}/{}/", digest([cast.as_str()]))
}

pub async fn protect(git: &Git, cast: &CastId, checkout: &Checkout) -> Result<()> {
    let mut parents = checkout.parents();
    if !parents.contains(&checkout.base_head) {
        parents.push(checkout.base_head.clone());
    }
    let content = parents.iter().map(|parent| parent.as_str()).chain([checkout.tree.as_str()]);
    let name = folder_of(cast) + &digest(content);
    // The guard compares a resolution with what git made of the merge.
    if let Some(other) = &checkout.merging {
        let merged = git.merge(&checkout.head, other).await?.tree;
        parents.push(commit(git, cast, &merged, &[]).await?);
    }
    let commit = commit(git, cast, &checkout.tree, &parents).await?;
    git.git(["update-ref", &name, commit.as_str()]).text().await?;
    Ok(())
}

async fn commit(git: &Git, cast: &CastId, tree: &TreeId, parents: &[CommitId]) -> Result<CommitId> {
    git.git(["-c", "user.name=Rituals", "-c", "user.email=rituals@localhost", "commit-tree"])
        .args(["--no-gpg-sign", "-m", &format!("Files that cast {cast} works on")])
        .args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]))
        .args([tree.as_str()])
        .text()
        .await
        .map(CommitId::new)
}

/// Removes the refs of `cast`, and those that have outlived [`LIFETIME`].
pub async fn release(git: &Git, cast: &CastId) -> Result<()> {
    let format = "--format=%(committerdate:unix) %(refname)";
    let all = format!("{OUR_REFS}{IN_FLIGHT_REFS}/");
    let listed = git.git(["for-each-ref", format, &all]).text().await?;
    let own = folder_of(cast);
    let is_old = |seconds: &str| {
        let made = UNIX_EPOCH + Duration::from_secs(seconds.parse().unwrap_or(0));
        SystemTime::now().duration_since(made).is_ok_and(|age| age > LIFETIME)
    };
    let mut commands = String::new();
    for (seconds, name) in listed.lines().filter_map(|line| line.split_once(' ')) {
        if name.starts_with(&own) || is_old(seconds) {
            commands += &format!("delete {name}\n");
        }
    }
    if !commands.is_empty() {
        git.git(["update-ref", "--stdin"]).stdin(commands).text().await?;
    }
    Ok(())
}
