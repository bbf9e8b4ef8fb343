//! Where a run of a cast starts: at the first step, at its last checkpoint, or at the first step
//! again because the ritual has changed since that checkpoint.

use pacts::{
    event::{Event, Mark},
    failure::{Failure, Result, Signal},
    journal::{CallRecord, Carried, CastRecord, Checkpoint, Restart},
    step::{Graph, Payload},
};
use tracing::debug;

use super::{Ports, replay::Replay, running::RunningCast};

pub(super) struct Start {
    pub visit: u32,
    /// The visit at which the ritual last started from its flags. `MAX_STEPS` counts from there.
    pub first_visit: u32,
    pub payload: Payload,
    /// Present when the visit has run before.
    pub replay: Option<Replay>,
}

impl RunningCast {
    pub(super) async fn find_start(&self, known: Option<&CastRecord>) -> Result<Start> {
        let Ports { journal, catalogue, .. } = self.ports();
        let id = &self.order.id;
        let listing = catalogue.find(&self.order.ritual)?;
        let last = match known {
            Some(_) => journal.checkpoints(id, 1)?.pop(),
            None => None,
        };
        let Some(Checkpoint { visit, payload, carried, .. }) = last else {
            let payload = listing.first(&self.order.flags)?;
            return Ok(Start { visit: 1, first_visit: 1, payload, replay: None });
        };
        let calls = journal.calls(id, visit)?;
        self.close_open_calls(&calls);

        if let Some(change) = why_it_cannot_resume(&(listing.graph)()?, &payload) {
            let first = listing.first(&self.order.flags)?;
            return self.restart(visit + 1, first, &change).await;
        }

        debug!("the cast resumes at step {}, visit {visit}", payload.step);
        let mut first_visit = 1;
        if let Some(restart) = &carried.restart {
            first_visit = restart.visit;
            self.load_paid_calls(restart)?;
        }
        self.restore_carried(carried)?;
        let failed = known.and_then(CastRecord::failure).is_some_and(|why| !why.is_interruption());
        let (replay, retried) = Replay::new(calls, failed);
        for key in retried {
            debug!(%key, "the step failed on this call, so the call will run again");
            journal.discard(id, visit, &key);
        }
        Ok(Start { visit, first_visit, payload, replay: Some(replay) })
    }

    /// A call that runs again replaces its open record, which would lose what it has cost.
    fn close_open_calls(&self, calls: &[CallRecord]) {
        for call in calls.iter().filter(|call| call.mark == Mark::Open) {
            let detail = Failure::stopped(Signal::Kill).message;
            let closed = CallRecord { mark: Mark::Cancelled, detail, ..call.clone() };
            self.ports().journal.call(&self.order.id, closed);
        }
    }

    /// The cast keeps its id, so its spend and its log carry over. Its visit counts, conversations
    /// and locks do not, since they belong to steps that will run again.
    async fn restart(&self, visit: u32, first: Payload, change: &str) -> Result<Start> {
        debug!("the cast restarts at visit {visit}: {change}");
        self.show(Event::Said(&format!(
            "`{}` has changed since this cast stopped: {change}. The cast starts again from its \
             flags, and keeps the work that was paid for.",
            self.order.ritual
        )));
        let children = self.ports().journal.children(&self.order.id)?;
        let children = children.into_iter().map(|child| child.order.id).collect();
        let restart = Restart { visit, children };
        self.load_paid_calls(&restart)?;
        self.keep_paid_trees().await?;
        self.restore_carried(Carried { restart: Some(restart), ..Carried::default() })?;
        Ok(Start { visit, first_visit: visit, payload: first, replay: None })
    }
}

fn why_it_cannot_resume(graph: &Graph, payload: &Payload) -> Option<String> {
    let step = &payload.step;
    let Some(node) = graph.node(step) else {
        return Some(format!("its step `{step}` is gone"));
    };
    let misfit = (node.check_payload)(&payload.value).err()?;
    debug!("the saved payload of {step} does not fit: {misfit}");
    Some(format!("its step `{step}` now takes other data"))
}
