//! `undo`: taking back the last push.
//!
//! A repair is reverted. A merge never is, since merging the pull request would then remove the
//! base's work from the base. The branch is moved back instead, if nobody's commit follows. So
//! it is after a rebase.

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::Result,
    heal::{HealCommit, Note, Options, RejectedBy, Scope, Statuses, Undoing, WaitReason, Work},
    pool::Checkout,
    scm::{CommitId, Pushed},
};

use super::{
    Heal, choice,
    commit_message::{self, Conventions},
    patch, publish,
    record::{self, Record, share},
    refs, report, status_comment,
    survey::off_limits,
    wording::{self, refusals},
};
use crate::land::{self, message};

#[async_trait]
impl Undoing for Heal {
    async fn undo(&self, cast: &Cast, scope: &Scope, options: Options) -> Result<Statuses> {
        let work = choice::open(cast, scope, options).await?;
        let (Some(pull), Some(push)) = (work.target().pull(), work.plan.record.pushes.last())
        else {
            return Err(refusals::nothing_was_pushed(work.target()));
        };
        let record = Record::of(cast, &work).await?;
        let mut commits = push.commits.clone();
        // A push from the user's own copy of the branch may have put the commits back.
        if commits.last().is_some_and(|last| last.id != work.tip) {
            commits.retain(|commit| !record::is_rejected(&work.plan.record, commit));
        }
        if commits.is_empty() {
            // An undo that was killed after its push has left this to do.
            record.reject(&push.commits, RejectedBy::Undo).await?;
            return Ok(report::status_of(work.with(WaitReason::AlreadyTakenBack)));
        }
        if let Err(reason) = off_limits::destination(pull, cast.project()) {
            return Err(refusals::cannot_undo(&wording::note(&Note::Skipped(reason))));
        }
        let (before, tip) = refs::ends_of(&commits)?;
        if !patch::is_available(&*cast.services().scm().await?, tip).await? {
            return Err(refusals::push_is_not_here(tip));
        }

        let note = if commits.iter().any(|commit| commit.merges.is_some()) {
            move_back(cast, &work, &commits).await?;
            let kept = record.reject(&commits, RejectedBy::Undo).await?;
            if record::has_rebase(&commits) {
                publish::local_branch::follow_undo(cast, &work, tip, before).await?;
            }
            let is_on_local_branch = is_on_local_branch(cast, &work, tip).await?;
            WaitReason::MovedBack { to: before.clone(), kept, is_on_local_branch }
        } else {
            let revert = revert(cast, &work, &commits).await?;
            record.reject(&commits, RejectedBy::Undo).await?;
            WaitReason::Reverted(revert)
        };
        share::publish(cast, &work.options, work.target().number()).await;
        status_comment::update(cast, &work.options, work.target().number()).await;
        Ok(report::status_of(work.with(note)))
    }
}

async fn is_on_local_branch(cast: &Cast, work: &Work, commit: &CommitId) -> Result<bool> {
    let scm = cast.services().scm().await?;
    match scm.local_branch(work.target().branch()).await? {
        Some(local) => patch::is_ancestor(&*scm, commit, &local.head).await,
        None => Ok(false),
    }
}

async fn move_back(cast: &Cast, work: &Work, commits: &[HealCommit]) -> Result<()> {
    let (before, tip) = refs::ends_of(commits)?;
    if work.tip != *tip {
        return Err(refusals::commits_follow_the_merge(tip));
    }
    let scm = cast.services().scm().await?;
    if record::has_rebase(commits) && !patch::is_available(&*scm, before).await? {
        return Err(refusals::push_is_not_here(before));
    }
    // The commits get their ref before the branch lets go of them.
    scm.keep(&refs::rejected(work.target().number(), tip), tip).await?;
    let destination = &work.plan.destination;
    let branch = work.target().branch();
    let title = format!("{branch} back to {}", before.short());
    let rewind = async {
        let _delay = publish::delay_stop_for(cast, destination);
        if record::has_rebase(commits) {
            return scm.replace(destination, branch, tip, before).await;
        }
        scm.rewind(destination, branch, tip, before).await
    };
    match cast.medium("push", title, (destination, branch, before), rewind).await? {
        Pushed::Arrived => Ok(()),
        Pushed::HeadMoved => Err(refusals::commits_follow_the_merge(tip)),
    }
}

/// No gate and no pre-push hook runs on a revert, since it brings a failure back on purpose.
async fn revert(cast: &Cast, work: &Work, commits: &[HealCommit]) -> Result<CommitId> {
    let scm = cast.services().scm().await?;
    let (before, tip) = refs::ends_of(commits)?;
    let reverted = patch::apply(&*scm, tip, &scm.tree_of(before).await?, &work.tree).await?;
    if !reverted.conflicts.is_empty() {
        return Err(refusals::revert_conflicts(tip, &reverted.conflicts));
    }

    let files = Checkout { tree: reverted.tree, ..work.checkout() };
    let conventions = Conventions::read(cast, work).await?;
    let messages = conventions.messages(&commit_message::of_revert(commits));
    let chosen = message::choose(cast, &messages, &[], &files).await?;
    if let Some(refusal) = &chosen.refusal {
        return Err(refusals::cannot_undo(&wording::message_refused(&refusal.into())));
    }
    let commit = land::commit(cast, &files, chosen.text).await?;

    let destination = &work.plan.destination;
    let branch = work.target().branch();
    let title = format!("{} to {branch}", commit.short());
    let push = async {
        let _delay = publish::delay_stop_for(cast, destination);
        scm.push(destination, branch, &work.tip, &commit).await
    };
    match cast.medium("push", title, (destination, branch, &commit), push).await? {
        Pushed::Arrived => Ok(commit),
        Pushed::HeadMoved => Err(refusals::branch_moved()),
    }
}
