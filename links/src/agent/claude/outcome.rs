//! The outcome of a call: its reply or its failure, and its cost.

use std::time::{Duration, SystemTime};

use pacts::{
    agent::{AgentReply, AgentTask, ConversationId},
    budget::{Spend, Usd},
    failure::{Failure, Result},
    process::Exit,
    text::printable,
};

use super::{
    super::{failures, program::CallRecord},
    HOW_TO_LOG_IN, HOW_TO_UPDATE, NAME, schema, stderr,
    wire::{ApiError, Final},
};

/// All that was seen of one process.
#[derive(Default)]
pub(super) struct Record {
    /// The process reached its first turn, so it may have spent money.
    pub(super) began: bool,
    pub(super) subscription: bool,
    pub(super) last_text: String,
    pub(super) api_error: ApiError,
    /// In Unix seconds.
    pub(super) limit_resets: Option<u32>,
    /// The cost at the last reading, for a call that gives no result.
    pub(super) latest_cost: Usd,
    pub(super) result: Option<Final>,
    /// Why we cut the call short.
    pub(super) stopped: Option<Failure>,
    pub(super) exit: Option<Exit>,
    pub(super) stderr: String,
}

impl CallRecord for Record {
    fn never_began(&self) -> bool {
        let refused = |result: &Final| result.is_error && result.num_turns == Some(0);
        !self.began && self.stopped.is_none() && self.result.as_ref().is_some_and(refused)
    }

    fn spend(&self, task: &AgentTask) -> Spend {
        let cost =
            self.result.as_ref().and_then(|result| match &result.model_usage_since_last_result {
                Some(models) => Some(models.values().map(|usage| usage.cost).sum()),
                None if task.conversation.is_none() => result.total_cost_usd,
                None => None,
            });
        Spend {
            agent_calls: 1,
            cost: Usd::default() + cost.map_or(self.latest_cost, Usd),
            estimated: self.subscription,
            unpriced: cost.is_none() && (self.began || self.result.is_some()),
        }
    }

    fn reply(mut self, task: &AgentTask) -> Result<AgentReply> {
        if let Some(failure) = self.stopped {
            return Err(failure);
        }
        let Some(result) = self.result.take() else { return Err(self.no_result()) };
        let out_of_turns = result.subtype == "error_max_turns";
        match result.subtype.as_str() {
            "error_max_budget_usd" => return Err(failures::cost_limit_reached(task.max_cost)),
            // The edits are kept, and the caller sees that the output is absent.
            "error_max_turns" | "error_max_structured_output_retries" => {}
            subtype if result.is_error || subtype.starts_with("error") => {
                return Err(self.failure(&result));
            }
            _ => {}
        }
        let output = task.options.schema.as_ref().zip(result.structured_output);
        // At the limit, Claude Code also counts the turn that it did not take.
        let turns = if out_of_turns {
            task.options.max_turns.or(result.num_turns)
        } else {
            result.num_turns
        };
        Ok(AgentReply {
            text: result.result.unwrap_or(self.last_text),
            output: output.and_then(|(schema, input)| schema::answer(schema, input)),
            conversation: result.session_id.map(ConversationId::new),
            turns,
            out_of_turns,
        })
    }
}

impl Record {
    fn no_result(&self) -> Failure {
        let exit = self.exit.map(|exit| format!(" ({exit})")).unwrap_or_default();
        if self.began || !matches!(self.exit, Some(Exit::Code(1..))) {
            return stderr::failure(format!("Claude Code gave no result{exit}"), &self.stderr);
        }
        let failure =
            stderr::setup_failure(format!("Claude Code did not start{exit}"), &self.stderr);
        let hint = if self.stderr.contains("unknown option") {
            HOW_TO_UPDATE
        } else {
            "check that `claude -p hello` works"
        };
        failure.hint(hint)
    }

    fn failure(&self, result: &Final) -> Failure {
        let reason: Vec<_> =
            result.result.iter().chain(&result.errors).map(String::as_str).collect();
        let reason =
            if reason.is_empty() { result.subtype.clone() } else { printable(&reason.join("; ")) };
        // A spending cap comes as a plain 400, which only its text identifies.
        let limited = self.api_error == ApiError::RateLimit
            || result.api_error_status == Some(429)
            || reason.contains("usage limit");
        if self.api_error == ApiError::AuthenticationFailed || result.api_error_status == Some(401)
        {
            login_refused(&reason)
        } else if limited {
            let failure = failures::usage_limit(NAME, &reason);
            let Some(seconds) = self.limit_resets else { return failure };
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.into());
            let hint = format!("continue after {}", humantime::format_rfc3339_seconds(time));
            Failure { retry_at: Some(crate::timestamp(time)), ..failure.hint(hint) }
        } else if self.api_error == ApiError::ModelNotFound {
            failures::unknown_model(NAME, &reason)
        } else {
            Failure::failed(format!("Claude Code failed: {reason}"))
        }
    }
}

pub(super) fn login_refused(why: &str) -> Failure {
    failures::login_refused(NAME, why, HOW_TO_LOG_IN)
}
