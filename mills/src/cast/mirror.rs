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

use super::{locked, rite::Rite, running::RunningCast};
use crate::specs;

struct Mirror<'a> {
    running: &'a RunningCast,
    events_seen: u64,
    calls: HashMap<u64, Rite<'a>>,
}

impl RunningCast {
    pub(super) async fn run_on_worker(
        &self,
        queue: &dyn Queue,
        subject: Option<String>,
    ) -> Result<Finish> {
        let ports = self.ports();
        // Each checkpoint holds the number of the worker's event, so a resumed parent goes on there.
        let last = ports.journal.checkpoints(&self.order.id, 1)?.pop();
        let events_seen = last.as_ref().and_then(|last| last.payload.value.as_u64()).unwrap_or(0);
        locked(&self.state).visit = last.map_or(0, |last| last.visit);

        let Order { project, ritual, .. } = &self.order;
        let key = subject
            .as_ref()
            .map(|it| MemoryKey::of("worker", (project.root.to_string_lossy(), ritual, it)))
            .transpose()?;
        let worker = key.as_ref().and_then(|key| self.services.memory().recall(key));
        let so_far = RemoteProgress {
            spend: self.budget.spend(),
            events_sent: events_seen,
            worker,
            ..RemoteProgress::default()
        };
        let project = Arc::new(project.on_machine(Project::default()));
        let order = Order { project, ..self.order.clone() };
        let remote_cast =
            ports.redactor.sealed(&RemoteCast { order, subject, progress: so_far.clone() });
        let (progress, updates) = watch::channel(so_far);
        let (answer, answers) = watch::channel(None);

        let mut mirror = Mirror { running: self, events_seen, calls: HashMap::new() };
        // `progress` is cloned, so that the channel stays open for `updates` to the end.
        let channel = ParentChannel { progress: progress.clone(), answers };
        let failure = tokio::select! {
            biased;
            result = queue.run(remote_cast, channel) => {
                return mirror.end(key, &progress.borrow(), result);
            }
            failure = mirror.follow(queue, updates.clone()) => failure,
            failure = self.relay_questions(updates, answer) => failure,
        };
        queue.withdraw(&self.order.id).await.and(Err(failure))
    }

    async fn relay_questions(
        &self,
        mut updates: watch::Receiver<RemoteProgress>,
        answers: watch::Sender<Answered>,
    ) -> Failure {
        let mut answered = 0;
        loop {
            let is_due = |it: &RemoteProgress| it.question.is_some() && it.asked != answered;
            let open = updates.wait_for(is_due).await.map(|it| (it.asked, it.question.clone()));
            let Ok((number, Some(question))) = open else { return std::future::pending().await };
            let asking = async {
                let call =
                    self.call("decide", &question.text, &(number, &question))?.not_replayed();
                self.ask_operator(call, &question).await
            };
            let is_over = |it: &RemoteProgress| it.question.is_none() || it.asked != number;
            tokio::select! {
                answer = asking => match answer {
                    Ok(answer) => {
                        let answer = self.ports().redactor.sealed(&answer);
                        // A child that has ended no longer listens.
                        let _ = answers.send(Some((number, answer)));
                    }
                    Err(failure) => return failure,
                },
                () = async { drop(updates.wait_for(is_over).await) } => {}
            }
            answered = number;
        }
    }
}

impl Mirror<'_> {
    async fn follow(
        &mut self,
        queue: &dyn Queue,
        mut updates: watch::Receiver<RemoteProgress>,
    ) -> Failure {
        tokio::select! {
            _ = updates.changed() => {}
            () = self.running.ports().clock.sleep(specs::WORKER_WAIT_NOTICE) => {
                let ritual = &self.running.order.ritual;
                let queue = queue.name();
                self.running.show(Event::Said(&format!(
                    "waiting for a free worker that runs {ritual} from {queue}, or for another cast"
                )));
            }
        }
        loop {
            if let Err(failure) = self.apply_progress(&updates.borrow_and_update()) {
                return failure;
            }
            if updates.changed().await.is_err() {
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
        self.apply_progress(last)?;
        let Some(key) = subject else { return result };
        let memory = self.running.services.memory();
        let gave_up = result.as_ref().map_or(true, |finish| finish.gave_up);
        match &last.worker {
            Some(worker) if gave_up || last.work_kept => {
                tracing::debug!("{worker} will be asked first for this subject's next cast");
                memory.remember(&key, worker);
            }
            _ => memory.forget(&key),
        }
        result
    }

    fn apply_progress(&mut self, progress: &RemoteProgress) -> Result<()> {
        self.record_spend(progress.spend);
        for (number, event) in progress.events_after(self.events_seen) {
            let missed = number - self.events_seen - 1;
            self.events_seen = number;
            if missed > 0 {
                let missed = count(missed as usize, "line");
                self.running.show(Event::Said(&format!(
                    "{missed} missed; see `rituals log` on the worker"
                )));
            }
            self.apply_event(number, event)?;
        }
        Ok(())
    }

    /// One record holds all that the child has spent. It stays open, so that each new total
    /// replaces the last.
    fn record_spend(&self, spend: Spend) {
        let running = self.running;
        let now = running.ports().clock.now();
        if spend == running.budget.spend() {
            return;
        }
        running.budget.set_spend(spend);
        let row = CallRecord {
            visit: 0,
            key: CallKey::new("spend"),
            medium: "worker".to_owned(),
            began: now,
            ended: now,
            mark: Mark::Open,
            result: None,
            title: String::new(),
            input: String::new(),
            detail: String::new(),
            spend,
        };
        running.ports().journal.call(&running.order.id, row);
    }

    fn apply_event(&mut self, number: u64, event: &RemoteEvent) -> Result<()> {
        let running = self.running;
        match event {
            RemoteEvent::TakenBy(worker) => {
                self.calls.clear();
                running.show(Event::Said(&format!("on {worker}")));
            }
            RemoteEvent::Step(step) => self.enter(number, step),
            RemoteEvent::CallBegan { call, medium, title } => {
                let rite = running
                    .call(medium, title, &number)?
                    .not_replayed()
                    .begin_uncommitted(String::new())?;
                self.calls.insert(*call, rite);
            }
            RemoteEvent::Agent { call, event } => {
                if let Some(rite) = self.calls.get(call) {
                    running.show(Event::Agent { rite: rite.id, event });
                }
            }
            RemoteEvent::CallEnded { call, mark, detail, millis } => {
                if let Some(mut rite) = self.calls.remove(call) {
                    rite.record.began =
                        running.ports().clock.now().minus(Duration::from_millis(*millis));
                    rite.end_uncommitted(Ok(()), |()| (*mark, detail.clone()))?;
                }
            }
            RemoteEvent::Said(text) => running.show(Event::Said(text)),
        }
        Ok(())
    }

    fn enter(&self, number: u64, step: &str) {
        let running = self.running;
        let ports = running.ports();
        let visit = {
            let mut state = locked(&running.state);
            state.visit += 1;
            state.visit
        };
        let payload = Payload { step: step.to_owned(), value: number.into() };
        let checkpoint =
            Checkpoint { visit, at: ports.clock.now(), payload, carried: Carried::default() };
        ports.journal.checkpoint(&running.order.id, checkpoint);
        running.show(Event::StepBegan { step });
    }
}
