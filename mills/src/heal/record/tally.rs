//! What `rituals log --stats` counts of a pull request.

use pacts::{
    agent::AgentKind,
    budget::Spend,
    heal::{HealCommit, PullRecord, Tally},
};

pub fn add_spend(record: &mut PullRecord, agent: Option<AgentKind>, spend: Spend) {
    if spend.agent_calls > 0 {
        record.last_agent = agent;
        let tally = of_agent(record, agent);
        tally.spend = tally.spend + spend;
    }
}

/// The tally of whoever made `commits`.
pub fn of_commits<'a>(record: &'a mut PullRecord, commits: &[HealCommit]) -> &'a mut Tally {
    let by_agent = commits.iter().any(|commit| commit.by_agent);
    let agent = if by_agent { record.last_agent } else { None };
    of_agent(record, agent)
}

pub fn of_agent(record: &mut PullRecord, agent: Option<AgentKind>) -> &mut Tally {
    let known = record.tallies.iter().position(|tally| tally.agent == agent);
    let index = known.unwrap_or(record.tallies.len());
    if known.is_none() {
        record.tallies.push(Tally { agent, ..Tally::default() });
    }
    &mut record.tallies[index]
}
