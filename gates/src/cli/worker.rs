//! `rituals worker`: runs the child casts that other machines hand to this repository's queue.

mod relay;

use std::{future::pending, process::ExitCode, sync::Arc, time::Duration};

use clap::Args;
use futures_util::{StreamExt, stream::FuturesUnordered};
use pacts::{
    budget::{Budget, Spend},
    child::Order,
    engine::App,
    failure::{Failure, Result, Signal},
    journal::{CastId, Journal},
    project::Project,
    queue::{Delivery, Offer, RemoteCast, Route},
    ritual::Ritual,
    step::Finish,
    text::{count, digest},
};
use serde_json::json;
use tokio::sync::{Semaphore, mpsc, oneshot};

use self::relay::Relay;
use super::{Global, flags, json_line, safe_to_print, signals};
use crate::{
    background,
    ritual::heal::HealPr,
    view::{inline, screen::Screen, tree::Tree},
};

const SPEND_REPORT_INTERVAL: Duration = Duration::from_millis(250);
/// Half of Temporal's usual limit on a payload.
const MAX_RESULT_BYTES: usize = 1024 * 1024;

#[derive(Args)]
pub struct WorkerArgs {
    /// A ritual that it may run; repeat it for more
    #[arg(long = "ritual", value_name = "NAME", default_value = HealPr::NAME)]
    pub rituals: Vec<String>,

    /// Casts to run side by side [default: the pool's size, or 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64))]
    jobs: Option<u32>,
}

struct Worker<'a> {
    app: &'a dyn App,
    json: bool,
    screen: Arc<Screen>,
    name: String,
    rituals: &'a [String],
    project: Arc<Project>,
    job_slots: Semaphore,
}

pub async fn run(app: &dyn App, global: &Global, args: &WorkerArgs) -> Result<ExitCode> {
    for name in &args.rituals {
        flags::find(app.catalogue(), name)?;
    }
    let project = Arc::new(global.load(app)?);
    let scheduler = app.scheduler(&project, Arc::new(Tree::new(Screen::stderr().into()))).await?;
    let jobs = args.jobs.or(project.worktrees).unwrap_or(2);
    let worker = Worker {
        app,
        json: global.json,
        screen: Arc::new(Screen::stdout().detached()),
        name: format!("{}:{}", scheduler.machine(), project.root.display()),
        rituals: &args.rituals,
        project,
        job_slots: Semaphore::new(jobs as usize),
    };
    let stop = Box::pin(signals::next(app.ignores_hangups())?);
    let rituals = args.rituals.join(", ");
    let casts = count(jobs as usize, "cast");
    worker.say(None, "ready", &format!("{rituals} from {}, {casts} at a time", scheduler.name()));

    let (deliver, mut delivered) = mpsc::unbounded_channel();
    let offer = Offer { worker: worker.name.clone(), rituals: args.rituals.clone(), jobs };
    let mut serving = scheduler.serve(offer, deliver, stop);
    let mut running = FuturesUnordered::new();
    let served = loop {
        tokio::select! {
            served = &mut serving => break served,
            Some(delivery) = delivered.recv() => running.push(worker.handle(delivery)),
            Some(()) = running.next() => {}
        }
    };
    while running.next().await.is_some() {}
    served?;
    worker.screen.flush()?;
    Ok(ExitCode::SUCCESS)
}

