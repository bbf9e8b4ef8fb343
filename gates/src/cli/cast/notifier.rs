//! Reports a cast beyond its own output: in the events file, and in notifications.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use pacts::{
    background::Background,
    child::{Ending, Order},
    event::{Event, View},
    failure::{Failure, FailureKind},
    process::{Confinement, Processes, Spawn},
    secret::Secrets,
    text::headline,
};
use serde_json::json;
use tokio::task::JoinSet;

use super::events::Events;
use crate::view::{
    inline,
    screen::Screen,
    tree::{Detail, Tree},
};

/// A shorter cast raises no alert, since the user is probably still watching it.
const ALERT_AFTER: Duration = Duration::from_secs(10);
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(30);
const MESSAGE_CHARS: usize = 500;

/// What all the rounds of one process share.
pub struct Outputs {
    pub screen: Arc<Screen>,
    pub detail: Detail,
    pub events: Option<Events>,
    pub notify: Option<(String, Arc<dyn Processes>)>,
    /// Present in a detached process.
    pub background: Option<Arc<dyn Background>>,
    pub began: Instant,
}

pub struct Notifier {
    pub tree: Arc<Tree>,
    outputs: Arc<Outputs>,
    order: Order,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The heading of the cast's latest report, which is a better summary than its result.
    heading: Option<String>,
    notifying: JoinSet<()>,
}

impl Notifier {
    pub fn new(outputs: Arc<Outputs>, order: Order) -> Self {
        if let Some(events) = &outputs.events {
            events.write(Some(&order.id), "cast_began", json!({ "ritual": order.ritual }));
        }
        let tree = Arc::new(Tree::with_detail(outputs.screen.clone(), outputs.detail));
        Self { tree, outputs, order, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reports the end of the cast, and waits until every notification has been sent.
    pub async fn ended(&self, ending: &Ending, is_news: bool, secrets: &dyn Secrets) {
        let (state, text) = match &ending.result {
            Ok(finish) => {
                let text = self.state().heading.take().unwrap_or_else(|| finish.value.to_string());
                (if finish.gave_up { "gave_up" } else { "done" }, text)
            }
            Err(failure) => {
                let state = match failure.kind {
                    FailureKind::Paused => "paused",
                    FailureKind::Stopped(_) => "stopped",
                    FailureKind::Failed | FailureKind::Setup => "failed",
                };
                (state, secrets.hide(&failure.message).into_owned())
            }
        };
        if let Some(events) = &self.outputs.events {
            let error = if ending.result.is_err() { Some(&text) } else { None };
            let fields = json!({
                "state": state,
                "result": ending.result.as_ref().ok().map(|finish| &finish.value),
                "error": error,
                "agent_calls": ending.spend.agent_calls,
                "cost_usd": ending.spend.cost,
            });
            events.write(Some(&self.order.id), "cast_ended", fields);
        }
        let mut notifying = std::mem::take(&mut self.state().notifying);
        // The user who stopped the cast needs no notification, and must not be kept waiting.
        if matches!(&ending.result, Err(Failure { kind: FailureKind::Stopped(_), .. })) {
            return;
        }
        while notifying.join_next().await.is_some() {}
        if is_news {
            self.notify(state, &format!("{}: {text}", state.replace('_', " ")), "").await;
        }
    }

    /// Anybody may have written `text`, so the `notify` command gets it in a variable.
    fn notify(&self, event: &str, text: &str, question: &str) -> impl Future<Output = ()> + use<> {
        let Order { id, ritual, project, .. } = &self.order;
        let message = headline(&inline(&format!("{ritual}: {text}")), MESSAGE_CHARS);
        if self.outputs.began.elapsed() > ALERT_AFTER {
            self.outputs.screen.alert(&message);
        }
        let command = self.outputs.notify.as_ref().map(|(command, processes)| {
            // Not in the checkout, where a relative path would name a file that an agent can edit.
            let spawn = Spawn::new("bash", "/", Confinement::Unconfined)
                .args(["-c", command.as_str()])
                .env("RITUALS_EVENT", event)
                .env("RITUALS_MESSAGE", &message)
                .env("RITUALS_CAST", id.as_str())
                .env("RITUALS_FOLDER", &project.root)
                .env("RITUALS_QUESTION", question);
            (spawn, processes.clone())
        });
        let tree = self.tree.clone();
        async move {
            let Some((spawn, processes)) = command else { return };
            let why = match processes.capture(spawn, b"", NOTIFY_TIMEOUT).await {
                Ok(ran) if ran.exit.passed() => return,
                // The command's output is not shown, since it may hold a secret address.
                Ok(ran) => ran.exit.to_string(),
                Err(failure) => failure.message,
            };
            tree.notice(&format!("the `notify` command failed: {why}"));
        }
    }
}

impl View for Notifier {
    fn show(&self, cast: &Order, event: Event<'_>) {
        let Outputs { events, background, .. } = &*self.outputs;
        if let Some(background) = background {
            background.confirm();
        }
        if let Some(Err(failure)) = events.as_ref().map(|events| events.show(&cast.id, &event)) {
            self.tree.notice(&failure.message);
        }
        match event {
            Event::Report(table) if cast.parent.is_none() => {
                self.state().heading =
                    if table.heading.is_empty() { None } else { Some(table.heading.clone()) };
            }
            Event::Asked { id, text } => {
                let asker = cast.label.as_ref().map(|it| format!("{it} ")).unwrap_or_default();
                let number = id.0.to_string();
                if background.is_some() {
                    self.tree.notice(&format!("? {asker}{text}\nanswer: rituals reply {number}"));
                }
                let text = format!("question {number}: {asker}{text}");
                let notifying = self.notify("question", &text, &number);
                self.state().notifying.spawn(notifying);
            }
            _ => {}
        }
        self.tree.show(cast, event);
    }

    fn notice(&self, text: &str) {
        if let Some(events) = &self.outputs.events {
            events.write(None, "notice", json!({ "text": text }));
        }
        self.tree.notice(text);
    }
}
