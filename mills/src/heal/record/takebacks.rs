//! Noticing that the user has reverted a heal's commit, or has reset or force-pushed it away.

use pacts::{
    failure::Result,
    heal::{HealCommit, Problem, RejectedBy, Rejection, Target},
    scm::{CommitId, LoggedCommit, Scm},
};
use tracing::debug;

use super::{Record, add_rejection};
use crate::{
    heal::{
        autofix::saved_resolutions,
        patch::{self, Presence},
    },
    land::trailer,
    specs,
};

/// What has become of a commit that was pushed.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    /// The branch has its change, although perhaps under another id.
    Present,
    /// Later commits have changed the same lines.
    BuiltOn,
    /// It was a merge, and the user has brought the same base in by other means.
    Replaced,
    TakenBack(RejectedBy),
}

/// Looks for each pushed commit in `head`, and records a no for those that are gone.
pub async fn find(record: &Record<'_>, head: &CommitId) -> Result<()> {
    let known = record.read()?;
    if known.pushes.is_empty() || known.checked_head.as_ref() == Some(head) {
        return Ok(());
    }
    let scm = &*record.scm;
    let mut has_only_grown = false;
    if let Some(checked) = &known.checked_head
        && patch::is_available(scm, checked).await?
    {
        has_only_grown = patch::is_ancestor(scm, checked, head).await?;
    }
    let mut fates = Vec::new();
    for commit in known.pushes.iter().flat_map(|push| &push.commits).rev() {
        let mut fate = fate_of(scm, commit, head, has_only_grown).await?;
        if fate == Fate::TakenBack(RejectedBy::Removal)
            && was_overwritten(scm, commit, known.checked_head.as_ref()).await?
        {
            fate = Fate::BuiltOn;
        }
        // A heal's own rebase takes earlier commits off the branch, and that is no act of the user's.
        has_only_grown |= commit.is_rebase && fate == Fate::Present;
        debug!(commit = commit.id.short(), ?fate, "looked for an earlier heal on the branch");
        if matches!(fate, Fate::Replaced | Fate::TakenBack(_)) {
            saved_resolutions::forget(record.cast, commit).await?;
        }
        fates.push((commit, fate));
    }
    record.update(|record| {
        for (commit, fate) in fates.iter().rev() {
            match fate {
                Fate::TakenBack(how) => add_rejection(record, commit, *how),
                // The user has put it back, or the forge was slow to show the push.
                Fate::Present => record.rejections.retain(|rejection| {
                    rejection.commit.id != commit.id || rejection.how == RejectedBy::Undo
                }),
                Fate::BuiltOn | Fate::Replaced => {}
            }
        }
        record.checked_head = Some(head.clone());
    })
}

/// `has_only_grown` says that no commit has left the branch since the last look. So a commit that
/// was then found under another id, as after a squash, is still there.
async fn fate_of(
    scm: &dyn Scm,
    commit: &HealCommit,
    head: &CommitId,
    has_only_grown: bool,
) -> Result<Fate> {
    // The head has been fetched, so a commit that this clone lacks is not in its history.
    if !patch::is_available(scm, &commit.id).await? {
        if has_only_grown {
            return Ok(Fate::BuiltOn);
        }
        return Ok(Fate::TakenBack(RejectedBy::Removal));
    }
    let is_in_history = patch::is_ancestor(scm, &commit.id, head).await?;
    if let Some(base) = &commit.merges {
        if is_in_history {
            return Ok(Fate::Present);
        }
        if has_only_grown {
            return Ok(Fate::BuiltOn);
        }
        if patch::is_ancestor(scm, base, head).await? {
            return Ok(Fate::Replaced);
        }
        return Ok(Fate::TakenBack(RejectedBy::Removal));
    }
    Ok(match patch::presence(scm, commit, &scm.tree_of(head).await?).await? {
        Presence::Whole => Fate::Present,
        Presence::Overwritten if !is_in_history && has_a_copy(scm, commit, head).await? => {
            Fate::BuiltOn
        }
        _ if !is_in_history && !has_only_grown => Fate::TakenBack(RejectedBy::Removal),
        Presence::Missing => Fate::TakenBack(RejectedBy::Revert),
        Presence::Overwritten => {
            let later = scm.log(head, Some(&commit.id), specs::BRANCH_COMMITS).await?;
            if is_reverted_in(&later, &commit.id) {
                Fate::TakenBack(RejectedBy::Revert)
            } else {
                Fate::BuiltOn
            }
        }
    })
}

/// A squash cannot take away a change that later commits had already replaced on the `old` head.
async fn was_overwritten(
    scm: &dyn Scm,
    commit: &HealCommit,
    old: Option<&CommitId>,
) -> Result<bool> {
    if commit.merges.is_some() {
        return Ok(false);
    }
    let Some(old) = old else { return Ok(false) };
    if !patch::is_available(scm, old).await? || !patch::is_available(scm, &commit.id).await? {
        return Ok(false);
    }
    Ok(patch::presence(scm, commit, &scm.tree_of(old).await?).await? == Presence::Overwritten)
}

/// A rebase copies a commit with its message, and our trailers make that unique.
async fn has_a_copy(scm: &dyn Scm, commit: &HealCommit, head: &CommitId) -> Result<bool> {
    let message = scm.message(&commit.id).await?;
    let since = scm.log(head, Some(&commit.id), specs::BASE_COMMITS).await?;
    Ok(since.iter().any(|other| other.message.trim_end() == message.trim_end()))
}

/// Whether one of `commits` has git's own sentence for a revert of `id`.
fn is_reverted_in(commits: &[LoggedCommit], id: &CommitId) -> bool {
    let sentence = format!("This reverts commit {id}");
    commits.iter().any(|commit| commit.message.contains(&sentence))
}

/// The heals that the branch's own history shows to be reverted. Another machine may have pushed
/// them, so what they were for is not known.
pub async fn reverted_heals(scm: &dyn Scm, target: &Target) -> Result<Vec<Rejection>> {
    let commits = scm.log(target.head(), Some(target.base_head()), specs::BRANCH_COMMITS).await?;
    let mut rejections = Vec::new();
    for LoggedCommit { id, message } in &commits {
        if !trailer::is_from_a_heal(message) || !is_reverted_in(&commits, id) {
            continue;
        }
        let Some(parent) = scm.parents(id).await?.into_iter().next() else { continue };
        let commit = HealCommit {
            id: id.clone(),
            parent,
            merges: None,
            is_rebase: false,
            fork_point: None,
            by_agent: true,
            message: message.clone(),
            is_signed_off: false,
            account: String::new(),
            problem: Problem::default(),
            gates: Vec::new(),
            accepted: Vec::new(),
            checks: Vec::new(),
            proofs: Vec::new(),
        };
        rejections.push(Rejection { commit, how: RejectedBy::Revert, is_lifted: false });
    }
    Ok(rejections)
}
