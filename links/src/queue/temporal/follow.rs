//! The parent's side: start a child's workflow or find it again, and follow it to its end.

use std::{future::pending, time::Duration};

use pacts::{
    failure::{Cause, Failure, Result, Signal},
    journal::CastId,
    queue::{Answered, ParentChannel, RemoteCast, RemoteProgress},
    step::Finish,
    text::printable,
};
use temporalio_client::{
    Client, WorkflowCancelOptions, WorkflowExecutionDescription, WorkflowExecutionStatus,
    WorkflowHandle, WorkflowIdConflictPolicy, WorkflowStartOptions,
    errors::{WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError},
    tonic::{Code, Status},
};
use tokio::{sync::watch, time::sleep};

use super::{
    HOW_TO_GET_ACCESS, Temporal, root_message,
    workflows::{ATTEMPTS, Cast, Receipt, ritual_queue},
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Polling slows down to this while no worker has the child.
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(4);
/// An unreachable server is retried for a day. Giving up would free running children's budget.
const RETRY_INTERVAL: Duration = Duration::from_secs(2);
const RETRIES: u32 = 24 * 60 * 30;

enum RequestError {
    Server(Status),
    Other(Failure),
}

impl From<WorkflowInteractionError> for RequestError {
    fn from(error: WorkflowInteractionError) -> Self {
        match error {
            WorkflowInteractionError::Rpc(status) => Self::Server(status),
            error => Self::Other(unreadable(error)),
        }
    }
}

fn unreadable(error: impl std::error::Error + Send + Sync + 'static) -> Failure {
    Failure::setup(format!("Temporal's answer cannot be used: {}", root_message(&error)))
        .with_source(error)
        .hint("run the same release of rituals here and on the workers")
}

pub(super) struct Follower<'a> {
    temporal: &'a Temporal,
    id: String,
    handle: WorkflowHandle<Client, Cast>,
}

impl<'a> Follower<'a> {
    pub fn new(temporal: &'a Temporal, child: &CastId) -> Self {
        let id = format!("{}/{child}", temporal.prefix);
        Self { temporal, handle: temporal.client.get_workflow_handle(&id), id }
    }

    pub async fn run(
        &self,
        mut cast: RemoteCast,
        ParentChannel { progress, answers }: ParentChannel,
    ) -> Result<Finish> {
        let known = self.with_retries(|| self.describe()).await?;
        if !known.as_ref().is_some_and(is_running) {
            if known.is_some()
                && let Ok(earlier) = self.with_retries(|| self.receipt()).await?
            {
                progress.send_replace(earlier.progress.clone());
                if earlier.result.is_ok() {
                    return earlier.result;
                }
                cast.progress = earlier.progress;
            }
            self.with_retries(|| self.start(&cast)).await?;
        }
        let receipt = tokio::select! {
            receipt = self.with_retries(|| self.receipt()) => receipt??,
            never = self.relay_progress(&progress) => never,
            failure = self.relay_answers(answers) => return Err(failure),
        };
        progress.send_replace(receipt.progress);
        receipt.result
    }

    pub async fn cancel(&self) -> Result<bool> {
        let cancel = async {
            if !self.describe().await?.as_ref().is_some_and(is_running) {
                return Ok(false);
            }
            let options = WorkflowCancelOptions::builder().reason("withdrawn by its parent");
            let cancelled = absent_as_none(self.handle.cancel(options.build()).await)?;
            Ok(cancelled.is_some())
        };
        cancel.await.map_err(|error| self.failure(error))
    }

    async fn describe(&self) -> Result<Option<WorkflowExecutionDescription>, RequestError> {
        absent_as_none(self.handle.describe(Default::default()).await)
    }

