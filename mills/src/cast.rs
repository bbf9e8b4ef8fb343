//! The cast loop: enter a step, journal where it leads, and go on until a result.

mod agent_slot;
mod author;
mod budget;
mod child;
mod coding;
mod conventions;
mod decide;
mod earlier_answers;
mod excerpt;
mod fallback;
mod git_dir_watch;
mod guarded;
mod ignored_files;
mod in_flight;
mod left_out;
mod mirror;
mod other_project;
mod output;
mod paid_work;
mod playback;
mod replay;
mod resume;
mod rite;
mod running;
mod shell;
mod stop;
mod test_results;
mod unfinished;
mod withheld;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    panic::AssertUnwindSafe,
    path::PathBuf,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU64},
    },
};

use async_trait::async_trait;
use futures_util::{FutureExt, future::BoxFuture};
use pacts::{
    agent::AgentKind,
    budget::Spend,
    cast::Cast,
    checkout::Snapshot,
    child::{Ending, Order},
    clock::Clock,
    decide::Operator,
    engine::Engine,
    event::{Event, Mark, View},
    failure::{Failure, FailureKind, Result, Signal},
    journal::{CastId, CastRecord, Durability, Journal},
    lock::Locks,
    process::{HostPattern, Processes},
    queue::Queue,
    ritual::Catalogue,
    secret::Secrets,
    services::{OtherProject, OtherProjects, Services},
    shell::ShellRun,
    step::{Finish, Hop, Node, Payload},
};
use tokio::sync::OnceCell;
use tracing::{Instrument, debug, debug_span};

pub use self::playback::describe_exit;
use self::{
    earlier_answers::EarlierAnswer,
    git_dir_watch::WatchState,
    paid_work::PaidCall,
    resume::Start,
    running::RunningCast,
    stop::{AbandonOnDrop, ClearAbandonedOnDrop},
};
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
    /// Where child casts go. Without a queue, they run here, side by side.
    pub queue: Option<Arc<dyn Queue>>,
    pub other_projects: Option<Arc<dyn OtherProjects>>,
}

#[derive(Clone)]
pub struct CastEngine(Arc<Shared>);

/// What the casts of one process have in common.
struct Shared {
    ports: Ports,
    next_rite: AtomicU64,
    shared_runs: Mutex<HashMap<String, Arc<OnceCell<ShellRun>>>>,
    /// The agents whose providers have refused a call because of a usage limit.
    usage_limits: Mutex<BTreeMap<Option<AgentKind>, Failure>>,
    /// The projects that children work on, by their roots.
    other_projects: Mutex<BTreeMap<PathBuf, OtherProject>>,
    missing_login: Mutex<Option<Failure>>,
    /// Casts that were dropped in mid-step. They keep their locks and worktrees until their
    /// programs are gone.
    abandoned: Mutex<Vec<Arc<RunningCast>>>,
    git_dir_watch: Mutex<WatchState>,
    has_mentioned_withheld: AtomicBool,
    /// The casts that have been waiting for an answer for a while, once for each question.
    waiting: Mutex<Vec<CastId>>,
    /// The running casts that have had a command time out in the pool.
    hanging: Mutex<BTreeSet<CastId>>,
    /// The checkout before a guarded call whose changes the guard has yet to inspect.
    uninspected: Mutex<Option<Snapshot>>,
    /// Agent calls from before a restart that have not been reused, oldest first.
    paid_calls: Mutex<Vec<PaidCall>>,
    /// Answers from before a restart whose questions have not been asked again, oldest first.
    earlier_answers: Mutex<Vec<EarlierAnswer>>,
    /// Each piece of work that an interruption must wait for holds a receiver.
    stop_delays: tokio::sync::watch::Sender<()>,
}

enum Opened<'a> {
    AlreadyFinished(Ending),
    Ready(Arc<RunningCast>, Runner<'a>),
}

/// Where a cast's steps run.
enum Runner<'a> {
    Here(Box<Start>),
    Worker(&'a dyn Queue),
}

/// The name of the lock that a running cast holds.
pub fn cast_lock(id: &CastId) -> String {
    format!("cast {id}")
}

