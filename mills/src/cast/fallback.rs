//! Usage limits, and the agent that takes over from one which has reached its limit.

use pacts::{
    agent::AgentKind,
    coding::CodingCall,
    failure::{Failure, Result},
};
use tracing::debug;

use super::{locked, running::RunningCast};

impl RunningCast {
    /// The agent that would take the call now. `None` if there is none to be found.
    pub(super) fn agent_kind(&self, coding: &CodingCall) -> Option<AgentKind> {
        let roster = &self.order.project.agent.roster;
        let usual = roster.for_job(coding.job).or_else(|| self.services.installed_agent());
        let limits = locked(&self.engine.0.usage_limits);
        match roster.fallback {
            Some(_) if limits.contains_key(&usual) && !limits.contains_key(&roster.fallback) => {
                roster.fallback
            }
            _ => usual,
        }
    }

    /// A limit would stop every further call of that agent too, so it is remembered.
    pub(super) fn note_usage_limit(&self, agent: Option<AgentKind>, limit: &Failure) {
        locked(&self.engine.0.usage_limits).insert(agent, limit.clone());
    }

    pub(super) fn check_usage_limit(&self, agent: Option<AgentKind>) -> Result<()> {
        match locked(&self.engine.0.usage_limits).get(&agent) {
            Some(limit) => {
                debug!("no agent is called, since its provider has reported a usage limit");
                Err(limit.clone())
            }
            None => Ok(()),
        }
    }
}
