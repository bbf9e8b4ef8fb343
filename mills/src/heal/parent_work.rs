//! Finds the commits of a branch that belong to a parent which has been squashed, rebased or amended.
//!
//! Git would take them for the branch's own, and bring back what either side has dropped since.
//! Taking the branch's own commits for a parent's would lose them, so each needs evidence:
//!
//! - the base has had all that the commits change, as after a squash;
//! - the base has a later copy of each of them, by author, date and subject;
//! - the base branch has been at the newest of them, and has a copy of that one;
//! - a pull request that the forge has merged had them, or a later copy of each.

mod doubts;
mod merged;

use std::collections::{BTreeMap, BTreeSet};

use pacts::{
    failure::Result,
    forge::Pull,
    heal::{ForkDoubt, ForkPoint, ParentWork},
    scm::{CommitId, HistoryCommit, Scm},
};
use tracing::debug;

pub use self::merged::MergedPulls;
use crate::specs;

/// `own` is the history that the pull request has and its base lacks. `base_is_trunk` says that
/// the base is no parent branch, so that a commit which it has dropped was made there by mistake.
pub async fn find(
    scm: &dyn Scm,
    merged: &MergedPulls<'_>,
    pull: &Pull,
    own: &[HistoryCommit],
    base_is_trunk: bool,
) -> Result<ParentWork> {
    let mut found = ParentWork::default();
    if own.len() < 2 || own.len() > specs::REBASED_COMMITS {
        return Ok(found);
    }
    let on_base = base_history(scm, pull, own).await?;
    if on_base.is_empty() && base_is_trunk {
        return Ok(found);
    }
    let earlier_heads = scm.earlier_fork_points(&pull.base, &pull.head).await?;
    let mut search = Search { scm, trials_left: specs::SQUASH_TRIALS };
    let mut later_squash = search.parent_that_went_on(pull, own, &on_base).await?;
    if later_squash.is_none() {
        let parent = merged.parent_of(scm, pull, own, &on_base).await?;
        later_squash = parent.fork_points.into_iter().next();
        found.doubt = parent.doubt;
    }

    let mut covered = BTreeSet::new();
    // The head is never tried: a branch with no commit of its own has no fork point.
    for commit in own.iter().rev().skip(1) {
        if covered.contains(&commit.id) {
            continue;
        }
        let commits = up_to(own, &commit.id);
        let was_on_base = earlier_heads.contains(&commit.id);
        let mut replaced_by = copy_of_newest(&commits, own, &on_base, was_on_base).cloned();
        if let Some(squash) = later_squash.as_ref().filter(|it| it.commit == commit.id) {
            replaced_by = Some(squash.replaced_by.clone());
        } else if let Some(copy) = &replaced_by
            && base_is_trunk
            && !was_on_base
            && !has_all_of(scm, copy, &commit.id).await?
        {
            // A parent that was amended looks just like a commit that was picked in part.
            found.doubt = Some(ForkDoubt::CopiedInPart(commit.id.clone()));
        }
        if replaced_by.is_none() {
            replaced_by = search.squash_of(&commits, &on_base).await?;
            if !was_on_base && let Some(squash) = replaced_by.clone() {
                if goes_on_after_parent(scm, &commits, &squash).await? {
                    replaced_by = None;
                } else if doubts::is_taken_back(scm, pull, &commit.id).await? {
                    // The branch may have tried a change, which the base then made by itself.
                    if on_base.iter().any(|it| it.id == squash && it.author == commit.author) {
                        found.doubt = Some(ForkDoubt::TakenBack(commit.id.clone()));
                    } else {
                        replaced_by = None;
                    }
                }
            }
        }
        if let Some(replaced_by) = replaced_by {
            covered.extend(commits.iter().map(|commit| commit.id.clone()));
            found.fork_points.insert(0, ForkPoint { commit: commit.id.clone(), replaced_by });
        } else if was_on_base && !base_is_trunk {
            found.doubt = Some(ForkDoubt::Dropped(commit.id.clone()));
        }
    }
    if let Some(newest) = found.fork_points.last()
        && doubts::is_reverted(scm, pull, &on_base, &newest.replaced_by).await?
    {
        found.doubt = Some(ForkDoubt::Reverted(newest.commit.clone()));
    }
    if found == ParentWork::default() {
        found.doubt = doubts::shared_in_part(own, &on_base).cloned().map(ForkDoubt::SharedInPart);
    }
    debug!(branch = %pull.branch, ?found, "looked for the commits of a parent");
    Ok(found)
}

