//! `accept` and `reject`: the user's yes or no to work that is kept. Neither calls an agent.

use std::slice;

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    forge::Home,
    heal::{
        Accepted, AllClear, BlockReason, Choosing, HoldReason, KeptWork, NotPushedReason, Note,
        Options, Plan, Published, Publishing, PullRecord, RejectedBy, Replying, Reporting, Scope,
        Statuses, Target, Update, WaitReason, Work,
    },
    project::Task,
    scm::Destination,
};

use super::{
    Heal,
    kept::{self, Loaded, Wanted},
    outcome, patch, publish,
    record::{self, Record, share},
    refs, report, status_comment, survey, wording,
};
use crate::claim::claim;

#[async_trait]
impl Choosing for Heal {
    async fn accept(&self, cast: &Cast, scope: &Scope, options: Options) -> Result<Accepted> {
        let work = open(cast, scope, options).await?;
        let Some(kept) = work.plan.record.kept.clone() else {
            if !was_just_pushed(&work) {
                return Err(wording::refusals::nothing_is_kept(work.target()));
            }
            let statuses = report::status_of(work.with(Note::Clear(AllClear::AlreadyPushed)));
            return Ok(Accepted { statuses, is_pushed: true });
        };
        let (head, tip) = refs::ends_of(&kept.commits)?;
        if !patch::is_available(&*cast.services().scm().await?, tip).await? {
            return Err(wording::refusals::kept_elsewhere(&kept));
        }

        let work = match kept::load(cast, &work, &kept, Wanted::InAnyCase).await? {
            Loaded::Green(loaded) => *loaded,
            Loaded::Stale(reason) => {
                let kept = KeptWork::Commits { name: kept.name.clone(), head: head.clone() };
                let statuses =
                    report::status_of(work.with(BlockReason::CannotAccept(reason, kept)));
                return Ok(Accepted { statuses, is_pushed: false });
            }
        };
        let mut accepted: Vec<_> = kept.holds.iter().map(|hold| hold.reason).collect();
        // The cast that kept a rebase may have had leave for it, which this one lacks.
        accepted.push(HoldReason::RewritesHistory);
        let mut work = match publish::with_yes_to(cast, work, &accepted).await? {
            Published::NeedsPull(work) => {
                return Ok(Accepted {
                    statuses: self.open_pull(cast, work).await?,
                    is_pushed: true,
                });
            }
            Published::HeadMoved(work) => {
                publish::not_pushed(work, NotPushedReason::BranchMovedAgain)
            }
            Published::Hinted(work) => {
                let statuses = report::status_of(work.with(WaitReason::HintIsStored));
                return Ok(Accepted { statuses, is_pushed: false });
            }
            Published::Finished(work) => work,
        };

        let is_pushed = work.plan.notes.iter().any(outcome::tells_of_a_push);
        // The replies that speak of these commits are true from now on.
        if is_pushed && kept.commits.iter().any(|commit| !commit.problem.threads.is_empty()) {
            work.needs(Task::Answer);
            self.post_replies(cast, &mut work).await?;
        }
        Ok(Accepted { statuses: self.status_after(cast, work).await, is_pushed })
    }

    async fn reject(&self, cast: &Cast, scope: &Scope, options: Options) -> Result<Statuses> {
        let mut work = open(cast, scope, options).await?;
        let record = Record::of(cast, &work).await?;
        let known = work.plan.record.clone();
        if let Some(kept) = &known.kept {
            work.note(WaitReason::Rejected(
                record.reject(&kept.commits, RejectedBy::Reject).await?,
            ));
        } else if work.options.hint.is_none() {
            let last = known.rejections.last();
            if !last.is_some_and(|it| it.how == RejectedBy::Reject && !it.is_lifted) {
                return Err(wording::refusals::nothing_is_kept(work.target()));
            }
            work.note(WaitReason::AlreadyTakenBack);
        } else if !has_use_for_a_hint(&known) {
            return Err(wording::refusals::nothing_is_kept(work.target()));
        }
        if let Some(hint) = work.options.hint.clone() {
            record.update(|record| {
                record::set_hint(record, &hint);
                // The next move is a cast's, and no longer the user's.
                record.inbox = None;
            })?;
            work.note(WaitReason::HintIsStored);
        }
        let published = share::try_to_publish(cast, &work.options, work.target().number()).await;
        published.map_err(wording::refusals::no_is_not_shared)?;
        status_comment::update(cast, &work.options, work.target().number()).await;
        Ok(report::status_of(work))
    }
}

