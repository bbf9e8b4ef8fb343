//! Casts that end from outside: by a signal, a time limit, their parent, or a kill.

use std::{future::pending, sync::Arc};

use futures_util::future::{BoxFuture, try_join_all};
use pacts::{
    child::Order,
    clock::span,
    failure::{Failure, FailureKind, Result, Signal},
    journal::{CastFilter, CastId, Durability},
    text::count,
};
use tracing::debug;

use super::{
    CastEngine, Ports, cast_lock, locked, running::RunningCast, unfinished::with_first_hint,
};
use crate::specs;

/// If a cast's future is dropped in mid-step, queues the cast to be recorded as stopped.
pub(super) struct AbandonOnDrop(Option<Arc<RunningCast>>);

impl AbandonOnDrop {
    pub fn new(running: Arc<RunningCast>) -> Self {
        Self(Some(running))
    }

    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        if let Some(running) = self.0.take() {
            locked(&running.engine.0.abandoned).push(running.clone());
        }
    }
}

/// Abandoned casts refer back to the engine, so they would never be freed if nobody closed them.
pub(super) struct ClearAbandonedOnDrop<'a>(pub &'a CastEngine);

impl Drop for ClearAbandonedOnDrop<'_> {
    fn drop(&mut self) {
        locked(&self.0.0.abandoned).clear();
    }
}

impl CastEngine {
    /// Resolves when something outside the steps must end the cast. Until then, it commits the
    /// journal at intervals.
    pub(super) async fn wait_for_interruption(
        &self,
        order: &Order,
        stop: BoxFuture<'_, Signal>,
    ) -> Failure {
        let Ports { journal, clock, .. } = self.ports();
        let time_limit = async {
            let Some(limit) = order.budget.max_time else { return pending().await };
            clock.sleep(limit).await;
            Failure::paused(format!("the time limit of {} is reached", span(limit)))
        };
        let journal_failure = async {
            loop {
                clock.sleep(specs::COMMIT_INTERVAL).await;
                if let Err(failure) = journal.commit(Durability::Written).await {
                    break failure;
                }
            }
        };
        let why = tokio::select! {
            signal = stop => Failure::stopped(signal),
            failure = time_limit => failure,
            failure = journal_failure => failure,
        };
        self.0.stop_delays.closed().await;
        why
    }

    /// Records why the abandoned casts ended, once none of their programs is running. Gives
    /// `why`, with hints that say where the edits of their agent calls are kept.
    pub(super) async fn close_abandoned(&self, why: &Failure) -> Failure {
        let Ports { journal, clock, view, .. } = self.ports();
        let repair_checkout = async {
            self.revert_git_dir_changes().await?;
            self.rescue_uninspected().await
        };
        if let Err(failure) = repair_checkout.await {
            view.notice(&failure.in_full());
        }
        let abandoned = std::mem::take(&mut *locked(&self.0.abandoned));
        let mut why_of_all = why.clone();
        for running in &abandoned {
            let mut why = why.clone();
            if let Some(hint) = running.keep_edits_in_idle_slot().await {
                why = with_first_hint(why, &hint);
                why_of_all = with_first_hint(why_of_all, &hint);
            }
            if why.kind == FailureKind::Paused {
                running.call_on_pause(&why);
            }
            journal.end(&running.order.id, clock.now(), &Err(why));
        }
        // The casts still hold their locks here, so no resume can get ahead of these writes.
        self.commit_without_waiting();
        self.leave_or_withdraw_remote_children(&abandoned, why).await;
        why_of_all
    }

    pub(super) fn commit_without_waiting(&self) {
        // A cast whose end cannot be written reads as killed, and resumes all the same.
        if let Err(failure) = self.ports().journal.commit_or_defer() {
            debug!("the end of the cast is not recorded: {failure}");
        }
    }

    /// Children on workers go on if their parent only got a signal. Otherwise they are stopped.
    async fn leave_or_withdraw_remote_children(
        &self,
        abandoned: &[Arc<RunningCast>],
        why: &Failure,
    ) {
        let Ports { view, queue: Some(queue), .. } = self.ports() else { return };
        let mut remote: Vec<CastId> = Vec::new();
        for running in abandoned {
            if running.order.parent.is_some() {
                remote.push(running.order.id.clone());
            } else {
                remote.extend(running.budget.reserved_for_remote());
            }
        }
        let Some(first) = remote.first() else { return };
        if leaves_remote_children_running(why) {
            view.notice(&format!(
                "the workers go on with {}; to stop that: rituals cancel {}",
                count(remote.len(), "cast"),
                first.root()
            ));
        } else if let Err(failure) = try_join_all(remote.iter().map(|id| queue.withdraw(id))).await
        {
            view.notice(&failure.during("casts may be left on the workers").in_full());
        }
    }

    /// Ends the programs that killed casts of this project left running, including those of this
    /// cast's last run. A kill frees a cast's locks, so its programs could otherwise work in a
    /// worktree that this cast is about to use.
    pub(super) async fn clean_up_killed_casts(&self, order: &Order) -> Result<()> {
        let Ports { journal, locks, processes, clock, services, .. } = self.ports();
        let without_an_end = CastFilter {
            root: Some(order.project.root.clone()),
            unfinished: true,
            open: true,
            id_prefix: None,
            limit: u32::MAX,
        };
        for record in journal.casts(&without_an_end)? {
            let id = record.order.id;
            let lock = locks.try_lock(&cast_lock(&id))?;
            if id != order.id {
                // The cast may have ended by itself since it was listed.
                let was_killed =
                    lock.is_some() && journal.cast(&id)?.is_some_and(|cast| cast.ended.is_none());
                if !was_killed {
                    continue;
                }
            }
            debug!("cast {id} was killed, so the programs that it left are ended");
            processes.end_leftovers(&id).await?;
            self.revert_git_dir_changes_of(&id)?;
            services.git_dir_watch().release(&id);
            journal.end(&id, clock.now(), &Err(Failure::stopped(Signal::Kill)));
            journal.commit(Durability::Written).await?;
        }
        Ok(())
    }
}

pub(super) fn leaves_remote_children_running(why: &Failure) -> bool {
    matches!(why.kind, FailureKind::Stopped(signal) if signal != Signal::Cancel)
}
