//! Opening a merge of the base as `git merge` would for the user, but from the branch's true fork point.

mod drivers;

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    heal::{Change, Goal, HealCommit, Update, Work},
    pool::Checkout,
    scm::{CommitId, Merge, Scm},
};

use super::{
    autofix::{exact_text, is_exact_path},
    conflicts, patch,
    wording::refusals,
};

/// The commit that a merge of `base` into `head` must take for its ancestor, if git would not.
pub async fn fork_point(
    scm: &dyn Scm,
    update: &Update,
    head: &CommitId,
) -> Result<Option<CommitId>> {
    let Some(newest) = update.parent_work.fork_points.last() else { return Ok(None) };
    // Once the branch has what replaced its parent's commits, git finds the right ancestor again.
    if patch::is_ancestor(scm, &newest.replaced_by, head).await?
        || !patch::is_ancestor(scm, &newest.commit, head).await?
    {
        return Ok(None);
    }
    Ok(Some(newest.commit.clone()))
}

/// `base`, or a stand-in with its files that descends from `fork_point` too.
pub async fn side(
    scm: &dyn Scm,
    base: &CommitId,
    fork_point: Option<&CommitId>,
) -> Result<CommitId> {
    let Some(fork_point) = fork_point else { return Ok(base.clone()) };
    scm.stand_in(&scm.tree_of(base).await?, &[base.clone(), fork_point.clone()]).await
}

/// What git made of the merge that `commit` concludes, or of all that it rebases.
pub async fn behind(scm: &dyn Scm, commit: &HealCommit, base: &CommitId) -> Result<Merge> {
    scm.merge(&commit.parent, &side(scm, base, commit.fork_point.as_ref()).await?).await
}

/// The merge of the base into the tip of `work`, and the stand-in for the base if it has one.
pub async fn of_base(cast: &Cast, work: &Work) -> Result<(Merge, Option<CommitId>)> {
    let scm = cast.services().scm().await?;
    let fork_point = fork_point(&*scm, &work.plan.update, &work.tip).await?;
    let side = side(&*scm, work.target().base_head(), fork_point.as_ref()).await?;
    let merge = open(cast, &work.checkout(), &side).await?;
    Ok((merge, fork_point.map(|_| side)))
}

/// Merges `other` into the head of `files`. The markers name the branch and the base.
pub async fn open(cast: &Cast, files: &Checkout, other: &CommitId) -> Result<Merge> {
    let scm = cast.services().scm().await?;
    let mut merge = scm.merge(&files.head, other).await?;
    if !merge.conflicts.is_empty() {
        let names = [('<', &files.head, &files.branch), ('>', other, &files.base)];
        let mut texts = Vec::new();
        for file in scm.changes(&files.tree, &merge.tree, &merge.conflicts).await? {
            let Some(text) = exact_text(&file.after) else { continue };
            let named = names.iter().fold(text.to_owned(), |text, (mark, commit, name)| {
                text.replace(&format!("{mark}{mark} {commit}"), &format!("{mark}{mark} {name}"))
            });
            if named != text && is_exact_path(&file.path) {
                texts.push((file.path.clone(), named));
            }
        }
        if !texts.is_empty() {
            merge.tree = scm.with_texts(&merge.tree, &texts).await?;
        }
    }
    let files =
        Checkout { tree: merge.tree.clone(), merging: Some(other.clone()), ..files.clone() };
    drivers::run(cast, &files, merge).await
}

/// The change that concludes `merge`, with all its conflicts open.
pub async fn change(
    cast: &Cast,
    work: Work,
    merge: Merge,
    stand_in: Option<CommitId>,
) -> Result<Change> {
    let mut change = Change { stand_in, ..Change::new(work, Goal::Merge(merge)) };
    conflicts::open_all(cast, &mut change).await?;
    change.conflict_digests = conflicts::digests(cast, &change).await?;
    Ok(change)
}

/// Why the base must stay out of the branch: another pull request would carry it to another base.
pub async fn other_base(cast: &Cast, work: &Work) -> Result<Option<Failure>> {
    let forge = cast.services().forge(work.options.forge).await?;
    let (Some(pull), Some(remote)) = (work.target().pull(), forge.remote()) else {
        return Ok(None);
    };
    let pulls = forge.my_pulls(Some(&pull.branch)).await?;
    if let Some(other) = pulls.unreadable.iter().find(|other| other.number != pull.number) {
        return Ok(Some(refusals::other_pull_is_unreadable(other)));
    }
    let scm = cast.services().scm().await?;
    for other in pulls.read.iter().filter(|it| it.home == pull.home && it.base != pull.base) {
        let is_here = scm.fetch(remote, std::slice::from_ref(&other.base_head)).await?.is_empty();
        if !is_here || !patch::is_ancestor(&*scm, &pull.base_head, &other.base_head).await? {
            return Ok(Some(refusals::has_another_base(pull, other)));
        }
    }
    Ok(None)
}
