//! The parent's side: start a child's workflow or find it again, and follow it to its end.

use std::{future::pending, time::Duration};

use pacts::{
    failure::{Failure, Result, Signal},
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
    HOW_TO_GET_IN, Temporal, cause,
    workflows::{ATTEMPTS, Cast, Receipt, ritual_queue},
};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// For a child that no worker has yet.
const LOOK_AT_LEAST: Duration = Duration::from_secs(4);
/// A server that is away is waited for a day. To give up would free the shares of running children.
const RETRY_EVERY: Duration = Duration::from_secs(2);
const RETRIES: u32 = 24 * 60 * 30;

enum Trouble {
    Server(Status),
    Other(Failure),
}

impl From<WorkflowInteractionError> for Trouble {
    fn from(error: WorkflowInteractionError) -> Self {
        match error {
            WorkflowInteractionError::Rpc(status) => Self::Server(status),
            error => Self::Other(unreadable(&error)),
        }
    }
}

fn unreadable(error: &(dyn std::error::Error + 'static)) -> Failure {
    Failure::setup(format!("Temporal's answer cannot be used: {}", cause(error)))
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
        mut parcel: RemoteCast,
        ParentChannel { progress, answers }: ParentChannel,
    ) -> Result<Finish> {
        let known = self.patiently(|| self.describe()).await?;
        if !known.as_ref().is_some_and(goes_on) {
            if known.is_some()
                && let Ok(earlier) = self.patiently(|| self.receipt()).await?
            {
                progress.send_replace(earlier.progress.clone());
                if earlier.result.is_ok() {
                    return earlier.result;
                }
                parcel.progress = earlier.progress;
            }
            self.patiently(|| self.start(&parcel)).await?;
        }
        let receipt = tokio::select! {
            receipt = self.patiently(|| self.receipt()) => receipt??,
            never = self.relay_progress(&progress) => never,
            failure = self.relay_answers(answers) => return Err(failure),
        };
        progress.send_replace(receipt.progress);
        receipt.result
    }

    pub async fn cancel(&self) -> Result<bool> {
        let cancel = async {
            let is_running = self.describe().await?.as_ref().is_some_and(goes_on);
            let options = WorkflowCancelOptions::builder().reason("withdrawn by its parent");
            match is_running {
                true => {
                    absent_as_none(self.handle.cancel(options.build()).await).map(|it| it.is_some())
                }
                false => Ok(false),
            }
        };
        cancel.await.map_err(|trouble| self.failure(trouble))
    }

    async fn describe(&self) -> Result<Option<WorkflowExecutionDescription>, Trouble> {
        absent_as_none(self.handle.describe(Default::default()).await)
    }

    async fn start(&self, parcel: &RemoteCast) -> Result<(), Trouble> {
        let Temporal { client, prefix, .. } = self.temporal;
        let options =
            WorkflowStartOptions::new(ritual_queue(prefix, &parcel.order.ritual), &self.id)
                .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting);
        match client.start_workflow(Cast::run, parcel.clone(), options.build()).await {
            Ok(_) => Ok(()),
            Err(WorkflowStartError::Rpc(status)) => Err(Trouble::Server(status)),
            Err(error) => Err(Trouble::Other(unreadable(&error))),
        }
    }

    /// The inner error says why the workflow ended with none.
    async fn receipt(&self) -> Result<Result<Receipt>, Trouble> {
        use WorkflowGetResultError::{Cancelled, Failed, Rpc, Terminated};
        Ok(match self.handle.get_result(Default::default()).await {
            Ok(receipt) => Ok(receipt),
            Err(Rpc(status)) => return Err(Trouble::Server(status)),
            Err(Cancelled { .. } | Terminated { .. }) => Err(Failure {
                message: "stopped in Temporal".to_owned(),
                ..Failure::stopped(Signal::Cancel)
            }),
            Err(Failed(error)) => Err(Failure::paused(format!(
                "no worker finished it in {ATTEMPTS} attempts: {}",
                cause(&*error)
            ))
            .hint("look at the workers' output")),
            Err(error) => Err(unreadable(&error)),
        })
    }

    /// The progress is the activity's heartbeat. A look that fails is made good by the next.
    async fn relay_progress<T>(&self, progress: &watch::Sender<RemoteProgress>) -> T {
        let mut wait = LOOK_EVERY;
        loop {
            sleep(wait).await;
            wait = LOOK_AT_LEAST.min(wait * 2);
            let described = self.describe().await.ok().flatten();
            if let Some(now) = described.as_ref().and_then(heartbeat) {
                wait = LOOK_EVERY;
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
            if let Err(failure) = self.patiently(send).await {
                return failure;
            }
        }
        pending().await
    }

    /// Outlasts a restart of the server.
    async fn patiently<T, F>(&self, ask: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Trouble>>,
    {
        let mut retries = 0;
        loop {
            match ask().await {
                Err(Trouble::Server(status)) if may_pass(&status) && retries < RETRIES => {
                    if retries == 0 {
                        let server = &self.temporal.server;
                        (self.temporal.notice)(&format!("waiting for Temporal at {server}"));
                    }
                    retries += 1;
                    sleep(RETRY_EVERY).await;
                }
                answer => return answer.map_err(|trouble| self.failure(trouble)),
            }
        }
    }

    fn failure(&self, trouble: Trouble) -> Failure {
        let status = match trouble {
            Trouble::Server(status) => status,
            Trouble::Other(failure) => return failure,
        };
        let (server, said) = (&self.temporal.server, printable(status.message()));
        // A pause, since the child may well be running.
        Failure::paused(format!("Temporal at {server}: {said}")).hint(match may_pass(&status) {
            true => "go on when it is back",
            false => HOW_TO_GET_IN,
        })
    }
}

fn absent_as_none<T>(answer: Result<T, WorkflowInteractionError>) -> Result<Option<T>, Trouble> {
    match answer {
        Err(WorkflowInteractionError::NotFound(_)) => Ok(None),
        answer => Ok(Some(answer?)),
    }
}

fn may_pass(status: &Status) -> bool {
    use Code::{FailedPrecondition, InvalidArgument, NotFound, PermissionDenied, Unauthenticated};
    ![FailedPrecondition, InvalidArgument, NotFound, PermissionDenied, Unauthenticated]
        .contains(&status.code())
}

fn goes_on(workflow: &WorkflowExecutionDescription) -> bool {
    let is_cancelled =
        workflow.raw().workflow_extended_info.as_ref().is_some_and(|it| it.cancel_requested);
    workflow.status() == WorkflowExecutionStatus::Running && !is_cancelled
}

fn heartbeat(workflow: &WorkflowExecutionDescription) -> Option<RemoteProgress> {
    let details = workflow.raw().pending_activities.first()?.heartbeat_details.as_ref()?;
    serde_json::from_slice(&details.payloads.first()?.data).ok()
}
