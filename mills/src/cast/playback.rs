//! Runs steps for a test: one by itself, or a whole ritual against the recording of a past cast.

use std::sync::Arc;

use pacts::{
    budget::Spend,
    cast::Cast,
    child::Order,
    failure::{Failure, Result},
    journal::{CallKey, CallRecord},
    recording::{RecordedCall, Recording, Visit},
    step::{Finish, Graph, Hop, Payload},
};

use super::{CastEngine, locked, replay::Replay, running::RunningCast};

/// The visit that is being played back.
pub(super) struct Playback {
    /// The recorded calls that the step has yet to make.
    due: Vec<RecordedCall>,
    divergence: Option<String>,
}

impl Playback {
    /// Notes that the step has made this call. True if the call was cancelled in the recording.
    pub fn note_call(&mut self, key: &CallKey) -> bool {
        match self.due.iter().position(|call| call.key == *key) {
            Some(index) => self.due.remove(index).result.is_none(),
            None => false,
        }
    }

    /// For a call that the recording does not have.
    pub fn refuse(&mut self, call: &CallRecord) -> Failure {
        let now = format!("{} `{}`", call.medium, call.title);
        let alike = self.due.iter().find(|recorded| recorded.medium == call.medium);
        let divergence = match alike.or(self.due.first()) {
            Some(then) if then.medium == call.medium && then.input == call.input => {
                format!("{now} has other options than in the recording")
            }
            Some(then) if then.medium == call.medium => {
                format!(
                    "{now} differs from the recording:\n{}",
                    first_difference(&then.input, &call.input)
                )
            }
            Some(then) => {
                format!("{now} stands where the recording has {} `{}`", then.medium, then.title)
            }
            None => format!("{now} is not in the recording"),
        };
        Failure::failed(self.divergence.get_or_insert(divergence).as_str())
    }

    fn finish(self) -> Option<String> {
        if self.divergence.is_some() {
            return self.divergence;
        }
        let skipped = self.due.iter().find(|call| call.result.is_some())?;
        Some(format!("{} `{}` is no longer called", skipped.medium, skipped.title))
    }
}

/// What a step did, to follow the word "it".
pub fn describe_exit(exit: &Result<Hop>) -> String {
    match exit {
        Ok(Hop::To(payload)) => format!("goes to {}", payload.step),
        Ok(Hop::End(Finish { value, gave_up: false })) => format!("ends with {value}"),
        Ok(Hop::End(Finish { value, gave_up: true })) => format!("gives up with {value}"),
        Err(failure) => format!("fails with `{failure}`"),
    }
}

fn first_difference(recorded: &str, current: &str) -> String {
    // A fence's name is a digest of all the evidence, so its lines differ whenever any line does.
    let is_fence = |line: Option<&str>| line.is_some_and(|line| line.contains("evidence-"));
    let mut recorded = recorded.lines();
    let mut current = current.lines();
    loop {
        let then = recorded.next();
        let now = current.next();
        let differs = then != now && !(is_fence(then) && is_fence(now));
        if differs || then.is_none() {
            let then = then.unwrap_or("(ends)");
            let now = now.unwrap_or("(ends)");
            return format!("  recorded: {then}\n  now:      {now}");
        }
    }
}

impl CastEngine {
    fn open_for_test(&self, order: Order) -> Arc<RunningCast> {
        self.ports().journal.begin(&order, self.ports().clock.now());
        Arc::new(RunningCast::new(self.clone(), order, Box::new(()), Spend::default()))
    }

    async fn play(
        &self,
        running: &Arc<RunningCast>,
        graph: &Graph,
        visit: u32,
        payload: &Payload,
        replay: Option<Replay>,
    ) -> Result<Hop> {
        let node = graph.find(&payload.step)?;
        running.enter(visit, node, &Arc::new(payload.clone()), replay);
        self.run_step(running, node, payload, &Cast::new(running.clone())).await
    }

    /// Takes one step, and gives the exit that it took.
    pub async fn take_step(&self, order: Order, graph: &Graph, payload: &Payload) -> Result<Hop> {
        self.play(&self.open_for_test(order), graph, 1, payload, None).await
    }

    /// Answers every call from the recording. Fails where the ritual first departs from it.
    pub async fn play_back(&self, recording: Recording) -> Result<()> {
        let Recording { order, visits, ending } = recording;
        let listing = self.ports().catalogue.find(&order.ritual)?;
        let graph = (listing.graph)()?;
        let mut hop = Ok(Hop::To(listing.first(&order.flags)?));
        let running = self.open_for_test(order);
        let last = visits.len();
        let mut place = "the start".to_owned();
        let diverged = |place: &str, how: String| {
            Failure::failed(format!("first divergence, in {place}: {how}"))
        };
        for (number, Visit { step, calls }) in (1..).zip(visits) {
            let payload = match &hop {
                Ok(Hop::To(payload)) if payload.step == step => payload,
                _ => {
                    return Err(diverged(
                        &place,
                        format!("it {}, and the recording goes to {step}", describe_exit(&hop)),
                    ));
                }
            };
            if ending.is_none() && number as usize == last {
                return Ok(());
            }
            place = format!("step {number}, {step}");
            let replay = Replay::of(&calls);
            locked(&running.state).playback = Some(Playback { due: calls, divergence: None });
            hop = self.play(&running, &graph, number, payload, Some(replay)).await;
            if let Some(how) = locked(&running.state).playback.take().and_then(Playback::finish) {
                return Err(diverged(&place, how));
            }
        }
        let now = describe_exit(&hop);
        match ending.map(|then| describe_exit(&then.map(Hop::End))).filter(|then| *then != now) {
            Some(then) => Err(diverged(&place, format!("it {now}, and the recording {then}"))),
            None => Ok(()),
        }
    }
}
