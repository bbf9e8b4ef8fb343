//! What Temporal replays. A change here must still replay the workflows that are under way.

use std::time::Duration;

use pacts::{
    failure::Result as Outcome,
    queue::{Answered, RemoteCast, RemoteProgress},
    step::Finish,
    text::digest,
};
use serde::{Deserialize, Serialize};
use temporalio_client::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, ChildWorkflowOptions, ChildWorkflowStartError,
    ParentClosePolicy, StartChildWorkflowExecutionFailedCause as Cause, SyncWorkflowContext,
    TimerResult, WorkflowCancellationToken, WorkflowContext, WorkflowContextView, WorkflowResult,
    WorkflowTermination,
};

use super::serve::Activities;

/// How long a cast waits for the worker that has its saved work, before any worker may take it.
const PREFERRED_WORKER_TIMEOUT: Duration = Duration::from_secs(10);
/// Only a lost or a stopped worker uses up an attempt. A cast's own failure is a result.
pub(super) const ATTEMPTS: u32 = 10;
const CAST_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(250);
const USUAL_RETRY_DELAY: Duration = Duration::from_secs(60);

pub(super) fn ritual_queue(prefix: &str, ritual: &str) -> String {
    format!("{prefix}/{ritual}")
}

/// A task queue that one worker has to itself.
pub(super) fn own_queue(prefix: &str, worker: &str) -> String {
    format!("{prefix}/@{}", &digest([worker])[..16])
}

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub result: Outcome<Finish>,
    pub progress: RemoteProgress,
}

#[workflow]
#[derive(Default)]
pub struct Cast {
    answered: Answered,
}

#[workflow_methods]
impl Cast {
    #[run(name = "rituals.cast")]
    pub async fn run(
        ctx: &mut WorkflowContext<Self>,
        mut cast: RemoteCast,
    ) -> WorkflowResult<Receipt> {
        let queue = ctx.task_queue().to_owned();
        let prefix = queue.strip_suffix(&ritual_queue("", &cast.order.ritual)).unwrap_or(&queue);
        if let Some(subject) = &cast.subject {
            take_turn(ctx, format!("{prefix}/{subject}")).await?;
        }
        if let Some(worker) = &cast.progress.worker {
            let mut options = activity(&cast);
            options.task_queue = Some(own_queue(prefix, worker));
            options.schedule_to_start_timeout = Some(PREFERRED_WORKER_TIMEOUT);
            let error = match ctx.execute_activity(Activities::cast, cast.clone(), options).await {
                Ok(receipt) => return Ok(receipt),
                Err(error) => error,
            };
            let Some(timeout) = error.as_timeout() else { return Err(error.into()) };
            let latest = timeout.last_heartbeat_details().ok().flatten();
            cast.progress = latest.unwrap_or(cast.progress);
        }
        let options = activity(&cast);
        Ok(ctx.execute_activity(Activities::cast, cast, options).await?)
    }

    #[signal]
    pub fn answer(&mut self, _: &mut SyncWorkflowContext<Self>, answered: Answered) {
        self.answered = answered;
    }

    #[query]
    pub fn answered(&self, _: &WorkflowContextView) -> Answered {
        self.answered.clone()
    }
}

fn activity(cast: &RemoteCast) -> ActivityOptions {
    let retries = RetryPolicy::builder().maximum_attempts(ATTEMPTS).backoff_coefficient(1.0);
    ActivityOptions::with_start_to_close_timeout(CAST_TIMEOUT)
        .heartbeat_timeout(cast.order.project.lost_after.0)
        .retry_policy(retries.build())
        // The next cast must wait until this one's programs are gone and its cost is known.
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .build()
}

/// A lock: Temporal runs only one workflow with a given id, and ends this one with its parent.
#[workflow]
#[derive(Default)]
pub struct Turn;

#[workflow_methods]
impl Turn {
    #[run(name = "rituals.turn")]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        Ok(ctx.wait_condition(|_| false).await?)
    }
}

async fn take_turn(ctx: &WorkflowContext<Cast>, id: String) -> WorkflowResult<()> {
    let mut wait = FIRST_RETRY_DELAY;
    let mut waited = Duration::ZERO;
    loop {
        let options = ChildWorkflowOptions::builder()
            .workflow_id(id.clone())
            .parent_close_policy(ParentClosePolicy::Terminate)
            .cancellation_token(WorkflowCancellationToken::new())
            .build();
        match ctx.start_child_workflow(Turn::run, (), options).await {
            Ok(_) => return Ok(()),
            Err(ChildWorkflowStartError::StartFailed {
                cause: Cause::WorkflowAlreadyExists,
                ..
            }) => {}
            Err(error) => return Err(error.into()),
        }
        if let TimerResult::Cancelled = ctx.timer(wait).await {
            return Err(WorkflowTermination::cancelled());
        }
        waited += wait;
        wait = retry_delay(wait, waited);
    }
}

/// Each try adds about ten events to a history that may have 51,200, so a long wait has few tries.
fn retry_delay(last: Duration, waited: Duration) -> Duration {
    let longest = USUAL_RETRY_DELAY.max(waited / 60);
    longest.min(last * 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_wait_for_a_turn_fits_in_a_history() {
        let mut wait = FIRST_RETRY_DELAY;
        let mut waited = Duration::ZERO;
        let mut tries = 0;
        while waited < CAST_TIMEOUT * ATTEMPTS {
            waited += wait;
            wait = retry_delay(wait, waited);
            tries += 1;
        }
        assert!(tries < 1000, "{tries}");
    }
}
