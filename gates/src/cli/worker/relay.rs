//! The view and the operator of a cast on a worker: both are its parent's, at the end of a line.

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
const PATIENCE: Duration = Duration::from_secs(15 * 60);
const TEXT_BYTES: usize = 1000;

pub struct Relay {
    progress: watch::Sender<RemoteProgress>,
    /// Held while a question is open, since the line has room for one.
    answers: Mutex<watch::Receiver<Answered>>,
}

impl Relay {
    pub fn new(ParentChannel { progress, answers }: ParentChannel, worker: &str) -> Self {
        progress.send_modify(|progress| {
            // A question that a lost worker has left open will be asked again.
            (progress.question, progress.worker) = (None, Some(worker.to_owned()));
            progress.tell(RemoteEvent::TakenBy(worker.to_owned()));
        });
        Self { progress, answers: Mutex::new(answers) }
    }

    fn tell(&self, news: RemoteEvent) {
        self.progress.send_modify(|progress| progress.tell(news));
    }

    pub fn account(&self, spend: Spend) {
        self.progress.send_if_modified(|it| std::mem::replace(&mut it.spend, spend) != spend);
    }
}

fn short(text: &str) -> String {
    text[..text.floor_char_boundary(TEXT_BYTES)].to_owned()
}

impl View for Relay {
    fn show(&self, cast: &Order, event: Event<'_>) {
        self.tell(match event {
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
                RemoteEvent::CallEnded { call: rite.0, mark, detail: short(detail), millis }
            }
            Event::Agent { rite, event } => {
                let event = match event {
                    AgentEvent::Text(text) => AgentEvent::Text(short(text)),
                    AgentEvent::Notice(text) => AgentEvent::Notice(short(text)),
                    AgentEvent::Tool { name, detail } => {
                        AgentEvent::Tool { name: short(name), detail: short(detail) }
                    }
                };
                RemoteEvent::Agent { call: rite.0, event }
            }
            Event::Said(text) => RemoteEvent::Said(short(text)),
            _ => return,
        });
    }

    fn notice(&self, text: &str) {
        self.tell(RemoteEvent::Said(short(text)));
    }
}

#[async_trait]
impl Operator for Relay {
    async fn ask(&self, _: Option<&str>, question: &Question) -> Result<Answer> {
        let mut answers = self.answers.lock().await;
        let number = self.progress.borrow().asked + 1;
        self.progress.send_modify(|it| (it.asked, it.question) = (number, Some(question.clone())));
        let _open = Open(self);
        let answered = answers.wait_for(|it| it.as_ref().is_some_and(|(to, _)| *to == number));
        let answer = tokio::time::timeout(PATIENCE, answered).await;
        let answer = answer.ok().and_then(|answer| answer.ok()?.clone());
        answer.map(|(_, answer)| answer).ok_or_else(|| {
            Failure::paused(format!("no answer in {} to: {}", span(PATIENCE), question.text))
        })
    }
}

/// Closes the question, however the wait ends.
struct Open<'a>(&'a Relay);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.progress.send_modify(|progress| progress.question = None);
    }
}
