//! Rebasing, one commit at a time.
//!
//! Applying a commit is a merge of that commit with the rebased branch so far, whose ancestor is
//! the commit's parent. One that conflicts is a change of its own, which the policy treats as any
//! merge, but which only the guard checks. The gate runs on the finished branch.

pub mod carry_over;
mod whole;

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{
        Accomplishment, Authorship, Change, Goal, HealCommit, HistoryEntry, LandAttempt, Problem,
        Rebase, ResolvedCommit, Tool, Work,
    },
    land::{Gate, LandSettings, Landed},
    pool::Checkout,
    scm::{CommitId, Scm, TreeId},
};

use super::{
    autofix::texts,
    base_merge, findings, finish,
    history::History,
    holds, patch,
    post::reply,
    report,
    wording::{self, refusals},
};
use crate::{land, specs};

/// The first change of a rebase of `work` onto its base. `None` if the branch is rebased already.
pub async fn begin(cast: &Cast, work: &Work) -> Result<Option<Change>> {
    let scm = cast.services().scm().await?;
    let base = work.target().base_head();
    let mut others = vec![base.clone()];
    let fork_points = &work.plan.update.parent_work.fork_points;
    others.extend(fork_points.iter().map(|fork_point| fork_point.commit.clone()));
    let rebase = plan(&*scm, work, &others, base).await?;
    if rebase.merges.is_empty() && patch::is_ancestor(&*scm, base, &work.tip).await? {
        return Ok(None);
    }
    advance(cast, work.clone(), rebase).await.map(Some)
}

/// A rebase onto `onto` of the commits of `work` that none of `others` has.
async fn plan(scm: &dyn Scm, work: &Work, others: &[CommitId], onto: &CommitId) -> Result<Rebase> {
    let commits = scm.history(&work.tip, others, &[], specs::REBASED_COMMITS + 1).await?;
    if commits.len() > specs::REBASED_COMMITS {
        return Err(refusals::too_long_to_rebase());
    }
    let (merges, left): (Vec<_>, Vec<_>) = commits.into_iter().partition(|it| it.is_merge());
    Ok(Rebase {
        old_tip: work.tip.clone(),
        old_tree: work.tree.clone(),
        new_tip: onto.clone(),
        left: left.into_iter().map(|commit| commit.id).collect(),
        merges: merges.into_iter().map(|commit| commit.id).collect(),
        resolved: Vec::new(),
        holds: Vec::new(),
    })
}

/// Applies commits until one conflicts, and gives the change for that one or for the finished branch.
async fn advance(cast: &Cast, work: Work, mut rebase: Rebase) -> Result<Change> {
    let scm = cast.services().scm().await?;
    while !rebase.left.is_empty() {
        let commit = rebase.left.remove(0);
        let Some(side) = side_for(&*scm, &commit, &rebase.new_tip).await? else {
            rebase.new_tip = commit;
            continue;
        };
        let tree = scm.tree_of(&commit).await?;
        let files = Checkout { tree: tree.clone(), head: commit.clone(), ..work.checkout() };
        let mut merge = base_merge::open(cast, &files, &side).await?;
        if !merge.conflicts.is_empty() {
            merge = whole::settle(cast, &work, &rebase, merge).await?;
        }
        if !merge.conflicts.is_empty() {
            let work = Work { tip: commit, tree, ..work };
            let change = base_merge::change(cast, work, merge, Some(side)).await?;
            return Ok(part_of(rebase, change));
        }
        let sides = texts::Sides::new(&*scm, [&commit, &side], &merge.tree).await?;
        let tree = texts::keep_entries_unreleased(cast, &sides).await?;
        rebase.new_tip = add_copy(cast, &commit, &tree, &rebase.new_tip).await?;
    }

    whole::match_whole_merge(cast, &work, &mut rebase).await?;
    if rebase.new_tip == *work.target().base_head() {
        return Err(refusals::nothing_to_rebase());
    }
    let tree = scm.tree_of(&rebase.new_tip).await?;
    let mut change = Change::new(Work { tip: rebase.new_tip.clone(), tree, ..work }, Goal::Rebased);
    change.conflict_digests = digests(&rebase);
    Ok(part_of(rebase, change))
}

fn part_of(rebase: Rebase, change: Change) -> Change {
    // The commits keep their messages, so there is none for a hook to try.
    Change { rebase: Some(Box::new(rebase)), has_passing_message: true, ..change }
}

fn digests(rebase: &Rebase) -> Vec<String> {
    rebase.resolved.iter().flat_map(|commit| commit.conflict_digests.clone()).collect()
}

/// What to merge into `commit` to apply it to `onto`. `None` if it is on `onto` already.
async fn side_for(scm: &dyn Scm, commit: &CommitId, onto: &CommitId) -> Result<Option<CommitId>> {
    let Some(parent) = scm.parents(commit).await?.into_iter().next() else {
        return Err(refusals::cannot_rebase_root(commit));
    };
    if parent == *onto {
        return Ok(None);
    }
    // With `onto` for a parent, `git log` shows the agent why the base's files are as they are.
    // All that it shares with `commit` comes before `parent`, so that is still the ancestor.
    scm.stand_in(&scm.tree_of(onto).await?, &[onto.clone(), parent]).await.map(Some)
}

