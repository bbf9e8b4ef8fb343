//! Hands the results of a step's finished calls back to the step when it runs again.
//!
//! Results go out in the order in which they first came. Concurrent branches then interleave as
//! they did, so races have the same winner and identical calls keep their places.
//!
//! A limit: a step is taken to have changed when it makes a new call and, for some turns of the
//! executor, nothing asks for the result that is due. So if one branch of a `join` awaits something
//! that is not journaled, such as a timer of its own, a new call in another branch discards the
//! first branch's results, and those calls are made and paid for again. Await only calls on the
//! cast, or wrap other work in `cast.medium`.

use std::collections::{HashMap, HashSet, VecDeque};

use pacts::{
    event::Mark,
    failure::Result,
    journal::{CallKey, CallRecord},
    recording::RecordedCall,
};
use serde_json::Value;

use crate::specs::REPLAY_TURNS;

#[derive(Default)]
pub(super) struct Replay {
    due: VecDeque<CallKey>,
    results: HashMap<CallKey, Result<Value>>,
    begun: HashSet<CallKey>,
    /// Counts every change, so that a waiting call can tell whether the step is stuck.
    moves: u64,
}

#[derive(Debug, PartialEq)]
pub(super) enum Recall {
    Reuse(Result<Value>),
    /// Let the step's other branches run, and ask again.
    Wait,
    Run,
    /// The step no longer makes the calls that it made. These results are of no more use.
    Changed(Vec<CallKey>),
}

/// How long one call has waited with nothing moving.
#[derive(Default)]
pub(super) struct Waiting {
    moves: u64,
    turns: u32,
}

impl Replay {
    /// When the step `failed`, reusing what it failed on would only fail it again: its errors and
    /// its last red calls are left out, and returned.
    pub fn new(records: Vec<CallRecord>, failed: bool) -> (Self, Vec<CallKey>) {
        let passed = |record: &CallRecord| record.result.is_some() && record.mark == Mark::Passed;
        let red_from = records.iter().rposition(passed).map_or(0, |last| last + 1);
        let mut replay = Self::default();
        let mut retried = Vec::new();
        for (index, CallRecord { key, result, .. }) in records.into_iter().enumerate() {
            replay.begun.insert(key.clone());
            match result {
                Some(result) if failed && (result.is_err() || index >= red_from) => {
                    retried.push(key);
                }
                Some(result) => {
                    replay.due.push_back(key.clone());
                    replay.results.insert(key, result);
                }
                None => {}
            }
        }
        (replay, retried)
    }

    pub fn of(calls: &[RecordedCall]) -> Self {
        let ended = calls.iter().filter_map(|call| Some((call.key.clone(), call.result.clone()?)));
        Self {
            due: ended.clone().map(|(key, _)| key).collect(),
            results: ended.collect(),
            ..Self::default()
        }
    }

    pub fn recall(&mut self, key: &CallKey, waiting: &mut Waiting) -> Recall {
        if waiting.moves != self.moves {
            *waiting = Waiting { moves: self.moves, turns: 0 };
        }
        waiting.turns += 1;
        // The costlier a conclusion is, the longer the step must have been stuck for it.
        let stuck = |rank: u32| waiting.turns > rank * REPLAY_TURNS;

        if self.due.front() == Some(key) {
            self.advance();
        }
        if self.due.contains(key) {
            // No call asks for the result at the front, so it was made inside a finished medium.
            if stuck(1) {
                self.advance();
            }
            Recall::Wait
        } else if let Some(result) = self.results.remove(key) {
            self.moves += 1;
            Recall::Reuse(result)
        } else if self.due.is_empty() || (self.begun.contains(key) && stuck(2)) {
            self.moves += 1;
            Recall::Run
        } else if stuck(3) {
            self.due.clear();
            Recall::Changed(self.results.drain().map(|(key, _)| key).collect())
        } else {
            Recall::Wait
        }
    }

    fn advance(&mut self) {
        self.due.pop_front();
        self.moves += 1;
    }
}

#[cfg(test)]
mod tests {
    use pacts::{budget::Spend, clock::Timestamp, failure::Failure};
    use serde_json::json;

