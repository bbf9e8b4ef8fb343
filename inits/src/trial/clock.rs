//! Time that passes only when everything waits for it.

use std::{collections::BTreeSet, sync::Mutex, time::Duration};

use async_trait::async_trait;
use pacts::clock::{Clock, Timestamp};

use super::script::locked;

/// Any scripted call ends within this many turns of the executor.
const TURNS_BEFORE_WAKING: u32 = 256;

#[derive(Default)]
pub(super) struct SimulatedClock {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    now: Timestamp,
    sleeps: u64,
    alarms: BTreeSet<Alarm>,
}

/// Of two alarms for the same time, the one that was set first comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Alarm {
    at: Timestamp,
    number: u64,
}

/// Removes its alarm when the sleep ends or is cancelled.
struct Sleeping<'a> {
    clock: &'a SimulatedClock,
    alarm: Alarm,
}

impl Drop for Sleeping<'_> {
    fn drop(&mut self) {
        locked(&self.clock.state).alarms.remove(&self.alarm);
    }
}

impl SimulatedClock {
    fn set_alarm(&self, span: Duration) -> Alarm {
        let mut state = locked(&self.state);
        state.sleeps += 1;
        let millis = span.as_millis().try_into().unwrap_or(i64::MAX);
        let alarm =
            Alarm { at: Timestamp(state.now.0.saturating_add(millis)), number: state.sleeps };
        state.alarms.insert(alarm);
        alarm
    }
}

#[async_trait]
impl Clock for SimulatedClock {
    fn now(&self) -> Timestamp {
        locked(&self.state).now
    }

    async fn sleep(&self, span: Duration) {
        let alarm = self.set_alarm(span);
        let _sleeping = Sleeping { clock: self, alarm };
        let mut turns_as_earliest = 0;
        while turns_as_earliest < TURNS_BEFORE_WAKING {
            tokio::task::yield_now().await;
            let is_earliest = locked(&self.state).alarms.first() == Some(&alarm);
            turns_as_earliest = if is_earliest { turns_as_earliest + 1 } else { 0 };
        }
        locked(&self.state).now = alarm.at;
    }
}
