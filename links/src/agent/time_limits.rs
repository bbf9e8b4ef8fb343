//! How long an agent may take in all, and how long it may be silent.

use std::time::Duration;

use pacts::{
    agent::AgentTask,
    failure::{Failure, Result},
};
use tokio::time::{Instant, timeout};

/// How long an agent gets to answer an interrupt, and then to exit by itself.
pub(super) const EXIT_GRACE: Duration = Duration::from_secs(2);

pub(super) struct TimeLimits<'a> {
    agent: &'a str,
    task: &'a AgentTask,
    began: Instant,
}

impl<'a> TimeLimits<'a> {
    pub fn new(agent: &'a str, task: &'a AgentTask) -> Self {
        Self { agent, task, began: Instant::now() }
    }

    /// Waits for the agent's next message. Silence while a tool runs does not count as a stall.
    pub async fn wait<T>(&self, is_in_tool: bool, next: impl Future<Output = T>) -> Result<T> {
        let AgentTask { timeout: limit, stall, .. } = *self.task;
        let left = limit.saturating_sub(self.began.elapsed());
        let may_stall = !is_in_tool && stall < left;
        let (how, after) = match timeout(if may_stall { stall } else { left }, next).await {
            Ok(message) if !left.is_zero() => return Ok(message),
            _ if may_stall => ("was silent for", stall),
            _ => ("timed out after", limit),
        };
        Err(Failure::failed(format!("{} {how} {}", self.agent, humantime::format_duration(after))))
    }

    /// Leaves out of the timeout the time that was spent waiting for the operator.
    pub fn exclude(&mut self, time: Duration) {
        self.began += time;
    }
}
