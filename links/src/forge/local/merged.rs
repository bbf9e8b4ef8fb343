//! Finds the branches whose work the base has already, as after a squash or a rebase.

use std::collections::BTreeSet;

use pacts::{
    failure::{Failure, Result},
    scm::{CommitId, TreeId},
};

use super::{git::Git, refs::Tip};

/// How far back the base is searched for the commit that merged a branch.
const RECENT_COMMITS: &str = "--max-count=2000";
const TRIES_PER_BRANCH: usize = 10;

struct TrialMerge {
    tree: TreeId,
    conflicts: Vec<String>,
}

/// A commit of the base.
struct BaseCommit {
    commit: CommitId,
    tree: TreeId,
    seconds: i64,
    paths: BTreeSet<String>,
}

/// The heads whose merge would change nothing, now or at some earlier point of the base.
pub async fn among(git: &Git, base: &Tip, tips: &[&Tip]) -> Result<BTreeSet<CommitId>> {
    let mut already_merged = BTreeSet::new();
    let mut conflicting = Vec::new();
    let merges = merge(git, tips.iter().map(|tip| (&base.commit, &tip.commit)).collect()).await?;
    for (tip, merged) in tips.iter().zip(merges) {
        if !merged.conflicts.is_empty() {
            conflicting.push((tip, merged.conflicts));
        } else if merged.tree == base.tree {
            already_merged.insert(tip.commit.clone());
        }
    }

    // A squashed branch conflicts as soon as the base edits its lines again.
    let Some(oldest) = conflicting.iter().map(|(tip, _)| tip.moved.0 / 1000).min() else {
        return Ok(already_merged);
    };
    let base_commits = base_commits_since(git, base, oldest).await?;
    let mut trials = Vec::new();
    for (tip, conflicts) in &conflicting {
        let candidates = base_commits.iter().filter(|base_commit| {
            base_commit.seconds >= tip.moved.0 / 1000
                && base_commit.commit != base.commit
                && conflicts.iter().any(|path| base_commit.paths.contains(path))
        });
        trials.extend(
            candidates.take(TRIES_PER_BRANCH).map(|base_commit| (base_commit, &tip.commit)),
        );
    }
    let merges =
        merge(git, trials.iter().map(|(base_commit, head)| (&base_commit.commit, *head)).collect())
            .await?;
    for ((base_commit, head), merged) in trials.into_iter().zip(merges) {
        if merged.conflicts.is_empty() && merged.tree == base_commit.tree {
            already_merged.insert(head.clone());
        }
    }
    Ok(already_merged)
}

async fn merge(git: &Git, pairs: Vec<(&CommitId, &CommitId)>) -> Result<Vec<TrialMerge>> {
    if pairs.is_empty() {
        return Ok(Vec::new());
    }
    let input: String = pairs.iter().map(|(ours, theirs)| format!("{ours} {theirs}\n")).collect();
    let args =
        ["merge-tree", "--stdin", "--name-only", "--no-messages", "--allow-unrelated-histories"];
    let printed = git.run_without_merge_drivers(&args, &input).await?;
    // Each is a status, a tree and the conflicting paths, and ends with an empty field.
    let merges = printed.split_terminator("\0\0").filter_map(|record| {
        let mut fields = record.split('\0').skip(1);
        let tree = TreeId::new(fields.next()?);
        Some(TrialMerge { tree, conflicts: fields.map(str::to_owned).collect() })
    });
    let merges: Vec<_> = merges.collect();
    if merges.len() != pairs.len() {
        return Err(Failure::failed("git merge-tree did not answer for every branch"));
    }
    Ok(merges)
}

/// Oldest first.
async fn base_commits_since(git: &Git, base: &Tip, seconds: i64) -> Result<Vec<BaseCommit>> {
    let since = format!("--max-age={seconds}");
    let args = ["rev-list", "--no-merges", "--reverse", RECENT_COMMITS, &since, "--stdin"];
    let commits = git.run(&args, &format!("{}\n", base.commit)).await?;
    let args = ["diff-tree", "--stdin", "-r", "-z", "--name-only", "--format=%x00%H %T %ct"];
    let printed = git.run(&args, &commits).await?;
    let base_commits = printed.split("\0\0").filter_map(|record| {
        let (header, paths) = record.trim_start_matches('\0').split_once("\0\n")?;
        let [commit, tree, seconds] = *header.split(' ').collect::<Vec<_>>() else { return None };
        Some(BaseCommit {
            commit: CommitId::new(commit),
            tree: TreeId::new(tree),
            seconds: seconds.parse().ok()?,
            paths: paths.split('\0').map(str::to_owned).collect(),
        })
    });
    Ok(base_commits.collect())
}
