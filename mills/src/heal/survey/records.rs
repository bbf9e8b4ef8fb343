//! What each pull request's record adds to a survey: kept work, holds, questions and refusals.

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{
        Activity, BlockReason, HealOutcome, KeptCommits, KeptWork, Note, Options, Plan, PullStatus,
        SkipReason, StaleReason, SurveyResult, UpdateStyle, WaitReason,
    },
    scm::CommitId,
};

use super::{may_commit, tasks_of, without_work};
use crate::heal::{
    holds, outcome, proof,
    record::{self, Record, share},
    refs,
};

type Refs = [(String, CommitId)];

/// Gives each plan its record, and takes out those plans that wait for the user.
pub async fn consult(cast: &Cast, options: &Options, survey: &mut SurveyResult) -> Result<()> {
    share::fetch_if_used(cast, options).await?;
    let green_refs = cast.services().scm().await?.kept(refs::GREEN).await?;
    for status in &mut survey.others {
        if let Err(failure) = add_kept_work(cast, options, status, &green_refs).await {
            status.notes.push(BlockReason::Error(Activity::Checking, failure).into());
            status.outcome = HealOutcome::Blocked;
        }
    }
    for mut plan in std::mem::take(&mut survey.plans) {
        match add_record(cast, options, &mut plan, &green_refs).await {
            Ok(None) => survey.plans.push(plan),
            Ok(Some(status)) => survey.others.push(status),
            // Without its record, a heal could bring back what the user has rejected.
            Err(failure) => {
                let note = BlockReason::Error(Activity::Checking, failure);
                survey.others.push(without_work(&plan, note.into()));
            }
        }
    }
    Ok(())
}

/// Gives the status if the pull request waits for the user, so that its plan is not carried out.
async fn add_record(
    cast: &Cast,
    options: &Options,
    plan: &mut Plan,
    green_refs: &Refs,
) -> Result<Option<PullStatus>> {
    let record = Record::open(cast, options.forge, plan.target.number()).await?;
    record.refresh(plan.target.head(), green_refs).await?;
    record.adopt_old_ref(&plan.target, green_refs).await?;
    if let Some(pull) = plan.target.pull() {
        record.renew_tries(&pull.head, &pull.base_head).await?;
    }
    let mut known = record.read()?;
    if cast.round().is_some_and(|round| known.left_out_by.as_ref() == Some(&round.series)) {
        return Ok(Some(without_work(plan, SkipReason::LeftOutByUser.into())));
    }
    let is_in_this_clone = match &known.kept {
        Some(kept) => record.is_in_this_clone(kept, green_refs).await?,
        None => false,
    };
    record::apply_flags(&mut known, options);
    // The plan is a part of each checkpoint, so it leaves out what no step reads.
    known.pushes.clear();
    known.inbox = None;
    known.tallies.clear();
    // The changes of this cast count their own tries.
    known.tries.list.retain(|it| it.cast != *cast.id());
    *plan.record = known;

    if let Some(status) = status_if_held(cast, options, plan, is_in_this_clone) {
        return Ok(Some(status));
    }
    if !is_in_this_clone {
        plan.record.kept = None;
    }
    if let Some(refused) = &plan.record.refused_push
        && refused.head == *plan.target.head()
        && plan.record.kept.is_none()
        && may_commit(plan)
    {
        let note = BlockReason::PushWasRefused(refused.why.clone()).into();
        return Ok(Some(without_work(plan, note)));
    }
    if let Some(question) = &plan.record.question
        && question.head == *plan.target.head()
        && !plan.repairs.is_empty()
    {
        let note = BlockReason::NeedsYou(question.text.clone()).into();
        if plan.posts.is_empty() {
            return Ok(Some(without_work(plan, note)));
        }
        plan.repairs.clear();
        plan.notes.push(note);
    }
    Ok(None)
}

fn status_if_held(
    cast: &Cast,
    options: &Options,
    plan: &Plan,
    is_in_this_clone: bool,
) -> Option<PullStatus> {
    let kept = plan.record.kept.as_ref()?;
    let settings = &cast.project().heal;
    // What `--ask` adds is not in the record yet, and it takes a heal to put it there.
    let flags = Options { ask: false, ..options.clone() };
    let holds = holds::current(&kept.holds, &kept.commits, plan.target.pull(), &flags, settings);
    if !holds::need_a_yes(&holds) || !may_commit(plan) || record::has_new_hint(&plan.record) {
        return None;
    }
    if options.update == Some(UpdateStyle::Merge) && record::has_rebase(&kept.commits) {
        return None;
    }
    // A heal carries the commits over to a new head, and asks a user who is there.
    let is_on_head = record::is_on(kept, plan.target.head());
    let has_work = !is_on_head || (holds::are_asked_about(cast) && !options.plan_only);
    if has_work && is_in_this_clone {
        return None;
    }
    let note = holds::note(holds, plan.target.number(), &kept.commits, kept_work(kept)?);
    let status = PullStatus::of(&plan.target, HealOutcome::Waiting, vec![note]);
    let summary = holds::account(&kept.commits);
    let proof = proof::commands(kept.commits.iter().flat_map(|commit| &commit.proofs));
    Some(PullStatus { tasks: tasks_of(plan), summary, proof, ..status })
}

/// For a pull request with no plan: says that work is kept for it, unless that work is stale.
async fn add_kept_work(
    cast: &Cast,
    options: &Options,
    status: &mut PullStatus,
    green_refs: &Refs,
) -> Result<()> {
    let Some(head) = &status.head else { return Ok(()) };
    if matches!(status.outcome, HealOutcome::Skipped | HealOutcome::Blocked) {
        return Ok(());
    }
    let record = Record::open(cast, options.forge, status.number).await?;
    record.refresh(head, green_refs).await?;
    let Some(kept) = record.read()?.kept else { return Ok(()) };
    let Some(work) = kept_work(&kept) else { return Ok(()) };

    let is_stale = status.outcome == HealOutcome::Healthy && !record::is_on(&kept, head);
    let note = if is_stale && !options.plan_only && is_a_repair(&kept) {
        Note::SetAside { reason: StaleReason::NotNeeded, kept: record.set_aside(&kept).await? }
    } else if kept.holds.is_empty() {
        WaitReason::WorkIsKept(work).into()
    } else {
        status.summary = holds::account(&kept.commits);
        holds::note(kept.holds.clone(), status.number, &kept.commits, work)
    };
    status.outcome = status.outcome.max(outcome::of_note(&note));
    status.notes.push(note);
    Ok(())
}

/// Green CI says nothing about whether a reviewer's request still stands.
fn is_a_repair(kept: &KeptCommits) -> bool {
    kept.commits.iter().all(|commit| commit.problem.threads.is_empty())
}

pub fn kept_work(kept: &KeptCommits) -> Option<KeptWork> {
    let head = kept.commits.first()?.parent.clone();
    Some(KeptWork::Commits { name: kept.name.clone(), head })
}