impl CastEngine {
    pub fn new(ports: Ports) -> Self {
        Self(Arc::new(Shared {
            ports,
            next_rite: AtomicU64::new(0),
            shared_runs: Mutex::default(),
            usage_limits: Mutex::default(),
            other_projects: Mutex::default(),
            missing_login: Mutex::default(),
            abandoned: Mutex::default(),
            git_dir_watch: Mutex::default(),
            waiting: Mutex::default(),
            hanging: Mutex::default(),
            has_mentioned_withheld: AtomicBool::new(false),
            uninspected: Mutex::default(),
            paid_calls: Mutex::default(),
            earlier_answers: Mutex::default(),
            stop_delays: Default::default(),
        }))
    }

    fn ports(&self) -> &Ports {
        &self.0.ports
    }

    /// Runs the order to its end. A cast that the journal knows is resumed, or gives its recorded
    /// result if it has finished.
    pub async fn run(&self, order: Order, subject: Option<String>) -> Ending {
        let span = debug_span!("cast", "{} {}", order.ritual, order.id);
        match self.try_run(order, subject).instrument(span).await {
            Ok(ending) => ending,
            Err(failure) => Ending::refused(failure),
        }
    }

    /// An error means that no run began.
    async fn try_run(&self, order: Order, subject: Option<String>) -> Result<Ending> {
        let Ports { journal, clock, .. } = self.ports();
        let (running, runner) = match self.open(order).await? {
            Opened::AlreadyFinished(ending) => return Ok(ending),
            Opened::Ready(running, runner) => (running, runner),
        };
        let guard = AbandonOnDrop::new(running.clone());
        journal.begin(&running.order, clock.now());
        if let Err(failure) = journal.commit(Durability::Written).await {
            guard.disarm();
            return Err(failure);
        }

        let result = match runner {
            Runner::Here(start) => self.run_steps(&running, *start).await,
            Runner::Worker(queue) => running.run_on_worker(queue, subject).await,
        };
        locked(&self.0.hanging).remove(&running.order.id);
        // This comes first, since no resume would follow a kill after the end is recorded.
        if result.is_ok() {
            running.release_work_in_flight().await;
        }
        journal.end(&running.order.id, clock.now(), &result);
        let committed = journal.commit(Durability::Written).await;
        if committed.is_err() {
            self.commit_without_waiting();
        }
        guard.disarm();
        Ok(Ending::ran(committed.and(result), running.budget.spend()))
    }

    /// Takes the cast's lock, and works out where the cast starts.
    async fn open(&self, order: Order) -> Result<Opened<'_>> {
        let Ports { journal, locks, processes, queue, .. } = self.ports();
        let Some(lock) = locks.try_lock(&cast_lock(&order.id))? else {
            return Err(Failure::setup(format!("cast {} is still running", order.id))
                .hint("wait for it, or stop it first"));
        };
        // An earlier run may have left writes that it could not commit.
        journal.commit(Durability::Written).await?;
        let known = journal.cast(&order.id)?;
        let spend = known.as_ref().map(|record| record.spend).unwrap_or_default();
        if let Some(finish) = known.as_ref().and_then(CastRecord::finish) {
            debug!("the cast has finished before, so its recorded result is used");
            return Ok(Opened::AlreadyFinished(Ending::ran(Ok(finish.clone()), spend)));
        }
        if order.parent.is_none() {
            self.clean_up_killed_casts(&order).await?;
            processes.own(&order.id);
        }

