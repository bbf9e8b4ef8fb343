//! The failures that several agents have in common.

use pacts::{
    budget::Usd,
    failure::{Cause, Failure},
};

pub(super) fn not_logged_in(agent: &str, how_to_log_in: &str) -> Failure {
    Failure::setup(format!("{agent} is not logged in for casts"))
        .with_cause(Cause::AgentNotLoggedIn)
        .hint(how_to_log_in)
}

pub(super) fn cost_limit_reached(limit: Usd) -> Failure {
    Failure::paused(format!("the agent call reached its cost limit of {limit}"))
        .hint("raise the budget to go on")
}

pub(super) fn login_refused(agent: &str, reason: &str, how_to_log_in: &str) -> Failure {
    Failure::setup(format!("{agent}'s login was refused: {reason}"))
        .with_cause(Cause::Unauthenticated)
        .hint(how_to_log_in)
}

pub(super) fn usage_limit(agent: &str, reason: &str) -> Failure {
    Failure::paused(format!("{agent} reached a usage limit: {reason}"))
        .with_cause(Cause::RateLimited)
        .hint("continue when the limit is lifted")
}

pub(super) fn unknown_model(agent: &str, reason: &str) -> Failure {
    Failure::setup(format!("{agent} cannot use the model: {reason}"))
        .with_cause(Cause::NotFound)
        .hint("name a model that your account has")
}