/// The commits of the base since `commits` left it that touch their files, without merges.
async fn base_history(
    scm: &dyn Scm,
    pull: &Pull,
    commits: &[HistoryCommit],
) -> Result<Vec<HistoryCommit>> {
    let paths: BTreeSet<_> = commits.iter().flat_map(paths_of).collect();
    let Some(start) = commits.first().map(|first| &first.parents) else { return Ok(Vec::new()) };
    let listed: Vec<_> = paths.iter().map(|path| path.to_string()).collect();
    let mut history = scm.history(&pull.base_head, start, &listed, specs::BASE_COMMITS).await?;
    history.retain(|commit| paths_of(commit).any(|path| paths.contains(path)));
    Ok(history)
}

fn paths_of(commit: &HistoryCommit) -> impl Iterator<Item = &str> {
    commit.files.iter().map(|file| file.path.as_str())
}

/// `last` and its ancestors among `history`, oldest first.
fn up_to<'a>(history: &'a [HistoryCommit], last: &CommitId) -> Vec<&'a HistoryCommit> {
    let mut wanted = BTreeSet::from([last]);
    let mut commits = Vec::new();
    for commit in history.iter().rev() {
        if wanted.contains(&commit.id) {
            wanted.extend(&commit.parents);
            commits.push(commit);
        }
    }
    commits.reverse();
    commits
}

/// The base's copy of the newest of `commits`, if the copies show that the base has replaced them.
fn copy_of_newest<'a>(
    commits: &[&HistoryCommit],
    own: &[HistoryCommit],
    on_base: &'a [HistoryCommit],
    was_on_base: bool,
) -> Option<&'a CommitId> {
    let is_by_the_same = |one: &HistoryCommit, other: &HistoryCommit| {
        (&one.author, one.authored) == (&other.author, other.authored)
    };
    let shares_a_file = |one: &HistoryCommit, other: &HistoryCommit| {
        paths_of(one).any(|path| paths_of(other).any(|other| other == path))
    };
    let later_copy = |commit: &HistoryCommit| {
        // A script can make many commits in one second, and then these tell nothing.
        let is_alike = |other: &&HistoryCommit| {
            is_by_the_same(commit, other) && other.subject == commit.subject
        };
        if own.iter().filter(is_alike).count() > 1 {
            return None;
        }
        let mut copies = on_base.iter().filter(is_alike);
        copies.find(|copy| copy.committed > commit.committed && shares_a_file(commit, copy))
    };

    let mut commits = commits.iter().filter(|commit| !commit.is_merge());
    let newest = commits.next_back()?;
    let copy = if was_on_base {
        on_base.iter().rfind(|copy| {
            let is_reworded = copy.committed > newest.committed && shares_a_file(newest, copy);
            is_by_the_same(newest, copy) && (copy.subject == newest.subject || is_reworded)
        })
    } else if commits.all(|commit| later_copy(commit).is_some()) {
        later_copy(newest)
    } else {
        None
    };
    copy.map(|copy| &copy.id)
}

/// The files that `commits` leave changed, each with its last version.
fn net_changes<'a>(commits: &[&'a HistoryCommit]) -> BTreeMap<&'a str, &'a str> {
    let mut versions = BTreeMap::new();
    for file in commits.iter().flat_map(|commit| &commit.files) {
        versions.entry(file.path.as_str()).or_insert((&file.before, &file.after)).1 = &file.after;
    }
    let changed = versions.into_iter().filter(|(_, (before, after))| before != after);
    changed.map(|(path, (_, after))| (path, after.as_str())).collect()
}