        let running = Arc::new(RunningCast::new(self.clone(), order, lock, spend));
        if known.is_some() && queue.is_some() {
            running.reserve_for_remote_children()?;
        }
        let runner = match queue {
            Some(queue) if running.order.parent.is_some() => Runner::Worker(&**queue),
            _ => Runner::Here(Box::new(running.find_start(known.as_ref()).await?)),
        };
        Ok(Opened::Ready(running, runner))
    }

    async fn run_steps(&self, running: &Arc<RunningCast>, start: Start) -> Result<Finish> {
        let Start { mut visit, first_visit, payload, mut replay } = start;
        let listing = self.ports().catalogue.find(&running.order.ritual)?;
        let graph = (listing.graph)()?;
        let cast = Cast::new(running.clone());
        let mut payload = Arc::new(payload);
        loop {
            let node = graph.find(&payload.step)?;
            let visits = running.enter(visit, node, &payload, replay.take());
            if visit - first_visit >= listing.max_steps {
                return Err(over_limit(listing.name, listing.max_steps, "steps", "MAX_STEPS"));
            }
            if let Some(limit) = node.max_visits
                && visits > limit
            {
                return Err(over_limit(node.name, limit, "visits", "MAX_VISITS"));
            }
            let span = debug_span!("step", "{}", node.name);
            match self.run_step(running, node, &payload, &cast).instrument(span).await? {
                Hop::To(next) => payload = Arc::new(next),
                Hop::End(finish) => {
                    // The cast has its result, so a ref that is left over must not fail it.
                    if let Err(failure) = running.forget_used_paid_trees().await {
                        debug!("the refs from before the restart stay: {failure}");
                    }
                    return Ok(finish);
                }
            }
            visit += 1;
            if visit % specs::STEPS_PER_YIELD == 0 {
                tokio::task::yield_now().await;
            }
        }
    }

    async fn run_step(
        &self,
        running: &Arc<RunningCast>,
        node: &Node,
        payload: &Payload,
        cast: &Cast,
    ) -> Result<Hop> {
        let step = node.name;
        running.show(Event::StepBegan { step });
        let exit = AssertUnwindSafe((node.run)(&payload.value, cast)).catch_unwind().await;
        let exit = exit.unwrap_or_else(|_| Err(Failure::failed(format!("step `{step}` panicked"))));
        if running.take_cancelled_a_call() {
            running.keep_cancelled_edits().await;
            self.close_abandoned(&Failure::failed("cancelled by its parent")).await;
            self.ports().journal.commit(Durability::Written).await?;
            if let Some(record) = self.ports().journal.cast(&running.order.id)? {
                running.budget.set_spend(record.spend);
            }
        }
        let mark = match &exit {
            Ok(_) => Mark::Passed,
            Err(failure) if failure.is_interruption() => Mark::Cancelled,
            Err(_) => Mark::Failed,
        };
        running.show(Event::StepEnded { step, mark });
        let exit = match exit {
            Err(failure) if !failure.is_interruption() => {
                debug!("the step failed, and may recover: {failure}");
                (node.recover)(&payload.value, failure)
            }
            Err(pause) if pause.kind == FailureKind::Paused => {
                running.call_on_pause(&pause);
                Err(pause)
            }
            exit => exit,
        };
        match &exit {
            Ok(Hop::To(next)) => debug!("the next step is {}", next.step),
            Ok(Hop::End(finish)) => debug!(gave_up = finish.gave_up, "the cast has a result"),
            Err(failure) => debug!("the cast ends without a result: {failure}"),
        }
        exit
    }
}

#[async_trait]
impl Engine for CastEngine {
    async fn cast(&self, order: Order, stop: BoxFuture<'_, Signal>) -> Ending {
        let Ports { journal, processes, redactor, .. } = self.ports();
        let order = redactor.unsealed(&order);
        let _clear_abandoned = ClearAbandonedOnDrop(self);
        let why = tokio::select! {
            biased;
            why = self.wait_for_interruption(&order, stop) => why,
            mut ending = self.run(order.clone(), None) => {
                if let Ok(finish) = &mut ending.result {
                    redactor.hide_in(&mut finish.value);
                }
                processes.wait_for_dropped().await;
                return ending;
            }
        };
        debug!("cast {} is interrupted: {why}", order.id);
        let why = self.close_abandoned(&why).await;
        let spend = match journal.cast(&order.id) {
            Ok(Some(record)) => record.spend,
            _ => Spend::default(),
        };
        Ending::ran(Err(why), spend)
    }

    fn wanted_hosts(&self) -> Vec<HostPattern> {
        self.ports().processes.wanted_hosts()
    }

    fn missing_login(&self) -> Option<Failure> {
        locked(&self.0.missing_login).clone()
    }
}

fn over_limit(name: &str, limit: u32, unit: &str, constant: &str) -> Failure {
    Failure::failed(format!("`{name}` reached its limit of {limit} {unit}"))
        .hint(format!("look for a loop with no way out, or raise `{constant}`"))
}

/// Ignores poisoning: a step's panic is caught, and leaves none of the engine's state half-changed.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
