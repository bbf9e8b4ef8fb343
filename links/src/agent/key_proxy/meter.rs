//! What one call has spent through its proxies, and the refusal once its budget is spent.

use std::{
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use pacts::{
    agent::{AgentEvent, AgentHost, AgentRun},
    budget::{Spend, Usd},
    failure::{Failure, Result},
};
use serde_json::Value;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::{
    super::{failures, time_limits::EXIT_GRACE},
    prices::{Tariff, Tokens},
    usage::UsageReader,
};

/// A request is counted when it ends, so this bounds how far a call can overshoot its budget.
const MOST_REQUESTS_AT_ONCE: u32 = 16;

/// Two sums of the same tokens may differ by rounding.
const ROUNDING: Usd = Usd(0.0001);

pub(in crate::agent) struct Meter {
    limit: Usd,
    state: Mutex<State>,
    has_counted: Notify,
    requests: Arc<Semaphore>,
}

#[derive(Default)]
struct State {
    /// `None` until a request has been counted.
    counted: Option<Usd>,
    /// What the agent itself has last reported.
    reported: Spend,
    /// Why the cast has no budget left, although this call has.
    cast_is_spent: Option<Failure>,
    /// Why a request was refused.
    refusal: Option<Failure>,
}

impl Meter {
    pub fn new(limit: Usd) -> Arc<Self> {
        let requests = Arc::new(Semaphore::new(MOST_REQUESTS_AT_ONCE as usize));
        Arc::new(Self { limit, state: Mutex::default(), has_counted: Notify::new(), requests })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if the budget is spent.
    pub(super) async fn admit(self: &Arc<Self>, request: &[u8]) -> Option<Tally> {
        let permit = self.requests.clone().acquire_owned().await.ok()?;
        let mut state = self.state();
        let mut refusal = state.cast_is_spent.clone();
        if state.counted.unwrap_or_default() >= self.limit {
            refusal = Some(failures::cost_limit_reached(self.limit));
        }
        if refusal.is_some() {
            state.refusal = refusal;
            return None;
        }
        Some(Tally {
            meter: self.clone(),
            tariff: serde_json::from_slice(request).unwrap_or_default(),
            request_bytes: request.len(),
            reader: UsageReader::default(),
            counted: Usd(0.0),
            is_billed: true,
            _permit: permit,
        })
    }

    /// The agent knows its prices best, but not what its commands have spent.
    fn spend(&self) -> Spend {
        let state = self.state();
        match state.counted {
            Some(cost) if cost > state.reported.cost + ROUNDING => {
                Spend { agent_calls: 1, cost, estimated: true, unpriced: false }
            }
            _ => state.reported,
        }
    }
}

/// One request. It is counted when its answer gives its usage, or else when it is dropped.
pub(super) struct Tally {
    meter: Arc<Meter>,
    tariff: Tariff,
    request_bytes: usize,
    reader: UsageReader,
    counted: Usd,
    is_billed: bool,
    _permit: OwnedSemaphorePermit,
}

impl Tally {
    pub fn read(&mut self, chunk: &[u8]) {
        self.reader.read(chunk);
        if let Some(tokens) = self.reader.final_tokens() {
            self.count(tokens);
        }
    }

    /// For a request that the provider has refused, or never got.
    pub fn cancel(mut self) {
        self.is_billed = false;
    }

    fn count(&mut self, tokens: Tokens) {
        let cost = self.tariff.cost(tokens);
        let mut state = self.meter.state();
        state.counted = Some(state.counted.unwrap_or_default() + (cost - self.counted));
        self.counted = cost;
        self.meter.has_counted.notify_one();
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        if self.is_billed {
            let tokens = self.reader.finish(self.request_bytes);
            self.count(tokens);
        }
    }
}

/// The cast as an agent sees it, with the proxies' count in every charge.
pub(in crate::agent) struct MeteredHost<'a> {
    host: &'a dyn AgentHost,
    pub meter: Arc<Meter>,
}

impl<'a> MeteredHost<'a> {
    pub fn new(host: &'a dyn AgentHost, limit: Usd) -> Self {
        Self { host, meter: Meter::new(limit) }
    }

    /// Runs a call that was given this host, and charges the cast as the proxies count.
    pub async fn watch(&self, call: impl Future<Output = AgentRun>) -> AgentRun {
        let mut call = pin!(call);
        let AgentRun { reply, spend } = loop {
            tokio::select! {
                run = &mut call => break run,
                // The proxy acts on a spent budget, when the next request comes.
                () = self.meter.has_counted.notified() => drop(self.charge_cast()),
            }
        };
        // The requests that the agent's end has cut off are counted as they are dropped.
        let _ = timeout(EXIT_GRACE, self.meter.requests.acquire_many(MOST_REQUESTS_AT_ONCE)).await;
        self.meter.state().reported = spend;
        let refusal = self.meter.state().refusal.take();
        AgentRun {
            reply: reply.map_err(|failure| refusal.unwrap_or(failure)),
            spend: self.meter.spend(),
        }
    }

    fn charge_cast(&self) -> Result<()> {
        let charged = self.host.charge(Spend { agent_calls: 1, ..self.meter.spend() });
        self.meter.state().cast_is_spent = charged.clone().err();
        charged
    }
}

#[async_trait]
impl AgentHost for MeteredHost<'_> {
    fn observe(&self, event: AgentEvent) {
        self.host.observe(event);
    }

    fn charge(&self, so_far: Spend) -> Result<()> {
        self.meter.state().reported = so_far;
        self.charge_cast()
    }

    async fn approve(&self, tool: &str, input: &Value) -> Result<bool> {
        self.host.approve(tool, input).await
    }

    async fn ask(&self, question: &str, options: &[String]) -> Result<String> {
        self.host.ask(question, options).await
    }
}