impl Worker<'_> {
    async fn handle(&self, delivery: Delivery) {
        let Delivery { parcel: remote_cast, line: channel, stop, result } = delivery;
        // The id is the same for each run, so that this machine resumes what it has begun.
        let id = CastId::new(&digest([remote_cast.order.id.as_str()])[..12]);
        let Order { ritual, label, .. } = &remote_cast.order;
        self.say(Some(&id), "began", &format!("{ritual} {}", label.as_deref().unwrap_or_default()));
        let relay = Arc::new(Relay::new(channel, &self.name));

        let ended = self.cast(&id, &remote_cast, &relay, stop).await.map_err(|failure| Failure {
            message: safe_to_print(self.app, &failure.message),
            hint: failure.hint.map(|hint| safe_to_print(self.app, &hint)),
            ..failure
        });
        match &ended {
            Ok(finish) => self.say(Some(&id), if finish.gave_up { "gave up" } else { "done" }, ""),
            Err(failure) => self.say(Some(&id), "unfinished", &failure.message),
        }
        // Nobody waits for the result if the queue has given the cast to another worker.
        let _ = result.send(ended);
    }

    async fn cast(
        &self,
        id: &CastId,
        remote_cast: &RemoteCast,
        relay: &Arc<Relay>,
        stop: oneshot::Receiver<Signal>,
    ) -> Result<Finish> {
        let ritual = &remote_cast.order.ritual;
        if !self.rituals.contains(ritual) {
            return Err(Failure::setup(format!(
                "the worker on {} does not run `{ritual}`",
                self.name
            ))
            .hint(format!("start the workers with `--ritual {ritual}`")));
        }
        let mut stop = Box::pin(async { stop.await.unwrap_or(Signal::Terminate) });
        // An earlier run of the same cast may still be stopping.
        let turn = async {
            let only_run = self.app.locks()?.lock(&format!("delivery {id}")).await?;
            Result::<_>::Ok((only_run, self.job_slots.acquire().await))
        };
        let _turn = tokio::select! {
            turn = turn => turn?,
            signal = &mut stop => return Err(Failure::stopped(signal)),
        };
        let journal = self.app.journal()?;
        let spent_elsewhere = remote_cast.progress.spend.less(spent(&*journal, id)?);
        let order = self.order(id, &remote_cast.order, spent_elsewhere);
        let engine = self.app.engine(&order.project, relay.clone(), relay.clone(), None)?;
        let report_spend = async {
            loop {
                tokio::time::sleep(SPEND_REPORT_INTERVAL).await;
                // If the journal cannot be read, the cast itself fails and reports that.
                let Ok(here) = spent(&*journal, id) else { return pending().await };
                relay.report_spend(spent_elsewhere + here);
            }
        };
        let ending = tokio::select! {
            ending = engine.cast(order, stop) => ending,
            never = report_spend => never,
        };
        relay.report_spend(spent_elsewhere + spent(&*journal, id).unwrap_or(ending.spend));
        if let Err(failure) = background::prune(self.app) {
            self.say(Some(id), "note", &format!("old casts were not pruned: {failure}"));
        }
        let finish = ending.result?;
        if finish.value.to_string().len() > MAX_RESULT_BYTES {
            return Err(Failure::failed(format!("the result of `{ritual}` is over 1 MiB"))
                .hint(format!("`rituals log {id}` on {} shows it", self.name)));
        }
        Ok(finish)
    }

    /// The sender's order, with this machine's paths and limits.
    fn order(&self, id: &CastId, sent: &Order, spent_elsewhere: Spend) -> Order {
        let mut project = sent.project.on_machine((*self.project).clone());
        project.talk.answer_unattended &= self.project.talk.answer_unattended;
        let budget = Budget {
            max_cost: sent.budget.max_cost - spent_elsewhere.cost,
            ..sent.budget.on_machine(self.project.budget)
        };
        let route = Route::Worker { name: self.name.clone(), sender: sent.parent.clone() };
        let project = Arc::new(project);
        Order { id: id.clone(), parent: None, project, budget, route, ..sent.clone() }
    }

    fn say(&self, cast: Option<&CastId>, event: &str, text: &str) {
        let text = inline(&safe_to_print(self.app, text));
        let line = if self.json {
            json_line(&json!({ "cast": cast, "event": event, "text": text }))
        } else if let Some(id) = cast {
            format!("{id} {event} {text}").trim_end().to_owned()
        } else {
            format!("{event}: {text}")
        };
        self.screen.line(&line);
        self.screen.draw(&[]);
    }
}

fn spent(journal: &dyn Journal, id: &CastId) -> Result<Spend> {
    Ok(journal.cast(id)?.map(|record| record.spend).unwrap_or_default())
}
