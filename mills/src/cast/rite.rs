//! What every call goes through: recall it from the journal, or show it, run it and record it.

use std::sync::atomic::Ordering;

use pacts::{
    budget::{Spend, Usd},
    cast::{TypeCheck, type_check},
    event::{Event, Mark},
    failure::Result,
    journal::{CallKey, CallRecord, Durability, RiteId},
    secret::edit_strings,
    text::headline,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tracing::{Span, debug, debug_span};

use super::{
    locked,
    replay::{Recall, Waiting},
    running::RunningCast,
};
use crate::specs;

/// A call that has its key, and has not begun.
pub(super) struct Call<'a> {
    running: &'a RunningCast,
    pub key: CallKey,
    pub visit: u32,
    medium: String,
    pub title: String,
    reusable: bool,
    span: Span,
}

impl RunningCast {
    pub(super) fn call(
        &self,
        medium: &str,
        title: &str,
        args: &impl Serialize,
    ) -> Result<Call<'_>> {
        // Secrets are sealed, so that a resume that lacks one still gives the call the same key.
        let mut args = serde_json::to_value(args)?;
        edit_strings(&mut args, &|text| self.ports().redactor.seal(text));
        let key = self.key(medium, &args.to_string());
        let visit = locked(&self.state).visit;
        let title = headline(&self.hide(title), specs::TITLE_CHARS);
        let span = debug_span!("call", "{medium} `{title}`");
        let medium = medium.to_owned();
        Ok(Call { running: self, key, visit, medium, title, reusable: true, span })
    }
}

impl<'a> Call<'a> {
    /// For a call that the engine makes on the step's behalf: shown and recorded, never reused.
    pub fn not_replayed(self) -> Self {
        Self { reusable: false, ..self }
    }

    pub fn span(&self) -> Span {
        self.span.clone()
    }

    /// The result from an earlier run, when its turn comes. `None` if the call has to run.
    pub async fn recall<T: DeserializeOwned>(&self) -> Option<Result<T>> {
        let result = self.recall_value(type_check::<T>).await?;
        Some(result.and_then(|value| Ok(pacts::json::from_value(&value)?)))
    }

    pub async fn recall_value(&self, result_type: TypeCheck) -> Option<Result<Value>> {
        let Self { running, medium, title, span, .. } = self;
        let was_cancelled = match &mut locked(&running.state).playback {
            Some(playback) => playback.note_call(&self.key),
            None => false,
        };
        if was_cancelled {
            return std::future::pending().await;
        }
        let mut waiting = Waiting::default();
        let stale = loop {
            let recall = locked(&running.state).replay.recall(&self.key, &mut waiting);
            match recall {
                Recall::Wait => tokio::task::yield_now().await,
                Recall::Run => return None,
                Recall::Reuse(Ok(value)) if result_type(&value).is_err() => {
                    debug!(parent: span, "the recorded result has another type, so the call runs");
                    running.ports().journal.discard(&running.order.id, self.visit, &self.key);
                    return None;
                }
                Recall::Reuse(result) => {
                    debug!(parent: span, "the result is reused from the journal");
                    running.show(Event::CallReused { medium, title });
                    return Some(result);
                }
                Recall::Changed(stale) => break stale,
            }
        };
        debug!(parent: span, discarded = stale.len(), "the step did not make this call before");
        for key in stale {
            running.ports().journal.discard(&running.order.id, self.visit, &key);
        }
        running.show(Event::Said(&format!(
            "{medium} `{title}` differs from the journal: it runs again, and so does the rest of \
             this step"
        )));
        None
    }

    /// Commits the journal, so that no effect can run ahead of its checkpoint.
    pub async fn begin(self, input: String) -> Result<Rite<'a>> {
        let rite = self.begin_uncommitted(input)?;
        rite.running.ports().journal.commit(Durability::Written).await?;
        Ok(rite)
    }

    /// For a call that has no effect on this machine. The next commit records it.
    pub fn begin_uncommitted(self, input: String) -> Result<Rite<'a>> {
        let Self { running, key, visit, medium, title, reusable, span } = self;
        let ports = running.ports();
        let began = ports.clock.now();
        let record = CallRecord {
            visit,
            key,
            medium,
            title,
            input,
            began,
            ended: began,
            mark: Mark::Open,
            detail: String::new(),
            spend: Spend::default(),
            result: None,
        };
        if let Some(playback) = &mut locked(&running.state).playback {
            return Err(playback.refuse(&record));
        }
        ports.journal.call(&running.order.id, record.clone());
        debug!(parent: &span, "the call begins");

        let id = RiteId(running.engine.0.next_rite.fetch_add(1, Ordering::Relaxed));
        running.show(Event::CallBegan { rite: id, medium: &record.medium, title: &record.title });
        Ok(Rite { running, id, record, reusable, span, durability: Durability::Written })
    }
}

/// A call in progress. Dropping it records it as cancelled.
pub(super) struct Rite<'a> {
    running: &'a RunningCast,
    pub id: RiteId,
    pub record: CallRecord,
    pub durability: Durability,
    pub span: Span,
    reusable: bool,
}

impl Rite<'_> {
    /// Records what the call has cost so far, so that it counts however the call ends.
    pub fn charge(&mut self, so_far: Spend) {
        let Self { running, record, .. } = self;
        running.budget.replace_cost(record.spend.cost, so_far.cost);
        record.spend = so_far;
        record.ended = running.ports().clock.now();
        running.ports().journal.call(&running.order.id, record.clone());
    }

    pub async fn end<T: Serialize>(self, result: Result<T>) -> Result<T> {
        self.end_as(result, |_| (Mark::Passed, String::new())).await
    }

    /// `describe` gives the mark and the detail of a call that returned a value.
    pub async fn end_as<T: Serialize>(
        self,
        result: Result<T>,
        describe: impl FnOnce(&T) -> (Mark, String),
    ) -> Result<T> {
        let journal = &self.running.ports().journal;
        let durability = self.durability;
        let result = self.end_uncommitted(result, describe);
        journal.commit(durability).await.and(result)
    }

    pub fn end_uncommitted<T: Serialize>(
        mut self,
        result: Result<T>,
        describe: impl FnOnce(&T) -> (Mark, String),
    ) -> Result<T> {
        let (mark, detail, recorded) = match &result {
            Ok(value) => {
                let (mark, detail) = describe(value);
                (mark, detail, Some(Ok(serde_json::to_value(value)?)))
            }
            Err(failure) if failure.is_interruption() => {
                (Mark::Cancelled, failure.message.clone(), None)
            }
            Err(failure) => (Mark::Failed, failure.message.clone(), Some(Err(failure.clone()))),
        };
        self.record.detail = detail;
        if self.reusable {
            self.record.result = recorded;
        }
        self.close(mark);
        result
    }

    fn close(&mut self, mark: Mark) {
        let Self { running, record, span, .. } = self;
        record.mark = mark;
        record.ended = running.ports().clock.now();
        debug!(parent: &*span, outcome = ?mark, "the call ends");
        // `charge` has counted the cost already, but not the call.
        running.budget.charge(Spend { cost: Usd(0.0), ..record.spend });
        let took = record.ended.since(record.began);
        running.ports().journal.call(&running.order.id, record.clone());
        running.show(Event::CallEnded { rite: self.id, mark, detail: &record.detail, took });
    }
}

impl Drop for Rite<'_> {
    fn drop(&mut self) {
        if self.record.mark == Mark::Open {
            locked(&self.running.state).cancelled_a_call = true;
            self.close(Mark::Cancelled);
        }
    }
}
