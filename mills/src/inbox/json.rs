//! The inbox as JSON.

use pacts::{
    decide::Form,
    failure::Failure,
    heal::InboxEntry,
    inbox::{CastQuestion, Inbox, RecordedPull},
};
use serde_json::{Map, Value, json};

use super::actions;

pub fn inbox(inbox: &Inbox) -> Value {
    let pulls = inbox.pulls.iter().filter_map(|it| Some(pull(it, it.record.inbox.as_ref()?)));
    json!({
        "pulls": pulls.collect::<Value>(),
        "questions": inbox.questions.iter().map(question).collect::<Value>(),
        "unreadable": inbox.unreadable.iter().map(Failure::in_full).collect::<Value>(),
    })
}

fn pull(pull: &RecordedPull, entry: &InboxEntry) -> Value {
    let mut commands = Map::new();
    for action in actions::suggested(pull) {
        commands.insert(actions::name(action).to_owned(), actions::command(pull, action).into());
    }
    json!({
        "kind": entry.kind,
        "folder": pull.root.to_string_lossy(),
        "folder_is_gone": pull.root_is_gone,
        "forge": entry.forge,
        // A heal's result also gives a base the number 0.
        "number": pull.key.number.map_or(0, |number| number.0),
        "branch": entry.branch,
        "url": entry.url,
        "note": entry.note,
        "held": entry.held,
        "summary": entry.summary,
        "commands": commands,
    })
}

pub fn question(open: &CastQuestion) -> Value {
    let question = &open.asked.question;
    let (form, options) = match &question.form {
        Form::YesNo => ("yes_no", &[][..]),
        Form::OneOf(options) => ("one_of", &options[..]),
        Form::Free(options) => ("free", &options[..]),
    };
    json!({
        "question": open.asked.id.0,
        "cast": open.asked.cast,
        "ritual": open.ritual,
        "label": open.asker,
        "folder": open.root.to_string_lossy(),
        "text": question.text,
        "form": form,
        "options": options,
        "default": question.default,
        "commands": { "answer": actions::reply_command(open) },
    })
}
