//! Rate limits: how a server states one, and the one pause that all requests share.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, SystemTime},
};

use pacts::{
    clock::span,
    failure::{Cause, Failure, Result},
};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::{Reply, jitter};
use crate::forge::Notice;

/// How long one request waits in all before the cast is paused instead.
const MAX_TOTAL_WAIT: Duration = Duration::from_secs(15 * 60);
const MAX_REFUSALS: u32 = 6;
/// What GitHub asks for when it names no time.
const DEFAULT_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    For(Duration),
    Unstated,
}

/// The rate limit that refused this request, if there is one.
pub fn of(reply: &Reply) -> Option<Limit> {
    let spent = reply.header("x-ratelimit-remaining") == Some("0");
    let retry_after = reply.header("retry-after");
    let limited = match reply.status.as_u16() {
        429 => true,
        403 => {
            spent
                || retry_after.is_some()
                || reply.message().is_some_and(|text| text.to_lowercase().contains("rate limit"))
        }
        503 => retry_after.is_some(),
        200 => reply.url.path().ends_with("/graphql") && graphql_limited(&reply.body),
        _ => false,
    };
    if !limited {
        return None;
    }
    // Times are compared with the server's clock, since ours may be off.
    let date = |text| httpdate::parse_http_date(text).ok();
    let now = reply.header("date").and_then(date).unwrap_or_else(SystemTime::now);
    let until = |time: SystemTime| time.duration_since(now).unwrap_or_default();
    let seconds = |text: &str| text.parse::<u32>().ok().map(|n| Duration::from_secs(n.into()));
    let asked = retry_after.and_then(|text| seconds(text).or_else(|| date(text).map(until)));
    if let Some(wait) = asked {
        return Some(Limit::For(wait));
    }
    if spent && let Some(reset) = reply.header("x-ratelimit-reset").and_then(seconds) {
        return Some(Limit::For(until(SystemTime::UNIX_EPOCH + reset)));
    }
    Some(Limit::Unstated)
}

fn graphql_limited(body: &[u8]) -> bool {
    #[derive(serde::Deserialize)]
    struct Answer {
        errors: Vec<Value>,
    }
    let limit = |error: &Value| error["type"].as_str().is_some_and(|t| t.starts_with("RATE_LIMIT"));
    serde_json::from_slice::<Answer>(body).is_ok_and(|answer| answer.errors.iter().any(limit))
}

/// How often one request has been refused so far, and how long it has waited.
#[derive(Default)]
pub struct Waits {
    refusals: u32,
    waited: Duration,
}

impl Waits {
    /// The next wait, and whether it is still within bounds.
    fn next(&mut self, limit: Limit) -> (Duration, bool) {
        let wait = match limit {
            Limit::For(wait) => wait.max(Duration::from_secs(1)),
            Limit::Unstated => DEFAULT_WAIT * 2u32.pow(self.refusals),
        };
        self.refusals += 1;
        self.waited += wait;
        (wait, self.waited <= MAX_TOTAL_WAIT && self.refusals <= MAX_REFUSALS)
    }
}

pub struct Pause {
    host: String,
    until: Mutex<Instant>,
    notice: Notice,
}

impl Pause {
    pub fn new(host: &str, notice: Notice) -> Self {
        Self { host: host.to_owned(), until: Mutex::new(Instant::now()), notice }
    }

    /// Delays every request, not only the one that was refused.
    pub fn begin(&self, limit: Limit, history: &mut Waits) -> Result<()> {
        let (wait, within_bounds) = history.next(limit);
        let now = Instant::now();
        let is_new = {
            let mut until = self.until.lock().unwrap_or_else(PoisonError::into_inner);
            let is_new = *until <= now;
            *until = (now + wait + jitter(Duration::from_millis(250))).max(*until);
            is_new
        };
        if !within_bounds {
            return Err(self.too_long(wait));
        }
        if is_new {
            (self.notice)(&format!("{} has set a rate limit: waiting {}", self.host, span(wait)));
        }
        Ok(())
    }

    pub async fn wait(&self) -> Result<()> {
        loop {
            let until = *self.until.lock().unwrap_or_else(PoisonError::into_inner);
            match until.saturating_duration_since(Instant::now()) {
                Duration::ZERO => return Ok(()),
                left if left > MAX_TOTAL_WAIT + Duration::from_secs(1) => {
                    return Err(self.too_long(left));
                }
                _ => sleep_until(until).await,
            }
        }
    }

    fn too_long(&self, left: Duration) -> Failure {
        Failure::paused(format!("the rate limit of {} has not ended", self.host))
            .hint(format!("cast again in {}", span(left)))
            .with_cause(Cause::RateLimited)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(status: u16, headers: &[(&'static str, &str)], body: &str) -> Option<Limit> {
        let date = [("date", "Thu, 01 Jan 1970 00:01:40 GMT")];
        let headers = headers.iter().chain(&date);
        of(&Reply {
            url: "https://forge.example/graphql".parse().unwrap(),
            status: status.try_into().unwrap(),
            headers: headers.map(|(k, v)| (k.parse().unwrap(), v.parse().unwrap())).collect(),
            body: body.into(),
        })
    }

    #[test]
    fn a_limit_is_read_from_the_headers_by_the_servers_clock() {
        let secs = |n| Some(Limit::For(Duration::from_secs(n)));
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "130")];
        assert_eq!(limit(403, &spent, ""), secs(30));
        assert_eq!(limit(200, &spent, r#"{"errors":[{"type":"RATE_LIMITED"}]}"#), secs(30));
        assert_eq!(limit(403, &[spent[0], spent[1], ("retry-after", "7")], ""), secs(7));
        assert_eq!(limit(503, &[("retry-after", "Thu, 01 Jan 1970 00:01:45 GMT")], ""), secs(5));
        let secondary = r#"{"message":"You have exceeded a secondary rate limit"}"#;
        assert_eq!(limit(403, &[spent[1]], secondary), Some(Limit::Unstated));
    }

    #[test]
    fn other_answers_are_no_limit() {
        assert_eq!(limit(403, &[], r#"{"message":"Resource not accessible"}"#), None);
        let last_allowed = r#"{"data":{"title":"RATE_LIMITED"}}"#;
        assert_eq!(limit(200, &[("x-ratelimit-remaining", "0")], last_allowed), None);
    }

    #[test]
    fn unstated_waits_double_and_end_after_a_quarter_of_an_hour() {
        let mut history = Waits::default();
        let waits = [(); 5].map(|()| history.next(Limit::Unstated));
        let waits = waits.map(|(wait, within_bounds)| (wait.as_secs(), within_bounds));
        assert_eq!(waits, [(60, true), (120, true), (240, true), (480, true), (960, false)]);
    }
}
