//! Finds the branches whose work the base has already, as after a squash or a rebase.

use std::collections::BTreeSet;

use pacts::{
    failure::{Failure, Result},
    scm::{CommitId, TreeId},
};

use super::{git::Git, refs::Tip};

/// How far back the base is searched for the commit that took a branch in.
const RECENT_COMMITS: &str = "--max-count=2000";
const TRIES_PER_BRANCH: usize = 10;

struct Merged {
    tree: TreeId,
    conflicts: Vec<String>,
}

/// A commit of the base.
struct Step {
    commit: CommitId,
    tree: TreeId,
    seconds: i64,
    paths: BTreeSet<String>,
}

/// The heads whose merge would change nothing, now or at some earlier point of the base.
pub async fn among(git: &Git, base: &Tip, tips: &[&Tip]) -> Result<BTreeSet<CommitId>> {
    let mut landed = BTreeSet::new();
    let mut conflicting = Vec::new();
    let merges = merge(git, tips.iter().map(|tip| (&base.commit, &tip.commit)).collect()).await?;
    for (tip, merged) in tips.iter().zip(merges) {
        if !merged.conflicts.is_empty() {
            conflicting.push((tip, merged.conflicts));
        } else if merged.tree == base.tree {
            landed.insert(tip.commit.clone());
        }
    }

    // A squashed branch conflicts as soon as the base edits its lines again.
    let Some(oldest) = conflicting.iter().map(|(tip, _)| tip.moved.0 / 1000).min() else {
        return Ok(landed);
    };
    let steps = steps_since(git, base, oldest).await?;
    let mut trials = Vec::new();
    for (tip, conflicts) in &conflicting {
        let suspects = steps.iter().filter(|step| {
            step.seconds >= tip.moved.0 / 1000
                && step.commit != base.commit
                && conflicts.iter().any(|path| step.paths.contains(path))
        });
        trials.extend(suspects.take(TRIES_PER_BRANCH).map(|step| (step, &tip.commit)));
    }
    let merges =
        merge(git, trials.iter().map(|(step, head)| (&step.commit, *head)).collect()).await?;
    for ((step, head), merged) in trials.into_iter().zip(merges) {
        if merged.conflicts.is_empty() && merged.tree == step.tree {
            landed.insert(head.clone());
        }
    }
    Ok(landed)
}

async fn merge(git: &Git, pairs: Vec<(&CommitId, &CommitId)>) -> Result<Vec<Merged>> {
    if pairs.is_empty() {
        return Ok(Vec::new());
    }
    let input: String = pairs.iter().map(|(ours, theirs)| format!("{ours} {theirs}\n")).collect();
    let args =
        ["merge-tree", "--stdin", "--name-only", "--no-messages", "--allow-unrelated-histories"];
    let printed = git.run(&args, &input).await?;
    // Each is a status, a tree and the conflicting paths, and ends with an empty field.
    let merges = printed.split_terminator("\0\0").filter_map(|record| {
        let mut fields = record.split('\0').skip(1);
        let tree = TreeId::new(fields.next()?);
        Some(Merged { tree, conflicts: fields.map(str::to_owned).collect() })
    });
    let merges: Vec<_> = merges.collect();
    if merges.len() != pairs.len() {
        return Err(Failure::failed("git merge-tree did not answer for every branch"));
    }
    Ok(merges)
}

/// Oldest first.
async fn steps_since(git: &Git, base: &Tip, seconds: i64) -> Result<Vec<Step>> {
    let since = format!("--max-age={seconds}");
    let args = ["rev-list", "--no-merges", "--reverse", RECENT_COMMITS, &since, "--stdin"];
    let commits = git.run(&args, &format!("{}\n", base.commit)).await?;
    let args = ["diff-tree", "--stdin", "-r", "-z", "--name-only", "--format=%x00%H %T %ct"];
    let printed = git.run(&args, &commits).await?;
    let steps = printed.split("\0\0").filter_map(|record| {
        let (header, paths) = record.trim_start_matches('\0').split_once("\0\n")?;
        let [commit, tree, seconds] = *header.split(' ').collect::<Vec<_>>() else { return None };
        Some(Step {
            commit: CommitId::new(commit),
            tree: TreeId::new(tree),
            seconds: seconds.parse().ok()?,
            paths: paths.split('\0').map(str::to_owned).collect(),
        })
    });
    Ok(steps.collect())
}
