//! A child that runs elsewhere, as a cast of this journal: its steps, calls, cost and questions.

use std::{collections::HashMap, sync::Arc, time::Duration};

use pacts::{
    budget::Spend,
    child::Order,
    event::{Event, Mark},
    failure::{Failure, Result},
    journal::{CallKey, CallRecord, Carried, Checkpoint},
    memory::MemoryKey,
    project::Project,
    queue::{Answered, ParentChannel, Queue, RemoteCast, RemoteEvent, RemoteProgress},
    step::{Finish, Payload},
    text::count,
};
use tokio::sync::watch;

use super::{live::Live, locked, rite::Rite};
use crate::specs;

struct Mirror<'a> {
    live: &'a Live,
    heard: u64,
    calls: HashMap<u64, Rite<'a>>,
}

impl Live {
    pub(super) async fn hand_out(
        &self,
        queue: &dyn Queue,
        subject: Option<String>,
    ) -> Result<Finish> {
        let ports = self.ports();
        // A step's checkpoint holds the number of its news, so a parent that comes back goes on there.
        let last = ports.journal.checkpoints(&self.order.id, 1)?.pop();
        let heard = last.as_ref().and_then(|last| last.payload.value.as_u64()).unwrap_or(0);
        locked(&self.state).visit = last.map_or(0, |last| last.visit);

        let Order { project, ritual, .. } = &self.order;
        let key = subject
            .as_ref()
            .map(|it| MemoryKey::of("worker", (project.root.to_string_lossy(), ritual, it)))
            .transpose()?;
        let worker = key.as_ref().and_then(|key| self.services.memory().recall(key));
        let so_far = RemoteProgress {
            spend: self.purse.spend(),
            told: heard,
            worker,
            ..RemoteProgress::default()
        };
        let project = Arc::new(project.on_machine(Project::default()));
        let order = Order { project, ..self.order.clone() };
        let parcel =
            ports.redactor.sealed(&RemoteCast { order, subject, progress: so_far.clone() });
        let ((progress, news), (answer, answers)) = (watch::channel(so_far), watch::channel(None));

        let mut mirror = Mirror { live: self, heard, calls: HashMap::new() };
        // Held, so that the line never closes under those who listen.
        let line = ParentChannel { progress: progress.clone(), answers };
        let trouble = tokio::select! {
            biased;
            result = queue.run(parcel, line) => return mirror.end(key, &progress.borrow(), result),
            failure = mirror.follow(queue, news.clone()) => failure,
            failure = self.relay_questions(news, answer) => failure,
        };
        queue.withdraw(&self.order.id).await.and(Err(trouble))
    }

    async fn relay_questions(
        &self,
        mut news: watch::Receiver<RemoteProgress>,
        answers: watch::Sender<Answered>,
    ) -> Failure {
        let mut answered = 0;
        loop {
            let is_due = |it: &RemoteProgress| it.question.is_some() && it.asked != answered;
            let open = news.wait_for(is_due).await.map(|it| (it.asked, it.question.clone()));
            let Ok((number, Some(question))) = open else { return std::future::pending().await };
            let asking = async {
                let call = self.call("decide", &question.text, &(number, &question))?.aside();
                self.put(call, &question).await
            };
            let is_over = |it: &RemoteProgress| it.question.is_none() || it.asked != number;
            tokio::select! {
                answer = asking => match answer {
                    Ok(answer) => drop(answers.send(Some((number, self.ports().redactor.sealed(&answer))))),
                    Err(failure) => return failure,
                },
                () = async { drop(news.wait_for(is_over).await) } => {}
            }
            answered = number;
        }
    }
}

