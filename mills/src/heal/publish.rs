//! Pushing the commits, if that is still wanted.

mod ask;
mod base;
pub(super) mod local_branch;

use std::slice;

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::{Cause, Result},
    forge::Pull,
    heal::{
        Accomplishment, Hold, HoldReason, MergeReason, NotPushedReason, Note, Published,
        Publishing, RefusedPush, RejectedBy, SkipReason, Statuses, Target, WaitReason, Work,
    },
    lock::Held,
    project::{Project, Task},
    scm::{CommitId, Destination, Hook, Pushed},
};
use tracing::debug;

use self::ask::Choice;
use super::{
    Heal, dependency_update, holds,
    record::{self, Record},
    refs, report,
    survey::{merge_on, off_limits},
};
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
        with_yes_to(cast, work, &[]).await
    }

    async fn open_pull(&self, cast: &Cast, work: Work) -> Result<Statuses> {
        base::open_pull(cast, work).await
    }
}

/// Publishes commits that the user wants pushed, although these reasons hold them.
pub async fn with_yes_to(cast: &Cast, work: Work, accepted: &[HoldReason]) -> Result<Published> {
    match clear_and_push(cast, work.clone(), accepted).await {
        Err(failure) if !failure.is_interruption() => {
            if failure.cause == Some(Cause::PushRefused) {
                let why = cast.services().secrets().hide(&failure.in_full()).into_owned();
                let refused = RefusedPush { head: work.target().head().clone(), why };
                let record = Record::of(cast, &work).await?;
                record.update(|record| record.refused_push = Some(refused.clone()))?;
            }
            Ok(Published::Finished(not_pushed(work, NotPushedReason::Error(failure))))
        }
        published => published,
    }
}

async fn clear_and_push(cast: &Cast, work: Work, accepted: &[HoldReason]) -> Result<Published> {
    match clear_for_push(cast, &work, accepted.to_vec()).await? {
        Clearance::Push { base_head } => match work.target().clone() {
            Target::Pull(pull) => {
                let conflicts = new_conflicts(cast, &work, &base_head).await?;
                push_to_pull(cast, work, &pull, conflicts).await
            }
            Target::Base { .. } => base::push_new_branch(cast, work).await,
        },
        Clearance::Held(holds) => Ok(Published::Finished(held(work, holds))),
        Clearance::Refused(reason) => Ok(Published::Finished(not_pushed(work, reason))),
        Clearance::Rejected { hint } => reject(cast, work, hint).await,
    }
}

fn held(work: Work, holds: Vec<Hold>) -> Work {
    let kept = refs::kept_commits(&work);
    let note = holds::note(holds, work.target().number(), &work.commits, kept);
    work.with(note)
}

pub fn not_pushed(work: Work, reason: NotPushedReason) -> Work {
    let kept = refs::kept_commits(&work);
    work.with(Note::NotPushed { reason, kept })
}

async fn reject(cast: &Cast, mut work: Work, hint: Option<String>) -> Result<Published> {
    let record = Record::of(cast, &work).await?;
    let kept = record.reject(&work.commits, RejectedBy::Reject).await?;
    work.note(WaitReason::Rejected(kept));
    let Some(hint) = hint else { return Ok(Published::Finished(work)) };
    record.update(|record| record::set_hint(record, &hint))?;
    // The user is there, and has not seen what the agent makes of the hint.
    work.options.ask = true;
    work.options.hint = Some(hint);
    Ok(Published::Hinted(work))
}

/// Whether commits may be pushed to a pull request as the forge shows it now.
#[derive(Clone, Debug, PartialEq)]
enum PushVerdict {
    Push,
    /// Only on the user's yes.
    Hold(Vec<Hold>),
    Skip(SkipReason),
}

