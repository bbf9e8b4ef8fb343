//! One running cast: its state, and the port that its steps call.

use std::{
    collections::HashMap,
    future::poll_fn,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use pacts::{
    budget::Spend,
    cast::{CastPort, MediumCall},
    child::{ChildCall, Order},
    clock::span,
    coding::{CodingCall, Reply},
    decide::{Answer, Question},
    event::{Event, Table},
    failure::{Failure, Result},
    journal::{CallKey, Carried, Checkpoint, Durability},
    lock::Held,
    log::Excerpt,
    pool::{Checkout, Slot},
    secret::Secrets,
    services::Services,
    shell::{Output, ShellCall, ShellRun},
    step::{Finish, Node, Payload},
    text::digest,
};
use serde_json::Value;
use tokio::sync::{MappedMutexGuard, MutexGuard};

use super::{CastEngine, Ports, locked, purse::Purse, rehearsal::Rehearsal, replay::Replay};
use crate::specs;

pub(super) struct Live {
    pub caster: CastEngine,
    pub order: Order,
    pub services: Arc<dyn Services>,
    pub purse: Purse,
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
    pub rehearsal: Option<Rehearsal>,
    pub cancelled_a_call: bool,
    /// How many calls of each content this visit has made.
    places: HashMap<String, u32>,
    /// The key of the author's medium whose work is being polled.
    inside: Option<CallKey>,
    held: Vec<Held>,
}

impl Live {
    pub fn new(caster: CastEngine, order: Order, claim: Held, spend: Spend) -> Self {
        Self {
            services: caster.ports().services.clone(),
            purse: Purse::new(order.budget, spend),
            state: Mutex::new(State { held: vec![claim], ..State::default() }),
            slot: tokio::sync::Mutex::default(),
            caster,
            order,
        }
    }

    pub fn ports(&self) -> &Ports {
        self.caster.ports()
    }

    pub fn show(&self, event: Event<'_>) {
        self.ports().view.show(&self.order, event);
    }

    pub fn hide(&self, text: &str) -> String {
        self.ports().redactor.hide(text).into_owned()
    }

    /// Takes up what an earlier run carried, its locks included.
    pub fn carry(&self, mut carried: Carried) -> Result<()> {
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
    pub fn enter(&self, visit: u32, node: &Node, payload: &Payload, replay: Option<Replay>) -> u32 {
        let Ports { journal, clock, .. } = self.ports();
        let mut state = locked(&self.state);
        if replay.is_none() {
            if node.max_visits.is_some() {
                *state.carried.visits.entry(node.name.to_owned()).or_default() += 1;
            }
            let (payload, carried) = (payload.clone(), state.carried.clone());
            let checkpoint = Checkpoint { visit, at: clock.now(), payload, carried };
            journal.checkpoint(&self.order.id, checkpoint);
        }
        state.visit = visit;
        state.places.clear();
        state.replay = replay.unwrap_or_default();
        state.carried.visits.get(node.name).copied().unwrap_or_default()
    }

    pub fn cancelled_a_call(&self) -> bool {
        std::mem::take(&mut locked(&self.state).cancelled_a_call)
    }

    pub fn key(&self, medium: &str, args: &str) -> CallKey {
        let mut state = locked(&self.state);
        // A finished medium's calls are not made again on a resume, so they take no place from
        // identical ones outside it.
        let content = digest([medium, args, state.inside.as_ref().map_or("", CallKey::as_str)]);
        let place = state.places.entry(content.clone()).or_default();
        *place += 1;
        let place = *place;
        CallKey::of(&content, place, state.inside.is_some())
    }

    /// The cast's worktree. Pooled calls take turns in it.
    pub async fn slot(&self, checkout: &Checkout) -> Result<MappedMutexGuard<'_, Lease>> {
        let mut slot = self.slot.lock().await;
        let leased = match slot.take() {
            Some(leased) => leased,
            None => Lease(self.services.pool().await?.lease(checkout).await?),
        };
        let slot = MutexGuard::map(slot, |slot| slot.insert(leased));
        // A cancelled call's programs may still be writing there.
        self.ports().processes.wait_for_dropped().await;
        Ok(slot)
    }

    /// Gives the worktree back, unless a call is using it. Each call restores its own files.
    pub async fn release_slot(&self) {
        if let Ok(mut slot) = self.slot.try_lock()
            && slot.is_some()
        {
            self.ports().processes.wait_for_dropped().await;
            *slot = None;
        }
    }
}

#[async_trait]
impl CastPort for Live {
    fn order(&self) -> &Order {
        &self.order
    }

    fn services(&self) -> &dyn Services {
        &*self.services
    }

    fn spend(&self) -> Spend {
        self.purse.spend()
    }

    fn children_waiting(&self) -> usize {
        let below = self.order.id.child("");
        let waiting = locked(&self.caster.0.waiting);
        waiting.iter().filter(|id| id.as_str().starts_with(below.as_str())).count()
    }

    fn say(&self, text: String) {
        self.show(Event::Said(&text));
    }

    fn report(&self, table: Table) {
        self.show(Event::Report(&table));
    }

    fn work_kept(&self) {}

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
        let rite = call.begin(String::new())?;
        self.ports().clock.sleep(duration).await;
        rite.end(Ok(()))
    }

    async fn shell(&self, call: ShellCall) -> Result<ShellRun> {
        self.run_shell(call).await
    }

    async fn coding(&self, call: CodingCall) -> Result<Reply> {
        self.run_coding(call).await
    }

    async fn decide(&self, question: Question) -> Result<Answer> {
        self.run_decide(question).await
    }

    async fn child(&self, call: ChildCall) -> Result<Finish> {
        self.run_child(call).await
    }

    async fn medium(
        &self,
        call: MediumCall,
        mut work: BoxFuture<'_, Result<Value>>,
    ) -> Result<Value> {
        let MediumCall { medium, title, args } = call;
        let call = self.call(&medium, &title, &args)?;
        if let Some(result) = call.recall().await {
            return result;
        }
        let mut rite = call.begin(args.to_string())?;
        // It may be a write to the outside world.
        rite.durability = Durability::Synced;
        let key = rite.record.key.clone();
        let work = poll_fn(|context| {
            let outer = locked(&self.state).inside.replace(key.clone());
            let polled = work.as_mut().poll(context);
            locked(&self.state).inside = outer;
            polled
        });
        let result = tokio::select! {
            biased;
            result = work => result,
            () = self.ports().clock.sleep(specs::LONGEST_WAIT) => {
                Err(Failure::failed(format!("{medium} timed out after {}", span(specs::LONGEST_WAIT))))
            }
        };
        rite.end(result)
    }
}
