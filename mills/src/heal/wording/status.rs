//! The status comment. Others read it, so it has no output of a command and no path of this machine.

use pacts::{
    forge::PullNumber,
    heal::{HealCommit, HoldReason, InboxKind, PullRecord},
    text::headline,
};

use super::holds;
use crate::heal::{proof, record};

/// `None` if no heal has done anything there.
pub fn comment(number: PullNumber, record: &PullRecord) -> Option<String> {
    let pushed: Vec<_> = record.pushes.iter().flat_map(|push| &push.commits).collect();
    let (taken_back, standing): (Vec<_>, Vec<_>) =
        pushed.into_iter().partition(|commit| record::is_rejected(record, commit));
    let mut sections = Vec::new();
    sections.extend(section("Done", standing.iter().map(|commit| describe(commit))));
    let proofs = proof::commands(standing.iter().flat_map(|commit| &commit.proofs));
    let proofs = proofs.iter().map(|it| format!("`{}` failed, and then passed", headline(it, 160)));
    sections.extend(section("Proven", proofs));
    sections.extend(section("Taken back", taken_back.iter().map(|commit| describe(commit))));
    sections.extend(section("Waiting", waiting(number, record).into_iter()));
    if !standing.is_empty() {
        let pull = number.0;
        sections.push(format!("To take the last push back, run `rituals undo {pull}`."));
    }
    if sections.is_empty() && !record.rejections.is_empty() {
        sections.push("A change was held, and has been rejected.".to_owned());
    }
    if sections.is_empty() && !record.tallies.is_empty() {
        sections.push("Nothing was pushed, and nothing waits.".to_owned());
    }
    if sections.is_empty() {
        return None;
    }
    Some(format!("## What Rituals has done here\n\n{}", sections.join("\n\n")))
}

fn describe(commit: &HealCommit) -> String {
    format!("{} {}", commit.id, subject(commit))
}

fn subject(commit: &HealCommit) -> String {
    headline(commit.message.lines().next().unwrap_or_default(), 120)
}

fn waiting(number: PullNumber, record: &PullRecord) -> Vec<String> {
    let is_blocked = record.inbox.as_ref().is_some_and(|entry| entry.kind == InboxKind::Blocked);
    let has_given_up = is_blocked && !record.tallies.is_empty();
    let mut lines = Vec::new();
    if let Some(kept) = &record.kept {
        let subjects = kept.commits.iter().map(subject);
        lines.extend(subjects.map(|subject| format!("Not pushed yet: {subject}")));
        for hold in kept.holds.iter().filter(|hold| hold.reason != HoldReason::NoPush) {
            // The particulars of the others may quote this machine's output.
            let is_plain = matches!(hold.reason, HoldReason::Approved | HoldReason::AutoMerge);
            let why = if is_plain { hold.what.clone() } else { holds::of(hold.reason).what };
            lines.push(format!("It is held, since {why}"));
        }
        lines.push(holds::commands(Some(number)));
    }
    if record.question.is_some() {
        lines.push("The agent has a question, which `rituals inbox` shows".to_owned());
    } else if has_given_up {
        lines.push("A repair was given up, and needs a person".to_owned());
    }
    lines
}

fn section(title: &str, items: impl Iterator<Item = String>) -> Option<String> {
    let items: Vec<_> = items.map(|item| format!("- {item}")).collect();
    if items.is_empty() { None } else { Some(format!("**{title}**\n\n{}", items.join("\n"))) }
}
