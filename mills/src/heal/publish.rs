//! Pushing the commits, if that is still wanted.

mod base;

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::Result,
    forge::Pull,
    heal::{
        Accomplishment, HoldReason, NotPushedReason, Note, Published, Publishing, SkipReason,
        Statuses, Target, WaitReason, Work,
    },
    project::Project,
    queue::Route,
    scm::{Destination, Hook, Pushed},
};
use tracing::debug;

use super::{Heal, refs, survey::off_limits, wording::cards};
use crate::land::hooks;

#[async_trait]
impl Publishing for Heal {
    async fn publish(&self, cast: &Cast, mut work: Work) -> Result<Published> {
        if !work.has_commits() {
            let has_trouble = work.plan.notes.iter().any(|note| !matches!(note, Note::Did(_)));
            if !has_trouble && !work.passed.is_empty() {
                work.note(Accomplishment::GatePassed);
            }
            return Ok(Published::Finished(work));
        }
        if work.options.no_push {
            let held = NotPushedReason::Held { reason: HoldReason::NoPush, user_said_no: false };
            return Ok(Published::Finished(not_pushed(work, held)));
        }
        let published = match work.target() {
            Target::Pull(pull) => push_to_pull(cast, work.clone(), pull).await,
            Target::Base { .. } => base::push_new_branch(cast, work.clone()).await,
        };
        match published {
            Err(failure) if !failure.is_interruption() => {
                Ok(Published::Finished(not_pushed(work, NotPushedReason::Error(failure))))
            }
            published => published,
        }
    }

    async fn open_pull(&self, cast: &Cast, work: Work) -> Result<Statuses> {
        base::open_pull(cast, work).await
    }
}

fn not_pushed(work: Work, reason: NotPushedReason) -> Work {
    let kept = refs::kept_commits(&work);
    work.with(Note::NotPushed { reason, kept })
}

/// Whether commits may be pushed to a pull request as the forge shows it now.
#[derive(Clone, Debug, PartialEq)]
enum PushVerdict {
    Push,
    /// Only on the user's yes.
    Hold(HoldReason),
    Skip(SkipReason),
}

fn verdict(work: &Work, now: Option<&Pull>, project: &Project) -> PushVerdict {
    // An earlier run of this cast has pushed, and was stopped before it could record that.
    if now.is_some_and(|now| now.head == work.tip) {
        return PushVerdict::Push;
    }
    if let Some(reason) = off_limits::now(now, project) {
        return PushVerdict::Skip(reason);
    }
    match now {
        Some(now) if now.base != *work.target().base() => {
            PushVerdict::Skip(SkipReason::BaseChanged(now.base.clone()))
        }
        Some(now) if work.by_agent && now.auto_merge => PushVerdict::Hold(HoldReason::AutoMerge),
        Some(now) if work.by_agent && now.approved => PushVerdict::Hold(HoldReason::Approved),
        _ => PushVerdict::Push,
    }
}

async fn push_to_pull(cast: &Cast, work: Work, pull: &Pull) -> Result<Published> {
    if let Some(reason) = clear_for_push(cast, &work, pull).await? {
        return Ok(Published::Finished(not_pushed(work, reason)));
    }
    let scm = cast.services().scm().await?;
    let destination = &work.plan.destination;
    let title = format!("{} to {}", work.tip.short(), pull.branch);
    let push = scm.push(destination, &pull.branch, &pull.head, &work.tip);
    match cast.medium("push", title, (destination, &pull.branch, &work.tip), push).await? {
        Pushed::Arrived => Ok(Published::Finished(after_push(cast, work).await)),
        Pushed::HeadMoved if is_second_try(&work) => {
            Ok(Published::Finished(not_pushed(work, NotPushedReason::BranchMovedAgain)))
        }
        Pushed::HeadMoved => {
            debug!("somebody else has pushed, so the heal starts again from the new head");
            let kept = refs::kept_commits(&work);
            Ok(Published::HeadMoved { number: pull.number, options: work.options, kept })
        }
    }
}

fn is_second_try(work: &Work) -> bool {
    work.plan.notes.iter().any(|note| matches!(note, Note::FirstTryKept(_)))
}

/// Asks the forge, the user and the pre-push hook. Gives the reason if one of them says no.
///
/// A question or a hook can take long, so the forge is asked again after each. Those reads are
/// not journaled, so that a resumed cast asks again too.
async fn clear_for_push(cast: &Cast, work: &Work, pull: &Pull) -> Result<Option<NotPushedReason>> {
    let forge = cast.services().forge(work.options.forge).await?;
    let mut user_said_yes_to = Vec::new();
    let mut hook_is_due = has_pre_push_hook(cast, work).await?;
    loop {
        let verdict = verdict(work, forge.pull(pull.number).await?.as_ref(), cast.project());
        debug!(?verdict, "asked the forge whether the push is still wanted");
        match verdict {
            PushVerdict::Skip(reason) => return Ok(Some(NotPushedReason::Skipped(reason))),
            PushVerdict::Hold(reason) if !user_said_yes_to.contains(&reason) => {
                let question = cards::push_question(pull.number, reason, &refs::kept_commits(work));
                if !cast.decide(question).default(false).await? {
                    return Ok(Some(NotPushedReason::Held {
                        reason,
                        user_said_no: cast.attended(),
                    }));
                }
                user_said_yes_to.push(reason);
            }
            _ if hook_is_due => {
                if let Some(refusal) = run_pre_push_hook(cast, work).await? {
                    return Ok(Some(refusal));
                }
                hook_is_due = false;
            }
            _ => return Ok(None),
        }
    }
}

