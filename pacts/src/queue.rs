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

/// A child cast on its way. It holds no secret, and nothing that is one machine's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemoteCast {
    pub order: Order,
    /// No two with the same subject run at once.
    pub subject: Option<String>,
    /// What earlier runs have come to.
    pub progress: RemoteProgress,
}

/// How far a child has come, over all its runs on all workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RemoteProgress {
    pub spend: Spend,
    /// The worker that had it last, and so has its work. That one is asked first.
    pub worker: Option<String>,
    /// How much news there has been. Only the latest is kept.
    pub told: u64,
    pub news: VecDeque<RemoteEvent>,
    /// How many questions there have been, and the last while it is open.
    pub asked: u64,
    pub question: Option<Question>,
}

impl RemoteProgress {
    /// It is sent whole each time.
    const NEWS_KEPT: usize = 100;

    pub fn tell(&mut self, news: RemoteEvent) {
        self.told += 1;
        self.news.push_back(news);
        self.news.drain(..self.news.len().saturating_sub(Self::NEWS_KEPT));
    }

    /// What has come after the first `heard`, each with its number.
    pub fn after(&self, heard: u64) -> impl Iterator<Item = (u64, &RemoteEvent)> {
        let first = self.told.saturating_sub(self.news.len() as u64) + 1;
        (first..).zip(&self.news).filter(move |(number, _)| *number > heard)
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

/// A child's end of its tie to its parent.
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
    async fn run(&self, parcel: RemoteCast, line: ParentChannel) -> Result<Finish>;

    /// Has a child stopped. False if it was not running.
    async fn withdraw(&self, child: &CastId) -> Result<bool>;
}

/// A parcel in a worker's hands.
pub struct Delivery {
    pub parcel: RemoteCast,
    pub line: ParentChannel,
    pub stop: oneshot::Receiver<Signal>,
    pub result: oneshot::Sender<Result<Finish>>,
}

/// What a worker is there for.
pub struct Offer {
    pub worker: String,
    pub rituals: Vec<String>,
    /// How many parcels it is given at a time of each ritual. Those that it had before come on top.
    pub jobs: u32,
}

/// One repository's queue, from both ends.
#[async_trait]
pub trait Scheduler: Queue {
    /// What this machine is called there.
    fn machine(&self) -> String;

    /// Delivers parcels. After `stop` it stops them, hands them back for others, and returns.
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
    fn news_keeps_its_numbers_when_the_oldest_is_dropped() {
        let mut progress = RemoteProgress::default();
        (1..=250).for_each(|number: u32| progress.tell(RemoteEvent::Said(number.to_string())));
        let numbers = |heard| progress.after(heard).map(|(number, _)| number).collect::<Vec<_>>();
        assert_eq!((numbers(0).len(), numbers(248), numbers(250)), (100, vec![249, 250], vec![]));
        assert_eq!(progress.after(199).next(), Some((200, &RemoteEvent::Said("200".into()))));
    }
}
