//! A view that is never shown a secret.

use std::sync::Arc;

use pacts::{
    agent::AgentEvent,
    child::Order,
    event::{Event, Row, Table, View},
    secret::Secrets,
};

pub struct RedactingView {
    pub view: Arc<dyn View>,
    pub secrets: Arc<dyn Secrets>,
}

impl RedactingView {
    fn hide(&self, text: &str) -> String {
        self.secrets.hide(text).into_owned()
    }

    fn hide_all(&self, texts: &[String]) -> Vec<String> {
        texts.iter().map(|text| self.hide(text)).collect()
    }

    fn table(&self, table: &Table) -> Table {
        let row = |row: &Row| Row {
            cells: self.hide_all(&row.cells),
            notes: self.hide_all(&row.notes),
            ..*row
        };
        Table {
            heading: self.hide(&table.heading),
            rows: table.rows.iter().map(row).collect(),
            footing: self.hide_all(&table.footing),
        }
    }

    fn agent_event(&self, event: &AgentEvent) -> AgentEvent {
        match event {
            AgentEvent::Text(text) => AgentEvent::Text(self.hide(text)),
            AgentEvent::Notice(text) => AgentEvent::Notice(self.hide(text)),
            AgentEvent::Tool { name, detail } => {
                AgentEvent::Tool { name: self.hide(name), detail: self.hide(detail) }
            }
        }
    }
}

impl View for RedactingView {
    fn show(&self, cast: &Order, event: Event<'_>) {
        let show = |event: Event<'_>| self.view.show(cast, event);
        let hide = |text| self.secrets.hide(text);
        match event {
            Event::Output { rite, text } => show(Event::Output { rite, text: &hide(text) }),
            Event::Cause { rite, text } => show(Event::Cause { rite, text: &hide(text) }),
            Event::Agent { rite, event } => {
                show(Event::Agent { rite, event: &self.agent_event(event) })
            }
            Event::CallEnded { rite, mark, detail, took } => {
                show(Event::CallEnded { rite, mark, detail: &hide(detail), took })
            }
            Event::Asked { id, text } => show(Event::Asked { id, text: &hide(text) }),
            Event::Said(text) => show(Event::Said(&hide(text))),
            Event::Report(table) => show(Event::Report(&self.table(table))),
            // The engine hides the secrets in a title before it shortens the title.
            Event::CallBegan { .. }
            | Event::ChildBegan { .. }
            | Event::CallReused { .. }
            | Event::StepBegan { .. }
            | Event::StepEnded { .. } => show(event),
        }
    }

    fn work_kept(&self) {
        self.view.work_kept();
    }

    fn notice(&self, text: &str) {
        self.view.notice(&self.secrets.hide(text));
    }
}
