//! The commits that a change becomes: one, or a merge and a repair of its own after it.

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{
        Accomplishment, Change, CheckNames, HealCommit, HoldReason, Problem, Proof, TurnKind, Work,
    },
    land::{Gate, MadeCommit, SeparateMerge},
    scm::{CommitId, TreeId},
};

use super::{
    base_merge,
    commit_message::{self, Conventions},
    history::History,
    holds, problem,
    proof::{self, Doubt},
    rejected_commit, wording,
};
use crate::land::gate;

/// The commits of a change, before they are made.
pub struct PlannedCommits {
    conventions: Conventions,
    /// Oldest first, without their ids and messages.
    commits: Vec<HealCommit>,
    pub separate_merge: Option<SeparateMerge>,
    /// For the last commit, best first.
    pub messages: Vec<String>,
}

pub async fn plan(cast: &Cast, change: &Change, gates: &[Gate]) -> Result<PlannedCommits> {
    let conventions = Conventions::read(cast, &change.work).await?;
    let planned = |account: String, problem: Problem| HealCommit {
        id: CommitId::new(""),
        parent: CommitId::new(""),
        merges: None,
        is_rebase: false,
        fork_point: None,
        by_agent: change.is_by_agent(),
        message: String::new(),
        is_signed_off: conventions.signs_off(),
        account,
        problem,
        gates: gates.to_vec(),
        accepted: Vec::new(),
        checks: Vec::new(),
        proofs: Vec::new(),
    };
    let merges = change.merge().map(|_| change.work.target().base_head().clone());
    let mut fork_point = None;
    if change.stand_in.is_some() {
        let scm = cast.services().scm().await?;
        fork_point =
            base_merge::fork_point(&*scm, &change.work.plan.update, &change.work.tip).await?;
    }
    let resolution = change.account_of(|kind| matches!(kind, TurnKind::Resolve { .. }));
    let repair = change.account_of(|kind| !matches!(kind, TurnKind::Resolve { .. }));
    let whole = [resolution.as_str(), repair.as_str()].join("\n\n").trim().to_owned();

    let mut commits = Vec::new();
    let mut separate_merge = None;
    let content = if let Some(tree) = tree_of_separate_merge(cast, change, &gates[0]).await? {
        let messages = conventions.messages(&commit_message::of_merge(change, &resolution, &[]));
        let merge = planned(resolution, problem::of_merge(change));
        commits.push(HealCommit { merges, fork_point, gates: Vec::new(), ..merge });
        let paths = cast.services().scm().await?.changed_paths(&tree, &change.tree).await?;
        separate_merge = Some(SeparateMerge { tree, messages });
        commits.push(planned(repair.clone(), problem::of_repair(change)));
        commit_message::of_repair(change, &repair, gates, &paths)
    } else if merges.is_some() {
        commits.push(HealCommit {
            merges,
            fork_point,
            ..planned(whole.clone(), problem::of_whole(change))
        });
        commit_message::of_merge(change, &whole, gates)
    } else {
        let scm = cast.services().scm().await?;
        let paths = scm.changed_paths(&change.work.tree, &change.tree).await?;
        commits.push(planned(whole.clone(), problem::of_repair(change)));
        commit_message::of_repair(change, &whole, gates, &paths)
    };
    let messages = conventions.messages(&content);
    Ok(PlannedCommits { conventions, commits, separate_merge, messages })
}

/// The merge's own tree, if the change also holds a repair that must not hide in the merge commit.
/// `git log -p` shows no diff for a merge, so a reviewer would not see that repair.
async fn tree_of_separate_merge(
    cast: &Cast,
    change: &Change,
    gate: &Gate,
) -> Result<Option<TreeId>> {
    let Some(merge) = change.merge() else { return Ok(None) };
    let was_repaired = change.agent_turns().iter().any(|turn| turn.kind == TurnKind::Repair)
        || change.authorship().tools.iter().any(|tool| tool.repairs());
    if !change.had_conflicts() {
        if was_repaired && change.has_edits() {
            return Ok(Some(merge.tree.clone()));
        }
        return Ok(None);
    }
    if change.agent_turns().is_empty() && !was_repaired {
        return Ok(None);
    }

    let scm = cast.services().scm().await?;
    let resolved = change.resolved_tree.as_ref().unwrap_or(&change.tree);
    let outside_conflicts = async |from: &TreeId, to: &TreeId| -> Result<Vec<String>> {
        let mut paths = scm.changed_paths(from, to).await?;
        paths.retain(|path| !merge.conflicts.contains(path));
        Ok(paths)
    };
    if *resolved != change.tree && !outside_conflicts(resolved, &change.tree).await?.is_empty() {
        return Ok(Some(resolved.clone()));
    }
    // What is left may belong to the resolution. It does not, if the branch failed before the merge.
    let other_edits = outside_conflicts(&merge.tree, resolved).await?;
    let merged = scm.with_files(resolved, &merge.tree, &other_edits).await?;
    if merged == change.tree {
        return Ok(None);
    }
    let branch = change.work.checkout();
    let run = gate::Run::new(cast, gate, &branch).titled("before the merge");
    if run.remembered(change.work.options.retry).await?.failure.is_some() {
        return Ok(Some(merged));
    }
    Ok(None)
}

/// The change's work, with the commits that were `made` for it and with all that holds them.
pub async fn add_all(
    cast: &Cast,
    change: &Change,
    mut planned: PlannedCommits,
    made: Vec<MadeCommit>,
    proven: Result<Vec<Proof>, Doubt>,
) -> Result<Work> {
    let mut work = Work { tree: change.tree.clone(), ..change.work.clone() };
    let proofs = proven.unwrap_or_else(|doubt| {
        holds::add(&mut work.holds, wording::proof::hold(&doubt));
        Vec::new()
    });
    if let Some(last) = planned.commits.last_mut() {
        last.checks = change.job().map_or(Vec::new(), |job| CheckNames::of(job.checks()).0);
        last.proofs = proofs;
    }
    if made.last().is_some_and(|made| made.is_fallback) && change.agents_subject().is_some() {
        work.note(Accomplishment::RewordedMessage);
    }
    for (made, commit) in made.into_iter().zip(planned.commits) {
        work.accounts.push(commit.account.clone());
        add(&mut work, made, HealCommit { accepted: change.accepted(), ..commit });
    }
    if planned.conventions.is_signed_off && !planned.conventions.signs_off() {
        holds::add(&mut work.holds, wording::holds::of(HoldReason::SignOff));
    }
    if let Some(question) = change.question() {
        holds::add(&mut work.holds, wording::holds::needs_you(question));
        work.plan.repairs.clear();
    }
    if let Some(rejected) =
        rejected_commit::brought_back_by(&*cast.services().scm().await?, change).await?
    {
        holds::add(&mut work.holds, wording::holds::rejected_before(rejected));
    }
    Ok(work)
}

/// Puts `made` on the tip of `work`. `commit` says what it is for.
pub fn add(work: &mut Work, made: MadeCommit, commit: HealCommit) {
    if let Some(refusal) = &made.refusal {
        holds::add(&mut work.holds, wording::holds::message_refused(refusal));
    }
    for each in &commit.proofs {
        proof::add(&mut work.proofs, each.clone());
    }
    let parent = std::mem::replace(&mut work.tip, made.id.clone());
    work.commits.push(HealCommit { id: made.id, parent, message: made.message, ..commit });
}
