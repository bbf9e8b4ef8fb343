//! Keeping the inbox true: each survey and each heal says what waits for the user now.

use std::path::Path;

use pacts::{
    cast::Cast,
    failure::Result,
    forge::PullNumber,
    heal::{
        Accomplishment, BlockReason, HealOutcome, InboxEntry, InboxKind, LastCast, Note, Options,
        PullRecord, PullStatus, Stage, StopReason, WaitReason,
    },
    project::Task,
};
use tracing::debug;

use super::{Record, share};
use crate::heal::{outcome, tries, wording};

/// Takes in how a pull request stands, and says whether something else waits there now. The report
/// has it too, so a failure here stops nothing.
pub async fn update(cast: &Cast, options: &Options, status: &PullStatus) -> bool {
    let mut has_changed = false;
    let write = async {
        let forge = cast.services().forge(options.forge).await?.name();
        let mut entry = entry_for(status, &cast.project().root, forge);
        if let Some(entry) = &mut entry {
            entry.note = cast.services().secrets().hide(&entry.note).into_owned();
        }
        let is_whole = has_looked_at_everything(options, status);
        // On the local forge the gate is the CI, so a heal needs no later look.
        let is_healthy = status.outcome == HealOutcome::Healthy
            || status
                .notes
                .iter()
                .any(|note| matches!(note, Note::Did(Accomplishment::MovedBranch(_))));
        let last_cast = LastCast {
            root: cast.project().root.clone(),
            forge_flag: options.forge,
            branch: status.branch.clone(),
        };
        let record = Record::open(cast, options.forge, status.number).await?;
        record.update(|record| {
            let kind_before = record.inbox.as_ref().map(|entry| entry.kind);
            let has_threads = kind_before == Some(InboxKind::Threads);
            let ignores_them = has_threads && !options.tasks.contains(&Task::Answer);
            replace(record, entry.clone(), is_whole && !ignores_them);
            has_changed = kind_before != record.inbox.as_ref().map(|entry| entry.kind);
            if is_whole && is_healthy {
                tries::settle(record, status.number.is_none());
            }
            set_last_cast(record, &last_cast);
        })
    };
    if let Err(failure) = write.await {
        debug!("the inbox could not be brought up to date: {failure}");
    }
    share::publish(cast, options, status.number).await;
    has_changed
}

/// A record with nothing else in it stays empty, so that a healthy pull request needs no file.
fn set_last_cast(record: &mut PullRecord, last_cast: &LastCast) {
    record.last_cast = None;
    if *record != PullRecord::default() {
        record.last_cast = Some(last_cast.clone());
    }
}

/// Takes a pull request that is no longer open out of the inbox.
pub fn close(record: &mut PullRecord) {
    record.inbox = None;
    record.last_cast = None;
    record.tries = Default::default();
}

/// Takes the pull requests of this repository that are not among `open` out of the inbox.
pub async fn drop_closed(cast: &Cast, options: &Options, open: &[PullNumber]) -> Result<()> {
    let repository = Record::open(cast, options.forge, None).await?.key.repository;
    let records = cast.services().records();
    let forge = cast.services().forge(options.forge).await?;
    for (key, record) in records.list(Some(&repository))?.into_iter().flatten() {
        let is_listed =
            record.inbox.is_some() || record.last_cast.is_some() || share::is_removable(&record);
        let Some(number) = key.number.filter(|it| is_listed && !open.contains(it)) else {
            continue;
        };
        // Another author's pull request is not among `open`, unless this cast names that author.
        if forge
            .pull(number)
            .await
            .is_ok_and(|now| now.is_none_or(|now| now.mine || forge.remote().is_none()))
        {
            records.update(&key, &mut close)?;
            if let Err(failure) = share::remove(cast, options, &key).await {
                debug!("the copy of the record stays on the remote: {failure}");
            }
        }
    }
    Ok(())
}

pub(super) fn entry_for(status: &PullStatus, root: &Path, forge: String) -> Option<InboxEntry> {
    let mut other_notes = status.notes.clone();
    other_notes.retain(|note| outcome::holds_in(std::slice::from_ref(note)).is_empty());
    Some(InboxEntry {
        kind: kind_of(status)?,
        root: root.to_owned(),
        forge,
        branch: status.branch.clone(),
        url: status.url.clone(),
        note: wording::notes(&other_notes),
        held: outcome::holds_in(&status.notes),
        summary: status.summary.clone(),
    })
}

pub fn kind_of(status: &PullStatus) -> Option<InboxKind> {
    let kinds = status.notes.iter().filter_map(|note| match note {
        _ if !outcome::holds_in(std::slice::from_ref(note)).is_empty() => Some(InboxKind::Held),
        Note::Blocked(BlockReason::NeedsYou(_))
        | Note::StoodDown { reason: StopReason::NeedsYou(_), .. } => Some(InboxKind::Question),
        _ if outcome::of_note(note) == HealOutcome::Blocked => Some(InboxKind::Blocked),
        Note::Waiting(WaitReason::ThreadsNeedYou(_) | WaitReason::ThreadsLeft { .. }) => {
            Some(InboxKind::Threads)
        }
        _ => None,
    });
    kinds.min()
}

/// A cast that skipped the pull request, or did some tasks only, cannot say that nothing waits.
fn has_looked_at_everything(options: &Options, status: &PullStatus) -> bool {
    let repairs = [Task::Merge, Task::Ci].iter().all(|task| options.tasks.contains(task));
    let has_done_something = status.outcome == HealOutcome::Healed;
    (repairs || has_done_something)
        && matches!(options.stage, None | Some(Stage::Repairs))
        && status.outcome != HealOutcome::Skipped
}

pub(super) fn replace(record: &mut PullRecord, entry: Option<InboxEntry>, is_whole: bool) {
    let Some(known) = &record.inbox else {
        record.inbox = entry;
        return;
    };
    // Held work waits until it is pushed, rejected or set aside, whatever else is found.
    let is_replaced = match &entry {
        Some(entry) if entry.kind <= known.kind => true,
        _ => is_whole && (known.kind != InboxKind::Held || record.kept.is_none()),
    };
    if is_replaced {
        record.inbox = entry;
    }
}
