//! What `clean` drops of a repository's unpushed work, and what it must leave.

use std::path::PathBuf;

use pacts::{
    failure::Result,
    heal::{InboxKind, PullRecord, RecordKey},
    pool::IN_FLIGHT_REFS,
    scm::{CommitId, Scm},
    services::Services,
    upkeep::UnpushedWork,
};
use tracing::debug;

use crate::{heal::saved_resolutions, inbox::number_label, specs};

/// The folders of `refs/rituals/` that hold work. The others remember what was posted or offered,
/// so that it is not done twice.
const WORK_FOLDERS: [&str; 9] =
    ["green", "kept", "made", "paid", "undone", "before", "rejected", "replaced", IN_FLIGHT_REFS];

pub async fn unpushed_work(
    scm: &dyn Scm,
    records: Vec<(RecordKey, PullRecord)>,
    checkouts: &[PathBuf],
) -> Result<UnpushedWork> {
    let mut work = UnpushedWork { checkouts: checkouts.to_vec(), ..UnpushedWork::default() };
    for folder in WORK_FOLDERS {
        work.refs.extend(scm.kept(folder).await?);
    }
    for (key, mut record) in records {
        let taken = take_work(&mut record, checkouts);
        if taken != PullRecord::default() {
            work.records.push((key, taken));
        }
    }
    Ok(work)
}

/// Takes out of `record` all that names a ref in one of `checkouts`, and gives that.
fn take_work(record: &mut PullRecord, checkouts: &[PathBuf]) -> PullRecord {
    let kept = record.kept.take_if(|kept| checkouts.contains(&kept.root));
    let attempt = record.attempt.take_if(|attempt| checkouts.contains(&attempt.root));
    let inbox = record.inbox.take_if(|entry| match entry.kind {
        InboxKind::Held => kept.is_some(),
        InboxKind::Question | InboxKind::Blocked => attempt.is_some(),
        InboxKind::Threads => false,
    });
    PullRecord { kept, attempt, inbox, ..PullRecord::default() }
}

pub fn held_work_warnings(work: &UnpushedWork) -> Vec<String> {
    let mut warnings = Vec::new();
    for (key, taken) in &work.records {
        if taken.kept.is_none() {
            continue;
        }
        let mut pull = number_label(key.number);
        if let Some(entry) = &taken.inbox {
            pull += &format!(" ({})", entry.branch);
        }
        warnings.push(format!(
            "Cleaning drops the held work of {pull}, which passed the gate and was never pushed."
        ));
    }
    warnings
}

pub async fn drop_work(services: &dyn Services, work: &UnpushedWork) -> Result<()> {
    let scm = services.scm().await?;
    let pushed = pushed_commits(services)?;
    for (name, tip) in work.refs.iter().filter(|(name, _)| is_a_heals_work(name)) {
        // A shallow clone may lack the history, and the refs must go all the same.
        if let Err(failure) = forget_resolutions(services, tip, &pushed).await {
            debug!(name, "could not look for remembered resolutions: {failure}");
        }
    }
    // The refs go before the records. If this is interrupted, no commit is left without its holds.
    for (name, _) in &work.refs {
        scm.forget(name).await?;
    }
    for (key, _) in &work.records {
        services.records().update(key, &mut |record| drop(take_work(record, &work.checkouts)))?;
    }
    Ok(())
}

/// A rejection has forgotten its resolutions already, and other rituals remember none.
fn is_a_heals_work(name: &str) -> bool {
    matches!(name.split_once('/'), Some(("green" | "kept", _)))
}

fn pushed_commits(services: &dyn Services) -> Result<Vec<CommitId>> {
    let records = services.records().list(None)?.into_iter().flatten();
    let pushes = records.flat_map(|(_, record)| record.pushes);
    Ok(pushes.flat_map(|push| push.commits).map(|commit| commit.id).collect())
}

/// Forgets how the merges up to `tip` resolved their conflicts, or the next heal would bring the
/// dropped work back. A ref does not say where its work begins, so this goes back as far as a
/// pushed heal. Forgetting too much costs only an agent call.
async fn forget_resolutions(
    services: &dyn Services,
    tip: &CommitId,
    pushed: &[CommitId],
) -> Result<()> {
    let scm = services.scm().await?;
    let mut commit = tip.clone();
    for _ in 0..specs::OWN_COMMITS {
        if pushed.contains(&commit) {
            break;
        }
        let parents = scm.parents(&commit).await?;
        if let [head, base] = &parents[..] {
            let tree = scm.tree_of(&commit).await?;
            saved_resolutions::forget_merge(services, [head, base], &tree).await?;
        }
        let Some(parent) = parents.into_iter().next() else { break };
        commit = parent;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use pacts::heal::{HealPush, RejectedBy, Rejection};

    use super::*;
    use crate::inbox::tests::{commit, waiting};

    fn with_history(record: PullRecord) -> PullRecord {
        let rejection = Rejection { commit: commit(), how: RejectedBy::Reject, is_lifted: false };
        let pushes = vec![HealPush { commits: vec![commit()] }];
        PullRecord { rejections: vec![rejection], pushes, ..record }
    }

    #[test]
    fn work_goes_with_its_entry_and_rejections_and_pushes_stay() {
        for kind in [InboxKind::Held, InboxKind::Question, InboxKind::Blocked] {
            let mut record = with_history(waiting("/here", kind));
            assert_eq!(take_work(&mut record, &["/here".into()]), waiting("/here", kind));
            assert_eq!(record, with_history(PullRecord::default()));
        }
    }

    #[test]
    fn another_clones_work_and_an_entry_that_names_no_work_stay() {
        let blocked = PullRecord { attempt: None, ..waiting("/here", InboxKind::Blocked) };
        let threads = waiting("/here", InboxKind::Threads);
        for before in [waiting("/clone", InboxKind::Held), blocked, threads] {
            let mut record = before.clone();
            take_work(&mut record, &["/here".into()]);
            assert_eq!(record, before);
        }
    }
}
