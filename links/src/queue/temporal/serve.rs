//! The worker's side: each activity delivers one cast, whose progress is the heartbeat.

use std::{collections::BTreeSet, future::pending, sync::Arc, time::Duration};

use futures_util::future::{BoxFuture, try_join_all};
use pacts::{
    failure::{Doing, Failure, FailureKind, Result, Signal},
    queue::{Answered, Delivery, Offer, ParentChannel, RemoteCast, RemoteProgress},
};
use temporalio_macros::activities;
use temporalio_sdk::{
    Runtime, Worker, WorkerOptions,
    activities::{ActivityContext, ActivityError},
    runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
};
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{sleep, timeout},
};

use super::{
    HOW_TO_GET_ACCESS, connect, root_message,
    workflows::{Cast, Receipt, Turn, own_queue, ritual_queue},
};

/// The least and the most time between heartbeats. A cancel arrives in a heartbeat's answer.
const MIN_HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);
const MAX_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
const ANSWER_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long a worker that is stopped tries to hand its casts back.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(15);
/// Casts whose saved work is on this worker wait in these slots, so that no other worker redoes it.
const OWN_SLOTS: u32 = 64;
const WORKFLOW_TASKS: usize = 8;

/// Serves on a separate thread, so that a step that blocks does not stop the heartbeats.
pub(super) async fn on_own_thread(
    prefix: String,
    offer: Offer,
    deliveries: mpsc::UnboundedSender<Delivery>,
    stop: BoxFuture<'static, Signal>,
) -> Result<()> {
    let served = tokio::task::spawn_blocking(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime
            .doing(|| "start a worker".to_owned())?
            .block_on(serve(&prefix, offer, deliveries, stop))
    });
    served.await.map_err(worker_failure)?
}

fn worker_failure(error: impl std::error::Error + Send + Sync + 'static) -> Failure {
    Failure::setup(format!("the worker cannot go on: {}", root_message(&error)))
        .with_source(error)
        .hint(HOW_TO_GET_ACCESS)
}

async fn serve(
    prefix: &str,
    Offer { worker, rituals, jobs }: Offer,
    deliveries: mpsc::UnboundedSender<Delivery>,
    stop: BoxFuture<'static, Signal>,
) -> Result<()> {
    let (stopping, stopped) = watch::channel(None);
    let runtime = Runtime::from_current_tokio(Default::default()).map_err(worker_failure)?;
    let (client, _) = connect().await?;
    let queues = rituals.iter().map(|ritual| (ritual_queue(prefix, ritual), jobs));
    let queues: BTreeSet<_> = queues.chain([(own_queue(prefix, &worker), OWN_SLOTS)]).collect();
    let mut pollers = Vec::new();
    for (queue, slots) in queues {
        let activities = Activities { deliveries: deliveries.clone(), stopped: stopped.clone() };
        let poller = Worker::new(&runtime, client.clone(), options(queue, slots, activities)?);
        pollers.push(poller.map_err(worker_failure)?);
    }
    let handles: Vec<_> = pollers.iter().map(Worker::shutdown_handle).collect();
    let stopper = async {
        stopping.send_replace(Some(stop.await));
        handles.iter().for_each(|shut_down| shut_down());
        sleep(SHUTDOWN_TIMEOUT).await;
    };
    tokio::select! {
        ran = try_join_all(pollers.iter_mut().map(Worker::run)) => ran.map(drop).map_err(worker_failure),
        () = stopper => Ok(()),
    }
}

fn options(queue: String, slots: u32, activities: Activities) -> Result<WorkerOptions> {
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(slots as usize))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_TASKS))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
    let options = WorkerOptions::new(queue)
        .register_activities(activities)
        .register_workflow::<Cast>()
        .and_then(|options| options.register_workflow::<Turn>())
        .map_err(worker_failure)?
        .tuner(tuner.build())
        // Histories are short, and Temporal would wait for a lost worker that had one cached.
        .max_cached_workflows(0)
        .max_heartbeat_throttle_interval(MIN_HEARTBEAT_INTERVAL);
    Ok(options.build())
}

pub struct Activities {
    deliveries: mpsc::UnboundedSender<Delivery>,
    stopped: watch::Receiver<Option<Signal>>,
}

