//! The limit on agents at work, over all of one user's casts.

use pacts::{event::Event, failure::Result, lock::Held, text::count};

use super::{Ports, live::Live};
use crate::specs;

impl Live {
    /// Take it last: an agent that held one while it waited for a worktree could wait for ever.
    /// Says too whether it had to wait.
    pub(super) async fn seat(&self) -> Result<(Held, bool)> {
        let Ports { locks, clock, .. } = self.ports();
        let seats = self.order.project.max_agents.0;
        let mut has_waited = false;
        loop {
            for seat in 1..=seats {
                if let Some(held) = locks.try_lock(&format!("agent {seat}"))? {
                    return Ok((held, has_waited));
                }
            }
            if !std::mem::replace(&mut has_waited, true) {
                let limit = count(seats as usize, "agent");
                self.show(Event::Said(&format!(
                    "waiting: the limit of {limit} at once is reached"
                )));
            }
            clock.sleep(specs::SEAT_POLL).await;
        }
    }
}
