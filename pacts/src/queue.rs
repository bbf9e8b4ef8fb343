//! The port through which child casts reach other machines.

use std::collections::VecDeque;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot, watch};

use crate::{
    agent::AgentEvent,
    budget::Spend,
    child::Order,
    decide::{Answer, Question},
    event::Mark,
    failure::{Result, Signal},
    journal::CastId,
    step::Finish,
};

/// Where a cast's children run, and where it came from itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    #[default]
    Here,
    /// Its children go to Temporal.
    Temporal,
    /// It is on the worker of this name, and the child of `sender` on another machine.
    Worker { name: String, sender: Option<CastId> },
}

/// A child cast that is sent to a worker. It holds no secret, and nothing that is one machine's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemoteCast {
    pub order: Order,
    /// No two with the same subject run at once.
    pub subject: Option<String>,
    /// The progress of its earlier runs.
    pub progress: RemoteProgress,
}

/// How far a child has come, over all its runs on all workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RemoteProgress {
    pub spend: Spend,
    /// The worker that had it last, and so has its work. That worker is asked first.
    pub worker: Option<String>,
    /// The child has left work in that worker's repository.
    #[serde(default)]
    pub work_kept: bool,
    /// How many events there have been.
    #[serde(rename = "told")]
    pub events_sent: u64,
    #[serde(rename = "news")]
    pub latest_events: VecDeque<RemoteEvent>,
    /// How many questions there have been, and the last while it is open.
    pub asked: u64,
    pub question: Option<Question>,
}

impl RemoteProgress {
    /// Bounds the size of the progress, which is sent whole each time.
    const EVENTS_KEPT: usize = 100;

    pub fn push_event(&mut self, event: RemoteEvent) {
        self.events_sent += 1;
        self.latest_events.push_back(event);
        self.latest_events.drain(..self.latest_events.len().saturating_sub(Self::EVENTS_KEPT));
    }

    /// The events after the first `seen`, each with its number.
    pub fn events_after(&self, seen: u64) -> impl Iterator<Item = (u64, &RemoteEvent)> {
        let first = self.events_sent.saturating_sub(self.latest_events.len() as u64) + 1;
        (first..).zip(&self.latest_events).filter(move |(number, _)| *number > seen)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemoteEvent {
    /// A worker has begun a run, so any earlier one is over.
    TakenBy(String),
    Step(String),
    CallBegan {
        call: u64,
        medium: String,
        title: String,
    },
    Agent {
        call: u64,
        event: AgentEvent,
    },
    CallEnded {
        call: u64,
        mark: Mark,
        detail: String,
        millis: u64,
    },
    Said(String),
}

/// The answer to the question of this number.
pub type Answered = Option<(u64, Answer)>;

/// A child's end of the channel to its parent.
pub struct ParentChannel {
    pub progress: watch::Sender<RemoteProgress>,
    pub answers: watch::Receiver<Answered>,
}

#[async_trait]
pub trait Queue: Send + Sync {
    /// The queue and its server, for people.
    fn name(&self) -> String;

    /// Runs the child to its end. One that is known is followed, resumed, or answered if it has
    /// finished. Dropping the call leaves it running.
    async fn run(&self, remote_cast: RemoteCast, channel: ParentChannel) -> Result<Finish>;

    /// Stops a child. False if it was not running.
    async fn withdraw(&self, child: &CastId) -> Result<bool>;
}

/// A child cast that a worker has received.
pub struct Delivery {
    pub parcel: RemoteCast,
    pub line: ParentChannel,
    pub stop: oneshot::Receiver<Signal>,
    pub result: oneshot::Sender<Result<Finish>>,
}

/// What a worker offers to run.
pub struct Offer {
    pub worker: String,
    pub rituals: Vec<String>,
    /// How many new casts of each ritual the worker is given at a time. Casts that it had before do
    /// not count.
    pub jobs: u32,
}

/// One repository's queue, from both ends.
#[async_trait]
pub trait Scheduler: Queue {
    /// What this machine is called there.
    fn machine(&self) -> String;

    /// Delivers child casts. After `stop` it stops them, hands them back for others, and returns.
    async fn serve(
        &self,
        offer: Offer,
        deliveries: mpsc::UnboundedSender<Delivery>,
        stop: BoxFuture<'static, Signal>,
    ) -> Result<()>;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_keep_their_numbers_when_the_oldest_is_dropped() {
        let mut progress = RemoteProgress::default();
        (1..=250)
            .for_each(|number: u32| progress.push_event(RemoteEvent::Said(number.to_string())));
        let numbers =
            |seen| progress.events_after(seen).map(|(number, _)| number).collect::<Vec<_>>();
        assert_eq!((numbers(0).len(), numbers(248), numbers(250)), (100, vec![249, 250], vec![]));
        assert_eq!(
            progress.events_after(199).next(),
            Some((200, &RemoteEvent::Said("200".into())))
        );
    }
}
