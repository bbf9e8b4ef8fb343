//! Where a run of a cast starts: at the first step, at its last checkpoint, or at the first step
//! again because the ritual has changed since that checkpoint.

use std::collections::BTreeSet;

use pacts::{
    budget::Spend,
    event::{Event, Mark},
    failure::{Failure, Result, Signal},
    journal::{CallKey, CallRecord, Carried, CastId, CastRecord, Checkpoint, QuestionId, Restart},
    step::{Graph, Payload},
};
use tracing::debug;

use super::{Ports, replay::Replay, running::RunningCast};

/// What a restart is called among the calls of a cast's log.
const MEDIUM: &str = "restart";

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
            let mut questions = self.questions_that_the_user_answered()?;
            if let Some(earlier) = carried.restart {
                questions.extend(earlier.questions);
            }
            return self.restart(visit + 1, first, &change, questions).await;
        }

        debug!("the cast resumes at step {}, visit {visit}", payload.step);
        let mut first_visit = 1;
        if let Some(restart) = &carried.restart {
            first_visit = restart.visit;
            self.load_earlier_answers(&restart.questions)?;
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
    async fn restart(
        &self,
        visit: u32,
        first: Payload,
        change: &str,
        questions: BTreeSet<QuestionId>,
    ) -> Result<Start> {
        self.load_earlier_answers(&questions)?;
        debug!("the cast restarts at visit {visit}: {change}");
        if !self.parent_has_restarted()? {
            self.show(Event::Said(&format!(
                "`{}` has changed since this cast stopped: {change}. The cast starts again from \
                 its flags, and keeps the work that was paid for.",
                self.order.ritual
            )));
        }
        let children = self.ports().journal.children(&self.order.id)?;
        let children = children.into_iter().map(|child| child.order.id).collect();
        let restart = Restart { visit, children, questions };
        self.load_paid_calls(&restart)?;
        self.keep_paid_trees().await?;
        self.restore_carried(Carried { restart: Some(restart), ..Carried::default() })?;
        self.record_restart(visit - 1, change);
        Ok(Start { visit, first_visit: visit, payload: first, replay: None })
    }

    fn parent_has_restarted(&self) -> Result<bool> {
        match &self.order.parent {
            Some(parent) => Ok(self.latest_restart(parent)?.is_some()),
            None => Ok(false),
        }
    }

    pub(super) fn latest_restart(&self, cast: &CastId) -> Result<Option<Restart>> {
        let last = self.ports().journal.checkpoints(cast, 1)?.pop();
        Ok(last.and_then(|checkpoint| checkpoint.carried.restart))
    }

    /// Ends the last visit of the old ritual with a record, so that the log explains what follows.
    fn record_restart(&self, last_visit: u32, change: &str) {
        let Ports { journal, clock, .. } = self.ports();
        let now = clock.now();
        let record = CallRecord {
            visit: last_visit,
            key: CallKey::new(MEDIUM),
            medium: MEDIUM.to_owned(),
            title: format!("the ritual has changed, and starts again: {change}"),
            input: String::new(),
            began: now,
            ended: now,
            mark: Mark::Passed,
            detail: String::new(),
            spend: Spend::default(),
            result: None,
        };
        journal.call(&self.order.id, record);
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