#[activities]
impl Activities {
    #[activity(name = "rituals.cast")]
    pub async fn cast(
        self: Arc<Self>,
        ctx: ActivityContext,
        parcel: RemoteCast,
    ) -> std::result::Result<Receipt, ActivityError> {
        let earlier: Option<RemoteProgress> = ctx.heartbeat_details().deserialize()?;
        let parcel = RemoteCast { progress: earlier.unwrap_or(parcel.progress), ..parcel };
        let (progress, updates) = watch::channel(parcel.progress.clone());
        let (answer, answers) = watch::channel(None);
        let (stopper, stop) = oneshot::channel();
        let (result, ended) = oneshot::channel();
        let lost_after = parcel.order.project.lost_after.0;
        let line = ParentChannel { progress: progress.clone(), answers };
        self.deliveries
            .send(Delivery { parcel, line, stop, result })
            .map_err(|_| worker_stopped())?;

        let background_tasks = async {
            tokio::join!(
                send_heartbeats(&ctx, updates.clone()),
                relay_answers(&ctx, updates, answer),
                self.stop(&ctx, lost_after, stopper)
            )
        };
        let result = tokio::select! {
            result = ended => result?,
            _ = background_tasks => return Err(worker_stopped().into()),
        };
        let progress = progress.borrow().clone();
        let is_recalled = result
            .as_ref()
            .is_err_and(|failure| failure.kind == FailureKind::Stopped(Signal::Recall));
        let has_lost_contact = is_recalled && !ctx.is_cancelled();
        if has_lost_contact || (result.is_err() && self.stopped.borrow().is_some()) {
            ctx.record_heartbeat(progress).await?;
            return Err(worker_stopped().into());
        }
        Ok(Receipt { result, progress })
    }
}

impl Activities {
    async fn stop(
        &self,
        ctx: &ActivityContext,
        lost_after: Duration,
        cast: oneshot::Sender<Signal>,
    ) {
        let mut stopped = self.stopped.clone();
        let signal = tokio::select! {
            () = ctx.cancelled() => None,
            () = lost_contact(ctx, lost_after) => None,
            signal = async { stopped.wait_for(Option::is_some).await.ok().and_then(|it| *it) } => signal,
        };
        // The cast may have ended just now.
        let _ = cast.send(signal.unwrap_or(Signal::Recall));
    }
}

/// Resolves just before Temporal would give the cast to another worker, so that two never run it.
/// The SDK does not say when heartbeats fail.
async fn lost_contact(ctx: &ActivityContext, lost_after: Duration) {
    let Some(workflow) = ctx.workflow_handle::<Cast>() else { return pending().await };
    let reach_server = || async {
        while workflow.describe(Default::default()).await.is_err() {
            sleep(MIN_HEARTBEAT_INTERVAL).await;
        }
    };
    while timeout(lost_after * 3 / 4, reach_server()).await.is_ok() {
        sleep(lost_after / 8).await;
    }
}

/// When the activity fails with this error, Temporal gives the cast to the next worker.
fn worker_stopped() -> Failure {
    Failure::failed("its worker was stopped")
}

async fn send_heartbeats(ctx: &ActivityContext, mut updates: watch::Receiver<RemoteProgress>) {
    loop {
        let progress = updates.borrow_and_update().clone();
        // The progress is plain data, which always converts.
        let _ = ctx.record_heartbeat(progress).await;
        sleep(MIN_HEARTBEAT_INTERVAL).await;
        let _ = timeout(MAX_HEARTBEAT_INTERVAL, updates.changed()).await;
    }
}

async fn relay_answers(
    ctx: &ActivityContext,
    mut updates: watch::Receiver<RemoteProgress>,
    answers: watch::Sender<Answered>,
) {
    let Some(workflow) = ctx.workflow_handle::<Cast>() else { return };
    while updates.wait_for(|progress| progress.question.is_some()).await.is_ok() {
        sleep(ANSWER_POLL_INTERVAL).await;
        if let Ok(answered) = workflow.query(Cast::answered, (), Default::default()).await {
            answers.send_replace(answered);
        }
    }
}
