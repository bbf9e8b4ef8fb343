//! A past cast as plain data, which a test can play back to the ritual.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    child::Order,
    event::Mark,
    failure::Result,
    journal::{CallKey, CallRecord, CastRecord, Journal},
    step::Finish,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    pub order: Order,
    pub visits: Vec<Visit>,
    /// Absent if the cast was interrupted, in its last visit.
    pub ending: Option<Result<Finish>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Visit {
    pub step: String,
    /// In the order in which they ended.
    pub calls: Vec<RecordedCall>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedCall {
    pub key: CallKey,
    pub medium: String,
    pub title: String,
    pub input: String,
    /// Absent if the step cancelled the call.
    pub result: Option<Result<Value>>,
}

impl Recording {
    pub fn of(cast: CastRecord, journal: &dyn Journal) -> Result<Self> {
        let CastRecord { order, ended, .. } = cast;
        let mut checkpoints = journal.checkpoints(&order.id, u32::MAX)?;
        // The steps before a restart are those of an older ritual.
        let restart = checkpoints.last().and_then(|last| last.carried.restart.as_ref());
        let first_visit = restart.map_or(1, |restart| restart.visit);
        checkpoints.retain(|checkpoint| checkpoint.visit >= first_visit);
        let mut visits: Vec<_> = checkpoints
            .into_iter()
            .map(|checkpoint| Visit { step: checkpoint.payload.step, calls: Vec::new() })
            .collect();
        // The step itself makes neither a medium's inner calls nor the engine's own.
        let is_made_by_step = |call: &CallRecord| {
            !call.key.is_inner() && (call.result.is_some() || call.mark == Mark::Cancelled)
        };
        for call in journal.calls(&order.id, first_visit)?.into_iter().filter(is_made_by_step) {
            let CallRecord { visit, key, medium, title, input, result, .. } = call;
            if let Some(Visit { calls, .. }) = visits.get_mut((visit - first_visit) as usize) {
                calls.retain(|earlier| earlier.key != key);
                calls.push(RecordedCall { key, medium, title, input, result });
            }
        }
        let is_an_end =
            |result: &Result<Finish>| !result.as_ref().is_err_and(|why| why.is_interruption());
        Ok(Self { order, visits, ending: ended.map(|(_, result)| result).filter(is_an_end) })
    }
}
