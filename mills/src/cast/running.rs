//! One running cast: its state, and the port that its steps call.

use std::{
    collections::HashMap,
    future::poll_fn,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use pacts::{
    agent::AgentKind,
    author::{ForgeCall, GitCall},
    budget::Spend,
    cast::{Cast, CastPort, MediumCall, TypeCheck},
    child::{ChildCall, Order},
    clock::{Timestamp, span},
    coding::{CodingCall, OutputType, Reply},
    decide::{Answer, Question},
    event::{Event, Table},
    failure::{Failure, Result},
    journal::{CallKey, Carried, Checkpoint, Durability},
    lock::Held,
    log::Excerpt,
    pool::{Checkout, Slot},
    process::Processes,
    secret::Secrets,
    services::Services,
    shell::{Output, ShellCall, ShellRun},
    step::{Finish, Node, Payload},
    text::digest,
};
use serde_json::Value;
use tokio::sync::{MappedMutexGuard, MutexGuard};
use tracing::{Instrument, debug};

use super::{
    CastEngine, Ports,
    budget::{BudgetTracker, CostLimit},
    locked,
    playback::Playback,
    replay::Replay,
    unfinished::EditingCall,
};
use crate::specs;

pub(super) struct RunningCast {
    pub engine: CastEngine,
    pub order: Order,
    pub services: Arc<dyn Services>,
    pub processes: Arc<dyn Processes>,
    pub budget: BudgetTracker,
    pub state: Mutex<State>,
    /// Leased at the first pooled call, and kept to the end for its warm caches.
    slot: tokio::sync::Mutex<Option<Lease>>,
}

pub(super) struct Lease(pub Box<dyn Slot>);

#[derive(Default)]
pub(super) struct State {
    pub visit: u32,
    pub carried: Carried,
    pub replay: Replay,
    pub playback: Option<Playback>,
    pub cancelled_a_call: bool,
    pub last_agent: Option<AgentKind>,
    /// Set from the start of a pooled agent until its edits are in a snapshot.
    pub editing_call: Option<EditingCall>,
    /// What this run of the cast has kept from git's garbage collection.
    pub protected: Vec<Checkout>,
    /// How many calls of each content this visit has made.
    call_counts: HashMap<String, u32>,
    current_step: Option<CurrentStep>,
    /// The key of the author's medium whose work is being polled.
    enclosing_medium: Option<CallKey>,
    held: Vec<Held>,
}

struct CurrentStep {
    payload: Arc<Payload>,
    on_pause: fn(&Value, &Cast, &Failure),
}

impl RunningCast {
    pub fn new(engine: CastEngine, order: Order, lock: Held, spend: Spend) -> Self {
        let listing = engine.ports().catalogue.find(&order.ritual);
        let limit = CostLimit::of(&order, listing.is_ok_and(|it| it.for_one_pull_request));
        debug!(spent = %spend.cost, "the cast may spend {limit}");
        let Ports { services, processes, .. } = engine.ports();
        let (services, processes) = match locked(&engine.0.other_projects).get(&order.project.root)
        {
            Some(other) => (other.services.clone(), other.processes.clone()),
            None => (services.clone(), processes.clone()),
        };
        Self {
            services,
            processes,
            budget: BudgetTracker::new(limit, spend),
            state: Mutex::new(State { held: vec![lock], ..State::default() }),
            slot: tokio::sync::Mutex::default(),
            engine,
            order,
        }
    }

    pub fn ports(&self) -> &Ports {
        self.engine.ports()
    }

    pub fn show(&self, event: Event<'_>) {
        self.ports().view.show(&self.order, event);
    }

    pub fn hide(&self, text: &str) -> String {
        self.ports().redactor.hide(text).into_owned()
    }

    /// Restores what a checkpoint carried, and takes its locks again.
    pub fn restore_carried(&self, mut carried: Carried) -> Result<()> {
        let locks = std::mem::take(&mut carried.locks);
        locked(&self.state).carried = carried;
        for lock in locks {
            if !self.hold(&lock)? {
                return Err(Failure::paused(format!("another cast now holds {lock}"))
                    .hint("wait for that cast to end"));
            }
        }
        Ok(())
    }

    /// Begins a visit, and says which visit to this step it is, if the step limits them.
    /// A resumed visit has its checkpoint already.
    pub fn enter(
        &self,
        visit: u32,
        node: &Node,
        payload: &Arc<Payload>,
        replay: Option<Replay>,
    ) -> u32 {
        let Ports { journal, clock, .. } = self.ports();
        let mut state = locked(&self.state);
        if replay.is_none() {
            if node.max_visits.is_some() {
                *state.carried.visits.entry(node.name.to_owned()).or_default() += 1;
            }
            let checkpoint = Checkpoint {
                visit,
                at: clock.now(),
                payload: Payload::clone(payload),
                carried: state.carried.clone(),
            };
            journal.checkpoint(&self.order.id, checkpoint);
        }
        state.visit = visit;
        state.current_step =
            Some(CurrentStep { payload: payload.clone(), on_pause: node.on_pause });
        state.call_counts.clear();
        state.replay = replay.unwrap_or_default();
        state.carried.visits.get(node.name).copied().unwrap_or_default()
    }

    /// Tells the current step of a pause, at most once for each visit.
    pub fn call_on_pause(self: &Arc<Self>, pause: &Failure) {
        let Some(step) = locked(&self.state).current_step.take() else { return };
        let cast = Cast::new(self.clone());
        let on_pause = AssertUnwindSafe(|| (step.on_pause)(&step.payload.value, &cast, pause));
        if catch_unwind(on_pause).is_err() {
            debug!("`on_pause` of {} panicked", step.payload.step);
        }
    }

    pub fn take_cancelled_a_call(&self) -> bool {
        std::mem::take(&mut locked(&self.state).cancelled_a_call)
    }

    pub fn key(&self, medium: &str, args: &str) -> CallKey {
        let mut state = locked(&self.state);
        // On a resume, a finished medium does not make its inner calls again. So they are counted
        // apart from identical calls outside the medium.
        let enclosing = state.enclosing_medium.as_ref().map_or("", CallKey::as_str);
        let content = digest([medium, args, enclosing]);
        let is_inner = state.enclosing_medium.is_some();
        let count = state.call_counts.entry(content.clone()).or_default();
        *count += 1;
        CallKey::of(&content, *count, is_inner)
    }

    /// The cast's worktree. Pooled calls take turns in it.
    pub async fn slot(&self, checkout: &Checkout) -> Result<MappedMutexGuard<'_, Lease>> {
        self.protect(checkout).await;
        let mut slot = self.slot.lock().await;
        let leased = match slot.take() {
            Some(leased) => leased,
            None => Lease(self.services.pool().await?.lease(checkout).await?),
        };
        let mut slot = MutexGuard::map(slot, |slot| slot.insert(leased));
        // A cancelled call's programs may still be writing there.
        self.ports().processes.wait_for_dropped().await;
        if let Some(kept) = self.keep_unfinished_edits(&mut *slot.0).await {
            self.say(kept);
        }
        Ok(slot)
    }

    /// Keeps the edits of a call that was dropped, and gives a line that says where they are.
    pub async fn keep_edits_in_idle_slot(&self) -> Option<String> {
        let mut slot = self.slot.try_lock().ok()?;
        self.keep_unfinished_edits(&mut *slot.as_mut()?.0).await
    }

    /// For a call that its step has cancelled, which leaves no failure to carry a hint.
    pub async fn keep_cancelled_edits(&self) {
        if let Some(kept) = self.keep_edits_in_idle_slot().await {
            self.say(kept);
        }
    }

    /// Gives the worktree back, unless a call is using it. Each call restores its own files.
    pub async fn release_slot(&self) {
        self.keep_cancelled_edits().await;
        if let Ok(mut slot) = self.slot.try_lock()
            && slot.is_some()
        {
            self.ports().processes.wait_for_dropped().await;
            *slot = None;
        }
    }
}

