//! The limit on agents that work at once, over all of one user's casts.

use pacts::{event::Event, failure::Result, lock::Held, text::count};

use super::{Ports, running::RunningCast};
use crate::specs;

/// Leave to run one agent, until it is dropped.
pub(super) struct AgentSlot {
    _lock: Held,
    pub had_to_wait: bool,
}

impl RunningCast {
    /// Call this after leasing a worktree. A cast that held an agent slot while it waited for a
    /// worktree could deadlock with one that has the worktree and waits for the slot.
    pub(super) async fn acquire_agent_slot(&self) -> Result<AgentSlot> {
        let Ports { locks, clock, .. } = self.ports();
        let limit = self.order.project.max_agents.0;
        let mut had_to_wait = false;
        loop {
            for number in 1..=limit {
                if let Some(lock) = locks.try_lock(&format!("agent {number}"))? {
                    return Ok(AgentSlot { _lock: lock, had_to_wait });
                }
            }
            if !had_to_wait {
                had_to_wait = true;
                let agents = count(limit as usize, "agent");
                self.show(Event::Said(&format!(
                    "waiting: the limit of {agents} at once is reached"
                )));
            }
            clock.sleep(specs::AGENT_SLOT_POLL_INTERVAL).await;
        }
    }
}
