//! The view and the operator of a cast on a worker: both pass everything on to the parent.

use std::time::Duration;

use async_trait::async_trait;
use pacts::{
    agent::AgentEvent,
    budget::Spend,
    child::Order,
    clock::span,
    decide::{Answer, Operator, Question},
    event::{Event, View},
    failure::{Failure, Result},
    queue::{Answered, ParentChannel, RemoteEvent, RemoteProgress},
};
use tokio::sync::{Mutex, watch};

/// A cast that waits for an answer keeps its place on the worker, so it cannot wait for long.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const TEXT_BYTES: usize = 1000;

pub struct Relay {
    progress: watch::Sender<RemoteProgress>,
    /// Held while a question is open, since the channel has room for one.
    answers: Mutex<watch::Receiver<Answered>>,
}

impl Relay {
    pub fn new(ParentChannel { progress, answers }: ParentChannel, worker: &str) -> Self {
        progress.send_modify(|progress| {
            // A question that a lost worker has left open will be asked again.
            progress.question = None;
            // Work that an earlier run kept on another worker is not in this worker's repository.
            if progress.worker.as_deref() != Some(worker) {
                progress.work_kept = false;
            }
            progress.worker = Some(worker.to_owned());
            progress.push_event(RemoteEvent::TakenBy(worker.to_owned()));
        });
        Self { progress, answers: Mutex::new(answers) }
    }

    fn send(&self, event: RemoteEvent) {
        self.progress.send_modify(|progress| progress.push_event(event));
    }

    pub fn report_spend(&self, spend: Spend) {
        self.progress.send_if_modified(|progress| {
            let has_changed = progress.spend != spend;
            progress.spend = spend;
            has_changed
        });
    }
}

fn truncated(text: &str) -> String {
    text[..text.floor_char_boundary(TEXT_BYTES)].to_owned()
}

impl View for Relay {
    fn show(&self, cast: &Order, event: Event<'_>) {
        self.send(match event {
            // The child's own children stay in this machine's journal.
            _ if cast.parent.is_some() => return,
            // The parent shows a question by asking it.
            Event::CallBegan { medium: "decide", .. } if cast.attended => return,
            Event::StepBegan { step } => RemoteEvent::Step(step.to_owned()),
            Event::CallBegan { rite, medium, title } => RemoteEvent::CallBegan {
                call: rite.0,
                medium: medium.to_owned(),
                title: title.to_owned(),
            },
            Event::CallEnded { rite, mark, detail, took } => {
                let millis = took.as_millis().try_into().unwrap_or(u64::MAX);
                RemoteEvent::CallEnded { call: rite.0, mark, detail: truncated(detail), millis }
            }
            Event::Agent { rite, event } => {
                let event = match event {
                    AgentEvent::Text(text) => AgentEvent::Text(truncated(text)),
                    AgentEvent::Notice(text) => AgentEvent::Notice(truncated(text)),
                    AgentEvent::Tool { name, detail } => {
                        AgentEvent::Tool { name: truncated(name), detail: truncated(detail) }
                    }
                };
                RemoteEvent::Agent { call: rite.0, event }
            }
            Event::Said(text) => RemoteEvent::Said(truncated(text)),
            _ => return,
        });
    }

    fn work_kept(&self) {
        self.progress.send_modify(|progress| progress.work_kept = true);
    }

    fn notice(&self, text: &str) {
        self.send(RemoteEvent::Said(truncated(text)));
    }
}

#[async_trait]
impl Operator for Relay {
    async fn ask(&self, _: Option<&str>, question: &Question) -> Result<Answer> {
        let mut answers = self.answers.lock().await;
        let number = self.progress.borrow().asked + 1;
        self.progress.send_modify(|it| {
            it.asked = number;
            it.question = Some(question.clone());
        });
        let _open = OpenQuestion(self);
        let answered = answers.wait_for(|it| it.as_ref().is_some_and(|(to, _)| *to == number));
        if let Ok(Ok(latest)) = tokio::time::timeout(ANSWER_TIMEOUT, answered).await
            && let Some((_, answer)) = &*latest
        {
            return Ok(answer.clone());
        }
        Err(Failure::paused(format!("no answer in {} to: {}", span(ANSWER_TIMEOUT), question.text)))
    }
}

/// Closes the question, however the wait ends.
struct OpenQuestion<'a>(&'a Relay);

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        self.0.progress.send_modify(|progress| progress.question = None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kept_work_is_reported_until_another_worker_takes_the_cast() {
        let (progress, seen) = watch::channel(RemoteProgress::default());
        let relay = |worker| {
            let answers = watch::channel(None).1;
            Relay::new(ParentChannel { progress: progress.clone(), answers }, worker)
        };
        relay("one").work_kept();
        relay("one");
        assert!(seen.borrow().work_kept);
        relay("another");
        assert!(!seen.borrow().work_kept);
    }
}