fn verdict(work: &Work, now: Option<&Pull>, project: &Project) -> PushVerdict {
    // An earlier run of this cast has pushed, and was stopped before it could record that.
    if now.is_some_and(|now| now.head == work.tip) {
        return PushVerdict::Push;
    }
    if work.target().pull().is_some()
        && let Some(reason) = off_limits::now(now, project)
    {
        return PushVerdict::Skip(reason);
    }
    if let Some(now) = now
        && now.base != *work.target().base()
    {
        return PushVerdict::Skip(SkipReason::BaseChanged(now.base.clone()));
    }
    match holds::of(work, now, project) {
        holds if holds.is_empty() => PushVerdict::Push,
        holds => PushVerdict::Hold(holds),
    }
}

/// The files in which the commits conflict with the base, unless the notes tell of that already.
async fn new_conflicts(cast: &Cast, work: &Work, base_head: &CommitId) -> Result<usize> {
    let has_moved = base_head != work.target().base_head();
    let is_loaded = |note: &Note| matches!(note, Note::Did(Accomplishment::LoadedKeptWork { .. }));
    let is_not_asked = |note: &Note| {
        matches!(note, Note::Waiting(WaitReason::MergeNotAsked(MergeReason::Conflicts(_))))
    };
    let notes = &work.plan.notes;
    let is_known = work.tasks.contains(&Task::Merge) || notes.iter().any(is_not_asked);
    if is_known && !has_moved && !notes.iter().any(is_loaded) {
        return Ok(0);
    }
    let scm = cast.services().scm().await?;
    if has_moved && let Some(remote) = cast.services().forge(work.options.forge).await?.remote() {
        scm.fetch(remote, slice::from_ref(base_head)).await?;
    }
    Ok(merge_on(&work.plan.destination, &*scm, [&work.tip, base_head]).await?.conflicts.len())
}

/// Git updates a checkout file by file, so a stop must wait while a local branch moves.
pub fn delay_stop_for(cast: &Cast, destination: &Destination) -> Option<Held> {
    match destination {
        Destination::Local => Some(cast.delay_stop()),
        Destination::Remote(_) => None,
    }
}

async fn push_to_pull(
    cast: &Cast,
    mut work: Work,
    pull: &Pull,
    conflicts: usize,
) -> Result<Published> {
    let scm = cast.services().scm().await?;
    let destination = &work.plan.destination;
    let title = format!("{} to {}", work.tip.short(), pull.branch);
    let push = async {
        let _delay = delay_stop_for(cast, destination);
        if !record::has_rebase(&work.commits) {
            return scm.push(destination, &pull.branch, &pull.head, &work.tip).await;
        }
        // The old head gets its ref before the branch lets go of it.
        let name = format!("{}/{}", refs::replaced_folder(pull.number), pull.head.short());
        scm.keep(&name, &pull.head).await?;
        scm.replace(destination, &pull.branch, &pull.head, &work.tip).await
    };
    match cast.medium("push", title, (destination, &pull.branch, &work.tip), push).await? {
        Pushed::Arrived => {
            if conflicts > 0 {
                work.note(WaitReason::ConflictsAgain(conflicts));
            }
            Ok(Published::Finished(after_push(cast, work).await))
        }
        Pushed::HeadMoved if work.plan.notes.contains(&Note::SecondTry) => {
            Ok(Published::Finished(not_pushed(work, NotPushedReason::BranchMovedAgain)))
        }
        Pushed::HeadMoved => {
            debug!("somebody else has pushed, so the heal starts again from the new head");
            Ok(Published::HeadMoved(work))
        }
    }
}

enum Clearance {
    /// With the base as the forge shows it now.
    Push {
        base_head: CommitId,
    },
    Held(Vec<Hold>),
    Refused(NotPushedReason),
    Rejected {
        hint: Option<String>,
    },
}

