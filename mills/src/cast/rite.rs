//! What every call goes through: recall it from the journal, or show it, run it and record it.

use pacts::{
    budget::{Spend, Usd},
    event::{Event, Mark},
    failure::Result,
    journal::{CallKey, CallRecord, Durability, RiteId},
    secret::edit_strings,
    text::headline,
};
use serde::{Serialize, de::DeserializeOwned};
use std::sync::atomic::Ordering;

use super::{live::Live, locked, replay::Recall};
use crate::specs;

/// A call that has its key, and has not begun.
pub(super) struct Call<'a> {
    live: &'a Live,
    pub key: CallKey,
    pub visit: u32,
    medium: String,
    title: String,
    reusable: bool,
}

impl Live {
    pub(super) fn call(
        &self,
        medium: &str,
        title: &str,
        args: &impl Serialize,
    ) -> Result<Call<'_>> {
        // RedactingJournal, so that a resume knows the call although it has not all its secrets.
        let mut args = serde_json::to_value(args)?;
        edit_strings(&mut args, &|text| self.ports().redactor.seal(text));
        let key = self.key(medium, &args.to_string());
        let visit = locked(&self.state).visit;
        let title = headline(&self.hide(title), specs::TITLE_CHARS);
        Ok(Call { live: self, key, visit, medium: medium.to_owned(), title, reusable: true })
    }
}

impl<'a> Call<'a> {
    /// For a call that the engine makes on the step's behalf: shown and recorded, never reused.
    pub fn aside(self) -> Self {
        Self { reusable: false, ..self }
    }

    /// The result from an earlier run, when its turn comes; `None` if the call is to run live.
    pub async fn recall<T: DeserializeOwned>(&self) -> Option<Result<T>> {
        let live = self.live;
        if locked(&live.state).rehearsal.as_mut().is_some_and(|recorded| recorded.meets(&self.key))
        {
            return std::future::pending().await;
        }
        let mut waiting = Default::default();
        loop {
            let recall = locked(&live.state).replay.recall(&self.key, &mut waiting);
            match recall {
                Recall::Wait => tokio::task::yield_now().await,
                Recall::Live => return None,
                Recall::Reuse(result) => {
                    live.show(Event::CallReused { medium: &self.medium, title: &self.title });
                    return Some(result.and_then(|value| Ok(serde_json::from_value(value)?)));
                }
                Recall::Changed(stale) => {
                    for key in stale {
                        live.ports().journal.discard(&live.order.id, self.visit, &key);
                    }
                    let Self { medium, title, .. } = self;
                    live.show(Event::Said(&format!(
                        "{medium} `{title}` differs from the journal: it runs live, and so does \
                         the rest of this step"
                    )));
                    return None;
                }
            }
        }
    }

    /// Commits the journal, so that no effect can run ahead of its checkpoint.
    pub fn begin(self, input: String) -> Result<Rite<'a>> {
        let Self { live, key, visit, medium, title, reusable } = self;
        let ports = live.ports();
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
        if let Some(rehearsal) = &mut locked(&live.state).rehearsal {
            return Err(rehearsal.refuse(&record));
        }
        ports.journal.call(&live.order.id, record.clone());
        ports.journal.commit(Durability::Written)?;
        tracing::debug!(cast = %live.order.id, key = %record.key, "{} begins", record.medium);

        let id = RiteId(live.caster.0.rites.fetch_add(1, Ordering::Relaxed));
        live.show(Event::CallBegan { rite: id, medium: &record.medium, title: &record.title });
        Ok(Rite { live, id, record, reusable, durability: Durability::Written })
    }
}

/// A call in progress. Dropping it records it as cancelled.
pub(super) struct Rite<'a> {
    live: &'a Live,
    pub id: RiteId,
    pub record: CallRecord,
    pub durability: Durability,
    reusable: bool,
}

impl Rite<'_> {
    /// Records what the call has cost so far, so that it counts however the call ends.
    pub fn charge(&mut self, so_far: Spend) {
        let Self { live, record, .. } = self;
        live.purse.revise(record.spend.cost, so_far.cost);
        (record.spend, record.ended) = (so_far, live.ports().clock.now());
        live.ports().journal.call(&live.order.id, record.clone());
    }

    pub fn end<T: Serialize>(self, result: Result<T>) -> Result<T> {
        self.end_as(result, |_| (Mark::Passed, String::new()))
    }

    /// `describe` gives the mark and the detail of a call that returned a value.
    pub fn end_as<T: Serialize>(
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
        self.record.result = recorded.filter(|_| self.reusable);
        self.close(mark);
        self.live.ports().journal.commit(self.durability).and(result)
    }

    fn close(&mut self, mark: Mark) {
        let Self { live, record, .. } = self;
        (record.mark, record.ended) = (mark, live.ports().clock.now());
        // Its cost is in the purse already.
        live.purse.charge(Spend { cost: Usd(0.0), ..record.spend });
        let took = record.ended.since(record.began);
        live.ports().journal.call(&live.order.id, record.clone());
        live.show(Event::CallEnded { rite: self.id, mark, detail: &record.detail, took });
    }
}

impl Drop for Rite<'_> {
    fn drop(&mut self) {
        if self.record.mark == Mark::Open {
            locked(&self.live.state).cancelled_a_call = true;
            self.close(Mark::Cancelled);
        }
    }
}
