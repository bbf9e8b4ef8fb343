//! Trying the project's hooks before an agent is paid for a commit that they could never accept.

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{Change, HistoryEntry},
    pool::Checkout,
};

use super::{base, without_output};
use crate::{
    heal::{
        commit_message::{self, Content, Conventions},
        history::History,
    },
    land::{
        hooks::{self, HookFailure},
        message,
        symptom::Compare,
    },
};

pub async fn try_pre_commit(cast: &Cast, change: &mut Change) -> Result<()> {
    change.work.has_untried_hook = false;
    let work = &change.work;
    let base_head = work.target().base_head();
    // Most hooks look at staged files only, so the branch's whole change is staged.
    let fork_point = cast.services().scm().await?.merge_base(&work.tip, base_head).await?;
    let files =
        Checkout { head: fork_point.unwrap_or_else(|| work.tip.clone()), ..work.checkout() };
    let Some(HookFailure { failure, cannot_start }) = hooks::try_pre_commit(cast, &files).await?
    else {
        return Ok(());
    };

    // A hook that runs the checks fails until the repair is made.
    if change.latest_failure().is_some_and(|known| known.symptom.overlaps(&failure.symptom)) {
        return Ok(());
    }
    if cannot_start {
        change.record(HistoryEntry::HookCannotStart(without_output(failure)));
    } else if work.target().pull().is_some() {
        let files = base::files_at(cast, work, base_head).await?;
        let on_base = hooks::try_pre_commit(cast, &files).await?;
        if on_base.is_some_and(|on_base| on_base.failure.symptom.overlaps(&failure.symptom)) {
            change.record(HistoryEntry::HookFailsOnBase(without_output(failure)));
        }
    }
    Ok(())
}

/// Tries the messages that the change's commit can fall back on, whatever an agent will say.
pub async fn try_messages(cast: &Cast, change: &mut Change) -> Result<()> {
    let work = &change.work;
    let (content, files) = if change.merge().is_some() && change.latest_failure().is_none() {
        // The branch's own files stand in, since those of the merge may have conflict markers.
        let files = Checkout { tree: work.tree.clone(), ..change.checkout() };
        (commit_message::of_merge(change, "", &[]), files)
    } else {
        (commit_message::of_repair(change, "", &[], &[]), work.checkout())
    };
    let content = Content { details: Vec::new(), ..content };
    let messages = Conventions::read(cast, work).await?.messages(&content);
    match message::choose(cast, &messages, &[], &files).await?.refusal {
        Some(refusal) => change.record(HistoryEntry::MessageRefused(without_output(refusal))),
        None => change.has_passing_message = true,
    }
    Ok(())
}
