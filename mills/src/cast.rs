//! The cast loop: enter a step, journal where it leads, and go on until a result.

mod child;
mod coding;
mod conventions;
mod decide;
mod excerpt;
mod guarded;
mod live;
mod mirror;
mod purse;
mod rehearsal;
mod replay;
mod rite;
mod seat;
mod shell;
mod watch;

use std::{
    collections::HashMap,
    future::pending,
    panic::AssertUnwindSafe,
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::AtomicU64},
};

use async_trait::async_trait;
use futures_util::{
    FutureExt,
    future::{BoxFuture, try_join_all},
};
use pacts::{
    budget::Spend,
    cast::Cast,
    checkout::Snapshot,
    child::{Ending, Order},
    clock::{Clock, span},
    decide::Operator,
    engine::Engine,
    event::{Event, Mark, View},
    failure::{Failure, FailureKind, Result, Signal},
    journal::{CallRecord, CastFilter, CastId, CastRecord, Checkpoint, Durability, Journal},
    lock::Locks,
    process::Processes,
    queue::Queue,
    ritual::Catalogue,
    secret::Secrets,
    services::Services,
    shell::ShellRun,
    step::{Finish, Hop, Node, Payload},
    text::count,
};
use tokio::sync::OnceCell;

use self::{live::Live, replay::Replay, watch::Watch};
use crate::{redact::Redactor, specs};

pub struct Ports {
    pub catalogue: Catalogue,
    pub journal: Arc<dyn Journal>,
    pub view: Arc<dyn View>,
    pub operator: Arc<dyn Operator>,
    pub clock: Arc<dyn Clock>,
    pub locks: Arc<dyn Locks>,
    pub processes: Arc<dyn Processes>,
    pub services: Arc<dyn Services>,
    pub redactor: Arc<Redactor>,
    /// Where child casts go. Without one, they run here, side by side.
    pub queue: Option<Arc<dyn Queue>>,
}

#[derive(Clone)]
pub struct CastEngine(Arc<Shared>);

/// What the casts of one process have in common.
struct Shared {
    ports: Ports,
    rites: AtomicU64,
    shared_runs: Mutex<HashMap<String, Arc<OnceCell<ShellRun>>>>,
    /// Set once the agent's provider has said that it will take no more for now.
    usage_limit: Mutex<Option<Failure>>,
    /// Casts that were dropped in mid-step. They keep their locks and worktrees until their
    /// programs are gone.
    abandoned: Mutex<Vec<Arc<Live>>>,
    watch: Mutex<Watch>,
    /// The casts that have been waiting for an answer for a while, once for each question.
    waiting: Mutex<Vec<CastId>>,
    /// The checkout before a guarded call whose changes have not been read yet.
    unread: Mutex<Option<Snapshot>>,
}

/// The name of the lock that a running cast holds.
pub fn cast_lock(id: &CastId) -> String {
    format!("cast {id}")
}

impl CastEngine {
    pub fn new(ports: Ports) -> Self {
        Self(Arc::new(Shared {
            ports,
            rites: AtomicU64::new(0),
            shared_runs: Mutex::default(),
            usage_limit: Mutex::default(),
            abandoned: Mutex::default(),
            watch: Mutex::default(),
            waiting: Mutex::default(),
            unread: Mutex::default(),
        }))
    }

    fn ports(&self) -> &Ports {
        &self.0.ports
    }

    /// Runs the order to its end. An id that is known is resumed, or answered if it has finished.
    pub async fn run(&self, order: Order, subject: Option<String>) -> Ending {
        let refused = |failure| Ending { result: Err(failure), spend: Spend::default() };
        self.run_order(order, subject).await.unwrap_or_else(refused)
    }

    /// Where this cast goes, if it does not run here.
    fn queue_for(&self, order: &Order) -> Option<&dyn Queue> {
        self.ports().queue.as_deref().filter(|_| order.parent.is_some())
    }

    async fn run_order(&self, order: Order, subject: Option<String>) -> Result<Ending> {
        let Ports { journal, clock, .. } = self.ports();
        let is_root = order.parent.is_none();
        let (live, start) = match self.open(order).await {
            Ok(Opened::Finished(ending)) => return Ok(ending),
            Ok(Opened::Ready(live, start)) => (live, start),
            // A pause offers a resume, and this run may have left no record to resume from.
            Err(failure) if is_root && failure.kind == FailureKind::Paused => {
                return Err(Failure { kind: FailureKind::Setup, ..failure });
            }
            Err(failure) => return Err(failure),
        };
        let mut running = Running(Some(live.clone()));
        let result = match start {
            Way::Here(start) => self.walk(&live, *start).await,
            Way::Through(queue) => live.hand_out(queue, subject).await,
        };
        running.0 = None;

        journal.end(&live.order.id, clock.now(), &result);
        let result = journal.commit(Durability::Written).and(result);
        Ok(Ending { result, spend: live.purse.spend() })
    }