/// Asks the record, the forge, the user and the pre-push hook.
///
/// A question or a hook can take long, so the forge is asked again after each. Those reads are
/// not journaled, so that a resumed cast asks again too.
async fn clear_for_push(
    cast: &Cast,
    work: &Work,
    mut accepted: Vec<HoldReason>,
) -> Result<Clearance> {
    let record = Record::of(cast, work).await?;
    // The user may have rejected the commits while this cast was paused.
    let known = record.read()?;
    if work.commits.iter().any(|commit| record::is_refused(&known, commit)) {
        return Ok(Clearance::Rejected { hint: None });
    }

    let mut hook_has_run = false;
    loop {
        let now = pull_now(cast, work).await?;
        let verdict = verdict(work, now.as_ref(), cast.project());
        debug!(?verdict, "asked the forge whether the push is still wanted");
        match verdict {
            PushVerdict::Skip(reason) => {
                return Ok(Clearance::Refused(NotPushedReason::Skipped(reason)));
            }
            PushVerdict::Hold(holds) if holds.iter().any(|it| !accepted.contains(&it.reason)) => {
                record.set_holds(&holds)?;
                if !holds::are_asked_about(cast) || work.options.no_push {
                    return Ok(Clearance::Held(holds));
                }
                // The user may leave without an answer, so the work is put in the inbox first.
                report::update_inbox(cast, held(work.clone(), holds.clone())).await;
                match ask::about(cast, work, &holds).await? {
                    Choice::Push => accepted.extend(holds.iter().map(|hold| hold.reason)),
                    Choice::Later => return Ok(Clearance::Held(holds)),
                    Choice::Reject { hint } => return Ok(Clearance::Rejected { hint }),
                }
            }
            _ if hook_has_run || !has_pre_push_hook(cast, work).await? => {
                let base_head = now.map_or(work.target().base_head().clone(), |now| now.base_head);
                return Ok(Clearance::Push { base_head });
            }
            _ => match run_pre_push_hook(cast, work).await? {
                Some(refusal) => return Ok(Clearance::Refused(refusal)),
                None => hook_has_run = true,
            },
        }
    }
}

/// `None` for a base, and for a pull request that is no longer open.
async fn pull_now(cast: &Cast, work: &Work) -> Result<Option<Pull>> {
    match work.target().pull() {
        // Nothing will be pushed, so the survey's word is good enough.
        Some(pull) if work.options.no_push => Ok(Some(pull.clone())),
        Some(pull) => cast.services().forge(work.options.forge).await?.pull(pull.number).await,
        None => Ok(None),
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
    let recorded = async { Record::of(cast, &work).await?.add_push(&work.commits).await };
    if let Err(failure) = recorded.await {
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

    if let Some(bot) = work.target().pull().and_then(dependency_update::bot_of) {
        work.note(Accomplishment::EndedUpdatesBy(bot));
    }

    let left_behind = local_branch::follow(cast, &work).await;
    work.plan.notes.extend(left_behind.map(Note::from));

    if let Target::Pull(pull) = &mut work.plan.target {
        pull.head = work.tip.clone();
    }
    work.commits.clear();
    work.holds.clear();
    work
}

#[cfg(test)]
mod tests {
    use pacts::{heal::HealCommit, scm::Branch};

    use super::*;
    use crate::heal::{
        examples::{heal_commit, pull, work},
        wording,
    };

    #[test]
    fn a_push_is_judged_by_the_pull_request_as_it_is_now() {
        use PushVerdict::{Push, Skip};
        let hold = |reason| PushVerdict::Hold(vec![wording::holds::of(reason)]);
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
            (Some(Pull { approved: true, ..pull() }), true, hold(HoldReason::Approved)),
            (Some(Pull { auto_merge: true, ..pull() }), true, hold(HoldReason::AutoMerge)),
            (Some(Pull { approved: true, auto_merge: true, ..pull() }), false, Push),
            (Some(Pull { head: CommitId::new("tip"), ..waits() }), true, Push),
        ];
        for (now, by_agent, expected) in cases {
            let commits = vec![HealCommit { by_agent, ..heal_commit("tip") }];
            let work = Work { tip: CommitId::new("tip"), commits, ..work() };
            assert_eq!(verdict(&work, now.as_ref(), &Project::default()), expected, "{now:?}");
        }
    }
}
