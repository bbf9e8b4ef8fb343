//! What the user is shown and asked at a terminal.

use pacts::{
    forge::{Post, Thread},
    heal::{Card, ThreadItem},
    text::{flat, headline},
};

use super::place;
use crate::heal::post::suggestion;

/// How much of a comment a card quotes.
const QUOTED: usize = 300;

pub const CONFIRM_PLAN: &str = "Heal them? Answer yes, no, or the numbers to leave out.";
pub const DECIDE_CARD: &str =
    "Enter accepts. Or type fix, reply, file, nothing, skip, or what to do.";

/// The card of one thread, which is the `number`th of `total`.
pub fn card(item: &ThreadItem, number: usize, total: usize) -> String {
    let Card { priority, action, request, if_ignored, plan, evidence, command, .. } = &item.card;
    let mut lines =
        vec![format!("{number} of {total}: {priority:?}  {}", place(&item.thread.place))];
    if let Some(last) = item.thread.comments.last() {
        lines.push(format!("{}: {}", last.author.login, headline(&flat(&last.text()), QUOTED)));
    }
    lines.push(format!("Asks:        {}", flat(request)));
    lines.push(format!("If ignored:  {}", flat(if_ignored)));
    lines.push(format!("Evidence:    {}", flat(evidence)));
    // The command has a line of its own, so that it can be copied.
    if let Some(command) = command
        && !command.trim().is_empty()
    {
        lines.push(format!("  {}", headline(command, usize::MAX)));
    }
    lines.push(format!("Proposed:    {action}. {}", flat(plan)));
    if !item.card.differs_from_suggestion
        && let Some(suggestion) = suggestion::of(&item.thread)
    {
        lines.push("A fix puts this in the place of the lines:".to_owned());
        lines.extend(suggestion.text.lines().map(|line| format!("  {line}")));
    }
    lines.join("\n")
}

pub fn reply_question(thread: &Thread, reply: &Post, issue: Option<&Post>) -> String {
    let mut lines =
        vec![format!("The reply on {}:", place(&thread.place)), reply.text().to_owned()];
    lines.extend(issue.map(|issue| format!("With the issue: {}", issue.text())));
    lines.push("Enter posts it. Or type skip, or what to change.".to_owned());
    lines.join("\n")
}