    /// Claims the cast, and records that a run of it begins.
    async fn open(&self, order: Order) -> Result<Opened<'_>> {
        let Ports { journal, locks, processes, clock, .. } = self.ports();
        let Some(claim) = locks.try_lock(&cast_lock(&order.id))? else {
            return Err(Failure::setup(format!("cast {} is still running", order.id))
                .hint("wait for it, or stop it first"));
        };
        let known = journal.cast(&order.id)?;
        let spend = known.as_ref().map(|record| record.spend).unwrap_or_default();
        if let Some(finish) = known.as_ref().and_then(CastRecord::finish) {
            return Ok(Opened::Finished(Ending { result: Ok(finish.clone()), spend }));
        }
        if order.parent.is_none() {
            self.reap(&order).await?;
            processes.own(&order.id);
        }

        let live = Arc::new(Live::new(self.clone(), order, claim, spend));
        if known.is_some() && self.ports().queue.is_some() {
            live.recall_shares()?;
        }
        let start = match self.queue_for(&live.order) {
            Some(queue) => Way::Through(queue),
            None => Way::Here(Box::new(self.start(&live, known.as_ref())?)),
        };
        journal.begin(&live.order, clock.now());
        journal.commit(Durability::Written)?;
        Ok(Opened::Ready(live, start))
    }

    /// Ends what killed casts of this project left running, this cast's last run among them. Their
    /// locks freed themselves, so their programs would otherwise work where we are about to.
    async fn reap(&self, order: &Order) -> Result<()> {
        let Ports { journal, locks, processes, clock, .. } = self.ports();
        let root = Some(order.project.root.clone());
        let open =
            CastFilter { root, unfinished: true, open: true, id_prefix: None, limit: u32::MAX };
        for CastRecord { order: Order { id, .. }, .. } in journal.casts(&open)? {
            let claim = locks.try_lock(&cast_lock(&id))?;
            // It may have ended by itself since it was listed.
            let is_open =
                || Result::<_>::Ok(journal.cast(&id)?.is_some_and(|cast| cast.ended.is_none()));
            if id == order.id || (claim.is_some() && is_open()?) {
                processes.end_leftovers(&id).await?;
                self.set_aside(&id)?;
                self.ports().services.git_dir_watch().release(&id);
                journal.end(&id, clock.now(), &Err(Failure::stopped(Signal::Kill)));
                journal.commit(Durability::Written)?;
            }
        }
        Ok(())
    }

    fn start(&self, live: &Live, known: Option<&CastRecord>) -> Result<Start> {
        let Ports { journal, catalogue, .. } = self.ports();
        let order = &live.order;
        let last = match known {
            Some(_) => journal.checkpoints(&order.id, 1)?.pop(),
            None => None,
        };
        let Some(Checkpoint { visit, payload, carried, .. }) = last else {
            let payload = catalogue.find(&order.ritual)?.first(&order.flags)?;
            return Ok(Start { visit: 1, payload, replay: None });
        };
        live.carry(carried)?;

        let failed = known.and_then(CastRecord::failure).is_some_and(|why| !why.is_interruption());
        let calls = journal.calls(&order.id, visit)?;
        // Closed, or making them again would wipe out their record, and with it their cost.
        for call in calls.iter().filter(|call| call.mark == Mark::Open) {
            let (mark, detail) = (Mark::Cancelled, Failure::stopped(Signal::Kill).message);
            journal.call(&order.id, CallRecord { mark, detail, ..call.clone() });
        }
        let (replay, retried) = Replay::new(calls, failed);
        for key in retried {
            journal.discard(&order.id, visit, &key);
        }
        Ok(Start { visit, payload, replay: Some(replay) })
    }

    async fn walk(&self, live: &Arc<Live>, start: Start) -> Result<Finish> {
        let Start { mut visit, mut payload, mut replay } = start;
        let listing = self.ports().catalogue.find(&live.order.ritual)?;
        let graph = (listing.graph)()?;
        let cast = Cast::new(live.clone());
        loop {
            let node = graph.node(&payload.step).ok_or_else(|| {
                Failure::setup(format!("`{}` has no step `{}` now", listing.name, payload.step))
                    .hint("cast it afresh")
            })?;
            let visits = live.enter(visit, node, &payload, replay.take());
            if visit > listing.max_steps {
                return Err(over_limit(listing.name, listing.max_steps, "steps", "MAX_STEPS"));
            }
            if let Some(limit) = node.max_visits.filter(|&limit| visits > limit) {
                return Err(over_limit(node.name, limit, "visits", "MAX_VISITS"));
            }
            match self.visit(live, node, &payload, &cast).await? {
                Hop::To(next) => payload = next,
                Hop::End(finish) => return Ok(finish),
            }
            visit += 1;
            if visit % specs::STEPS_PER_YIELD == 0 {
                tokio::task::yield_now().await;
            }
        }
    }

    async fn visit(&self, live: &Live, node: &Node, payload: &Payload, cast: &Cast) -> Result<Hop> {
        let step = node.name;
        live.show(Event::StepBegan { step });
        let ran = AssertUnwindSafe((node.run)(&payload.value, cast)).catch_unwind().await;
        let ran = ran.unwrap_or_else(|_| Err(Failure::failed(format!("step `{step}` panicked"))));
        if live.cancelled_a_call() {
            self.bury(&Failure::failed("cancelled by its parent")).await;
            if let Some(record) = self.ports().journal.cast(&live.order.id)? {
                live.purse.correct(record.spend);
            }
        }
        let mark = match &ran {
            Ok(_) => Mark::Passed,
            Err(failure) if failure.is_interruption() => Mark::Cancelled,
            Err(_) => Mark::Failed,
        };
        live.show(Event::StepEnded { step, mark });
        match ran {
            Err(failure) if !failure.is_interruption() => (node.recover)(&payload.value, failure),
            Err(pause) if pause.kind == FailureKind::Paused => {
                (node.on_pause)(&payload.value, cast, &pause);
                Err(pause)
            }
            ran => ran,
        }
    }

    /// Records why the abandoned casts ended, once nothing of theirs is running.
    async fn bury(&self, why: &Failure) {
        let Ports { journal, clock, view, .. } = self.ports();
        let tidied = async {
            self.check_watch().await?;
            self.rescue_unread().await
        };
        if let Err(failure) = tidied.await {
            view.notice(&failure.in_full());
        }
        let abandoned = std::mem::take(&mut *locked(&self.0.abandoned));
        for live in &abandoned {
            journal.end(&live.order.id, clock.now(), &Err(why.clone()));
        }
        self.leave_or_withdraw(&abandoned, why).await;
    }

    /// Children on workers outlast a parent that only goes away.
    async fn leave_or_withdraw(&self, abandoned: &[Arc<Live>], why: &Failure) {
        let Ports { view, queue: Some(queue), .. } = self.ports() else { return };
        let out = abandoned.iter().flat_map(|live| match live.order.parent {
            Some(_) => vec![live.order.id.clone()],
            None => live.purse.left_out(),
        });
        let out: Vec<_> = out.collect();
        match (why.kind, out.first()) {
            (_, None) => {}
            (FailureKind::Stopped(signal), Some(child)) if signal != Signal::Cancel => {
                let (left, id) = (count(out.len(), "cast"), child.root());
                view.notice(&format!(
                    "the workers go on with {left}; to stop that: rituals cancel {id}"
                ));
            }
            _ => {
                if let Err(failure) = try_join_all(out.iter().map(|id| queue.withdraw(id))).await {
                    view.notice(&failure.during("casts may be left on the workers").in_full());
                }
            }
        }
    }

    /// Resolves when something outside the steps must end the cast.
    async fn interruption(&self, order: &Order, stop: BoxFuture<'_, Signal>) -> Failure {
        let Ports { journal, clock, .. } = self.ports();
        let overtime = async {
            let Some(limit) = order.budget.max_time else { return pending().await };
            clock.sleep(limit).await;
            Failure::paused(format!("the time limit of {} is reached", span(limit)))
        };
        let journaling = async {
            loop {
                clock.sleep(specs::COMMIT_EVERY).await;
                if let Err(failure) = journal.commit(Durability::Written) {
                    break failure;
                }
            }
        };
        tokio::select! {
            signal = stop => Failure::stopped(signal),
            failure = overtime => failure,
            failure = journaling => failure,
        }
    }
}

