//! The machine's clock.

use std::time::{Duration, UNIX_EPOCH};

use async_trait::async_trait;
use pacts::clock::{Clock, Timestamp};

pub struct System;

#[async_trait]
impl Clock for System {
    fn now(&self) -> Timestamp {
        let millis = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        Timestamp(millis.try_into().unwrap_or(i64::MAX))
    }

    async fn sleep(&self, span: Duration) {
        tokio::time::sleep(span).await;
    }
}
