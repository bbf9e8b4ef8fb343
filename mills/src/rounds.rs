//! What follows each round of `--every`: whether the user is told, and how long the wait is.

use std::{collections::BTreeSet, time::Duration};

use pacts::{
    child::Ending,
    clock::Timestamp,
    failure::Failure,
    heal::{HealOutcome, HealReport, ReportRow},
    rounds::{AfterRound, RoundHistory, RoundRules},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::specs;

pub struct Rules;

impl RoundRules for Rules {
    fn after(
        &self,
        history: &mut RoundHistory,
        ending: &Ending,
        interval: Duration,
        now: Timestamp,
    ) -> AfterRound {
        let has_paid = ending.spend.agent_calls > 0;
        let (gist, is_news) = match &ending.result {
            Ok(finish) => of_result(history, &finish.value, has_paid),
            Err(failure) => {
                let gist = of_failure(failure);
                let is_new = history.told.insert(gist.clone());
                (gist, is_new || has_paid)
            }
        };
        let last = history.last.replace(gist);
        let differs = has_paid || last != history.last;

        // A round that one pull request has paused may have healed others, and the next may too.
        let limit = ending.result.as_ref().err().filter(|failure| failure.is_usage_limit());
        let has_failed = ending.result.is_err() && (!has_paid || limit.is_some());
        history.failures = if has_failed { history.failures + 1 } else { 0 };
        let wait = match limit.and_then(|limit| limit.retry_at).filter(|reset| *reset > now) {
            Some(reset) => Duration::from_secs(reset.since(now).as_millis().div_ceil(1000) as u64),
            None => back_off(interval, history.failures),
        };
        // After a long wait, what the round had read is out of date.
        let resumes = limit.is_some() && wait <= specs::DAY;
        AfterRound { differs, is_news: is_news || last.is_none(), wait, resumes }
    }
}

/// The gist of a result, and whether it is news.
fn of_result(history: &mut RoundHistory, result: &Value, has_paid: bool) -> (String, bool) {
    let Ok(report) = HealReport::deserialize(result) else {
        let gist = result.to_string();
        history.told.clear();
        let is_new = history.last.as_ref() != Some(&gist);
        return (gist, is_new || has_paid);
    };
    let waiting: BTreeSet<_> =
        report.pulls.iter().filter(|row| row.inbox.is_some()).map(of_row).collect();
    let has_healed = report.pulls.iter().any(|row| row.outcome == HealOutcome::Healed);
    let is_news = has_healed || !waiting.is_subset(&history.told);
    history.told = waiting;
    (report.pulls.iter().map(of_row).collect(), is_news)
}

/// The note is left out, since it quotes output that differs from run to run.
fn of_row(row: &ReportRow) -> String {
    let reasons: Vec<_> = row.held.iter().map(|hold| hold.reason).collect();
    json!([row.folder, row.number, row.branch, row.outcome, row.inbox, reasons]).to_string()
}

fn of_failure(failure: &Failure) -> String {
    let words = failure.message.replace(|letter: char| letter.is_ascii_digit(), "");
    json!([failure.kind, failure.cause, words]).to_string()
}

/// The wait doubles with each further failure, up to four intervals or an hour.
fn back_off(interval: Duration, failures: u32) -> Duration {
    let factor = 2_u32.saturating_pow(failures.saturating_sub(1));
    interval.saturating_mul(factor).min(interval.saturating_mul(4).max(specs::HOUR))
}

#[cfg(test)]
mod tests {
    use pacts::{budget::Spend, failure::Cause, step::Finish};

    use super::*;

    const INTERVAL: Duration = Duration::from_secs(600);

    fn after(history: &mut RoundHistory, result: pacts::failure::Result<Finish>) -> AfterRound {
        Rules.after(history, &Ending::ran(result, Spend::default()), INTERVAL, Timestamp(0))
    }

    fn heal(outcome: &str, note: &str) -> pacts::failure::Result<Finish> {
        let inbox = Some(outcome).filter(|outcome| *outcome == "blocked");
        let row = json!({ "inbox": inbox, "number": 1, "branch": "a", "url": null, "todos": [], "outcome": outcome, "note": note });
        let value = json!({ "pulls": [row], "agent_calls": 0, "cost_usd": 0.0 });
        Ok(Finish { value, gave_up: false })
    }

    #[test]
    fn only_a_push_or_something_new_for_the_user_is_news() {
        let mut history = RoundHistory::default();
        for (result, is_news) in [
            (heal("blocked", "failed in 0.1s"), true),
            (heal("blocked", "failed in 0.2s"), false),
            (Err(Failure::setup("no answer after 3s")), true),
            (Err(Failure::setup("no answer after 4s")), false),
            (heal("blocked", "failed in 0.3s"), false),
            (heal("healed", ""), true),
            (heal("waiting", "running"), false),
            (heal("healthy", ""), false),
            (heal("blocked", ""), true),
        ] {
            assert_eq!(after(&mut history, result.clone()).is_news, is_news, "{result:?}");
        }
    }

    #[test]
    fn failing_rounds_back_off_until_one_succeeds() {
        let mut history = RoundHistory::default();
        let minutes =
            [(); 5].map(|()| after(&mut history, Err(Failure::setup("down"))).wait.as_secs() / 60);
        assert_eq!(minutes, [10, 20, 40, 60, 60]);
        assert_eq!(after(&mut history, heal("healthy", "")).wait, INTERVAL);
    }

    #[test]
    fn a_usage_limit_is_waited_out_and_the_round_then_goes_on() {
        let until = |reset: Option<Duration>| {
            let limit = Failure::paused("limit").with_cause(Cause::RateLimited);
            let retry_at = reset.map(|wait| Timestamp(0).plus(wait));
            let next = after(&mut RoundHistory::default(), Err(Failure { retry_at, ..limit }));
            (next.wait, next.resumes)
        };
        assert_eq!(until(Some(specs::HOUR * 5)), (specs::HOUR * 5, true));
        assert_eq!(until(Some(specs::DAY * 6)), (specs::DAY * 6, false));
        assert_eq!(until(None), (INTERVAL, true));
    }
}