/// Puts a copy of `original` with this tree on `onto`, and gives the new tip. As in git, a commit
/// that has become empty is left out.
async fn add_copy(
    cast: &Cast,
    original: &CommitId,
    tree: &TreeId,
    onto: &CommitId,
) -> Result<CommitId> {
    let scm = cast.services().scm().await?;
    if *tree == scm.tree_of(onto).await?
        && let Some(parent) = scm.parents(original).await?.first()
        && scm.tree_of(parent).await? != scm.tree_of(original).await?
    {
        return Ok(onto.clone());
    }
    let copy = scm.copy_commit(original, tree, onto);
    cast.medium("commit", format!("rebase {}", original.short()), (original, tree, onto), copy)
        .await
}

/// Whether the change is for the conflicts of one commit of a rebase.
pub fn is_stopped(change: &Change) -> bool {
    change.rebase.is_some() && change.merge().is_some()
}

/// Commits the resolution if the guard lets it through, and goes on with the rebase.
pub async fn conclude_commit(cast: &Cast, mut change: Change) -> Result<LandAttempt> {
    let (Some(mut rebase), Some(merge)) = (change.rebase.clone(), change.merge().cloned()) else {
        return Ok(LandAttempt::NotLanded(Box::new(change)));
    };
    let settings = LandSettings {
        accepted: change.accepted(),
        is_heal: true,
        merge: Some(merge.clone()),
        ..LandSettings::default()
    };
    let landing = land::guard(cast, change.checkout(), settings).await?;
    if let Landed::Refused(objections) = landing.result {
        let tree = finish::undo(cast, &mut change).await?;
        change.record(HistoryEntry::Undone { objections, tree });
        return Ok(LandAttempt::NotLanded(Box::new(change)));
    }

    if let Some(question) = change.question() {
        holds::add(&mut rebase.holds, wording::holds::needs_you(question));
    }
    rebase.new_tip = add_copy(cast, &change.work.tip, &change.tree, &rebase.new_tip).await?;
    rebase.resolved.push(ResolvedCommit {
        merge,
        tree: change.tree.clone(),
        conflict_digests: change.conflict_digests.clone(),
        by: change.authorship(),
        account: change.account_of(|_| true),
        findings: landing.findings,
    });
    let next = advance(cast, work_before(&change), *rebase).await?;
    Ok(LandAttempt::NotLanded(Box::new(next)))
}

/// The change's work as it was before its rebase, if it is part of one.
pub fn work_before(change: &Change) -> Work {
    let mut work = change.work.clone();
    if let Some(rebase) = &change.rebase {
        work.tip = rebase.old_tip.clone();
        work.tree = rebase.old_tree.clone();
    }
    work
}

/// Whether an agent has been paid for an earlier commit of the change's rebase.
pub fn has_called_an_agent(change: &Change) -> bool {
    change.rebase.as_ref().is_some_and(|rebase| authorship(rebase).agent_was_called)
}

fn authorship(rebase: &Rebase) -> Authorship {
    let mut all = Authorship::default();
    for ResolvedCommit { by, .. } in &rebase.resolved {
        all.agent_was_called |= by.agent_was_called;
        for tool in &by.tools {
            if !all.tools.contains(tool) {
                all.tools.push(*tool);
            }
        }
    }
    all
}

/// Enters the finished rebase into the change's work, now that `gates` have passed.
pub async fn record(cast: &Cast, change: &mut Change, gates: &[Gate]) -> Result<()> {
    let Some(rebase) = &change.rebase else { return Ok(()) };
    let scm = cast.services().scm().await?;
    let work = &mut change.work;
    let by = authorship(rebase);
    let accounts: Vec<_> = rebase.resolved.iter().map(|it| it.account.clone()).collect();
    let conflicts = digests(rebase);
    let commit = HealCommit {
        id: rebase.new_tip.clone(),
        parent: rebase.old_tip.clone(),
        merges: Some(work.target().base_head().clone()),
        is_rebase: true,
        fork_point: base_merge::fork_point(&*scm, &work.plan.update, &rebase.old_tip).await?,
        by_agent: by.agent_was_called || by.tools.contains(&Tool::SavedResolution),
        message: wording::rebase_subject(work.target().base()),
        // It has no message of its own to sign.
        is_signed_off: true,
        account: report::summary(&accounts),
        problem: Problem { clean_merge: conflicts.is_empty(), conflicts, ..Problem::default() },
        gates: gates.to_vec(),
        accepted: Vec::new(),
        checks: Vec::new(),
        proofs: Vec::new(),
    };

    let earlier = work.commits.clone();
    reply::carry_over(&*scm, work, &earlier).await?;
    show(cast, &commit).await?;
    work.note(Accomplishment::Rebased {
        base: work.target().base().clone(),
        conflicts: rebase.resolved.iter().map(|it| it.merge.conflicts.len()).sum(),
        by,
        ranges: patch::ranges(&commit, work.target().base_head()),
    });
    for hold in &rebase.holds {
        holds::add(&mut work.holds, hold.clone());
    }
    for resolved in &rebase.resolved {
        findings::add_to(work, &resolved.findings);
    }
    work.accounts.push(commit.account.clone());
    work.commits.push(commit);
    // The base may have removed tests.
    work.test_results.clear();
    Ok(())
}

async fn show(cast: &Cast, commit: &HealCommit) -> Result<()> {
    let range_diff = patch::diff(&*cast.services().scm().await?, commit).await?;
    cast.say(wording::range_diff(&cast.services().secrets().hide(&range_diff)));
    Ok(())
}