#[async_trait]
impl CastPort for RunningCast {
    fn order(&self) -> &Order {
        &self.order
    }

    fn services(&self) -> &dyn Services {
        &*self.services
    }

    fn spend(&self) -> Spend {
        self.budget.spend()
    }

    fn children_waiting(&self) -> usize {
        let own = &self.order.id;
        let waiting = locked(&self.engine.0.waiting);
        let hanging = locked(&self.engine.0.hanging);
        waiting.iter().chain(&*hanging).filter(|id| *id != own && id.is_within(own)).count()
    }

    fn now(&self) -> Timestamp {
        self.ports().clock.now()
    }

    fn last_agent(&self) -> Option<AgentKind> {
        locked(&self.state).last_agent
    }

    fn has_timed_out(&self) -> bool {
        locked(&self.engine.0.hanging).contains(&self.order.id)
    }

    fn say(&self, text: String) {
        self.show(Event::Said(&text));
    }

    fn report(&self, table: Table) {
        self.show(Event::Report(&table));
    }

    fn work_kept(&self) {
        self.ports().view.work_kept();
    }

    fn hold_checkout(&self) -> Result<()> {
        self.lock_checkout()
    }

    fn delay_stop(&self) -> Held {
        Box::new(self.engine.0.stop_delays.subscribe())
    }

