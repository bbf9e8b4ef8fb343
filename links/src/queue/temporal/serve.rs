//! The worker's side: each activity is delivered as a parcel, and its progress is the heartbeat.

use std::{collections::BTreeSet, future::pending, sync::Arc, time::Duration};

use futures_util::future::{BoxFuture, try_join_all};
use pacts::{
    failure::{Doing, Failure, Result, Signal},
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
    HOW_TO_GET_IN, cause, connect,
    workflows::{Cast, Receipt, Turn, own_queue, ritual_queue},
};

/// The least and the most time between heartbeats. The answer to one is how a cancel arrives.
const FASTEST: Duration = Duration::from_millis(250);
const SLOWEST: Duration = Duration::from_secs(2);
const ANSWER_POLL: Duration = Duration::from_secs(1);
/// How long a worker that is stopped tries to hand its casts back.
const LAST_WORDS: Duration = Duration::from_secs(15);
/// What only this worker can go on with waits here for a place, and is not paid for again elsewhere.
const OWN_SLOTS: u32 = 64;
const WORKFLOW_TASKS: usize = 8;

/// So that a step that blocks its thread is not taken for a lost worker.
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
    served.await.map_err(|error| broken(&error))?
}

fn broken(error: &(dyn std::error::Error + 'static)) -> Failure {
    Failure::setup(format!("the worker cannot go on: {}", cause(error))).hint(HOW_TO_GET_IN)
}

async fn serve(
    prefix: &str,
    Offer { worker, rituals, jobs }: Offer,
    deliveries: mpsc::UnboundedSender<Delivery>,
    stop: BoxFuture<'static, Signal>,
) -> Result<()> {
    let (stopping, stopped) = watch::channel(None);
    let runtime =
        Runtime::from_current_tokio(Default::default()).map_err(|error| broken(&error))?;
    let (client, _) = connect().await?;
    let queues = rituals.iter().map(|ritual| (ritual_queue(prefix, ritual), jobs));
    let queues: BTreeSet<_> = queues.chain([(own_queue(prefix, &worker), OWN_SLOTS)]).collect();
    let mut pollers = Vec::new();
    for (queue, slots) in queues {
        let hands = Hands { deliveries: deliveries.clone(), stopped: stopped.clone() };
        let poller = Worker::new(&runtime, client.clone(), options(queue, slots, hands)?);
        pollers.push(poller.map_err(|error| broken(&error))?);
    }
    let handles: Vec<_> = pollers.iter().map(Worker::shutdown_handle).collect();
    let stopper = async {
        stopping.send_replace(Some(stop.await));
        handles.iter().for_each(|shut_down| shut_down());
        sleep(LAST_WORDS).await;
    };
    tokio::select! {
        ran = try_join_all(pollers.iter_mut().map(Worker::run)) => ran.map(drop).map_err(|error| broken(&error)),
        () = stopper => Ok(()),
    }
}

fn options(queue: String, slots: u32, hands: Hands) -> Result<WorkerOptions> {
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(slots as usize))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_TASKS))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
    let options = WorkerOptions::new(queue)
        .register_activities(hands)
        .register_workflow::<Cast>()
        .and_then(|options| options.register_workflow::<Turn>())
        .map_err(|error| broken(&error))?
        .tuner(tuner.build())
        // Histories are short, and one that is cached on a lost worker would be waited for.
        .max_cached_workflows(0)
        .max_heartbeat_throttle_interval(FASTEST);
    Ok(options.build())
}

pub struct Hands {
    deliveries: mpsc::UnboundedSender<Delivery>,
    stopped: watch::Receiver<Option<Signal>>,
}

#[activities]
impl Hands {
    #[activity(name = "rituals.cast")]
    pub async fn cast(
        self: Arc<Self>,
        ctx: ActivityContext,
        parcel: RemoteCast,
    ) -> std::result::Result<Receipt, ActivityError> {
        let earlier: Option<RemoteProgress> = ctx.heartbeat_details().deserialize()?;
        let parcel = RemoteCast { progress: earlier.unwrap_or(parcel.progress), ..parcel };
        let (progress, news) = watch::channel(parcel.progress.clone());
        let (answer, answers) = watch::channel(None);
        let ((stopper, stop), (result, ended)) = (oneshot::channel(), oneshot::channel());
        let lost_after = parcel.order.project.lost_after.0;
        let line = ParentChannel { progress: progress.clone(), answers };
        self.deliveries.send(Delivery { parcel, line, stop, result }).map_err(|_| stopped())?;

        let beside = async {
            tokio::join!(
                beat(&ctx, news.clone()),
                listen(&ctx, news, answer),
                self.stop(&ctx, lost_after, stopper)
            )
        };
        let result = tokio::select! {
            result = ended => result?,
            _ = beside => return Err(stopped().into()),
        };
        let progress = progress.borrow().clone();
        let is_cut_off = result == Err(Failure::stopped(Signal::Recall)) && !ctx.is_cancelled();
        if is_cut_off || (result.is_err() && self.stopped.borrow().is_some()) {
            ctx.record_heartbeat(progress).await?;
            return Err(stopped().into());
        }
        Ok(Receipt { result, progress })
    }
}

impl Hands {
    async fn stop(
        &self,
        ctx: &ActivityContext,
        lost_after: Duration,
        cast: oneshot::Sender<Signal>,
    ) {
        let mut stopped = self.stopped.clone();
        let signal = tokio::select! {
            () = ctx.cancelled() => None,
            () = cut_off(ctx, lost_after) => None,
            signal = async { stopped.wait_for(Option::is_some).await.ok().and_then(|it| *it) } => signal,
        };
        // It may have ended just now.
        let _ = cast.send(signal.unwrap_or(Signal::Recall));
    }
}

/// Resolves just before Temporal would give the cast to another, so that two never have it.
/// The SDK does not say when heartbeats fail.
async fn cut_off(ctx: &ActivityContext, lost_after: Duration) {
    let Some(workflow) = ctx.workflow_handle::<Cast>() else { return pending().await };
    let permissions = || async {
        while workflow.describe(Default::default()).await.is_err() {
            sleep(FASTEST).await;
        }
    };
    while timeout(lost_after * 3 / 4, permissions()).await.is_ok() {
        sleep(lost_after / 8).await;
    }
}

/// Temporal hands a cast that fails so to the next worker.
fn stopped() -> Failure {
    Failure::failed("its worker was stopped")
}

async fn beat(ctx: &ActivityContext, mut news: watch::Receiver<RemoteProgress>) {
    loop {
        let progress = news.borrow_and_update().clone();
        // It is plain data, which always converts.
        let _ = ctx.record_heartbeat(progress).await;
        sleep(FASTEST).await;
        let _ = timeout(SLOWEST, news.changed()).await;
    }
}

async fn listen(
    ctx: &ActivityContext,
    mut news: watch::Receiver<RemoteProgress>,
    answers: watch::Sender<Answered>,
) {
    let Some(workflow) = ctx.workflow_handle::<Cast>() else { return };
    while news.wait_for(|progress| progress.question.is_some()).await.is_ok() {
        sleep(ANSWER_POLL).await;
        if let Ok(answered) = workflow.query(Cast::answered, (), Default::default()).await {
            answers.send_replace(answered);
        }
    }
}