impl Mirror<'_> {
    async fn follow(
        &mut self,
        queue: &dyn Queue,
        mut news: watch::Receiver<RemoteProgress>,
    ) -> Failure {
        tokio::select! {
            _ = news.changed() => {}
            () = self.live.ports().clock.sleep(specs::UNTAKEN) => {
                let (ritual, queue) = (&self.live.order.ritual, queue.name());
                self.live.show(Event::Said(&format!(
                    "waiting for a free worker that runs {ritual} from {queue}, or for another cast"
                )));
            }
        }
        loop {
            if let Err(failure) = self.take(&news.borrow_and_update()) {
                return failure;
            }
            if news.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    }

    /// A worker that gave up, or that keeps work, is asked first for the subject's next child.
    fn end(
        &mut self,
        subject: Option<MemoryKey>,
        last: &RemoteProgress,
        result: Result<Finish>,
    ) -> Result<Finish> {
        self.take(last)?;
        let has_more = result.as_ref().map_or(true, |finish| {
            finish.gave_up
                || last.worker.as_ref().is_some_and(|it| finish.value.to_string().contains(it))
        });
        match (subject, last.worker.as_ref().filter(|_| has_more)) {
            (Some(key), Some(worker)) => self.live.services.memory().remember(&key, worker),
            (Some(key), None) => self.live.services.memory().forget(&key),
            (None, _) => {}
        }
        result
    }

    fn take(&mut self, progress: &RemoteProgress) -> Result<()> {
        self.account(progress.spend);
        for (number, news) in progress.after(self.heard) {
            let missed = number - std::mem::replace(&mut self.heard, number) - 1;
            if missed > 0 {
                let missed = count(missed as usize, "line");
                self.live.show(Event::Said(&format!(
                    "{missed} missed; see `rituals log` on the worker"
                )));
            }
            self.replay(number, news)?;
        }
        Ok(())
    }

    /// One row stands for all that the child has spent. It stays open, so each figure replaces the last.
    fn account(&self, spend: Spend) {
        let (live, now) = (self.live, self.live.ports().clock.now());
        if spend == live.purse.spend() {
            return;
        }
        live.purse.correct(spend);
        let (title, input, detail) = Default::default();
        let row = CallRecord {
            visit: 0,
            key: CallKey::new("spend"),
            medium: "worker".to_owned(),
            began: now,
            ended: now,
            mark: Mark::Open,
            result: None,
            title,
            input,
            detail,
            spend,
        };
        live.ports().journal.call(&live.order.id, row);
    }

    fn replay(&mut self, number: u64, news: &RemoteEvent) -> Result<()> {
        let live = self.live;
        match news {
            RemoteEvent::TakenBy(worker) => {
                self.calls.clear();
                live.show(Event::Said(&format!("on {worker}")));
            }
            RemoteEvent::Step(step) => self.enter(number, step),
            RemoteEvent::CallBegan { call, medium, title } => {
                let rite = live.call(medium, title, &number)?.aside().begin(String::new())?;
                self.calls.insert(*call, rite);
            }
            RemoteEvent::Agent { call, event } => {
                if let Some(rite) = self.calls.get(call) {
                    live.show(Event::Agent { rite: rite.id, event });
                }
            }
            RemoteEvent::CallEnded { call, mark, detail, millis } => {
                if let Some(mut rite) = self.calls.remove(call) {
                    rite.record.began =
                        live.ports().clock.now().minus(Duration::from_millis(*millis));
                    rite.end_as(Ok(()), |()| (*mark, detail.clone()))?;
                }
            }
            RemoteEvent::Said(text) => live.show(Event::Said(text)),
        }
        Ok(())
    }

    fn enter(&self, number: u64, step: &str) {
        let (live, ports) = (self.live, self.live.ports());
        let visit = {
            let mut state = locked(&live.state);
            state.visit += 1;
            state.visit
        };
        let payload = Payload { step: step.to_owned(), value: number.into() };
        let checkpoint =
            Checkpoint { visit, at: ports.clock.now(), payload, carried: Carried::default() };
        ports.journal.checkpoint(&live.order.id, checkpoint);
        live.show(Event::StepBegan { step });
    }
}