    fn hold(&self, lock: &str) -> Result<bool> {
        let mut state = locked(&self.state);
        if !state.carried.locks.contains(lock) {
            let Some(held) = self.ports().locks.try_lock(lock)? else { return Ok(false) };
            state.held.push(held);
            state.carried.locks.insert(lock.to_owned());
        }
        Ok(true)
    }

    async fn excerpt(&self, log: &str) -> Result<Excerpt> {
        self.keep_log(log).await
    }

    fn read_back(&self, output: &Output) -> Output {
        self.with_middle(output).unwrap_or_else(|| output.clone())
    }

    async fn sleep(&self, duration: Duration) -> Result<()> {
        let call = self.call("sleep", &span(duration), &duration)?;
        if let Some(result) = call.recall().await {
            return result;
        }
        let rite = call.begin(String::new()).await?;
        self.ports().clock.sleep(duration).await;
        rite.end(Ok(())).await
    }

    async fn shell(&self, call: ShellCall) -> Result<ShellRun> {
        self.run_shell(call).await
    }

    async fn coding(&self, call: CodingCall) -> Result<Reply> {
        self.run_coding(call, None).await
    }

    async fn coding_for_output(&self, call: CodingCall, output_type: OutputType) -> Result<Reply> {
        self.run_coding_for_output(call, output_type).await
    }

    async fn forge(&self, call: ForgeCall<'_>) -> Result<Value> {
        self.run_forge(call).await
    }

    async fn git(&self, call: GitCall<'_>) -> Result<Value> {
        self.run_git(call).await
    }

    async fn guard(&self, checkout: &Checkout) -> Result<Value> {
        self.run_guard(checkout).await
    }

    async fn decide(&self, question: Question) -> Result<Answer> {
        self.run_decide(question).await
    }

    async fn child(&self, call: ChildCall, result_type: Option<TypeCheck>) -> Result<Finish> {
        self.run_child(call, result_type).await
    }

    async fn medium(
        &self,
        call: MediumCall,
        mut work: BoxFuture<'_, Result<Value>>,
    ) -> Result<Value> {
        let MediumCall { medium, title, args, result_type } = call;
        let call = self.call(&medium, &title, &args)?;
        if let Some(result) = call.recall_value(result_type).await {
            return result;
        }
        let mut rite = call.begin(args.to_string()).await?;
        // The work may be a write to the outside world.
        rite.durability = Durability::Synced;
        let key = rite.record.key.clone();
        let work = poll_fn(|context| {
            let outer = locked(&self.state).enclosing_medium.replace(key.clone());
            let polled = work.as_mut().poll(context);
            locked(&self.state).enclosing_medium = outer;
            polled
        });
        let result = tokio::select! {
            biased;
            result = work.instrument(rite.span.clone()) => result,
            () = self.ports().clock.sleep(specs::LONGEST_WAIT) => {
                Err(Failure::failed(format!("{medium} timed out after {}", span(specs::LONGEST_WAIT))))
            }
        };
        rite.end(result).await
    }
}
