//! The bounds that last from cast to cast. A try is recorded before it is paid for, so that it
//! counts however it ends.

pub(super) mod authors_change;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use pacts::{
    cast::Cast,
    failure::{Failure, FailureKind, Result},
    heal::{
        AutoFixKind, BlockReason, Change, Move, PostCall, PullRecord, StopReason, Try, TrySubject,
        TurnKind, Work,
    },
};

use super::{
    history::History,
    problem,
    record::{Record, share, tally},
    wording,
};
use crate::specs;

/// The reason to stop, if `next` would be one try too many.
pub fn limit_before(change: &Change, next: &Move) -> Option<StopReason> {
    let repairs = change.agent_turns().iter().filter(|turn| turn.kind == TurnKind::Repair).count();
    let (subject, own) = match next {
        Move::Resolve => (conflicts_of(change), change.resolve_attempts() as usize),
        Move::Repair | Move::AutoFix(AutoFixKind::Format(_)) => (failure_of(change), repairs),
        _ => return None,
    };
    let bound = change.work.options.bound as usize;
    let earlier = &change.work.plan.record.tries.list;
    let same = earlier.iter().filter(|it| is_same(&it.subject, &subject)).count();
    // A failure or a conflict that reads differently each time must not be tried for ever either.
    let is_open = |it: &&Try| !it.is_settled && is_of_same_kind(&it.subject, &subject);
    // The commits of one rebase are one try here.
    let turns: BTreeSet<_> = earlier.iter().filter(is_open).map(|it| (&it.cast, it.turn)).collect();
    let of_this_kind = turns.len();

    let tries = match (same, of_this_kind) {
        (1.., _) if same + own >= bound => same + own,
        (_, 1..) if of_this_kind + own >= 2 * bound => of_this_kind + own,
        _ => return None,
    };
    Some(StopReason::TriedEnough { failure: change.latest_failure().map(Into::into), tries })
}

pub fn conflicts_of(change: &Change) -> TrySubject {
    if change.conflict_digests.is_empty() {
        return TrySubject::Conflicts(super::conflicts::paths(&change.conflicts));
    }
    TrySubject::Conflicts(change.conflict_digests.clone())
}

pub fn failure_of(change: &Change) -> TrySubject {
    let checks = change.job().into_iter().flat_map(|job| job.checks());
    let checks = checks.map(|check| check.name.clone()).collect();
    TrySubject::Failure { problem: Box::new(problem::of_repair(change)), checks }
}

fn is_same(one: &TrySubject, other: &TrySubject) -> bool {
    match (one, other) {
        (TrySubject::Conflicts(one), TrySubject::Conflicts(other)) => share_an_item(one, other),
        (TrySubject::Failure { problem: one, .. }, TrySubject::Failure { problem: other, .. }) => {
            problem::are_the_same(one, other)
        }
        _ => one == other,
    }
}

fn is_of_same_kind(one: &TrySubject, other: &TrySubject) -> bool {
    match (one, other) {
        (TrySubject::Failure { checks: one, .. }, TrySubject::Failure { checks: other, .. }) => {
            one == other || share_an_item(one, other)
        }
        (TrySubject::Conflicts(_), TrySubject::Conflicts(_)) => true,
        _ => false,
    }
}

fn share_an_item(one: &[String], other: &[String]) -> bool {
    one.iter().any(|item| other.contains(item))
}

/// How many tries earlier casts have made at `subject`, if that is as many as they may.
pub fn used_up(work: &Work, subject: &TrySubject) -> Option<usize> {
    let tries = work.plan.record.tries.list.iter().filter(|it| it.subject == *subject).count();
    if tries >= work.options.bound as usize { Some(tries) } else { None }
}

pub fn keeps_hanging(cast: &Cast, work: &Work) -> Option<BlockReason> {
    let limit = cast.project().heal.gate_timeout;
    Some(BlockReason::KeepsHanging(used_up(work, &TrySubject::Hang(limit))?, limit))
}

pub fn has_hung(record: &PullRecord) -> bool {
    record.tries.list.iter().any(|it| matches!(it.subject, TrySubject::Hang(_)))
}

/// `turn` tells the tries of one cast at one subject apart.
pub async fn add(cast: &Cast, work: &Work, subject: TrySubject, turn: usize) -> Result<Try> {
    let new = Try { cast: cast.id().clone(), turn, subject, is_settled: false };
    Record::of(cast, work).await?.update(|record| {
        let tries = &mut record.tries;
        if tries.list.is_empty() {
            tries.checked_head = Some(work.target().head().clone());
        }
        if !tries.list.contains(&new) {
            tries.list.push(new.clone());
        }
        tries.list.drain(..tries.list.len().saturating_sub(specs::RECORDED_TRIES));
    })?;
    Ok(new)
}

/// Runs an agent call as one try, and adds its cost to the record.
pub async fn paid<T>(
    cast: &Cast,
    work: &Work,
    (subject, turn): (TrySubject, usize),
    call: impl IntoFuture<Output = Result<T>>,
) -> Result<T> {
    let this_try = add(cast, work, subject, turn).await?;
    share::publish(cast, &work.options, work.target().number()).await;
    let before = cast.spend();
    let result = call.await;
    let spend = cast.spend().less(before);
    let counts = |failure: &Failure| {
        let is_not_the_works = failure.kind == FailureKind::Setup || failure.is_usage_limit();
        spend.agent_calls > 0 && !is_not_the_works
    };
    let recorded = Record::of(cast, work).await?.update(|record| {
        tally::add_spend(record, cast.last_agent(), spend);
        match (&result, &this_try.subject) {
            (Ok(_), TrySubject::Post(_)) => {
                record.tries.list.retain(|it| it.subject != this_try.subject);
            }
            (Err(failure), _) if !counts(failure) => record.tries.list.retain(|it| *it != this_try),
            _ => {}
        }
    });
    // The call has been paid for, so its result must not be lost to this.
    if let Err(failure) = recorded {
        cast.say(failure.message);
    }
    result
}

/// Like [`paid`], for a call that writes a post. It fails at once if such calls keep failing.
pub async fn for_post<T>(
    cast: &Cast,
    work: &Work,
    kind: PostCall,
    call: impl IntoFuture<Output = Result<T>>,
) -> Result<T> {
    let subject = TrySubject::Post(kind);
    if let Some(tries) = used_up(work, &subject) {
        return Err(wording::refusals::agent_keeps_failing(tries));
    }
    paid(cast, work, (subject, 0), call).await
}

/// The pull request is healthy. For a base, a failure that comes later is a new one.
pub fn settle(record: &mut PullRecord, is_base: bool) {
    let list = &mut record.tries.list;
    list.retain(|it| !is_base && !matches!(it.subject, TrySubject::Hang(_)));
    list.iter_mut().for_each(|it| it.is_settled = true);
}

/// A resolution has been pushed, so a conflict that comes later is of a new kind.
pub fn settle_conflicts(record: &mut PullRecord) {
    for each in &mut record.tries.list {
        each.is_settled |= matches!(each.subject, TrySubject::Conflicts(_));
    }
}
