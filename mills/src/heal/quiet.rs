//! A round of `--every` in which nothing has changed. It asks the forge once, and reports what the
//! last whole round found.

use pacts::{
    cast::Cast,
    clock::Timestamp,
    failure::Result,
    heal::{
        BlockReason, CiState, NotPushedReason, Note, Options, Scope, SkipReason, Statuses,
        WaitReason,
    },
    journal::CastId,
    memory::MemoryKey,
    text::digest,
};
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::survey::named_authors;
use crate::specs;

/// The last round that made a survey.
#[derive(Serialize, Deserialize)]
struct Entry {
    cast: CastId,
    scope: Scope,
    /// It is read before the survey, so that no change can fall between the two.
    fingerprint: String,
    /// The fingerprint does not show everything, such as the base's rules.
    until: Timestamp,
    /// Absent until the round has ended with nothing left to look at.
    result: Option<RoundResult>,
}

#[derive(Serialize, Deserialize)]
struct RoundResult {
    statuses: Statuses,
    /// A digest of the records, which show what the user has accepted, rejected or hinted since.
    records: String,
}

fn key(cast: &Cast) -> Option<MemoryKey> {
    let root = cast.project().root.to_string_lossy();
    MemoryKey::of("quiet", (&cast.round()?.series, root)).ok()
}

/// The last round's result, if it still holds.
pub async fn unchanged(cast: &Cast, scope: &Scope, options: &Options) -> Result<Option<Statuses>> {
    if *scope == Scope::Base || options.plan_only {
        return Ok(None);
    }
    let Some(key) = key(cast) else { return Ok(None) };
    let memory = cast.services().memory();
    let forge = cast.services().forge(options.forge).await?;
    let of_everybody = !named_authors(options, cast.project()).is_empty();
    let fingerprint = match forge.fingerprint(of_everybody).await {
        Ok(Some(fingerprint)) => fingerprint,
        Err(failure) if failure.is_interruption() => return Err(failure),
        // The survey says what is wrong, if anything is.
        Ok(None) | Err(_) => {
            memory.forget(&key);
            return Ok(None);
        }
    };
    if let Some(last) = memory.recall::<Entry>(&key)
        && (&last.scope, &last.fingerprint) == (scope, &fingerprint)
        && cast.now() < last.until
        && let Some(result) = last.result
        && digest_of_records(cast, &result.statuses) == Some(result.records)
    {
        debug!("nothing has changed since cast {}, so its result stands", last.cast);
        return Ok(Some(result.statuses));
    }
    let until = cast.now().plus(specs::DAY);
    let entry =
        Entry { cast: cast.id().clone(), scope: scope.clone(), fingerprint, until, result: None };
    memory.remember(&key, &entry);
    Ok(None)
}

/// Keeps the result of a round for the next ones.
pub fn remember(cast: &Cast, statuses: &Statuses) {
    let Some(key) = key(cast) else { return };
    let memory = cast.services().memory();
    let Some(entry) = memory.recall::<Entry>(&key).filter(|entry| entry.cast == *cast.id()) else {
        return;
    };
    let mut notes = statuses.pulls.iter().flat_map(|pull| &pull.notes);
    if cast.spend().agent_calls == 0
        && notes.all(lasts)
        && let Some(records) = digest_of_records(cast, statuses)
    {
        let result = Some(RoundResult { statuses: statuses.clone(), records });
        memory.remember(&key, &Entry { result, ..entry });
    }
}

fn digest_of_records(cast: &Cast, statuses: &Statuses) -> Option<String> {
    let records = cast.services().records().list(Some(&statuses.forge)).ok()?;
    Some(digest([serde_json::to_string(&records).ok()?]))
}

/// Whether the note holds until the forge or the record shows a change.
fn lasts(note: &Note) -> bool {
    match note {
        Note::Clear(_) | Note::KeptOnWorker(_) | Note::Link(_) => true,
        Note::Ci(state) => !matches!(state, CiState::RunningAgain(_) | CiState::RerunMustWait(_)),
        Note::Waiting(reason) => !matches!(
            reason,
            WaitReason::ForgeIsUndecided | WaitReason::Paused(_) | WaitReason::MayBeFlaky
        ),
        Note::Skipped(reason) => !matches!(
            reason,
            SkipReason::UncommittedChanges
                | SkipReason::UnpushedCommits
                | SkipReason::AnotherCastHasIt
                | SkipReason::ForkHasNoRemote(_)
        ),
        Note::Blocked(reason) => !matches!(
            reason,
            BlockReason::Error(..) | BlockReason::Unreadable(_) | BlockReason::CommitMissing(_)
        ),
        Note::GaveUpEarlier(report) => !report.expires_soon,
        Note::NotPushed { reason, .. } => matches!(reason, NotPushedReason::Held { .. }),
        Note::Planned(_)
        | Note::Did(_)
        | Note::StoodDown { .. }
        | Note::ReportOfChild(_)
        | Note::SecondTry
        | Note::SetAside { .. } => false,
    }
}