enum Opened<'a> {
    Finished(Ending),
    Ready(Arc<Live>, Way<'a>),
}

enum Way<'a> {
    Here(Box<Start>),
    Through(&'a dyn Queue),
}

struct Start {
    visit: u32,
    payload: Payload,
    /// Present on a resume.
    replay: Option<Replay>,
}

/// Hands its cast over for burial if it is dropped before the cast ends.
struct Running(Option<Arc<Live>>);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(live) = self.0.take() {
            locked(&live.caster.0.abandoned).push(live.clone());
        }
    }
}

/// Lets go of the abandoned casts, which refer back to the engine, even if nobody buries them.
struct Abandoned<'a>(&'a CastEngine);

impl Drop for Abandoned<'_> {
    fn drop(&mut self) {
        locked(&self.0.0.abandoned).clear();
    }
}

#[async_trait]
impl Engine for CastEngine {
    async fn cast(&self, order: Order, stop: BoxFuture<'_, Signal>) -> Ending {
        let Ports { journal, processes, redactor, .. } = self.ports();
        let order = redactor.unsealed(&order);
        let _no_cycle = Abandoned(self);
        let why = tokio::select! {
            biased;
            why = self.interruption(&order, stop) => why,
            mut ending = self.run(order.clone(), None) => {
                ending.result.iter_mut().for_each(|finish| redactor.hide_in(&mut finish.value));
                processes.wait_for_dropped().await;
                return ending;
            }
        };
        self.bury(&why).await;
        // If even this cannot be written, the cast reads as killed, and resumes all the same.
        let spend = journal.cast(&order.id).ok().flatten().map(|record| record.spend);
        Ending { result: Err(why), spend: spend.unwrap_or_default() }
    }
}

fn over_limit(name: &str, limit: u32, unit: &str, constant: &str) -> Failure {
    Failure::failed(format!("`{name}` reached its limit of {limit} {unit}"))
        .hint(format!("look for a loop with no way out, or raise `{constant}`"))
}

/// A step's panic is caught, and none of the engine's state is left half-changed by one.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
