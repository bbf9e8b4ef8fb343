//! Going on from green commits that an earlier cast did not push.

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::Result,
    heal::{
        Accomplishment, HealCommit, HoldReason, KeptCommits, LoadingKeptWork, Note, StaleReason,
        UpdateStyle, Work,
    },
    land::{Gate, LandSettings, Landed, PassedGate, SeparateMerge},
    pool::Checkout,
    scm::TreeId,
};
use tracing::debug;

use super::{
    Heal, base_merge,
    commit_message::Conventions,
    commits, findings, holds, patch,
    post::reply,
    proof, rebase,
    record::{self, Record},
    refs, survey,
};
use crate::land::gate;

#[async_trait]
impl LoadingKeptWork for Heal {
    async fn load_kept_work(&self, cast: &Cast, mut work: Work) -> Result<Work> {
        if !survey::may_commit(&work.plan) {
            return Ok(work);
        }
        let Some(kept) = work.plan.record.kept.take() else { return Ok(work) };
        let reason = if record::has_new_hint(&work.plan.record) {
            StaleReason::NewHint
        } else if work.options.update == Some(UpdateStyle::Merge)
            && record::has_rebase(&kept.commits)
        {
            StaleReason::MergeWasChosen
        } else {
            match load(cast, &work, &kept, Wanted::IfStillNeeded).await? {
                Loaded::Green(mut loaded) => {
                    // No more is spent on a pull request until the user has looked at it.
                    if holds::need_a_yes(&holds::of(
                        &loaded,
                        loaded.target().pull(),
                        cast.project(),
                    )) {
                        loaded.plan.repairs.clear();
                    }
                    return Ok(*loaded);
                }
                Loaded::Stale(reason) => reason,
            }
        };
        debug!(?reason, "the kept commits are set aside");
        let moved = Record::of(cast, &work).await?.set_aside(&kept).await?;
        work.options.ask |= record::was_asked_for(&kept);
        if reason != StaleReason::NewHint {
            // The agent's question is as open for the work that replaces this.
            work.holds
                .extend(kept.holds.into_iter().filter(|it| it.reason == HoldReason::NeedsYou));
        }
        Ok(work.with(Note::SetAside { reason, kept: moved }))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    /// The user has accepted the commits.
    InAnyCase,
    IfStillNeeded,
}

pub enum Loaded {
    Green(Box<Work>),
    Stale(StaleReason),
}

/// `work` with the kept commits on top of its head, if they pass there.
pub async fn load(cast: &Cast, work: &Work, kept: &KeptCommits, wanted: Wanted) -> Result<Loaded> {
    if kept.base != *work.target().base() {
        return Ok(Loaded::Stale(StaleReason::BaseChanged));
    }
    let settings = &cast.project().heal;
    let mut loaded = Work { holds: holds::lasting(&kept.holds, settings), ..work.clone() };
    let has_rebase = record::has_rebase(&kept.commits);
    let lacks_sign_off = settings.sign_off && kept.commits.iter().any(|it| !it.is_signed_off);
    let has_moved = !record::is_on(kept, &work.tip);
    let stale = if has_moved && has_rebase {
        match rebase::carry_over::to_head_of(cast, work, &kept.commits).await? {
            Ok(commit) => check_carried_rebase(cast, &mut loaded, commit).await?,
            Err(reason) => Some(reason),
        }
    } else if lacks_sign_off && has_rebase {
        // A rebase is not made again, only the repairs that follow it.
        let count = kept.commits.iter().rposition(|it| it.is_rebase).map_or(0, |last| last + 1);
        let (rebased, repairs) = kept.commits.split_at(count);
        take_over(cast, &mut loaded, rebased).await?;
        carry_over(cast, &mut loaded, repairs, Wanted::InAnyCase).await?
    } else if has_moved {
        carry_over(cast, &mut loaded, &kept.commits, wanted).await?
    } else if lacks_sign_off {
        carry_over(cast, &mut loaded, &kept.commits, Wanted::InAnyCase).await?
    } else {
        check_again(cast, &mut loaded, &kept.commits).await?
    };
    if let Some(reason) = stale {
        return Ok(Loaded::Stale(reason));
    }

    if has_moved || lacks_sign_off {
        reply::carry_over(&*cast.services().scm().await?, &loaded, &kept.commits).await?;
    }
    Record::of(cast, &loaded).await?.keep(&loaded, None).await?;
    loaded.accounts.extend(loaded.commits.iter().map(|commit| commit.account.clone()));
    loaded.note(Accomplishment::LoadedKeptWork { by_agent: loaded.is_by_agent() });
    if has_moved {
        loaded.note(Accomplishment::CarriedOver);
    }
    Ok(Loaded::Green(Box::new(loaded)))
}

/// The gate may have changed since the commits were made.
async fn check_again(
    cast: &Cast,
    work: &mut Work,
    commits: &[HealCommit],
) -> Result<Option<StaleReason>> {
    let Some(tip) = commits.last() else { return Ok(Some(StaleReason::NotNeeded)) };
    let projects_gate = cast.project().tasks.gate.as_ref().map(Gate::new);
    let gate = projects_gate.or(tip.gates.first().cloned()).ok_or_else(|| gate::missing(cast))?;
    take_over(cast, work, commits).await?;
    run_gate(cast, work, gate).await
}

/// The rebase has a new tree, on which all must pass that passed on the kept commits.
async fn check_carried_rebase(
    cast: &Cast,
    work: &mut Work,
    rebase: HealCommit,
) -> Result<Option<StaleReason>> {
    let mut gates = rebase.gates.clone();
    gates.extend(rebase.proofs.iter().map(|proof| proof.gate.clone()));
    let mut stale = check_again(cast, work, &[rebase]).await?;
    for gate in gates {
        let pass = PassedGate { command: gate.command.clone(), tree: work.tree.clone() };
        if stale.is_none() && !work.passed.contains(&pass) {
            stale = run_gate(cast, work, gate).await?;
        }
    }
    Ok(stale)
}

async fn take_over(cast: &Cast, work: &mut Work, commits: &[HealCommit]) -> Result<()> {
    work.tip = refs::ends_of(commits)?.1.clone();
    work.tree = cast.services().scm().await?.tree_of(&work.tip).await?;
    work.commits = commits.to_vec();
    for each in commits.iter().flat_map(|commit| &commit.proofs) {
        proof::add(&mut work.proofs, each.clone());
    }
    Ok(())
}

async fn run_gate(cast: &Cast, work: &mut Work, gate: Gate) -> Result<Option<StaleReason>> {
    let run = gate::Run::new(cast, &gate, &work.checkout()).remembered(work.options.retry).await?;
    if run.failure.is_some() || run.tree != work.tree {
        return Ok(Some(StaleReason::NotGreen(run.failure.as_ref().map(Into::into))));
    }
    work.passed.push(PassedGate { command: gate.command, tree: run.tree });
    Ok(None)
}

/// Makes the commits again on the tip of `work`, and lands each as if it were new.
async fn carry_over(
    cast: &Cast,
    work: &mut Work,
    commits: &[HealCommit],
    wanted: Wanted,
) -> Result<Option<StaleReason>> {
    let scm = cast.services().scm().await?;
    let conventions = Conventions::read(cast, work).await?;
    // A merge that passes only with the next commit is landed together with that commit.
    let mut open_merge: Option<(&HealCommit, TreeId)> = None;
    for commit in commits {
        let is_needless = match &commit.merges {
            Some(base) => patch::is_ancestor(&*scm, base, &work.tip).await?,
            None if wanted == Wanted::InAnyCase || open_merge.is_some() => false,
            None => is_cured(cast, work, commit).await?,
        };
        if is_needless {
            continue;
        }
        let onto = open_merge.as_ref().map_or(&work.tree, |(_, tree)| tree);
        let tree = scm.tree_of(&commit.id).await?;
        let applied = patch::apply(&*scm, &commit.parent, &tree, onto).await?;
        if !applied.conflicts.is_empty() {
            return Ok(Some(StaleReason::Conflicts(applied.conflicts)));
        }
        if commit.merges.is_some() && commit.gates.is_empty() {
            open_merge = Some((commit, applied.tree));
            continue;
        }
        let landed = land_again(cast, work, &conventions, open_merge.take(), commit, applied.tree);
        if let Some(reason) = landed.await? {
            return Ok(Some(reason));
        }
    }
    if work.commits.is_empty() {
        return Ok(Some(StaleReason::NotNeeded));
    }
    Ok(None)
}

/// Whether the failure that `commit` repaired is gone without it.
async fn is_cured(cast: &Cast, work: &Work, commit: &HealCommit) -> Result<bool> {
    let (Some(_), Some(gate)) = (&commit.problem.failure, commit.gates.first()) else {
        return Ok(false);
    };
    let files = work.checkout();
    let run = gate::Run::new(cast, gate, &files).titled("without the kept work");
    Ok(run.remembered(work.options.retry).await?.failure.is_none())
}

async fn land_again(
    cast: &Cast,
    work: &mut Work,
    conventions: &Conventions,
    merge: Option<(&HealCommit, TreeId)>,
    commit: &HealCommit,
    tree: TreeId,
) -> Result<Option<StaleReason>> {
    let mut originals = Vec::new();
    let mut separate_merge = None;
    if let Some((merge, tree)) = merge {
        originals.push(merge.clone());
        let messages = vec![conventions.signed(&merge.message)];
        separate_merge = Some(SeparateMerge { tree, messages });
    }
    originals.push(commit.clone());

    let settings = LandSettings {
        accepted: commit.accepted.clone(),
        passed: work.passed.clone(),
        ignore_memory: work.options.retry,
        gate_has_failed: commit.problem.failure.is_some(),
        failure_output: String::new(),
        is_heal: true,
        other_messages: Vec::new(),
        separate_merge,
        rewrites: Vec::new(),
        merge: None,
        second_parent: originals[0].merges.clone(),
    };
    let mut files = Checkout { tree, ..work.checkout() };
    if let Some(base) = &originals[0].merges {
        let scm = cast.services().scm().await?;
        let fork_point = originals[0].fork_point.as_ref();
        files.merging = Some(base_merge::side(&*scm, base, fork_point).await?);
    }
    let land = cast.land(&files, conventions.signed(&commit.message));
    let landing = land.gates(commit.gates.clone()).settings(settings).await?;
    work.passed = landing.passed;
    let failure = match landing.result {
        Landed::Committed(_) | Landed::Held(_) => {
            for hold in findings::holds_for(&landing.findings) {
                // The kept hold for the same reason differs at most in its line numbers.
                if work.holds.iter().all(|known| known.reason != hold.reason) {
                    work.holds.push(hold);
                }
            }
            for (made, original) in landing.commits.into_iter().zip(originals) {
                let is_signed_off = original.is_signed_off || conventions.signs_off();
                commits::add(work, made, HealCommit { is_signed_off, ..original });
            }
            work.tree = landing.files.tree;
            return Ok(None);
        }
        Landed::Unchanged => return Ok(None),
        Landed::HookFailed(failure) | Landed::GateFailed(failure) => Some((&failure).into()),
        Landed::Refused(_) | Landed::Unstable(_) => None,
    };
    Ok(Some(StaleReason::NotGreen(failure)))
}
