//! The clock of a cast on a simulated day.

use std::time::Duration;

use async_trait::async_trait;
use links::clock::system::System;
use pacts::clock::{Clock, Timestamp};

pub const DAY_VARIABLE: &str = "SIMULATED_DAY";

/// The machine's clock, some days ahead.
pub struct LaterClock(Duration);

impl LaterClock {
    pub fn from_env() -> Option<Self> {
        let day: u64 = std::env::var(DAY_VARIABLE).ok()?.parse().unwrap();
        Some(Self(Duration::from_secs(day * 24 * 60 * 60)))
    }
}

#[async_trait]
impl Clock for LaterClock {
    fn now(&self) -> Timestamp {
        System.now().plus(self.0)
    }

    async fn sleep(&self, span: Duration) {
        System.sleep(span).await;
    }
}