async fn has_pre_push_hook(cast: &Cast, work: &Work) -> Result<bool> {
    if work.plan.destination == Destination::Local {
        return Ok(false);
    }
    Ok(cast.services().scm().await?.hooks().await?.contains(&Hook::PrePush))
}

async fn run_pre_push_hook(cast: &Cast, work: &Work) -> Result<Option<NotPushedReason>> {
    let Destination::Remote(remote) = &work.plan.destination else { return Ok(None) };
    let failure = hooks::pre_push(cast, remote, &work.checkout(), work.target().head()).await?;
    Ok(failure.map(|failure| NotPushedReason::HookRefused((&failure).into())))
}

/// The push stands whatever fails in here, so nothing in here is an error.
async fn after_push(cast: &Cast, mut work: Work) -> Work {
    let green = refs::green(work.target(), work.by_agent);
    let forgotten = async { cast.services().scm().await?.forget(&green).await };
    if let Err(failure) = forgotten.await {
        cast.say(failure.message);
    }
    let commit = work.tip.clone();
    work.plan.notes.retain(|note| !matches!(note, Note::Ci(_)));
    work.note(match work.plan.destination {
        Destination::Local => Accomplishment::MovedBranch(commit),
        Destination::Remote(_) => {
            Accomplishment::Pushed { from: work.target().head().clone(), commit, awaits_ci: true }
        }
    });

    // A worker's local branches are not the user's.
    let is_on_worker = matches!(cast.route(), Route::Worker { .. });
    let is_remote = work.plan.destination != Destination::Local;
    if work.options.move_local_branch && is_remote && !is_on_worker {
        let left_behind = match fast_forward_local_branch(cast, &work).await {
            Ok(reason) => reason,
            Err(failure) => Some(WaitReason::LocalBranchNotMoved(failure)),
        };
        work.plan.notes.extend(left_behind.map(Note::from));
    }

    if let Target::Pull(pull) = &mut work.plan.target {
        pull.head = work.tip.clone();
    }
    work.by_agent = false;
    work
}

/// Gives the reason if the user's own copy of the branch stays where it is.
async fn fast_forward_local_branch(cast: &Cast, work: &Work) -> Result<Option<WaitReason>> {
    let scm = cast.services().scm().await?;
    let branch = work.target().branch();
    let Some(local) = scm.local_branch(branch).await? else { return Ok(None) };
    if scm.merge_base(&local.head, &work.tip).await?.as_ref() != Some(&local.head) {
        return Ok(Some(WaitReason::LocalBranchHasOwnCommits));
    }
    scm.push(&Destination::Local, branch, &local.head, &work.tip).await?;
    Ok(None)
}

#[cfg(test)]
mod tests {
    use pacts::scm::{Branch, CommitId};

    use super::*;
    use crate::heal::examples::{pull, work};

    #[test]
    fn a_push_is_judged_by_the_pull_request_as_it_is_now() {
        use PushVerdict::{Hold, Push, Skip};
        let waits = || Pull { labels: vec!["pr::wait".into()], ..pull() };
        let cases = [
            (Some(pull()), true, Push),
            (None, false, Skip(SkipReason::NoLongerOpen)),
            (Some(waits()), false, Skip(SkipReason::Labelled("pr::wait".into()))),
            (Some(Pull { in_merge_queue: true, ..pull() }), false, Skip(SkipReason::InMergeQueue)),
            (
                Some(Pull { base: Branch::new("next"), ..pull() }),
                false,
                Skip(SkipReason::BaseChanged(Branch::new("next"))),
            ),
            (Some(Pull { approved: true, ..pull() }), true, Hold(HoldReason::Approved)),
            (Some(Pull { auto_merge: true, ..pull() }), true, Hold(HoldReason::AutoMerge)),
            (Some(Pull { approved: true, auto_merge: true, ..pull() }), false, Push),
            (Some(Pull { head: CommitId::new("tip"), ..waits() }), true, Push),
        ];
        for (now, by_agent, expected) in cases {
            let work = Work { tip: CommitId::new("tip"), by_agent, ..work() };
            assert_eq!(verdict(&work, now.as_ref(), &Project::default()), expected, "{now:?}");
        }
    }
}
