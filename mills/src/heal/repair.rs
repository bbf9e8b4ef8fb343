//! One agent call on a change.

use std::path::Path;

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    coding::{Coding, Reply},
    failure::Result,
    heal::{AgentTurn, Change, Goal, HistoryEntry, Repairing, TurnKind},
    prompt::Prompt,
    text::count,
};

use super::{
    Heal, conflicts,
    history::History,
    model,
    prompts::{self, intent::Intent},
    refs, tries, wording,
};
use crate::specs;

#[async_trait]
impl Repairing for Heal {
    async fn resolve_conflicts(&self, cast: &Cast, mut change: Change) -> Result<Change> {
        let before = change.conflicts.clone();
        let asked = conflicts::for_agent(&before);
        let title = format!("resolve conflicts in {}", count(asked.len(), "file"));
        let prompt = prompts::resolve(cast.project(), &change);
        let call = call(cast, &change, title, prompt).await?.unmerged(conflicts::paths(&before));
        let this_try = (tries::conflicts_of(&change), change.agent_turns().len());
        let Reply { text, tree, saved_conversation, .. } =
            tries::paid(cast, &change.work, this_try, call).await?;
        change.conversation = saved_conversation;

        // A lockfile that is merged by hand, or taken from one side, looks resolved and is stale.
        // So the lockfiles that wait for their package managers are put back.
        let mut lockfiles = conflicts::paths(&before);
        lockfiles.retain(|path| !asked.contains(path));
        let edited = tree.unwrap_or_else(|| change.tree.clone());
        let scm = cast.services().scm().await?;
        let tree = scm.with_files(&edited, &change.tree, &lockfiles).await?;

        let changed_files = tree != change.tree;
        change.tree = tree;
        conflicts::update(cast, &mut change, &text).await?;
        let kind = TurnKind::Resolve { before, after: change.conflicts.clone() };
        change.record(HistoryEntry::Agent(AgentTurn {
            kind,
            changed_files,
            reply: abridged(text),
        }));
        Ok(change)
    }

    async fn repair(&self, cast: &Cast, mut change: Change) -> Result<Change> {
        let title = format!("repair {}", wording::repair_subject(&change.repair_subject()));
        let prompt = prompts::repair(cast.project(), &change);
        let call = call(cast, &change, title, prompt).await?;
        let this_try = (tries::failure_of(&change), change.agent_turns().len());
        let Reply { text, tree, saved_conversation, .. } =
            tries::paid(cast, &change.work, this_try, call).await?;
        change.conversation = saved_conversation;

        let tree = tree.unwrap_or_else(|| change.tree.clone());
        let changed_files = tree != change.tree;
        if changed_files && tree == *change.start_tree() {
            change.withdrawn_tree = Some(change.tree.clone());
        }
        change.tree = tree;
        let turn = AgentTurn { kind: TurnKind::Repair, changed_files, reply: abridged(text) };
        change.record(HistoryEntry::Agent(turn));
        Ok(change)
    }
}

/// A call in the change's own conversation, on its present files.
pub async fn call<'a>(
    cast: &'a Cast,
    change: &Change,
    title: String,
    prompt: Prompt,
) -> Result<Coding<'a>> {
    let call = cast
        .coding(Intent::read(cast, &change.work).await?.add_to(prompt))
        .title(title)
        .job(model::job_for(change))
        .conversation(conversation(change))
        .keep_unfinished_edits(refs::unfinished_edits(change.work.target()))
        .on(&change.checkout());
    if cannot_be_prepared(cast, change) {
        return Ok(call.unprepared());
    }
    Ok(call)
}

fn conversation(change: &Change) -> String {
    let subject = match &change.goal {
        Goal::Merge(_) => "merge".to_owned(),
        Goal::Rebased => "rebase".to_owned(),
        Goal::Job { job, .. } => wording::job(&job.name()),
        Goal::Answers(_) => format!("answers {}", change.work.answers.rounds),
    };
    format!("{} {subject}", change.work.tip.short())
}

/// `prepare` has just failed on the change, or a file that `prepare` reads is in conflict.
fn cannot_be_prepared(cast: &Cast, change: &Change) -> bool {
    let tasks = &cast.project().tasks;
    let has_failed =
        change.latest_failure().is_some_and(|it| tasks.prepare.as_ref() == Some(&it.command));
    has_failed || change.conflicts.iter().any(|conflict| is_read_by_prepare(cast, &conflict.path))
}

pub fn is_read_by_prepare(cast: &Cast, path: &str) -> bool {
    cast.project().tasks.lockfiles.iter().any(|name| Path::new(path).ends_with(name))
}

/// The reply, or the two ends of one that is too long for a report.
fn abridged(reply: String) -> String {
    let reply = reply.trim();
    if reply.len() <= specs::REPLY_BYTES {
        return reply.to_owned();
    }
    let half = specs::REPLY_BYTES / 2;
    let start = &reply[..reply.floor_char_boundary(half)];
    let end = &reply[reply.ceil_char_boundary(reply.len() - half)..];
    format!("{start}\n[… `rituals log` has the rest …]\n{end}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_very_long_reply_keeps_its_start_and_its_end() {
        let reply = abridged(format!("First. {} Last.", "é".repeat(specs::REPLY_BYTES)));
        assert!(reply.starts_with("First.") && reply.ends_with("Last."));
        assert!(reply.len() < specs::REPLY_BYTES + 100);
    }
}
