//! What a call came to: its reply or its failure, and its cost.

use std::time::{Duration, SystemTime};

use pacts::{
    agent::{AgentReply, AgentTask, ConversationId},
    budget::{Spend, Usd},
    failure::{Failure, FailureKind, Result},
    process::Exit,
    text::printable,
};

use super::{
    HOW_TO_LOG_IN, HOW_TO_UPDATE, schema, stderr,
    wire::{ApiError, Final},
};

/// All that was seen of one process.
#[derive(Default)]
pub(super) struct Record {
    /// It got as far as a turn, so it may have spent money.
    pub(super) began: bool,
    pub(super) subscription: bool,
    pub(super) last_text: String,
    pub(super) api_error: ApiError,
    /// In Unix seconds.
    pub(super) limit_resets: Option<u32>,
    /// The cost at the last reading, for a call that gives no result.
    pub(super) metered: Usd,
    pub(super) result: Option<Final>,
    /// Why we cut the call short.
    pub(super) stopped: Option<Failure>,
    pub(super) exit: Option<Exit>,
    pub(super) stderr: String,
}

impl Record {
    /// As when the conversation to continue is unknown, or another account's.
    pub(super) fn never_began(&self) -> bool {
        let refused = |result: &Final| result.is_error && result.num_turns == Some(0);
        !self.began && self.stopped.is_none() && self.result.as_ref().is_some_and(refused)
    }

    pub(super) fn spend(&self, task: &AgentTask) -> Spend {
        let cost =
            self.result.as_ref().and_then(|result| match &result.model_usage_since_last_result {
                Some(models) => Some(models.values().map(|usage| usage.cost).sum()),
                None => result.total_cost_usd.filter(|_| task.conversation.is_none()),
            });
        Spend {
            agent_calls: 1,
            cost: Usd::default() + cost.map_or(self.metered, Usd),
            estimated: self.subscription,
            unpriced: cost.is_none() && (self.began || self.result.is_some()),
        }
    }

    pub(super) fn reply(mut self, task: &AgentTask) -> Result<AgentReply> {
        if let Some(failure) = self.stopped {
            return Err(failure);
        }
        let Some(result) = self.result.take() else { return Err(self.no_result()) };
        let out_of_turns = result.subtype == "error_max_turns";
        match result.subtype.as_str() {
            "error_max_budget_usd" => return Err(out_of_money(task)),
            // The edits stand, and the caller sees that the output is absent.
            "error_max_turns" | "error_max_structured_output_retries" => {}
            subtype if result.is_error || subtype.starts_with("error") => {
                return Err(self.failure(&result));
            }
            _ => {}
        }
        let output = task.options.schema.as_ref().zip(result.structured_output);
        // At the limit, it counts the turn that it did not take.
        let most_turns = task.options.max_turns.filter(|_| out_of_turns);
        Ok(AgentReply {
            text: result.result.unwrap_or(self.last_text),
            output: output.and_then(|(schema, input)| schema::answer(schema, input)),
            conversation: result.session_id.map(ConversationId::new),
            turns: most_turns.or(result.num_turns),
            out_of_turns,
        })
    }

    fn no_result(&self) -> Failure {
        let exit = self.exit.map(|exit| format!(" ({exit})")).unwrap_or_default();
        if self.began || !matches!(self.exit, Some(Exit::Code(1..))) {
            return stderr::failure(format!("Claude Code gave no result{exit}"), &self.stderr);
        }
        let failure = stderr::failure(format!("Claude Code did not start{exit}"), &self.stderr);
        let hint = if self.stderr.contains("unknown option") {
            HOW_TO_UPDATE
        } else {
            "check that `claude -p hello` works"
        };
        Failure { kind: FailureKind::Setup, ..failure.hint(hint) }
    }

    fn failure(&self, result: &Final) -> Failure {
        let said: Vec<_> = result.result.iter().chain(&result.errors).map(String::as_str).collect();
        let said =
            if said.is_empty() { result.subtype.clone() } else { printable(&said.join("; ")) };
        // A spending cap comes as a plain 400, which only its words tell apart.
        let limited = self.api_error == ApiError::RateLimit
            || result.api_error_status == Some(429)
            || said.contains("usage limit");
        if self.api_error == ApiError::AuthenticationFailed || result.api_error_status == Some(401)
        {
            login_refused(&said)
        } else if limited {
            let when = self.limit_resets.map_or("when the limit is lifted".to_owned(), |seconds| {
                let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.into());
                format!("after {}", humantime::format_rfc3339_seconds(time))
            });
            Failure::paused(format!("Claude Code reached a usage limit: {said}"))
                .hint(format!("continue {when}"))
        } else if self.api_error == ApiError::ModelNotFound {
            Failure::setup(format!("Claude Code cannot use the model: {said}"))
                .hint("name a model that your account has")
        } else {
            Failure::failed(format!("Claude Code failed: {said}"))
        }
    }
}

pub(super) fn login_refused(why: &str) -> Failure {
    Failure::setup(format!("Claude Code's login was refused: {why}")).hint(HOW_TO_LOG_IN)
}

pub(super) fn out_of_money(task: &AgentTask) -> Failure {
    Failure::paused(format!("the agent call reached its cost limit of {}", task.max_cost))
        .hint("raise the budget to go on")
}
