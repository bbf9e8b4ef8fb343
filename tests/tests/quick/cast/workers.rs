//! Which worker a child is offered to first. The queue is a stand-in, in this process.

use std::{
    future::pending,
    sync::{Arc, Mutex},
};

use inits::app::Machine;
use pacts::{
    child::Order,
    engine::App,
    journal::CastId,
    project::Project,
    queue::{ParentChannel, Queue, RemoteCast},
    step::Finish,
};
use rituals::{Catalogue, prelude::*};
use tests::scratch::Scratch;

use super::replay::Nobody;

const WORKER: &str = "the-worker";

/// Casts children with one subject. Each result names the worker, but only one child keeps work.
#[derive(clap::Args, Serialize, Deserialize)]
struct Parent {}

impl Ritual for Parent {
    const NAME: &'static str = "parent";
    type First = Self;

    fn first(self) -> Self {
        self
    }
}

impl Step for Parent {
    type Exits = (Done<()>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        for ritual in ["plain", "keeps_work", "plain", "plain"] {
            cast.child("child").flags([ritual]).subject("the subject").await?;
        }
        done(())
    }
}

#[derive(Default)]
struct OneWorker {
    asked_first: Mutex<Vec<Option<String>>>,
}

#[async_trait::async_trait]
impl Queue for OneWorker {
    fn name(&self) -> String {
        "a stand-in".into()
    }

    async fn run(&self, child: RemoteCast, channel: ParentChannel) -> Result<Finish> {
        self.asked_first.lock().unwrap().push(child.progress.worker);
        channel.progress.send_modify(|progress| {
            progress.worker = Some(WORKER.into());
            progress.work_kept = child.order.flags == ["keeps_work"];
        });
        Ok(Finish { value: WORKER.into(), gave_up: false })
    }

    async fn withdraw(&self, _: &CastId) -> Result<bool> {
        Ok(false)
    }
}

#[tokio::test]
async fn only_a_worker_that_kept_work_is_asked_first() {
    let scratch = Scratch::default();
    let catalogue = Catalogue::default().with::<Parent>();
    let machine = Machine::new(catalogue, scratch.env().into_iter().collect());
    let project = Arc::new(Project { root: scratch.path("tmp"), ..Project::default() });
    let queue = Arc::new(OneWorker::default());
    let engine = machine.engine(&project, Arc::new(Nobody), Arc::new(Nobody), Some(queue.clone()));
    let order = Order::new(CastId::new("parent"), Parent::NAME, Vec::new(), project);

    engine.unwrap().cast(order, Box::pin(pending())).await.result.unwrap();
    assert_eq!(*queue.asked_first.lock().unwrap(), [None, None, Some(WORKER.into()), None]);
}