/// Something is unfinished, so that the next cast has a problem to try the hint on.
fn has_use_for_a_hint(record: &PullRecord) -> bool {
    record.inbox.is_some()
        || record.question.is_some()
        || record.attempt.is_some()
        || record::has_new_hint(record)
        || record.rejections.iter().any(|rejection| !rejection.is_lifted)
}

fn was_just_pushed(work: &Work) -> bool {
    let last_commit = work.plan.record.pushes.last().and_then(|push| push.commits.last());
    last_commit.is_some_and(|commit| commit.id == work.tip)
}

/// Claims the pull request or the base, and reads it with its whole record. The work has no task.
pub(super) async fn open(cast: &Cast, scope: &Scope, options: Options) -> Result<Work> {
    let subject = survey::claimed_as(scope);
    if !claim(cast, options.forge, &subject).await? {
        return Err(wording::refusals::is_claimed(&subject));
    }
    let forge = cast.services().forge(options.forge).await?;
    let plan: Plan = cast.medium("read", &subject, scope, read(cast, scope, &options)).await?;
    let tree = cast.services().scm().await?.tree_of(plan.target.head()).await?;
    Ok(Work::new(options, forge.name(), plan, tree))
}

async fn read(cast: &Cast, scope: &Scope, options: &Options) -> Result<Plan> {
    let forge = cast.services().forge(options.forge).await?;
    let scm = cast.services().scm().await?;
    share::fetch(cast, options).await?;
    let mut destination = survey::destination_of_base(&*forge);
    let target = match scope {
        Scope::One(number) => {
            let Some(mut pull) = forge.pull(*number).await? else {
                let record = Record::open(cast, options.forge, Some(*number)).await?;
                record.update(record::inbox::close)?;
                return Err(survey::not_open(&survey::claimed_as(scope), &forge.name()));
            };
            if let Some(remote) = forge.remote() {
                for commit in [&pull.head, &pull.base_head] {
                    if !scm.fetch(remote, slice::from_ref(commit)).await?.is_empty() {
                        let note = BlockReason::CommitMissing(commit.clone()).into();
                        return Err(Failure::failed(wording::note(&note)));
                    }
                }
                scm.deepen(remote, &[[pull.head.clone(), pull.base_head.clone()]]).await?;
            }
            // Whether the pull request may be pushed to is asked again, just before any push.
            if let Home::Fork { remote: Some(remote), .. } = &pull.home {
                destination = Destination::Remote(remote.clone());
            } else if let Home::Here(own) = &pull.home {
                destination = own.clone();
            }
            pull.checks.clear();
            Target::Pull(Box::new(pull))
        }
        _ => survey::target_of_base(
            &survey::fetch_base(&*forge, &*scm, cast.project()).await?,
            cast.project(),
        ),
    };

    let record = Record::open(cast, options.forge, target.number()).await?;
    let green_refs = scm.kept(refs::GREEN).await?;
    record.refresh(target.head(), &green_refs).await?;
    record.adopt_old_ref(&target, &green_refs).await?;
    Ok(Plan {
        target,
        destination,
        repairs: Vec::new(),
        posts: Vec::new(),
        notes: Vec::new(),
        record: Box::new(record.read()?),
        update: Update::default(),
    })
}