/// The commits of the base by which it has touched every file of `changes`, the likeliest first.
fn squash_candidates<'a>(
    changes: &BTreeMap<&str, &str>,
    on_base: &'a [HistoryCommit],
) -> Vec<&'a CommitId> {
    let mut versions = BTreeMap::new();
    let mut candidates = Vec::new();
    for commit in on_base {
        let mut touches_one = false;
        for file in commit.files.iter().filter(|file| changes.contains_key(file.path.as_str())) {
            versions.insert(file.path.as_str(), file.after.as_str());
            touches_one = true;
        }
        if touches_one && versions.len() == changes.len() {
            candidates.push((versions != *changes, &commit.id));
        }
    }
    candidates.sort_by_key(|(differs, _)| *differs);
    candidates.into_iter().take(specs::SQUASH_CANDIDATES).map(|(_, commit)| commit).collect()
}

struct Search<'a> {
    scm: &'a dyn Scm,
    trials_left: usize,
}

impl Search<'_> {
    /// The commit of the base into which merging the last of `commits` would change nothing.
    async fn squash_of(
        &mut self,
        commits: &[&HistoryCommit],
        on_base: &[HistoryCommit],
    ) -> Result<Option<CommitId>> {
        let Some(last) = commits.last() else { return Ok(None) };
        for candidate in squash_candidates(&net_changes(commits), on_base) {
            if self.trials_left == 0 {
                break;
            }
            self.trials_left -= 1;
            if has_all_of(self.scm, candidate, &last.id).await? {
                return Ok(Some(candidate.clone()));
            }
        }
        Ok(None)
    }

    /// A parent that got further commits before its squash is known only by its own branch.
    async fn parent_that_went_on(
        &mut self,
        pull: &Pull,
        own: &[HistoryCommit],
        on_base: &[HistoryCommit],
    ) -> Result<Option<ForkPoint>> {
        if on_base.is_empty() {
            return Ok(None);
        }
        let Some(first) = own.first() else { return Ok(None) };
        let mut heads = self.scm.heads_containing(&first.id).await?;
        heads.retain(|head| own.iter().all(|commit| commit.id != *head));
        for head in heads.iter().take(specs::PARENT_BRANCHES) {
            let shared = self.scm.merge_base(head, &pull.head).await?;
            let Some(commit) = shared.filter(|shared| *shared != pull.head) else { continue };
            let base = std::slice::from_ref(&pull.base_head);
            let commits = self.scm.history(head, base, &[], specs::REBASED_COMMITS).await?;
            let on_base = base_history(self.scm, pull, &commits).await?;
            if let Some(replaced_by) = self.squash_of(&up_to(&commits, head), &on_base).await? {
                return Ok(Some(ForkPoint { commit, replaced_by }));
            }
        }
        Ok(None)
    }
}

/// Whether merging `other` into `commit` would change nothing.
async fn has_all_of(scm: &dyn Scm, commit: &CommitId, other: &CommitId) -> Result<bool> {
    if scm.merge_base(commit, other).await?.is_none() {
        return Ok(false);
    }
    let merge = scm.merge_plainly(commit, other).await?;
    Ok(merge.conflicts.is_empty() && merge.tree == scm.tree_of(commit).await?)
}

/// Whether the last of `commits` are the branch's own, although they add nothing to `squash`.
/// That is so if they cancel each other out, or take back a part of the parent's work.
async fn goes_on_after_parent(
    scm: &dyn Scm,
    commits: &[&HistoryCommit],
    squash: &CommitId,
) -> Result<bool> {
    let Some((last, earlier)) = commits.split_last() else { return Ok(false) };
    let last_tree = scm.tree_of(&last.id).await?;
    let squash_tree = scm.tree_of(squash).await?;
    for commit in earlier.iter().rev() {
        if scm.tree_of(&commit.id).await? == last_tree {
            return Ok(true);
        }
        let from_there = scm.stand_in(&squash_tree, std::slice::from_ref(&commit.id)).await?;
        if !has_all_of(scm, &from_there, &last.id).await?
            && has_all_of(scm, squash, &commit.id).await?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