    async fn start(&self, cast: &RemoteCast) -> Result<(), RequestError> {
        let Temporal { client, prefix, .. } = self.temporal;
        let options = WorkflowStartOptions::new(ritual_queue(prefix, &cast.order.ritual), &self.id)
            .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting);
        match client.start_workflow(Cast::run, cast.clone(), options.build()).await {
            Ok(_) => Ok(()),
            Err(WorkflowStartError::Rpc(status)) => Err(RequestError::Server(status)),
            Err(error) => Err(RequestError::Other(unreadable(error))),
        }
    }

    /// The inner error says why the workflow ended without a receipt.
    async fn receipt(&self) -> Result<Result<Receipt>, RequestError> {
        use WorkflowGetResultError::{Cancelled, Failed, Rpc, Terminated};
        Ok(match self.handle.get_result(Default::default()).await {
            Ok(receipt) => Ok(receipt),
            Err(Rpc(status)) => return Err(RequestError::Server(status)),
            Err(Cancelled { .. } | Terminated { .. }) => Err(Failure {
                message: "stopped in Temporal".to_owned(),
                ..Failure::stopped(Signal::Cancel)
            }),
            Err(Failed(error)) => Err(Failure::paused(format!(
                "no worker finished it in {ATTEMPTS} attempts: {}",
                root_message(&*error)
            ))
            .with_source(error)
            .hint("look at the workers' output")),
            Err(error) => Err(unreadable(error)),
        })
    }

    /// The progress is the activity's heartbeat. A poll that fails is ignored.
    async fn relay_progress<T>(&self, progress: &watch::Sender<RemoteProgress>) -> T {
        let mut wait = POLL_INTERVAL;
        loop {
            sleep(wait).await;
            wait = MAX_POLL_INTERVAL.min(wait * 2);
            let described = self.describe().await.ok().flatten();
            if let Some(now) = described.as_ref().and_then(heartbeat) {
                wait = POLL_INTERVAL;
                progress.send_if_modified(|last| std::mem::replace(last, now.clone()) != now);
            }
        }
    }

    async fn relay_answers(&self, mut answers: watch::Receiver<Answered>) -> Failure {
        while answers.changed().await.is_ok() {
            let answer = answers.borrow_and_update().clone();
            let send = || async {
                absent_as_none(
                    self.handle.signal(Cast::answer, answer.clone(), Default::default()).await,
                )
            };
            if let Err(failure) = self.with_retries(send).await {
                return failure;
            }
        }
        pending().await
    }

    /// Retries a request for long enough to outlast a restart of the server.
    async fn with_retries<T, F>(&self, ask: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, RequestError>>,
    {
        let mut retries = 0;
        loop {
            match ask().await {
                Err(RequestError::Server(status)) if is_temporary(&status) && retries < RETRIES => {
                    if retries == 0 {
                        let server = &self.temporal.server;
                        (self.temporal.notice)(&format!("waiting for Temporal at {server}"));
                    }
                    retries += 1;
                    sleep(RETRY_INTERVAL).await;
                }
                answer => return answer.map_err(|error| self.failure(error)),
            }
        }
    }

    fn failure(&self, error: RequestError) -> Failure {
        let status = match error {
            RequestError::Server(status) => status,
            RequestError::Other(failure) => return failure,
        };
        let server = &self.temporal.server;
        // A pause, since the child may well be running.
        let failure =
            Failure::paused(format!("Temporal at {server}: {}", printable(status.message())));
        let failure = match status.code() {
            Code::Unauthenticated => failure.with_cause(Cause::Unauthenticated),
            Code::PermissionDenied => failure.with_cause(Cause::AccessDenied),
            Code::NotFound => failure.with_cause(Cause::NotFound),
            Code::Unavailable => failure.with_cause(Cause::Unreachable),
            _ => failure,
        };
        let hint = if is_temporary(&status) {
            "continue when the server is back"
        } else {
            HOW_TO_GET_ACCESS
        };
        failure.hint(hint).with_source(status)
    }
}

fn absent_as_none<T>(
    answer: Result<T, WorkflowInteractionError>,
) -> Result<Option<T>, RequestError> {
    match answer {
        Err(WorkflowInteractionError::NotFound(_)) => Ok(None),
        answer => Ok(Some(answer?)),
    }
}

fn is_temporary(status: &Status) -> bool {
    use Code::{FailedPrecondition, InvalidArgument, NotFound, PermissionDenied, Unauthenticated};
    ![FailedPrecondition, InvalidArgument, NotFound, PermissionDenied, Unauthenticated]
        .contains(&status.code())
}

fn is_running(workflow: &WorkflowExecutionDescription) -> bool {
    let is_cancelled =
        workflow.raw().workflow_extended_info.as_ref().is_some_and(|it| it.cancel_requested);
    workflow.status() == WorkflowExecutionStatus::Running && !is_cancelled
}

fn heartbeat(workflow: &WorkflowExecutionDescription) -> Option<RemoteProgress> {
    let details = workflow.raw().pending_activities.first()?.heartbeat_details.as_ref()?;
    serde_json::from_slice(&details.payloads.first()?.data).ok()
}
