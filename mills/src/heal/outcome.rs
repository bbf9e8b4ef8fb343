//! What notes mean for a pull request's outcome.

use pacts::heal::{
    Accomplishment, CiState, HealOutcome, Hold, MergeReason, NotPushedReason, Note, SkipReason,
    StopReason, WaitReason,
};

/// The gravest outcome that any of the notes calls for.
pub fn of_notes(notes: &[Note]) -> HealOutcome {
    let gravest = notes.iter().map(of_note).max().unwrap_or(HealOutcome::Healthy);
    if gravest == HealOutcome::Healed && notes.iter().any(leaves_work_to_do) {
        return HealOutcome::Waiting;
    }
    gravest
}

/// A pull request is not healed while it has a conflict or an unrepaired check, whatever else was done.
fn leaves_work_to_do(note: &Note) -> bool {
    matches!(
        note,
        Note::StoodDown { .. }
            | Note::GaveUpEarlier(_)
            | Note::NotPushed { .. }
            | Note::Waiting(
                WaitReason::ConflictsAgain(_)
                    | WaitReason::ForgeOnlyRebases
                    | WaitReason::RulesAreHidden
                    | WaitReason::ForgeIsUndecided
                    | WaitReason::MergeNotAsked(
                        MergeReason::Conflicts(_)
                            | MergeReason::MustBeUpToDate
                            | MergeReason::ForgeSeesConflict
                            | MergeReason::ForgeCannotRebase
                            | MergeReason::ParentWasRewritten
                    )
            )
    )
}

pub fn of_note(note: &Note) -> HealOutcome {
    match note {
        Note::Planned(_) => HealOutcome::Planned,
        Note::Did(done) if is_public(done) => HealOutcome::Healed,
        Note::Did(_)
        | Note::Clear(_)
        | Note::SecondTry
        | Note::SetAside { .. }
        | Note::KeptOnWorker(_)
        | Note::Link(_) => HealOutcome::Healthy,
        Note::Ci(_) | Note::Waiting(_) => HealOutcome::Waiting,
        Note::Skipped(_) => HealOutcome::Skipped,
        Note::Blocked(_) => HealOutcome::Blocked,
        Note::StoodDown { reason, .. } => match reason {
            StopReason::NothingToChange(_)
            | StopReason::LeftToCi(_)
            | StopReason::FailsOnlyOnMerge(_)
            | StopReason::Rejected(..) => HealOutcome::Waiting,
            _ => HealOutcome::Blocked,
        },
        Note::GaveUpEarlier(stored) | Note::ReportOfChild(stored) => stored.outcome,
        Note::NotPushed { reason, .. } => match reason {
            NotPushedReason::Held { .. } => HealOutcome::Waiting,
            NotPushedReason::Skipped(_) => HealOutcome::Skipped,
            NotPushedReason::HookRefused(_)
            | NotPushedReason::BranchMovedAgain
            | NotPushedReason::Error(_) => HealOutcome::Blocked,
        },
    }
}

/// A commit that is made and not pushed heals nothing. Only a change to the forge does.
fn is_public(done: &Accomplishment) -> bool {
    matches!(
        done,
        Accomplishment::Pushed { .. }
            | Accomplishment::MovedBranch(_)
            | Accomplishment::OpenedPull
            | Accomplishment::MadeBranch
            | Accomplishment::PostedReview { .. }
            | Accomplishment::PostedGuide
            | Accomplishment::Answered { .. }
            | Accomplishment::Resolved { .. }
    )
}

pub fn holds_in(notes: &[Note]) -> Vec<Hold> {
    let held = notes.iter().rev().find_map(|note| match note {
        Note::NotPushed { reason: NotPushedReason::Held { holds, .. }, .. } => Some(holds.clone()),
        _ => None,
    });
    held.unwrap_or_default()
}

pub fn tells_of_a_push(note: &Note) -> bool {
    matches!(note, Note::Did(Accomplishment::Pushed { .. } | Accomplishment::MovedBranch(_)))
}

pub fn tells_of_a_rerun(note: &Note) -> bool {
    matches!(ci_state_in(note), Some(CiState::RunningAgain(_)))
}

/// Whether CI will make the note stale by itself, with nobody doing anything.
pub fn awaits_ci(note: &Note) -> bool {
    matches!(
        ci_state_in(note),
        Some(
            CiState::NotReported
                | CiState::Expected(_)
                | CiState::Running(_)
                | CiState::RunningAgain(_)
                | CiState::MayBeFlaky(_)
                | CiState::BaseIsRunning(_)
        )
    )
}

fn ci_state_in(note: &Note) -> Option<&CiState> {
    match note {
        Note::Ci(state) | Note::StoodDown { reason: StopReason::LeftToCi(state), .. } => {
            Some(state)
        }
        _ => None,
    }
}

/// Whether the note points to a ref in this machine's repository.
pub fn names_kept_work(note: &Note) -> bool {
    match note {
        Note::StoodDown { kept, .. } | Note::Skipped(SkipReason::RepairWasClosed(kept)) => {
            kept.is_some()
        }
        Note::GaveUpEarlier(earlier) => earlier.kept_work,
        Note::NotPushed { .. }
        | Note::SetAside { .. }
        | Note::Waiting(WaitReason::WorkIsKept(_)) => true,
        _ => false,
    }
}
