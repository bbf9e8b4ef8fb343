//! The inbox in words.

use std::{collections::BTreeMap, path::Path};

use pacts::{
    decide::Form,
    event::{Row, Tone},
    failure::Failure,
    heal::{HealCommit, HoldReason, InboxEntry, InboxKind},
    inbox::{Card, CastQuestion, Inbox, RecordedPull, Section, Suggestion},
    text::headline,
};

use super::{actions, number_label};

const SUBJECT_CHARS: usize = 100;

pub fn sections(inbox: &Inbox) -> Vec<Section> {
    let mut by_project = BTreeMap::<&Path, Vec<Card>>::new();
    for open in &inbox.questions {
        by_project.entry(&open.root).or_default().push(question(open));
    }
    for waiting in inbox.pulls.iter().filter(|pull| pull.record.inbox.is_some()) {
        by_project.entry(&waiting.root).or_default().push(pull(waiting));
    }

    let mut sections = Vec::new();
    for (root, cards) in by_project {
        sections.push(Section { heading: root.display().to_string(), cards });
    }
    if !inbox.unreadable.is_empty() {
        let cards = inbox.unreadable.iter().map(unreadable).collect();
        sections.push(Section { heading: "The inbox may be incomplete".to_owned(), cards });
    }
    if sections.is_empty() {
        sections.push(Section { heading: "Nothing waits for you.".to_owned(), cards: Vec::new() });
    }
    sections
}

pub fn pull(pull: &RecordedPull) -> Card {
    let entry = pull.record.inbox.as_ref();
    let (state, tone) = match entry.map(|entry| entry.kind) {
        Some(InboxKind::Held) => ("held", Tone::Busy),
        Some(InboxKind::Question) => ("question", Tone::Busy),
        Some(InboxKind::Threads) => ("threads", Tone::Busy),
        Some(InboxKind::Blocked) => ("blocked", Tone::Bad),
        None => ("pushed", Tone::Quiet),
    };
    let cells = vec![state.to_owned(), number_label(pull.key.number), pull.branch.to_string()];
    let mut notes = match entry {
        Some(entry) => entry_lines(entry),
        None => last_push_lines(pull),
    };
    if pull.root_is_gone {
        notes.push(
            "Its folder is gone. If the project has moved, heal it again there. If not, \
             `rituals clean` in any project drops this entry."
                .to_owned(),
        );
    }
    let suggestion = |action| Suggestion {
        purpose: actions::name(action),
        command: actions::command(pull, action),
    };
    let mut commands = Vec::new();
    if !pull.root_is_gone {
        let diff = actions::diff_command(pull);
        commands.extend(diff.map(|command| Suggestion { purpose: "see", command }));
    }
    commands.extend(actions::suggested(pull).into_iter().map(suggestion));
    Card { row: Row { tone, cells, notes }, commands }
}

fn entry_lines(entry: &InboxEntry) -> Vec<String> {
    let mut lines = Vec::new();
    for hold in &entry.held {
        match hold.reason {
            HoldReason::NeedsYou => lines.extend(labelled("the agent asks", &hold.what)),
            _ => lines.extend(labelled("held", &hold.what)),
        }
    }
    // The note of any other entry has the agent's reply in it.
    if entry.kind == InboxKind::Held && !entry.summary.is_empty() {
        lines.extend(labelled("the agent said", &entry.summary));
    }
    lines.extend(entry.note.lines().map(str::to_owned));
    lines.extend(entry.url.clone());
    lines
}

/// Later lines are indented, so that none can pass for a line of ours.
fn labelled(label: &str, text: &str) -> Vec<String> {
    let mut lines = text.trim().lines();
    let mut labelled = vec![format!("{label}: {}", lines.next().unwrap_or_default())];
    labelled.extend(lines.map(|line| format!("  {line}")));
    labelled
}

fn last_push_lines(pull: &RecordedPull) -> Vec<String> {
    actions::undoable(pull).into_iter().map(commit_line).collect()
}

pub fn commit_line(commit: &HealCommit) -> String {
    let subject = commit.message.lines().next().unwrap_or_default();
    format!("{} {}", commit.id.short(), headline(subject, SUBJECT_CHARS))
}

pub fn question(open: &CastQuestion) -> Card {
    let question = &open.asked.question;
    let cast = format!("{}, cast {}", open.ritual, open.asked.cast.root());
    let mut cells = vec!["asking".to_owned()];
    cells.extend(open.asker.clone());
    cells.push(cast);

    let mut notes: Vec<_> = question.text.lines().map(str::to_owned).collect();
    if let Form::OneOf(options) | Form::Free(options) = &question.form {
        notes.extend((1..).zip(options).map(|(number, option)| format!("{number}. {option}")));
    }
    let reply = Suggestion { purpose: "answer", command: actions::reply_command(open) };
    Card { row: Row { tone: Tone::Busy, cells, notes }, commands: vec![reply] }
}

pub fn unreadable(failure: &Failure) -> Card {
    let notes = failure.in_full().lines().map(str::to_owned).collect();
    let row = Row { tone: Tone::Bad, cells: vec!["unreadable".to_owned()], notes };
    Card { row, commands: Vec::new() }
}
