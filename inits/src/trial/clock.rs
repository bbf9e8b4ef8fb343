//! Time that passes only when everything waits for it.

use std::{collections::BTreeSet, sync::Mutex, time::Duration};

use async_trait::async_trait;
use pacts::clock::{Clock, Timestamp};

use super::script::locked;

/// Turns of the executor in which any scripted call can end.
const TURNS_BEFORE_WAKING: u32 = 256;

#[derive(Default)]
pub(super) struct Instant(Mutex<State>);

#[derive(Default)]
struct State {
    now: Timestamp,
    sleeps: u64,
    alarms: BTreeSet<(Timestamp, u64)>,
}

struct Alarm<'a>(&'a Instant, (Timestamp, u64));

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        locked(&self.0.0).alarms.remove(&self.1);
    }
}

#[async_trait]
impl Clock for Instant {
    fn now(&self) -> Timestamp {
        locked(&self.0).now
    }

    async fn sleep(&self, span: Duration) {
        let alarm = {
            let mut state = locked(&self.0);
            state.sleeps += 1;
            let millis = span.as_millis().try_into().unwrap_or(i64::MAX);
            let alarm = (Timestamp(state.now.0.saturating_add(millis)), state.sleeps);
            state.alarms.insert(alarm);
            Alarm(self, alarm)
        };
        let mut turns_first = 0;
        while turns_first < TURNS_BEFORE_WAKING {
            tokio::task::yield_now().await;
            let is_first = locked(&self.0).alarms.first() == Some(&alarm.1);
            turns_first = if is_first { turns_first + 1 } else { 0 };
        }
        locked(&self.0).now = alarm.1.0;
    }
}
