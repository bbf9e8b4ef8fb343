//! Runs steps for a test: one by itself, or a whole ritual against the recording of a past cast.

use std::sync::Arc;

use pacts::{
    budget::Spend,
    cast::Cast,
    child::Order,
    failure::{Failure, Result},
    journal::{CallKey, CallRecord},
    recording::{RecordedCall, Recording, Visit},
    step::{Graph, Hop, Payload},
};

use super::{CastEngine, live::Live, locked, replay::Replay};

/// The visit that is being played back.
pub(super) struct Rehearsal {
    /// The recorded calls that the step has yet to make.
    due: Vec<RecordedCall>,
    divergence: Option<String>,
}

impl Rehearsal {
    /// Notes that the step has made this call, and says whether it was cancelled in the recording.
    pub fn meets(&mut self, key: &CallKey) -> bool {
        let place = self.due.iter().position(|call| call.key == *key);
        place.is_some_and(|place| self.due.remove(place).result.is_none())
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
        let left_out = self.due.iter().find(|call| call.result.is_some());
        self.divergence
            .or(left_out
                .map(|call| format!("{} `{}` is no longer called", call.medium, call.title)))
    }
}

fn first_difference(then: &str, now: &str) -> String {
    let (mut then, mut now) = (then.lines(), now.lines());
    let mut pairs = std::iter::from_fn(|| Some((then.next(), now.next())))
        .take_while(|pair| *pair != (None, None));
    // A fence is named after all that it holds, so its lines differ whenever any does.
    let differs = |(then, now): &(Option<&str>, Option<&str>)| {
        then != now
            && ![then, now].iter().all(|line| line.is_some_and(|line| line.contains("evidence-")))
    };
    let (then, now) = pairs.find(differs).unwrap_or_default();
    format!("  recorded: {}\n  now:      {}", then.unwrap_or("(ends)"), now.unwrap_or("(ends)"))
}

impl CastEngine {
    fn stage(&self, order: Order) -> Arc<Live> {
        self.ports().journal.begin(&order, self.ports().clock.now());
        Arc::new(Live::new(self.clone(), order, Box::new(()), Spend::default()))
    }

    async fn play(
        &self,
        live: &Arc<Live>,
        graph: &Graph,
        visit: u32,
        payload: &Payload,
        replay: Option<Replay>,
    ) -> Result<Hop> {
        let node = graph
            .node(&payload.step)
            .ok_or_else(|| Failure::setup(format!("there is no step `{}`", payload.step)))?;
        live.enter(visit, node, payload, replay);
        self.visit(live, node, payload, &Cast::new(live.clone())).await
    }

    /// Takes one step, and gives the exit that it took.
    pub async fn take_step(&self, order: Order, graph: &Graph, payload: &Payload) -> Result<Hop> {
        self.play(&self.stage(order), graph, 1, payload, None).await
    }

    /// Answers every call from the recording. Fails where the ritual first departs from it.
    pub async fn rehearse(&self, recording: Recording) -> Result<()> {
        let Recording { order, visits, ending } = recording;
        let listing = self.ports().catalogue.find(&order.ritual)?;
        let graph = (listing.graph)()?;
        let mut hop = Ok(Hop::To(listing.first(&order.flags)?));
        let live = self.stage(order);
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
                        format!("it {}, and the recording goes to {step}", Hop::told(&hop)),
                    ));
                }
            };
            if ending.is_none() && number as usize == last {
                return Ok(());
            }
            place = format!("step {number}, {step}");
            let replay = Replay::of(&calls);
            locked(&live.state).rehearsal = Some(Rehearsal { due: calls, divergence: None });
            hop = self.play(&live, &graph, number, payload, Some(replay)).await;
            if let Some(how) = locked(&live.state).rehearsal.take().and_then(Rehearsal::finish) {
                return Err(diverged(&place, how));
            }
        }
        let now = Hop::told(&hop);
        match ending.map(|then| Hop::told(&then.map(Hop::End))).filter(|then| *then != now) {
            Some(then) => Err(diverged(&place, format!("it {now}, and the recording {then}"))),
            None => Ok(()),
        }
    }
}
