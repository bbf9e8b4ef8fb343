//! The inbox as a list, of which one item is selected.

use std::path::Path;

use pacts::{
    engine::App,
    failure::Result,
    heal::RecordKey,
    inbox::{Action, Card, CastQuestion, Inbox, RecordedPull},
    journal::QuestionId,
};
use ratatui::widgets::TableState;

use crate::cli::inbox;

pub struct Item {
    pub subject: Subject,
    pub card: Card,
}

pub enum Subject {
    Question(CastQuestion),
    Pull(Box<RecordedPull>),
    Unreadable,
}

/// What tells an item from the others when the inbox is read again.
#[derive(PartialEq)]
enum ItemId {
    Question(QuestionId),
    Pull(RecordKey),
}

impl Item {
    fn id(&self) -> Option<ItemId> {
        match &self.subject {
            Subject::Question(open) => Some(ItemId::Question(open.asked.id)),
            Subject::Pull(pull) => Some(ItemId::Pull(pull.key.clone())),
            Subject::Unreadable => None,
        }
    }

    pub fn root(&self) -> Option<&Path> {
        match &self.subject {
            Subject::Question(open) => Some(&open.root),
            Subject::Pull(pull) => Some(&pull.root),
            Subject::Unreadable => None,
        }
    }

    /// False for a pull request that is listed only because its last heal can be undone.
    pub fn is_waiting(&self) -> bool {
        match &self.subject {
            Subject::Pull(pull) => pull.record.inbox.is_some(),
            Subject::Question(_) | Subject::Unreadable => true,
        }
    }
}

#[derive(Default)]
pub struct InboxList {
    inbox: Inbox,
    pub items: Vec<Item>,
    pub table: TableState,
}

impl InboxList {
    pub fn selected(&self) -> Option<&Item> {
        self.items.get(self.table.selected()?)
    }

    /// Selects the row, or the last one if there are fewer.
    pub fn select(&mut self, row: usize) {
        let last = self.items.len().checked_sub(1);
        self.table.select(last.map(|last| row.min(last)));
    }

    /// Reads the inbox again, and says whether it has changed.
    pub fn read(&mut self, app: &dyn App) -> Result<bool> {
        let inbox = inbox::read(app)?;
        if inbox == self.inbox {
            return Ok(false);
        }
        let old_row = self.table.selected().unwrap_or(0);
        let old_id = self.selected().and_then(Item::id);
        self.items = items(app, &inbox);
        self.inbox = inbox;
        let new_row = self.items.iter().position(|item| old_id.is_some() && item.id() == old_id);
        self.select(new_row.unwrap_or(old_row));
        Ok(true)
    }
}

fn items(app: &dyn App, inbox: &Inbox) -> Vec<Item> {
    let rules = app.inbox_rules();
    let item = |subject, card| Item { subject, card: inbox::without_secrets(app, card) };
    let mut items = Vec::new();
    for open in &inbox.questions {
        items.push(item(Subject::Question(open.clone()), rules.question_card(open)));
    }
    for pull in &inbox.pulls {
        if pull.record.inbox.is_some() || rules.check(pull, Action::Undo).is_ok() {
            items.push(item(Subject::Pull(Box::new(pull.clone())), rules.pull_card(pull)));
        }
    }
    for failure in &inbox.unreadable {
        items.push(item(Subject::Unreadable, rules.unreadable_card(failure)));
    }
    items.sort_by_key(|item| !item.is_waiting());
    items
}
