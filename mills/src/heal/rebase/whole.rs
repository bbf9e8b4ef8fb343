//! What a merge of the whole branch with the base says about its rebase.
//!
//! A rebase leaves merge commits out, and with them whatever they resolved or changed. And a
//! commit can miss a changelog entry that has been moved. A merge of the whole branch has neither
//! fault, so it supplies what the single commits lack.

use std::collections::BTreeSet;

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{Rebase, Work},
    pool::Checkout,
    scm::{CommitId, Merge, Scm},
};

use crate::{
    heal::{
        autofix::texts,
        base_merge,
        commit_message::{self, Conventions},
        holds, wording,
    },
    land::{self, message},
};

async fn merge_whole(cast: &Cast, work: &Work) -> Result<Merge> {
    let scm = cast.services().scm().await?;
    let (mut whole, side) = base_merge::of_base(cast, work).await?;
    let base = side.as_ref().unwrap_or(work.target().base_head());
    let sides = texts::Sides::new(&*scm, [&work.tip, base], &whole.tree).await?;
    whole.tree = texts::keep_entries_unreleased(cast, &sides).await?;
    Ok(whole)
}

/// `merge`, without the conflicts in files that no later commit changes and that merge cleanly as
/// a whole. Such a file must end as that merge leaves it.
pub async fn settle(cast: &Cast, work: &Work, rebase: &Rebase, mut merge: Merge) -> Result<Merge> {
    let scm = cast.services().scm().await?;
    let whole = merge_whole(cast, work).await?;
    let mut open = BTreeSet::from_iter(whole.conflicts);
    if merge.conflicts.iter().all(|path| open.contains(path)) {
        return Ok(merge);
    }
    for commit in &rebase.left {
        if let Some(parent) = scm.parents(commit).await?.first() {
            let before = scm.tree_of(parent).await?;
            let after = scm.tree_of(commit).await?;
            open.extend(scm.changed_paths(&before, &after).await?);
        }
    }
    let settled: Vec<_> = merge.conflicts.extract_if(.., |path| !open.contains(path)).collect();
    merge.tree = scm.with_exact_files(&merge.tree, &whole.tree, &settled).await?;
    Ok(merge)
}

/// Adds a commit for the files that end otherwise than in a merge of the whole branch, and holds
/// what cannot be checked.
pub async fn match_whole_merge(cast: &Cast, work: &Work, rebase: &mut Rebase) -> Result<()> {
    let scm = cast.services().scm().await?;
    let whole = merge_whole(cast, work).await?;
    let mut resolved = BTreeSet::from_iter(whole.conflicts);
    for commit in &rebase.resolved {
        let edited = scm.changed_paths(&commit.merge.tree, &commit.tree).await?;
        resolved.extend(edited.into_iter().filter(|path| !commit.merge.conflicts.contains(path)));
    }

    let mut doubtful = edited_in(&*scm, &rebase.merges).await?;
    doubtful.retain(|path| resolved.contains(path));
    if !doubtful.is_empty() {
        holds::add(&mut rebase.holds, wording::holds::resolved_again(&doubtful));
    }

    let tree = scm.tree_of(&rebase.new_tip).await?;
    let mut differing = scm.changed_paths(&tree, &whole.tree).await?;
    differing.retain(|path| !resolved.contains(path));
    if differing.is_empty() {
        return Ok(());
    }
    let tree = scm.with_exact_files(&tree, &whole.tree, &differing).await?;
    let files = Checkout { tree, head: rebase.new_tip.clone(), ..work.checkout() };
    let conventions = Conventions::read(cast, work).await?;
    let messages = conventions.messages(&commit_message::of_rebase_leftovers());
    let chosen = message::choose(cast, &messages, &[], &files).await?;
    if let Some(refusal) = &chosen.refusal {
        holds::add(&mut rebase.holds, wording::holds::message_refused(refusal));
    }
    rebase.new_tip = land::commit(cast, &files, chosen.text).await?;
    Ok(())
}

/// The files that these merge commits have otherwise than git would have made them.
async fn edited_in(scm: &dyn Scm, merges: &[CommitId]) -> Result<Vec<String>> {
    let mut paths = BTreeSet::new();
    for commit in merges {
        let parents = scm.parents(commit).await?;
        let by_git = match &parents[..] {
            [ours, theirs] if scm.merge_base(ours, theirs).await?.is_some() => {
                scm.merge(ours, theirs).await?.tree
            }
            _ => scm.tree_of(parents.first().unwrap_or(commit)).await?,
        };
        paths.extend(scm.changed_paths(&by_git, &scm.tree_of(commit).await?).await?);
    }
    Ok(paths.into_iter().collect())
}