    use super::*;

    fn record(key: &str, mark: Mark, result: Option<Result<Value>>) -> CallRecord {
        CallRecord {
            visit: 1,
            key: CallKey::new(key),
            medium: "shell".into(),
            title: key.into(),
            input: key.into(),
            began: Timestamp(0),
            ended: Timestamp(0),
            mark,
            detail: String::new(),
            spend: Spend::default(),
            result,
        }
    }

    fn passed(key: &str) -> CallRecord {
        record(key, Mark::Passed, Some(Ok(json!(key))))
    }

    /// Polls the calls in turn, as concurrent branches would be, and lists how each was answered.
    fn recall_all(replay: &mut Replay, keys: &[&str]) -> Vec<String> {
        let mut waiting: Vec<_> = keys.iter().map(|key| (*key, Waiting::default())).collect();
        let mut answers = Vec::new();
        while !waiting.is_empty() {
            waiting.retain_mut(|(key, waiting)| {
                answers.push(match replay.recall(&CallKey::new(*key), waiting) {
                    Recall::Wait => return true,
                    Recall::Reuse(result) => format!("{key} got {}", result.unwrap()),
                    Recall::Run => format!("{key} live"),
                    Recall::Changed(stale) => format!("{key} changed, {} stale", stale.len()),
                });
                false
            });
        }
        answers
    }

    #[test]
    fn results_come_back_in_the_order_in_which_they_came() {
        let (mut replay, _) = Replay::new(vec![passed("b"), passed("a")], false);
        assert_eq!(recall_all(&mut replay, &["a", "b"]), [r#"b got "b""#, r#"a got "a""#]);
    }

    #[test]
    fn an_unfinished_call_runs_live_without_costing_its_neighbour_its_result() {
        let (mut replay, _) = Replay::new(vec![record("a", Mark::Open, None), passed("b")], false);
        assert_eq!(recall_all(&mut replay, &["a", "b"]), [r#"b got "b""#, "a live"]);
    }

    #[test]
    fn a_changed_call_makes_the_rest_of_its_step_live() {
        let (mut replay, _) = Replay::new(vec![passed("old"), passed("after")], false);
        assert_eq!(recall_all(&mut replay, &["new"]), ["new changed, 2 stale"]);
        assert_eq!(recall_all(&mut replay, &["after"]), ["after live"]);
    }

    #[test]
    fn a_branch_that_is_late_to_ask_loses_its_result_to_a_new_call_in_another() {
        let (mut prompt, _) = Replay::new(vec![passed("paid")], false);
        assert_eq!(recall_all(&mut prompt, &["new", "paid"]), [r#"paid got "paid""#, "new live"]);

        let (mut late, _) = Replay::new(vec![passed("paid")], false);
        assert_eq!(recall_all(&mut late, &["new"]), ["new changed, 1 stale"]);
        assert_eq!(recall_all(&mut late, &["paid"]), ["paid live"]);
    }

    #[test]
    fn calls_inside_a_medium_neither_block_it_nor_are_lost() {
        let (mut finished, _) = Replay::new(vec![passed("inner"), passed("outer")], false);
        assert_eq!(recall_all(&mut finished, &["outer"]), [r#"outer got "outer""#]);

        let records = vec![record("outer", Mark::Open, None), passed("inner")];
        let (mut unfinished, _) = Replay::new(records, false);
        assert_eq!(recall_all(&mut unfinished, &["outer"]), ["outer live"]);
        assert_eq!(recall_all(&mut unfinished, &["inner"]), [r#"inner got "inner""#]);
    }

    #[test]
    fn a_failed_step_tries_again_what_it_failed_on() {
        let red = |key| record(key, Mark::Failed, Some(Ok(json!(key))));
        let error = record("error", Mark::Failed, Some(Err(Failure::failed("no"))));
        let records = vec![red("early"), error, passed("agent"), red("last")];
        let keys = ["error", "last"].map(CallKey::new);
        assert_eq!(Replay::new(records.clone(), true).1, keys);
        assert_eq!(Replay::new(records, false).1, []);
    }
}
